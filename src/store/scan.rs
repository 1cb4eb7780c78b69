//! Reads fixes in order of device and time, each once, from any number of heads and segments.
//!
//! A scan lists the runs that it needs and sorts them by device and first time. It then reads a
//! slice of them at a time, and hands over every fix that no unread run can precede. So its memory
//! depends on the size of a slice, not on how many fixes or files there are.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;
use std::sync::Arc;

use super::columns::{AttributeCounts, Projection};
use super::entry::Partition;
use super::files::Files;
use super::head::Head;
use super::index::Run;
use super::merge::Merge;
use super::plan::{RunSource, plan, project_those_alone, slice_len, unless_damaged};
use super::segment::Segment;
use super::{Contents, Error, Result, Stamp, Tombstones};
use crate::fix::{Day, Millis, TimeRange, Track};

const QUERY_SLICE_BYTES: usize = if cfg!(test) { 1 << 10 } else { 4 << 20 };

#[derive(Clone, Debug)]
pub(crate) struct Selection {
    pub from_device: String,
    /// Excluded.
    pub to_device: Option<String>,
    pub time: TimeRange,
}

impl Selection {
    pub(crate) fn all(time: TimeRange) -> Self {
        Self {
            from_device: String::new(),
            to_device: None,
            time,
        }
    }

    pub(crate) fn devices(first: &str, last: &str, time: TimeRange) -> Self {
        Self {
            from_device: first.to_owned(),
            to_device: Some(format!("{last}\0")),
            time,
        }
    }

    pub(crate) fn device(device: &str, time: TimeRange) -> Self {
        Self::devices(device, device, time)
    }

    pub(crate) fn has_device(&self, device: &str) -> bool {
        self.from_device.as_str() <= device && self.reaches(device)
    }

    pub(super) fn reaches(&self, device: &str) -> bool {
        self.to_device.as_deref().is_none_or(|to| device < to)
    }
}

/// The next fixes of a device, never none.
pub(crate) struct Chunk<'a> {
    pub device: &'a str,
    pub fixes: &'a Track,
    pub stamp: Stamp,
}

/// What the indexes say of some runs.
#[derive(Clone, Copy)]
pub(crate) struct Extent {
    /// At most.
    pub fixes: u64,
    pub first: Millis,
    pub last: Millis,
    pub changed: Stamp,
}

impl Extent {
    fn of(run: &Run) -> Self {
        Self {
            fixes: run.rows.into(),
            first: run.first,
            last: run.last,
            changed: run.stamp,
        }
    }

    pub(crate) fn and(self, other: Self) -> Self {
        Self {
            fixes: self.fixes + other.fixes,
            first: self.first.min(other.first),
            last: self.last.max(other.last),
            changed: self.changed.max(other.changed),
        }
    }
}

#[derive(Clone)]
pub(crate) struct Snapshot {
    /// Every append up to this one is in it.
    pub stamp: Stamp,
    pub tombstones: Arc<Tombstones>,
    pub(super) files: Arc<Files>,
    pub(super) heads: Vec<Arc<Head>>,
    pub(super) partitions: BTreeMap<Partition, Arc<Vec<Arc<Segment>>>>,
    /// Its scans leave out the runs that have no later stamp.
    pub(super) only_after: Option<Stamp>,
    slice_bytes: usize,
}

impl Snapshot {
    pub(super) fn new(files: &Arc<Files>, stamp: Stamp, contents: &Contents) -> Self {
        let all_heads = Self::of(files, contents.heads().cloned(), &[]);
        Self {
            stamp,
            partitions: contents.partitions.clone(),
            slice_bytes: QUERY_SLICE_BYTES,
            ..all_heads
        }
    }

    /// Just these sources, for a seal or a rewrite.
    pub(super) fn of(
        files: &Arc<Files>,
        heads: impl IntoIterator<Item = Arc<Head>>,
        segments: &[Arc<Segment>],
    ) -> Self {
        Self {
            stamp: Stamp::default(),
            tombstones: files.tombstones.current(),
            files: files.clone(),
            heads: heads.into_iter().collect(),
            partitions: BTreeMap::from([(Partition::Undated, Arc::new(segments.to_vec()))]),
            only_after: None,
            // Each slice reads from every input, and should take a page or so from each.
            slice_bytes: (segments.len() * QUERY_SLICE_BYTES / 8)
                .clamp(QUERY_SLICE_BYTES / 4, 5 * QUERY_SLICE_BYTES),
        }
    }

    /// For a scan that waits for a reader, of which there may be several at once.
    pub(super) fn with_small_slices(&self) -> Self {
        Self {
            slice_bytes: QUERY_SLICE_BYTES / 4,
            ..self.clone()
        }
    }

    pub(super) fn with_latest_tombstones(&self) -> Self {
        Self {
            tombstones: self.files.tombstones.current(),
            ..self.clone()
        }
    }

    /// For finding what a purge has still to take out.
    pub(super) fn with_removed_fixes(mut self) -> Self {
        self.tombstones = Arc::new(Tombstones {
            edition: 0,
            last_number: self.tombstones.last_number,
            all: vec![],
        });
        self
    }

    pub(crate) fn check_current(&self) -> Result<()> {
        let is_current = self.files.tombstones.current().last_number == self.tombstones.last_number;
        if is_current {
            Ok(())
        } else {
            Err(Error::Superseded)
        }
    }

