//! A list of fixes in three flat vectors, so that a fix costs no allocation and a range is a copy.

use std::ops::Range;

use super::{Attributes, Millis, Point, TimeRange};

/// All that a device sent, apart from its id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Fix<'a> {
    pub point: Point,
    pub attributes: Attributes<'a>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Track {
    pub(super) points: Vec<Point>,
    pub(super) attribute_ends: Vec<u32>,
    pub(super) attributes: Vec<u8>,
}

impl Track {
    pub(crate) const FIXED_BYTES: usize = size_of::<Point>() + size_of::<u32>();

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.points.len()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.points.is_empty()
    }

    pub(crate) fn points(&self) -> &[Point] {
        &self.points
    }

    /// The memory that `rows` take.
    pub(crate) fn weight(&self, rows: Range<usize>) -> usize {
        rows.len() * Self::FIXED_BYTES + self.attribute_bytes(rows).len()
    }

    /// The memory held, used or not.
    #[cfg(test)]
    pub(crate) fn capacity_bytes(&self) -> usize {
        self.points.capacity() * Self::FIXED_BYTES + self.attributes.capacity()
    }

    #[inline(always)]
    pub(super) fn attribute_bytes(&self, rows: Range<usize>) -> Range<usize> {
        let start_of = |row: usize| {
            row.checked_sub(1)
                .map_or(0, |before| self.attribute_ends[before] as usize)
        };
        start_of(rows.start)..start_of(rows.end)
    }

    #[inline(always)]
    pub(crate) fn get(&self, row: usize) -> Fix<'_> {
        Fix {
            point: self.points[row],
            attributes: Attributes(&self.attributes[self.attribute_bytes(row..row + 1)]),
        }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = Fix<'_>> {
        (0..self.len()).map(|row| self.get(row))
    }

    pub(crate) fn reserve(&mut self, rows: usize, attribute_bytes: usize) {
        self.points.reserve(rows);
        self.attribute_ends.reserve(rows);
        self.attributes.reserve(attribute_bytes);
    }

    #[inline(always)]
    pub(crate) fn push(&mut self, fix: Fix<'_>) {
        self.push_with(fix.point, |out| out.extend_from_slice(fix.attributes.0));
    }

    /// Lets `encode` write the attributes straight into place.
    #[inline(always)]
    pub(crate) fn push_with(&mut self, point: Point, encode: impl FnOnce(&mut Vec<u8>)) {
        self.points.push(point);
        encode(&mut self.attributes);
        self.attribute_ends.push(self.attributes.len() as u32);
    }

    /// Adds fixes whose attributes `encode` writes, given their number. Returns their points, to be filled in.
    #[inline(always)]
    pub(crate) fn extend_with<E>(
        &mut self,
        rows: usize,
        mut encode: impl FnMut(usize, &mut Vec<u8>) -> Result<(), E>,
    ) -> Result<&mut [Point], E> {
        let start = self.len();
        let blank = Point::without_position(Millis::default());
        self.points.resize(start + rows, blank);
        self.attribute_ends.resize(start + rows, 0);
        for row in 0..rows {
            if let Err(error) = encode(row, &mut self.attributes) {
                self.truncate(start);
                return Err(error);
            }
            self.attribute_ends[start + row] = self.attributes.len() as u32;
        }
        Ok(&mut self.points[start..])
    }

    pub(crate) fn extend(&mut self, from: &Self, rows: Range<usize>) {
        let bytes = from.attribute_bytes(rows.clone());
        let shift = (self.attributes.len() as u32).wrapping_sub(bytes.start as u32);
        self.points.extend_from_slice(&from.points[rows.clone()]);
        self.attribute_ends.extend(
            from.attribute_ends[rows]
                .iter()
                .map(|end| end.wrapping_add(shift)),
        );
        self.attributes.extend_from_slice(&from.attributes[bytes]);
    }

    /// The same, leaving out the fixes at any of `times`.
    pub(crate) fn extend_except(&mut self, from: &Self, rows: Range<usize>, times: &[TimeRange]) {
        if times.is_empty() {
            return self.extend(from, rows);
        }
        let is_kept = |fix: &Fix<'_>| !times.iter().any(|times| times.contains(fix.point.time));
        rows.map(|row| from.get(row))
            .filter(is_kept)
            .for_each(|fix| self.push(fix));
    }

    pub(crate) fn last(&self) -> Option<Fix<'_>> {
        self.len().checked_sub(1).map(|row| self.get(row))
    }

    pub(crate) fn truncate(&mut self, len: usize) {
        self.attributes.truncate(self.attribute_bytes(0..len).end);
        self.attribute_ends.truncate(len);
        self.points.truncate(len);
    }

    pub(crate) fn clear(&mut self) {
        self.truncate(0);
    }

    pub(crate) fn retain(&mut self, keep: impl Fn(&Point) -> bool) {
        if !self.points.iter().all(&keep) {
            *self = self.iter().filter(|fix| keep(&fix.point)).collect();
        }
    }

    /// For fixes that were encoded elsewhere.
    pub(crate) fn is_canonical(&self) -> bool {
        let mut scratch = Vec::new();
        self.iter()
            .all(|fix| fix.attributes.are_canonical(&mut scratch))
    }

    /// Puts the fixes in order and leaves one of each.
    pub(crate) fn sort_and_dedup(&mut self) {
        if self.points.is_sorted_by(|a, b| a.time < b.time) {
            return;
        }
        let mut order: Vec<usize> = (0..self.len()).collect();
        // The stable sort is the one that finds and merges runs that are already in order.
        order.sort_by(|&a, &b| {
            self.points[a]
                .time
                .cmp(&self.points[b].time)
                .then_with(|| self.get(a).cmp(&self.get(b)))
        });
        order.dedup_by(|a, b| self.get(*a) == self.get(*b));
        *self = order.into_iter().map(|row| self.get(row)).collect();
    }
}

impl<'a> FromIterator<Fix<'a>> for Track {
    fn from_iter<I: IntoIterator<Item = Fix<'a>>>(fixes: I) -> Self {
        let mut track = Self::default();
        let fixes = fixes.into_iter();
        track.reserve(fixes.size_hint().0, 0);
        fixes.for_each(|fix| track.push(fix));
        track
    }
}
