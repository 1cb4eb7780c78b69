//! Removes sealed fixes: old days as whole files, and one device's by rewriting the files that hold it.

use std::fs;
use std::sync::Arc;

use serde::Serialize;

use super::rewrite::Output;
use super::segment::Partition;
use super::{Result, Segment, Selection, Snapshot, Store, files};
use crate::db::Write;
use crate::fix::{Day, Millis, TimeRange};

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub(crate) struct Removed {
    pub segments: u64,
    pub fixes: u64,
    pub bytes: u64,
}

impl Store {
    fn segments_before(&self, day: Day) -> Vec<Arc<Segment>> {
        self.contents().segments().filter(|segment| segment.entry.last_time.day() < day).cloned().collect()
    }

    pub(crate) fn has_segments_before(&self, day: Day) -> bool {
        self.contents().segments().any(|segment| segment.entry.first_time.day() < day && !segment.is_damaged())
            || !self.segments_before(day).is_empty()
    }

    fn whole_files_before(&self, day: Day) -> Removed {
        self.segments_before(day).iter().fold(Removed::default(), |sum, segment| Removed {
            segments: sum.segments + 1,
            fixes: sum.fixes + segment.entry.rows,
            bytes: sum.bytes + segment.entry.bytes,
        })
    }

    /// What there is before a day: whole files, and the fixes in heads and in files that go on past it.
    pub(crate) fn prunable(&self, before: Day) -> Result<Removed> {
        let (contents, old) =
            (self.contents(), Selection::all(TimeRange { from: Millis::MIN, to: before.range().from }));
        let straddling: Vec<_> = contents
            .segments()
            .filter(|segment| segment.entry.last_time.day() >= before && segment.entry.may_hold(&old))
            .cloned()
            .collect();
        let whole = self.whole_files_before(before);
        Ok(Removed { fixes: whole.fixes + Snapshot::of(contents.heads().cloned(), &straddling).count(&old)?, ..whole })
    }

    /// The first day to keep so that the segments take at most `max_bytes`. The newest day
    /// stays, and days after `today` do not count as that.
    pub(crate) fn first_day_within(&self, max_bytes: u64, today: Day) -> Option<Day> {
        let contents = self.contents();
        let (mut bytes, mut kept) = (0, None);
        for (partition, segments) in contents.partitions.iter().rev() {
            bytes += segments.iter().map(|segment| segment.entry.bytes).sum::<u64>();
            match partition {
                _ if bytes > max_bytes && kept.is_some() => return kept,
                Partition::Day(day) if *day <= today => kept = Some(*day),
                _ => {}
            }
        }
        None
    }

    /// Removes the days before `before`. Whole files go first, which needs no free space.
    pub(crate) fn prune(&self, before: Day) -> Result<Removed> {
        let _rewriting = self.rewriting.lock();
        let mut removed = self.whole_files_before(before);
        if removed.segments > 0 {
            self.list(Vec::new(), &self.segments_before(before), Write::default(), |_| ())?;
            self.generations.change_everything();
            self.remove_empty_folders();
        }
        let old = TimeRange { from: Millis::MIN, to: before.range().from };
        removed.fixes += self.rewrite_without(&Selection::all(old))?;
        Ok(removed)
    }

    /// Removes the selected fixes from the segments. Heads must have been sealed first.
    pub(crate) fn erase(&self, selection: &Selection) -> Result<()> {
        let _rewriting = self.rewriting.lock();
        self.rewrite_without(selection)?;
        self.remove_empty_folders();
        // These are copies of listed fixes, left by crashes.
        _ = fs::remove_dir_all(self.files.root.join(files::UNLISTED));
        Ok(())
    }

    /// Returns how many rows went.
    fn rewrite_without(&self, selection: &Selection) -> Result<u64> {
        let keep = |device: &str, time| {
            !(device >= selection.from_device.as_str() && selection.reaches(device) && selection.time.contains(time))
        };
        let candidates: Vec<_> =
            self.snapshot().segments(selection).filter(|segment| !segment.is_damaged()).cloned().collect();
        let mut rows = 0;
        for segment in candidates {
            let (partition, level) = (segment.entry.partition, segment.entry.level.max(1));
            let inputs = vec![segment];
            let selected = Snapshot::of(None, &inputs).count(selection)?;
            if selected > 0 {
                let replaced = self.replace(inputs, &Output { partition, level, keep: Some(&keep) });
                self.generations.change_everything();
                replaced?;
                rows += selected;
            }
        }
        Ok(rows)
    }
}
