//! The cells of the map that a vehicle touched in each quarter hour of a day.
//!
//! It may name too many, never too few, so it tells only where a search need not look.

use std::ops::RangeInclusive;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::events::has_alarm;
use super::steps::{Step, StepKind, Stepper};
use super::{Rules, Waypoint};
use crate::fix::{Fix, Millis, TimeRange, varint};
use crate::shape::{Bounds, Location};

const SLOT: Duration = Duration::from_secs(15 * 60);
/// No day has as many slots.
const SLOT_BITS: u32 = 7;
/// Of a row, and of a column. A cell is 305 m high, and at most twice as wide.
const AXIS_BITS: u32 = 16;
/// Each way, a cell is cut into four strips.
const STRIP_BITS: u32 = 2;
const STRIPS_PER_AXIS: f64 = (1 << (AXIS_BITS + STRIP_BITS)) as f64;
/// A day's flight stays under this. Past it, the day is taken to touch every cell.
const MOST_MARKS: usize = 200_000;

/// Some of a cell's strips: four bits for those that run east, and four for those that run north.
#[derive(Clone, Copy)]
struct Strips(u8);

impl Strips {
    fn meet(self, other: Self) -> bool {
        let shared = self.0 & other.0;
        shared >> 4 != 0 && shared & 0xf != 0
    }
}

/// Some rows and columns of strips. The columns may run on past the antimeridian.
pub(crate) struct CellBox {
    rows: RangeInclusive<u64>,
    columns: RangeInclusive<u64>,
}

fn cells_of(strips: &RangeInclusive<u64>) -> RangeInclusive<u64> {
    strips.start() >> STRIP_BITS..=strips.end() >> STRIP_BITS
}

/// A bit for each of those strips that is in this row or column of cells.
fn strips_among(strips: &RangeInclusive<u64>, cells: u64) -> u8 {
    let is_among = |strip: &u64| strips.contains(&((cells << STRIP_BITS) | strip));
    (0..1 << STRIP_BITS)
        .filter(is_among)
        .map(|strip| 1 << strip)
        .sum()
}

impl CellBox {
    pub(crate) fn round(bounds: Bounds) -> Self {
        let row = |corner: Location| {
            let row = (corner.lat + 90.0) / 180.0 * STRIPS_PER_AXIS;
            row.clamp(0.0, STRIPS_PER_AXIS - 1.0) as u64
        };
        let column = |corner: Location| ((corner.lon + 180.0) / 360.0 * STRIPS_PER_AXIS) as u64;
        Self {
            rows: row(bounds.south_west)..=row(bounds.north_east),
            columns: column(bounds.south_west)..=column(bounds.north_east),
        }
    }

    fn cells(&self) -> impl Iterator<Item = u64> {
        let of_row = |row: u64| {
            cells_of(&self.columns)
                .map(move |column| (row << AXIS_BITS) | (column % (1 << AXIS_BITS)))
        };
        cells_of(&self.rows).flat_map(of_row)
    }

