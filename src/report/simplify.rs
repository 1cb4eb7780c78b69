//! Douglas–Peucker as a stream: blocks of a fixed size, so the result never depends on how the
//! fixes happened to be stored.

use super::sphere::Place;
use crate::fix::{Fix, Track};

const BLOCK_FIXES: usize = 4096;
/// Ends a block of very wide fixes sooner.
const BLOCK_BYTES: usize = 8 << 20;

pub(crate) struct Simplifier {
    tolerance_m: f64,
    block: Track,
}

impl Simplifier {
    pub(crate) fn new(tolerance_m: f64) -> Self {
        Self {
            tolerance_m,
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
            let offsets = (start + 1..end).map(|index| {
                (
                    index,
                    places[index].off_line_squared(places[start], places[end]),
                )
            });
            match offsets
                .max_by(|a, b| a.1.total_cmp(&b.1))
                .filter(|(_, squared)| *squared > self.tolerance_m.powi(2))
            {
                Some((furthest, _)) => ends.push(furthest),
                None => {
                    out.push(self.block.get(end));
                    start = end;
                    ends.pop();
                }
            }
        }
        self.block.clear();
    }
}
