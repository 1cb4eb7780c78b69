//! Finds the runs above a follower's watermark, a page at a time, while merges go on.
//!
//! Fixes move only from heads to segments, and from undated segments to days. A follower visits them in
//! that order, so none can slip behind it. Days go newest first, which is what people wait for.

use std::ops::ControlFlow;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Changes, Cursor};
use crate::fix::TimeRange;
use crate::store::entry::Partition;
use crate::store::plan::{Planned, RunSource, plan};
use crate::store::{Chunk, Result, Segment, Selection, Snapshot, Stamp};

/// A page of undated segments ends at the first change of device after this many.
const UNDATED_FIXES_PER_PAGE: usize = if cfg!(test) { 2 } else { 32_768 };

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Sweep {
    /// The watermark once it ends.
    goal: Stamp,
    partition: Partition,
    from_device: String,
}

impl Cursor {
    /// Whether its sweep has passed some of a day's devices, and not all.
    pub(crate) fn is_within_a_day(&self) -> bool {
        self.sweep.as_ref().is_some_and(|sweep| {
            sweep.partition != Partition::Undated && !sweep.from_device.is_empty()
        })
    }

    /// A segment that is no longer damaged may have been merged since, so its runs are found by stamp.
    pub(super) fn rewind_to_repaired_segments(&mut self, snapshot: &Snapshot) {
        let is_damaged = |id: u64| {
            let mut segments = snapshot
                .partitions
                .values()
                .flat_map(|segments| segments.iter());
            segments.any(|segment| segment.entry.id == id && segment.is_damaged())
        };
        let repaired = self.skipped.iter().filter(|(id, _)| !is_damaged(**id));
        if let Some(&watermark) = repaired.map(|(_, watermark)| watermark).min() {
            self.skipped.retain(|id, _| is_damaged(*id));
            self.watermark = self.watermark.min(watermark);
            self.sweep = None;
        }
    }

    /// Call it after tailing the same snapshot, which must hold every fix up to `all_visible`.
    pub(super) fn sweep_segments(
        &mut self,
        snapshot: &Snapshot,
        all_visible: Stamp,
        most_fixes: u64,
        changes: &mut Changes,
    ) -> Result<()> {
        let mut sweep = self.sweep.take().unwrap_or(Sweep {
            goal: self.tailed.min(all_visible),
            partition: Partition::Undated,
            from_device: String::new(),
        });
        let days = snapshot
            .partitions
            .keys()
            .rev()
            .filter(|partition| **partition != Partition::Undated);
        let in_order = [Partition::Undated].into_iter().chain(days.copied());
        let is_ahead = |partition: &Partition| match sweep.partition {
            Partition::Undated => true,
            current => *partition != Partition::Undated && *partition <= current,
        };
        let has_news =
            |partition: &Partition| !self.unseen_segments(snapshot, *partition).is_empty();
        let mut ahead = in_order.filter(is_ahead).filter(has_news);
        let Some(partition) = ahead.next() else {
            self.watermark = self.watermark.max(sweep.goal);
            return Ok(());
        };
        let next_partition = ahead.next();
        if partition != sweep.partition {
            sweep.from_device.clear();
        }
        let next_device =
            self.sweep_partition(snapshot, partition, sweep.from_device, most_fixes, changes)?;
        match (next_device, next_partition) {
            (Some(from_device), _) => {
                self.sweep = Some(Sweep {
                    goal: sweep.goal,
                    partition,
                    from_device,
                })
            }
            (None, Some(partition)) => {
                self.sweep = Some(Sweep {
                    goal: sweep.goal,
                    partition,
                    from_device: String::new(),
                });
            }
            (None, None) => self.watermark = self.watermark.max(sweep.goal),
        }
        Ok(())
    }

    fn unseen_segments(&self, snapshot: &Snapshot, partition: Partition) -> Vec<Arc<Segment>> {
        let segments = snapshot
            .partitions
            .get(&partition)
            .into_iter()
            .flat_map(|segments| segments.iter());
        segments
            .filter(|segment| segment.entry.last_stamp > self.watermark)
            .cloned()
            .collect()
    }

    /// Returns the device to go on from, if the page cannot take them all.
    fn sweep_partition(
        &mut self,
        snapshot: &Snapshot,
        partition: Partition,
        from_device: String,
        most_fixes: u64,
        changes: &mut Changes,
    ) -> Result<Option<String>> {
        let unseen = self.unseen_segments(snapshot, partition);
        let (damaged, sound): (Vec<_>, Vec<_>) =
            unseen.into_iter().partition(|segment| segment.is_damaged());
        for segment in damaged {
            self.skipped
                .entry(segment.entry.id)
                .or_insert(self.watermark);
        }
        let sources: Vec<_> = sound.iter().cloned().map(RunSource::Segment).collect();
        let mut selection = Selection {
            from_device,
            ..Selection::all(TimeRange::ALL)
        };
        let (mut runs, planned_up_to) = plan(&sources, selection.clone())?;
        runs.retain(|planned| planned.run.stamp > self.watermark);
        selection.to_device = device_after(&runs, most_fixes).or(planned_up_to);
        let mut swept = Snapshot::of(&snapshot.files, None, &sound);
        swept.only_after = Some(self.watermark);
        if partition == Partition::Undated {
            let stopped_at = Self::sweep_undated(&swept, &selection, changes)?;
            selection.to_device = stopped_at.or(selection.to_device);
        } else {
            runs.retain(|planned| selection.reaches(&planned.device));
            for Planned { device, run, .. } in runs {
                changes.add(&device, run.first, run.last);
            }
        }
        let next_device = selection.to_device.clone();
        changes.news.swept = Some((swept, selection));
        Ok(next_device)
    }

    /// Their runs span years, so only the fixes tell their days. Returns the device that it stopped at.
    fn sweep_undated(
        undated: &Snapshot,
        selection: &Selection,
        changes: &mut Changes,
    ) -> Result<Option<String>> {
        let mut fixes_read = 0;
        let mut last_device = String::new();
        let mut stopped_at = None;
        undated.scan(selection, |Chunk { device, fixes, .. }| {
            if fixes_read >= UNDATED_FIXES_PER_PAGE && device != last_device {
                stopped_at = Some(device.to_owned());
                return Ok(ControlFlow::Break(()));
            }
            fixes_read += fixes.len();
            device.clone_into(&mut last_device);
            for point in fixes.points() {
                changes.add(device, point.time, point.time);
            }
            Ok(ControlFlow::Continue(()))
        })?;
        Ok(stopped_at)
    }
}

/// The first device that comes after at least so many fixes.
fn device_after(runs: &[Planned], fixes: u64) -> Option<String> {
    let mut passed = 0;
    for of_device in runs.chunk_by(|a, b| a.device == b.device) {
        if passed >= fixes {
            return Some(of_device[0].device.to_string());
        }
        let rows = of_device.iter().map(|planned| u64::from(planned.run.rows));
        passed += rows.sum::<u64>();
    }
    None
}
