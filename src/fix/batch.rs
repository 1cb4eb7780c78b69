//! Fixes of any number of devices: what a decoder makes.

use std::ops::Range;

use super::{Fix, Source, Track};

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Batch {
    /// The spans' device ids, end to end.
    ids: String,
    spans: Vec<SpanEnd>,
    fixes: Track,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct SpanEnd {
    id: u32,
    row: u32,
    source: Source,
}

/// Consecutive rows from one device. A device may have many spans in a batch.
#[derive(Clone, Debug)]
pub(crate) struct Span<'a> {
    pub device: &'a str,
    pub source: Source,
    pub rows: Range<usize>,
}

impl Batch {
    pub(crate) fn len(&self) -> usize {
        self.fixes.len()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.fixes.is_empty()
    }

    pub(crate) fn fixes(&self) -> &Track {
        &self.fixes
    }

    pub(crate) fn weight(&self) -> usize {
        self.ids.len() + size_of_val(&*self.spans) + self.fixes.weight(0..self.len())
    }

    fn span(&self, index: usize) -> Span<'_> {
        let (id, row) = index.checked_sub(1).map_or((0, 0), |before| {
            (self.spans[before].id, self.spans[before].row)
        });
        let end = self.spans[index];
        Span {
            device: &self.ids[id as usize..end.id as usize],
            source: end.source,
            rows: row as usize..end.row as usize,
        }
    }

    pub(crate) fn spans(&self) -> impl Iterator<Item = Span<'_>> {
        self.spans_in(0..self.len())
    }

    /// The spans that hold `rows`, cut to them.
    pub(crate) fn spans_in(&self, rows: Range<usize>) -> impl Iterator<Item = Span<'_>> {
        let first = self
            .spans
            .partition_point(|end| end.row as usize <= rows.start);
        (first..self.spans.len())
            .map(|index| self.span(index))
            .take_while(move |span| span.rows.start < rows.end)
            .map(move |span| Span {
                rows: span.rows.start.max(rows.start)..span.rows.end.min(rows.end),
                ..span
            })
    }

    pub(crate) fn push(&mut self, device: &str, source: Source, fix: Fix<'_>) {
        self.fixes.push(fix);
        self.close_span(device, source);
    }

    /// Lets `fill` add any number of a device's fixes. If it fails, none is added.
    #[inline(always)]
    pub(crate) fn push_with(
        &mut self,
        device: &str,
        source: Source,
        fill: impl FnOnce(&mut Track) -> Option<()>,
    ) -> Option<()> {
        let before = self.len();
        let filled = fill(&mut self.fixes);
        match filled {
            Some(()) => self.close_span(device, source),
            None => self.fixes.truncate(before),
        }
        filled
    }

    pub(crate) fn push_track(&mut self, device: &str, source: Source, fixes: &Track) {
        self.fixes.extend(fixes, 0..fixes.len());
        self.close_span(device, source);
    }

    pub(crate) fn push_span(&mut self, from: &Self, span: &Span<'_>) {
        self.fixes.extend(&from.fixes, span.rows.clone());
        self.close_span(span.device, span.source);
    }

    pub(crate) fn append(&mut self, from: &Self) {
        from.spans().for_each(|span| self.push_span(from, &span));
    }

    /// Gives the rows added since the last span ended to `device`.
    #[inline]
    fn close_span(&mut self, device: &str, source: Source) {
        let start = self.spans.last().map_or(0, |last| last.row);
        let row = self.len() as u32;
        // Exactly 0, 0 is what a receiver says when it has no idea, so it is never valid.
        for point in &mut self.fixes.points[start as usize..] {
            point.valid &= (point.lat.0, point.lon.0) != (0, 0);
        }
        if let Some(last) = self.spans.len().checked_sub(1)
            && self.spans[last].source == source
            && self.span(last).device == device
        {
            self.spans[last].row = row;
        } else if row > start {
            self.ids.push_str(device);
            self.spans.push(SpanEnd {
                id: self.ids.len() as u32,
                row,
                source,
            });
        }
    }

    pub(crate) fn clear(&mut self) {
        self.ids.clear();
        self.spans.clear();
        self.fixes.clear();
    }
}
