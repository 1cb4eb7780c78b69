//! Douglas–Peucker in space and time: a fix is measured against where the line is at its own time,
//! so stops and changes of speed stay. It works on blocks of a fixed size, so the result never
//! depends on how the fixes happened to be stored.

use std::time::Duration;

use super::sphere::Place;
use crate::fix::{Fix, Track};

const BLOCK_FIXES: usize = 4096;
/// Ends a block of very wide fixes sooner.
const BLOCK_BYTES: usize = 8 << 20;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Tolerance {
    pub metres: f64,
    /// No fix is left out between two that are further apart than this.
    pub keep_every: Option<Duration>,
}

pub(crate) struct Simplifier {
    tolerance: Tolerance,
    block: Track,
}

impl Simplifier {
    pub(crate) fn new(tolerance: Tolerance) -> Self {
        Self {
            tolerance,
            block: Track::default(),
        }
    }

    pub(crate) fn push(&mut self, fix: Fix<'_>, out: &mut Track) {
        self.block.push(fix);
        if self.block.len() == BLOCK_FIXES || self.block.weight(0..self.block.len()) >= BLOCK_BYTES
        {
            self.finish(out);
            // The block's last fix is also the next one's first.
            out.truncate(out.len() - 1);
            self.block.push(fix);
        }
    }

    /// Adds the fixes without which the line would stray further than the tolerance.
    pub(crate) fn finish(&mut self, out: &mut Track) {
        let places: Vec<_> = self.block.points().iter().map(Place::of).collect();
        let Some(last) = places.len().checked_sub(1) else {
            return;
        };
        let mut start = 0;
        let mut ends = vec![last];
        out.push(self.block.get(0));
        while let Some(&end) = ends.last().filter(|end| **end > start) {
            let needed = self
                .furthest_astray(&places, start, end)
                .or_else(|| self.last_in_time(start, end));
            match needed {
                Some(index) => ends.push(index),
                None => {
                    out.push(self.block.get(end));
                    start = end;
                    ends.pop();
                }
            }
        }
        self.block.clear();
    }

    /// The fix between two others that is furthest from a steady move between them, if too far.
    fn furthest_astray(&self, places: &[Place], start: usize, end: usize) -> Option<usize> {
        let points = self.block.points();
        let seconds_to = |index: usize| points[index].time.since(points[start].time).as_secs_f64();
        let whole_seconds = seconds_to(end).max(f64::MIN_POSITIVE);
        let offsets = (start + 1..end).map(|index| {
            let expected =
                places[start].part_way_to(places[end], seconds_to(index) / whole_seconds);
            (index, places[index].chord_squared(expected))
        });
        let (furthest, squared) = offsets.max_by(|a, b| a.1.total_cmp(&b.1))?;
        (squared > self.tolerance.metres.powi(2)).then_some(furthest)
    }

    /// Between two fixes that are too long apart: the last that is not, or else the very next.
    fn last_in_time(&self, start: usize, end: usize) -> Option<usize> {
        let points = self.block.points();
        let due = points[start].time + self.tolerance.keep_every?;
        let last = points.partition_point(|point| point.time <= due) - 1;
        Some(last.max(start + 1)).filter(|needed| *needed < end)
    }
}
