//! Turns planned runs, a slice at a time, into each device's fixes in order and without repeats.

use std::ops::{ControlFlow, Range};

use super::columns::Projection;
use super::plan::{Planned, RunSource, unless_damaged};
use super::{Chunk, Origin, Result, Segment, Stamp, Tombstones};
use crate::fix::{Millis, TimeRange, Track};

/// More fixes than this at one instant are from a clock that is stuck.
const CROWD_BYTES: usize = if cfg!(test) { 256 } else { 2 << 20 };

type Flow = Result<ControlFlow<()>>;

pub(super) struct Merge<'a, S> {
    time: TimeRange,
    projection: Option<Projection>,
    tombstones: &'a Tombstones,
    sink: S,
    /// The slice's rows, source by source.
    loaded: Track,
    /// One device's fixes that are read but not yet handed over.
    pending: Track,
    stamp: Stamp,
    /// The time of that device's last fix that was handed over.
    reached: Millis,
}

impl<'a, S: FnMut(Chunk<'_>) -> Flow> Merge<'a, S> {
    pub(super) fn new(
        time: TimeRange,
        projection: Option<Projection>,
        tombstones: &'a Tombstones,
        sink: S,
    ) -> Self {
        Self {
            time,
            projection,
            tombstones,
            sink,
            loaded: Default::default(),
            pending: Default::default(),
            stamp: Stamp::default(),
            reached: Millis::MIN,
        }
    }

    /// Reads `slice`, and hands over what comes before the `next` unread run.
    pub(super) fn slice(
        &mut self,
        sources: &[RunSource],
        slice: &[Planned],
        next: Option<&Planned>,
    ) -> Flow {
        let mut places = self.load(sources, slice)?.into_iter();
        for runs in slice.chunk_by(|a, b| a.device == b.device) {
            for (planned, rows) in runs.iter().zip(&mut places) {
                let source = &sources[planned.source];
                if self.projection_of(planned).is_none() {
                    self.add_pending(source, planned, rows);
                } else if self.pass_on(source, planned, rows)?.is_break() {
                    return Ok(ControlFlow::Break(()));
                }
            }
            if self.hand_over_before(&runs[0].device, next)?.is_break() {
                return Ok(ControlFlow::Break(()));
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    fn projection_of(&self, planned: &Planned) -> Option<Projection> {
        self.projection.filter(|_| planned.is_projected)
    }

    /// For a projected run, whose fixes may differ only in what was not read, and so must not be sorted.
    fn pass_on(&mut self, source: &RunSource, planned: &Planned, rows: Range<usize>) -> Flow {
        if self.hand_over(&planned.device, Track::len)?.is_break() {
            return Ok(ControlFlow::Break(()));
        }
        self.add_pending(source, planned, rows);
        self.pending.retain(|point| self.time.contains(point.time));
        self.hand_over_first(&planned.device, self.pending.len())
    }

    /// How many of the `unread` runs begin at an instant at which fixes are piling up.
    pub(super) fn crowd_len(&self, unread: &[Planned]) -> usize {
        let instant = unread[0].run.first;
        let waiting = self
            .pending
            .points()
            .partition_point(|point| point.time <= instant);
        if self.pending.weight(0..waiting) < CROWD_BYTES {
            return 0;
        }
        unread
            .iter()
            .take_while(|planned| {
                planned.device == unread[0].device && planned.run.first == instant
            })
            .count()
    }

    /// Time cannot order these runs, but a segment's fixes are in order beyond their time. So this
    /// always reads from the source that is furthest behind, and hands over what all have passed.
    pub(super) fn crowd(
        &mut self,
        sources: &[RunSource],
        crowd: &[Planned],
        next: Option<&Planned>,
    ) -> Flow {
        // For each source, its unread runs, and the fix that all of them follow if that is known.
        let by_source = crowd.chunk_by(|a, b| a.source == b.source);
        let mut queues: Vec<(&[Planned], Track)> =
            by_source.map(|runs| (runs, Track::default())).collect();
        let mut gathered_bytes = 0;
        while let Some((runs, last_read)) =
            queues.iter_mut().min_by(|a, b| a.1.last().cmp(&b.1.last()))
        {
            if let Some(passed) = last_read
                .last()
                .filter(|_| gathered_bytes >= 2 * CROWD_BYTES)
            {
                gathered_bytes = 0;
                let ready =
                    |pending: &Track| pending.iter().take_while(|fix| *fix < passed).count();
                if self.hand_over(&crowd[0].device, ready)?.is_break() {
                    return Ok(ControlFlow::Break(()));
                }
            }
            let planned = runs.split_off_first().expect("empty queues are dropped");
            let source = &sources[planned.source];
            let rows = self.load(sources, std::slice::from_ref(planned))?.remove(0);
            if matches!(source, RunSource::Segment(_)) && !rows.is_empty() {
                *last_read = [self.loaded.get(rows.end - 1)].into_iter().collect();
            }
            self.add_pending(source, planned, rows);
            gathered_bytes += planned.run.bytes as usize;
            queues.retain(|(runs, _)| !runs.is_empty());
        }
        self.hand_over_before(&crowd[0].device, next)
    }

    /// Returns where in `loaded` each run of the slice is.
    fn load(&mut self, sources: &[RunSource], slice: &[Planned]) -> Result<Vec<Range<usize>>> {
        self.loaded.clear();
        // Growing by doubling would hold up to three times the slice at once.
        let (rows, bytes) = slice.iter().fold((0, 0), |sum, planned| {
            (sum.0 + planned.run.rows, sum.1 + planned.run.bytes)
        });
        self.loaded.reserve(
            rows as usize,
            (bytes as usize).saturating_sub(rows as usize * Track::FIXED_BYTES),
        );
        let mut places = vec![0..0; slice.len()];
        let mut order: Vec<usize> = (0..slice.len()).collect();
        let reading_of = |number: usize| (slice[number].source, slice[number].is_projected);
        order.sort_by_key(|&number| (reading_of(number), slice[number].run.start));
        for numbers in order.chunk_by(|&a, &b| reading_of(a) == reading_of(b)) {
            let mut row = self.loaded.len();
            match &sources[slice[numbers[0]].source] {
                RunSource::Head(head) => {
                    for &number in numbers {
                        let Planned { device, run, .. } = &slice[number];
                        head.read(device, run, self.time, self.tombstones, &mut self.loaded)?;
                        places[number] = row..self.loaded.len();
                        row = places[number].end;
                    }
                }
                RunSource::Segment(segment) => {
                    let runs = numbers.iter().map(|&number| &slice[number]);
                    let mut counts = Vec::new();
                    let projection = self.projection_of(&slice[numbers[0]]);
                    let read = self.read_runs(segment, runs, projection);
                    let outcome = read.map(|read| counts = read);
                    unless_damaged(segment, outcome)?;
                    for (&number, count) in numbers.iter().zip(counts) {
                        places[number] = row..row + count;
                        row = places[number].end;
                    }
                }
            }
        }
        Ok(places)
    }

    /// The runs are in the segment's own order. Returns how many rows it read of each.
    fn read_runs<'p>(
        &mut self,
        segment: &Segment,
        runs: impl Iterator<Item = &'p Planned>,
        projection: Option<Projection>,
    ) -> Result<Vec<usize>> {
        let mut ranges: Vec<Range<usize>> = Vec::new();
        let mut counts = Vec::new();
        for planned in runs {
            let rows = segment.rows_to_read(&planned.run, self.time)?;
            counts.push(rows.len());
            match ranges.last_mut() {
                Some(last) if last.end == rows.start => last.end = rows.end,
                _ => ranges.push(rows),
            }
        }
        segment.read(&ranges, projection, &mut self.loaded)?;
        Ok(counts)
    }

    fn add_pending(
        &mut self,
        source: &RunSource,
        Planned { device, run, .. }: &Planned,
        rows: Range<usize>,
    ) {
        let removed = match source {
            // A head has left them out, record by record.
            RunSource::Head(_) => Vec::new(),
            RunSource::Segment(segment) => self.tombstones.removed_times(
                device,
                Origin::Segment(segment.entry.id),
                run.first,
                run.last,
            ),
        };
        self.pending.extend_except(&self.loaded, rows, &removed);
        self.stamp = self.stamp.max(run.stamp);
    }

    fn hand_over_before(&mut self, device: &str, next: Option<&Planned>) -> Flow {
        let unread_from = next
            .filter(|next| *next.device == *device)
            .map(|next| next.run.first);
        let is_ready = |time: Millis| unread_from.is_none_or(|unread| time < unread);
        let flow = self.hand_over(device, |pending| {
            pending
                .points()
                .partition_point(|point| is_ready(point.time))
        });
        if unread_from.is_none() {
            self.stamp = Stamp::default();
            self.reached = Millis::MIN;
        }
        flow
    }

    /// `ready` says how many of the pending fixes, once they are in order, no unread one can precede.
    fn hand_over(&mut self, device: &str, ready: impl FnOnce(&Track) -> usize) -> Flow {
        self.pending.retain(|point| self.time.contains(point.time));
        self.pending.sort_and_dedup();
        self.hand_over_first(device, ready(&self.pending))
    }

    fn hand_over_first(&mut self, device: &str, ready: usize) -> Flow {
        if ready == 0 {
            return Ok(ControlFlow::Continue(()));
        }
        assert!(
            self.pending.points()[0].time >= self.reached,
            "a scan went back in time"
        );
        self.reached = self.pending.points()[ready - 1].time;
        let mut held_back = Track::default();
        held_back.extend(&self.pending, ready..self.pending.len());
        self.pending.truncate(ready);
        let flow = (self.sink)(Chunk {
            device,
            fixes: &self.pending,
            stamp: self.stamp,
        });
        self.pending.clear();
        self.pending.extend(&held_back, 0..held_back.len());
        flow
    }
}
