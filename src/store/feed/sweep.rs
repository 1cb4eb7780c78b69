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
        let next_device = self.sweep_partition(snapshot, partition, sweep.from_device, changes)?;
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
        let selection = Selection {
            from_device,
            ..Selection::all(TimeRange::ALL)
        };
        let (runs, next_device) = plan(&sources, selection.clone())?;
        if partition == Partition::Undated {
            let planned = Selection {
                to_device: next_device.clone(),
                ..selection
            };
            let undated = Snapshot::of(&snapshot.files, None, &sound);
            let stopped_at = self.sweep_undated(&undated, &planned, changes)?;
            return Ok(stopped_at.or(next_device));
        }
        for Planned { device, run, .. } in runs {
            if run.stamp > self.watermark {
                changes.add(&device, run.first, run.last);
            }
        }
        Ok(next_device)
    }

    /// Their runs span years, so only the fixes tell their days. Returns the device that it stopped at.
    fn sweep_undated(
        &self,
        undated: &Snapshot,
        selection: &Selection,
        changes: &mut Changes,
    ) -> Result<Option<String>> {
        let mut fixes_read = 0;
        let mut last_device = String::new();
        let mut stopped_at = None;
        undated.scan(
            selection,
            |Chunk {
                 device,
                 fixes,
                 stamp,
             }| {
                if fixes_read >= UNDATED_FIXES_PER_PAGE && device != last_device {
                    stopped_at = Some(device.to_owned());
                    return Ok(ControlFlow::Break(()));
                }
                fixes_read += fixes.len();
                device.clone_into(&mut last_device);
                if stamp > self.watermark {
                    for point in fixes.points() {
                        changes.add(device, point.time, point.time);
                    }
                }
                Ok(ControlFlow::Continue(()))
            },
        )?;
        Ok(stopped_at)
    }
}
