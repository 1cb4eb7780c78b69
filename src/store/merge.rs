//! Turns planned runs, a slice at a time, into each device's fixes in order and without repeats.

use std::ops::{ControlFlow, Range};

use super::plan::{Planned, Source};
use super::{Chunk, Result, Stamp};
use crate::fix::{Millis, TimeRange, Track};

pub(super) struct Merge {
    time: TimeRange,
    /// The slice's rows, source by source.
    loaded: Track,
    /// One device's fixes that are read but not yet handed over.
    pending: Track,
    stamp: Stamp,
}

impl Merge {
    pub(super) fn new(time: TimeRange) -> Self {
        Self { time, loaded: Track::default(), pending: Track::default(), stamp: Stamp::default() }
    }

    /// Reads `slice`, and hands over what comes before the `next` unread run.
    pub(super) fn slice(
        &mut self,
        sources: &[Source],
        slice: &[Planned],
        next: Option<&Planned>,
        sink: &mut impl FnMut(Chunk<'_>) -> Result<ControlFlow<()>>,
    ) -> Result<ControlFlow<()>> {
        let mut places = self.load(sources, slice)?.into_iter();
        for runs in slice.chunk_by(|a, b| a.device == b.device) {
            for (planned, rows) in runs.iter().zip(&mut places) {
                self.pending.extend(&self.loaded, rows);
                self.stamp = self.stamp.max(planned.run.stamp);
            }
            let device = &runs[0].device;
            let unread_from = next.filter(|next| next.device == *device).map(|next| next.run.first);
            if self.hand_over(device, unread_from, sink)?.is_break() {
                return Ok(ControlFlow::Break(()));
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    /// Returns where in `loaded` each run of the slice is.
    fn load(&mut self, sources: &[Source], slice: &[Planned]) -> Result<Vec<Range<usize>>> {
        self.loaded.clear();
        // Growing by doubling would hold up to three times the slice at once.
        let (rows, bytes) =
            slice.iter().fold((0, 0), |sum, planned| (sum.0 + planned.run.rows, sum.1 + planned.run.bytes));
        self.loaded.reserve(rows as usize, (bytes as usize).saturating_sub(rows as usize * Track::FIXED_BYTES));
        let mut places = vec![0..0; slice.len()];
        let mut order: Vec<usize> = (0..slice.len()).collect();
        order.sort_by_key(|&number| (slice[number].source, slice[number].run.start));
        for numbers in order.chunk_by(|&a, &b| slice[a].source == slice[b].source) {
            let mut row = self.loaded.len();
            if sources[slice[numbers[0]].source].read(numbers.iter().map(|&number| &slice[number]), &mut self.loaded)? {
                for &number in numbers {
                    places[number] = row..row + slice[number].run.rows as usize;
                    row = places[number].end;
                }
            }
        }
        Ok(places)
    }

    fn hand_over(
        &mut self,
        device: &str,
        unread_from: Option<Millis>,
        sink: &mut impl FnMut(Chunk<'_>) -> Result<ControlFlow<()>>,
    ) -> Result<ControlFlow<()>> {
        self.pending.retain(|point| self.time.contains(point.time));
        self.pending.sort_and_dedup();
        let ready = self.pending.points().partition_point(|point| unread_from.is_none_or(|unread| point.time < unread));
        let mut held_back = Track::default();
        held_back.extend(&self.pending, ready..self.pending.len());
        self.pending.truncate(ready);
        let flow = match ready {
            0 => ControlFlow::Continue(()),
            _ => sink(Chunk { device, fixes: &self.pending, stamp: self.stamp })?,
        };
        self.pending.clear();
        self.pending.extend(&held_back, 0..held_back.len());
        if unread_from.is_none() {
            self.stamp = Stamp::default();
        }
        Ok(flow)
    }
}