    fn strips_in(&self, cell: u64) -> Strips {
        let column = cell % (1 << AXIS_BITS);
        let rows = strips_among(&self.rows, cell >> AXIS_BITS);
        let columns = strips_among(&self.columns, column)
            | strips_among(&self.columns, column + (1 << AXIS_BITS));
        Strips((rows << 4) | columns)
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Footprint {
    /// Each is a cell and a slot, in order, as the varint of its difference from the one before. A byte
    /// follows, with the strips that it touched.
    #[serde(with = "serde_bytes")]
    marks: Vec<u8>,
    is_everywhere: bool,
    /// It says nothing of where the vehicle was before this, or at all if there is none.
    known_from: Option<Millis>,
    /// Whether a fix of the day may be an alarm, for some model of tracker.
    pub has_alarm: bool,
}

impl Footprint {
    pub(crate) fn knows(&self, time: Millis) -> bool {
        self.known_from.is_some_and(|from| from <= time)
    }

    /// The times of `day` at which it touched any of the boxes, in order.
    pub(crate) fn times_in(&self, boxes: &[CellBox], day: TimeRange) -> Vec<TimeRange> {
        if self.is_everywhere {
            return vec![day];
        }
        let rows = boxes.iter().map(|cells| cells_of(&cells.rows));
        let first_row = rows.clone().map(|rows| *rows.start()).min();
        let last_row = rows.map(|rows| *rows.end()).max();
        let mut slots = Vec::new();
        let mut rest = &self.marks[..];
        let mut mark = 0;
        while let Some(difference) = varint::take(&mut rest)
            && let Some(&strips) = rest.split_off_first()
        {
            mark += difference;
            let cell = mark >> SLOT_BITS;
            let row = Some(cell >> AXIS_BITS);
            if row > last_row {
                break;
            }
            let is_touched = |cells: &CellBox| cells.strips_in(cell).meet(Strips(strips));
            if row >= first_row && boxes.iter().any(is_touched) {
                slots.push((mark % (1 << SLOT_BITS)) as u32);
            }
        }
        slots.sort_unstable();
        let in_a_row = slots.chunk_by(|slot, next| next - slot <= 1);
        let times = in_a_row.map(|slots| TimeRange {
            from: day.from + SLOT * slots[0],
            to: day.from + SLOT * (slots[slots.len() - 1] + 1),
        });
        times.collect()
    }
}

pub(crate) struct FootprintBuilder {
    rules: Rules,
    day: TimeRange,
    stepper: Stepper,
    marks: Vec<(u64, Strips)>,
    footprint: Footprint,
}

impl FootprintBuilder {
    /// Give it the fixes that are in sight of `day`.
    pub(crate) fn new(rules: Rules, day: TimeRange) -> Self {
        Self {
            rules,
            day,
            stepper: Stepper::default(),
            marks: Vec::new(),
            footprint: Footprint::default(),
        }
    }

    pub(crate) fn add(&mut self, fix: Fix<'_>) {
        self.footprint.has_alarm |= self.day.contains(fix.point.time) && has_alarm(fix);
        let Some(step) = self.stepper.take(fix, &self.rules) else {
            return;
        };
        // The first few may be wild ones, which earlier fixes would have put in doubt.
        if !step.is_early {
            self.footprint.known_from.get_or_insert(step.to.time);
        }
        let Step {
            from, to, moving, ..
        } = step;
        match step.kind {
            // A sleep that ended here may have ended in a short drive.
            StepKind::First => self.mark_standing(to, to.time - self.rules.gap, to.time),
            StepKind::Unseen => {
                self.mark_standing(from, from.time, to.time);
                self.mark_standing(to, to.time, to.time);
            }
            StepKind::Driven | StepKind::Sleep => {
                self.mark_standing(from, from.time, moving.from);
                self.mark_the_way(&step);
                self.mark_standing(to, moving.to, to.time);
            }
        }
    }

    pub(crate) fn finish(mut self) -> Footprint {
        if let Some(last) = self.stepper.last() {
            self.mark_standing(last, last.time, self.day.to);
        }
        if self.footprint.is_everywhere {
            return self.footprint;
        }
        self.marks.sort_unstable_by_key(|(mark, _)| *mark);
        let mut before = 0;
        for same in self.marks.chunk_by(|a, b| a.0 == b.0) {
            let (mark, _) = same[0];
            let strips = same.iter().fold(0, |all, (_, strips)| all | strips.0);
            varint::put(mark - before, &mut self.footprint.marks);
            self.footprint.marks.push(strips);
            before = mark;
        }
        self.footprint
    }

    fn mark_standing(&mut self, place: Waypoint, first: Millis, last: Millis) {
        let at = |time| Waypoint { time, ..place };
        self.mark(at(first), at(last));
    }

    /// In pieces that are shorter than a cell, so that their boxes keep close to the line.
    fn mark_the_way(&mut self, step: &Step) {
        const PIECE_M: f64 = 200.0;
        if !self.day.touches(step.from.time, step.to.time) {
            return;
        }
        let pieces = (step.metres / PIECE_M).ceil().max(1.0);
        let mut start = step.at(0.0);
        for piece in 1..=pieces as u32 {
            let end = step.at(f64::from(piece) / pieces);
            self.mark(start, end);
            start = end;
        }
    }

    fn mark(&mut self, from: Waypoint, to: Waypoint) {
        if self.footprint.is_everywhere || !self.day.touches(from.time, to.time) {
            return;
        }
        let slot = |time: Millis| {
            let into_the_day = time.min(self.day.to.plus(-1)).since(self.day.from);
            into_the_day.as_secs() / SLOT.as_secs()
        };
        let slots = slot(from.time)..=slot(to.time);
        let touched = CellBox::round(Bounds::of_line(from.location(), to.location()));
        for cell in touched.cells() {
            let strips = touched.strips_in(cell);
            for mark in slots.clone().map(|slot| (cell << SLOT_BITS) | slot) {
                match self.marks.last_mut() {
                    // Most fixes are in the same cell and slot as the one before.
                    Some((last, known)) if *last == mark => known.0 |= strips.0,
                    _ => self.marks.push((mark, strips)),
                }
            }
        }
        self.footprint.is_everywhere = self.marks.len() > MOST_MARKS;
    }
}
