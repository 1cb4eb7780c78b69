//! One tile's named roads, filed by the squares of a grid so that a search looks at few of them.

use std::ops::RangeInclusive;

const SQUARES_ACROSS: usize = 16;

/// In widths of the tile, from its north-west corner.
pub(super) type Xy = [f32; 2];

struct Road {
    name: Box<str>,
    points: Box<[Xy]>,
}

pub(super) struct Roads {
    all: Vec<Road>,
    /// For each square, the roads that may pass through it.
    squares: Vec<Vec<u32>>,
}

impl Default for Roads {
    fn default() -> Self {
        Self {
            all: Vec::new(),
            squares: vec![Vec::new(); SQUARES_ACROSS * SQUARES_ACROSS],
        }
    }
}

/// Those that a rectangle touches. What lies outside the tile belongs to the squares at its edge.
fn squares_between(corner: Xy, opposite: Xy) -> impl Iterator<Item = usize> {
    let line = |place: f32| ((place * SQUARES_ACROSS as f32) as usize).min(SQUARES_ACROSS - 1);
    let span = |axis: usize| -> RangeInclusive<usize> {
        line(corner[axis].min(opposite[axis]))..=line(corner[axis].max(opposite[axis]))
    };
    let columns = span(0);
    span(1).flat_map(move |row| {
        columns
            .clone()
            .map(move |column| row * SQUARES_ACROSS + column)
    })
}

impl Roads {
    pub(super) fn add(&mut self, name: &str, points: Box<[Xy]>) {
        let number = self.all.len() as u32;
        for square in points
            .windows(2)
            .flat_map(|side| squares_between(side[0], side[1]))
        {
            if self.squares[square].last() != Some(&number) {
                self.squares[square].push(number);
            }
        }
        self.all.push(Road {
            name: name.into(),
            points,
        });
    }

    /// Its distance and its name.
    pub(super) fn nearest(&self, place: Xy, reach: f32) -> Option<(f32, &str)> {
        // A vehicle is usually on a road, so a short look is usually enough.
        self.nearest_within(place, reach / 8.0)
            .or_else(|| self.nearest_within(place, reach))
    }

    fn nearest_within(&self, place: Xy, mut reach: f32) -> Option<(f32, &str)> {
        let squares = squares_between(place.map(|at| at - reach), place.map(|at| at + reach));
        let mut nearest = None;
        for number in squares.flat_map(|square| &self.squares[square]) {
            let road = &self.all[*number as usize];
            for side in road.points.windows(2) {
                let distance = distance_to_side(place, side[0], side[1]);
                if distance < reach {
                    reach = distance;
                    nearest = Some((distance, &*road.name));
                }
            }
        }
        nearest
    }

    /// The memory that they hold.
    pub(super) fn bytes(&self) -> usize {
        let of_road =
            |road: &Road| size_of::<Road>() + road.name.len() + size_of_val(&*road.points);
        let of_square =
            |square: &Vec<u32>| size_of_val(square) + square.capacity() * size_of::<u32>();
        self.all
            .iter()
            .map(of_road)
            .chain(self.squares.iter().map(of_square))
            .sum()
    }
}

pub(super) fn distance_to_side(place: Xy, start: Xy, end: Xy) -> f32 {
    let dot = |a: Xy, b: Xy| a[0] * b[0] + a[1] * b[1];
    let side = [0, 1].map(|axis| end[axis] - start[axis]);
    let own = [0, 1].map(|axis| place[axis] - start[axis]);
    let along = (dot(own, side) / dot(side, side).max(f32::MIN_POSITIVE)).clamp(0.0, 1.0);
    let across = [0, 1].map(|axis| own[axis] - along * side[axis]);
    dot(across, across).sqrt()
}
