//! Runs: short stretches of one device's rows, the unit by which scans prune and read.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{Selection, Stamp};
use crate::fix::{Millis, Track};
use crate::format::parquet::Census;

const RUN_ROWS: u32 = 4096;
const RUN_BYTES: u32 = 1 << 20;
/// Runs grow by this many rows at a time, so none goes far past its limits.
const STEP_ROWS: usize = 128;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Run {
    pub start: u32,
    pub rows: u32,
    /// The memory that the rows take once read.
    pub bytes: u32,
    pub first: Millis,
    pub last: Millis,
    /// The latest append that any of the rows may have come from.
    pub stamp: Stamp,
}

impl Run {
    pub(super) fn range(&self) -> Range<usize> {
        self.start as usize..(self.start + self.rows) as usize
    }

    /// Describes `rows` of `fixes`, which follow `runs[own..]` in their head or file from `start` on.
    pub(super) fn extend(
        runs: &mut Vec<Self>,
        own: usize,
        mut start: u32,
        fixes: &Track,
        rows: Range<usize>,
        stamp: Stamp,
    ) {
        for step in rows.clone().step_by(STEP_ROWS) {
            let step = step..rows.end.min(step + STEP_ROWS);
            let times = fixes.points()[step.clone()].iter().map(|point| point.time);
            let (first, last) =
                times.fold((Millis::MAX, Millis::MIN), |(first, last), time| (first.min(time), last.max(time)));
            let added = Self { start, rows: step.len() as u32, bytes: fixes.weight(step) as u32, first, last, stamp };
            start += added.rows;
            match runs[own..].last_mut() {
                Some(run) if run.rows < RUN_ROWS && run.bytes < RUN_BYTES => {
                    run.rows += added.rows;
                    run.bytes += added.bytes;
                    (run.first, run.last, run.stamp) = (run.first.min(first), run.last.max(last), run.stamp.max(stamp));
                }
                _ => runs.push(added),
            }
        }
    }
}

/// What the database knows about the inside of a segment. All of it can be rebuilt from the file.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Index {
    /// The devices' ids, in order and end to end.
    ids: String,
    /// For each device, where its id and its runs start.
    starts: Vec<(u32, u32)>,
    pub runs: Vec<Run>,
    pub block_checksums: Vec<u32>,
    pub census: Census,
}

impl Index {
    pub(super) fn rows(&self) -> u32 {
        self.runs.last().map_or(0, |run| run.start + run.rows)
    }

    pub(super) fn bytes(&self) -> usize {
        self.ids.len() + size_of_val(&*self.starts) + size_of_val(&*self.runs) + size_of_val(&*self.block_checksums)
    }

    fn device(&self, number: usize) -> (&str, &[Run]) {
        let (id, run) = self.starts[number];
        let (id_end, run_end) = self
            .starts
            .get(number + 1)
            .map_or((self.ids.len(), self.runs.len()), |next| (next.0 as usize, next.1 as usize));
        (&self.ids[id as usize..id_end], &self.runs[run as usize..run_end])
    }

    pub(super) fn devices(&self) -> impl DoubleEndedIterator<Item = (&str, &[Run])> {
        (0..self.starts.len()).map(|number| self.device(number))
    }

    pub(super) fn last_device(&self) -> Option<&str> {
        self.devices().next_back().map(|(device, _)| device)
    }

    /// The devices from the selection's first on.
    pub(super) fn devices_from(&self, selection: &Selection) -> impl Iterator<Item = (&str, &[Run])> {
        let (mut low, mut high) = (0, self.starts.len());
        while low < high {
            let middle = low.midpoint(high);
            if self.device(middle).0 < selection.from_device.as_str() { low = middle + 1 } else { high = middle }
        }
        (low..self.starts.len()).map(|number| self.device(number))
    }

    /// Records the next rows of the file.
    pub(super) fn push(&mut self, device: &str, fixes: &Track, stamp: Stamp) {
        if self.last_device() != Some(device) {
            self.starts.push((self.ids.len() as u32, self.runs.len() as u32));
            self.ids.push_str(device);
        }
        let (own, start) = (self.starts[self.starts.len() - 1].1 as usize, self.rows());
        Run::extend(&mut self.runs, own, start, fixes, 0..fixes.len(), stamp);
    }
}
