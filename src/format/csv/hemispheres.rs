//! Finds the hemispheres of a row's coordinates in cells of their own.

use super::cell::Axis;
use super::header::{Field, Header};
use super::normalise;

const AXES: [(Axis, Field, Field); 2] = [
    (Axis::Lat, Field::Lat, Field::LatHemisphere),
    (Axis::Lon, Field::Lon, Field::LonHemisphere),
];

#[derive(Default)]
pub(super) struct Hemispheres<'a> {
    /// For the latitude and the longitude. An empty one is missing.
    pub words: [Option<&'a str>; 2],
    /// Some cell may be a hemisphere that is not among them.
    pub is_doubtful: bool,
}

/// Knows the columns of one file.
#[derive(Clone, PartialEq)]
pub(super) struct HemisphereFinder {
    /// One that holds both, as in `SW`.
    joint_column: Option<usize>,
    has_named_column: bool,
}

/// A column such as `ns` may just as well count satellites.
pub(super) fn may_be_a_hemisphere(cell: &str) -> bool {
    !cell.contains(|letter: char| letter.is_ascii_digit())
}

fn starts_like_a_hemisphere(cell: &str) -> bool {
    let first = cell.as_bytes().first().map(u8::to_ascii_lowercase);
    matches!(first, Some(b'n' | b's' | b'e' | b'w'))
}

impl HemisphereFinder {
    pub(super) fn new(header: &Header) -> Self {
        let is_joint = |name: &String| matches!(&*normalise(name), "hemisphere" | "hemispheres");
        let joint_column = header.names.iter().position(is_joint);
        let has_own_column = |(_, _, field)| header.column(field).is_some();
        Self {
            joint_column,
            has_named_column: joint_column.is_some() || AXES.into_iter().any(has_own_column),
        }
    }

    pub(super) fn find<'a>(&self, header: &Header, cells: &[&'a str]) -> Hemispheres<'a> {
        if !self.has_named_column && !cells.iter().any(|cell| starts_like_a_hemisphere(cell)) {
            return Hemispheres::default();
        }
        let unclaimed = |column: usize| {
            let cell = cells.get(column).copied();
            cell.filter(|_| header.field(column).is_none())
        };
        let named = AXES.map(|(axis, _, field)| {
            let own = header
                .column(field)
                .and_then(|column| cells.get(column).copied());
            let joint = || letter_in(self.joint_column.and_then(unclaimed)?, axis);
            own.filter(|cell| may_be_a_hemisphere(cell)).or_else(joint)
        });
        let beside = |side: isize| {
            AXES.map(|(_, field, _)| unclaimed(header.column(field)?.checked_add_signed(side)?))
        };
        let is_word = |axis: Axis, cell: &&str| axis.sign_of(cell).is_some();
        let words = match named {
            // Its coordinates have signs instead.
            [Some(""), Some("")] => [None, None],
            [Some(_), Some(_)] => named,
            _ => {
                // Whatever their columns are called, two letters beside the coordinates mean one
                // thing. The second may be a Spanish or a German O, which is then refused.
                let pairs = [1, -1].map(beside).map(|[north, east]| {
                    let north = north.filter(|cell| is_word(Axis::Lat, cell));
                    let east = east.filter(|cell| is_word(Axis::Lon, cell) || *cell == "O");
                    [named[0].or(north), named[1].or(east)]
                });
                let whole = pairs
                    .into_iter()
                    .find(|pair| pair.iter().all(Option::is_some));
                whole.unwrap_or(named)
            }
        };
        // Elsewhere they may be a course and a wind.
        let is_anywhere = |axis: Axis| {
            let is_no_number = |column: &usize| cells[*column].as_bytes().first() > Some(&b'9');
            let mut others = (0..cells.len()).filter(is_no_number).filter_map(unclaimed);
            others.any(|cell| is_word(axis, &cell))
        };
        let is_doubtful = match words {
            [Some(_), Some(_)] => false,
            [None, None] => {
                let [after_lat, after_lon] = beside(1);
                (is_anywhere(Axis::Lat) && is_anywhere(Axis::Lon))
                    || after_lat == Some("S")
                    || after_lon == Some("W")
            }
            _ => true,
        };
        Hemispheres { words, is_doubtful }
    }
}

/// In a word, or in two letters.
fn letter_in(cell: &str, axis: Axis) -> Option<&str> {
    let letters = cell.split_at_checked(1).filter(|_| cell.len() == 2);
    let mut words = letters.map_or([cell, cell], Into::into).into_iter();
    words.find(|word| axis.sign_of(word).is_some())
}