    pub(super) fn segments<'a>(
        &'a self,
        selection: &'a Selection,
    ) -> impl Iterator<Item = &'a Arc<Segment>> {
        let first = selection.time.from.day();
        let last = selection.time.to.day();
        let days = self
            .partitions
            .range(Partition::Day(first)..=Partition::Day(last.max(first)))
            .map(|(_, segments)| segments);
        let segments = self
            .partitions
            .get(&Partition::Undated)
            .into_iter()
            .chain(days)
            .flat_map(|segments| segments.iter());
        segments.filter(|segment| segment.entry.may_hold(selection))
    }

    /// False if a damaged segment may have held some of the selection.
    pub(crate) fn is_whole(&self, selection: &Selection) -> bool {
        self.segments(selection)
            .filter(|segment| segment.is_damaged())
            .all(|segment| {
                let mut holds_none = true;
                let visited = segment.devices_from(&selection.from_device, |device, runs| {
                    let is_reached = selection.reaches(device);
                    holds_none = !is_reached
                        || !runs
                            .iter()
                            .any(|run| selection.time.touches(run.first, run.last));
                    if is_reached && holds_none {
                        ControlFlow::Continue(())
                    } else {
                        ControlFlow::Break(())
                    }
                });
                visited.is_ok() && holds_none
            })
    }

    pub(super) fn sources(&self, selection: &Selection) -> Vec<RunSource> {
        let segments = self
            .segments(selection)
            .filter(|segment| !segment.is_damaged());
        segments
            .cloned()
            .map(RunSource::Segment)
            .chain(self.heads.iter().cloned().map(RunSource::Head))
            .collect()
    }

    /// Visits the selected runs, in no order. Reads indexes alone.
    pub(crate) fn each_run(
        &self,
        selection: &Selection,
        mut visit: impl FnMut(&str, Extent),
    ) -> Result<()> {
        for source in self.sources(selection) {
            source.runs(selection, |device, run| {
                visit(device, Extent::of(run));
                ControlFlow::Continue(())
            })?;
        }
        Ok(())
    }

    pub(crate) fn devices_in(&self, selection: &Selection) -> Result<BTreeMap<String, Extent>> {
        let mut devices = BTreeMap::<String, Extent>::new();
        self.each_run(selection, |device, run| match devices.get_mut(device) {
            Some(extent) => *extent = extent.and(run),
            None => _ = devices.insert(device.to_owned(), run),
        })?;
        Ok(devices)
    }

    /// The days in `range` that may have a fix. It reads no index.
    pub(crate) fn days_in(&self, range: TimeRange) -> BTreeSet<Day> {
        let mut days = BTreeSet::new();
        for segment in self.segments(&Selection::all(range)) {
            let Day(first) = segment.entry.first_time.day();
            let Day(last) = segment.entry.last_time.day();
            days.extend((first..=last).map(Day));
        }
        for head in &self.heads {
            days.extend(head.fixes_by_day().into_keys());
        }
        days.retain(|day| day.range().overlap(range).is_some());
        days
    }

    pub(crate) fn count(&self, selection: &Selection) -> Result<u64> {
        let mut fixes = 0;
        self.scan_projected(selection, Projection(|_| false), |chunk| {
            fixes += chunk.fixes.len() as u64;
            Ok(ControlFlow::Continue(()))
        })?;
        Ok(fixes)
    }

    pub(crate) fn attribute_counts(&self, selection: &Selection) -> Result<AttributeCounts> {
        let mut attribute_counts = AttributeCounts::default();
        for source in self.sources(selection) {
            match source {
                RunSource::Head(head) => attribute_counts.add(&head.attribute_counts()?),
                RunSource::Segment(segment) => {
                    unless_damaged(
                        &segment,
                        segment
                            .open()
                            .map(|opened| attribute_counts.add(&opened.outline.attribute_counts)),
                    )?;
                }
            }
        }
        Ok(attribute_counts)
    }

    /// A segment that turns out to be damaged is set aside and left out: ask [`Self::is_whole`] after.
    /// A removal stops it with [`Error::Superseded`].
    pub(crate) fn scan(
        &self,
        selection: &Selection,
        sink: impl FnMut(Chunk<'_>) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        self.scan_columns(selection, None, sink)
    }

    /// The same fixes in the same order, but sooner.
    pub(crate) fn scan_projected(
        &self,
        selection: &Selection,
        projection: Projection,
        sink: impl FnMut(Chunk<'_>) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        self.scan_columns(selection, Some(projection), sink)
    }

    fn scan_columns(
        &self,
        selection: &Selection,
        projection: Option<Projection>,
        sink: impl FnMut(Chunk<'_>) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let mut remaining = selection.clone();
        let mut merge = Merge::new(selection.time, projection, &self.tombstones, sink);
        loop {
            let sources = self.sources(&remaining);
            let (mut plan, planned_up_to) = plan(&sources, remaining.clone())?;
            if projection.is_some() {
                project_those_alone(&mut plan, &sources);
            }
            plan.retain(|planned| Some(planned.run.stamp) > self.only_after);
            let mut unread = &plan[..];
            while !unread.is_empty() {
                self.check_current()?;
                let crowd_len = merge.crowd_len(unread);
                let len = if crowd_len > 0 {
                    crowd_len
                } else {
                    slice_len(unread, self.slice_bytes)
                };
                let (slice, rest) = unread.split_at(len);
                let flow = match crowd_len {
                    0 => merge.slice(&sources, slice, rest.first())?,
                    _ => merge.crowd(&sources, slice, rest.first())?,
                };
                if flow.is_break() {
                    return Ok(());
                }
                unread = rest;
            }
            match planned_up_to {
                Some(device) if Some(&device) != selection.to_device.as_ref() => {
                    remaining.from_device = device
                }
                _ => return Ok(()),
            }
        }
    }
}
