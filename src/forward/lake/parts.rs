//! Writes the parts of a day that have changed: each is the old part and the depot's fixes.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::ops::ControlFlow;

use anyhow::{Context, Result};

use super::Round;
use super::layout::{self, Part, day_of};
use crate::fix::{Bundle, Day, Packed, Source, Span, TimeRange, Track};
use crate::store::columns::{self, Effort, Writer};
use crate::store::{Change, Cursor, Erasure, Selection, Snapshot, Stamp};

/// What is held in memory at once, packed, unless one part is more.
const FIXES_AT_A_TIME: f64 = if cfg!(test) { 8.0 } else { 1_500_000.0 };

/// For each day and each slot of devices, a bit for each hour.
#[derive(Default)]
pub(super) struct Changed(BTreeMap<Day, HoursBySlot>);
type HoursBySlot = BTreeMap<u32, u32>;

impl Changed {
    pub(super) fn add(&mut self, Change { device, time }: &Change) {
        let of_day = self.0.entry(time.from.day()).or_default();
        let hours = of_day.entry(layout::slot_of(device)).or_default();
        for hour in Part::hour_of(time.from)..=Part::hour_of(time.to.plus(-1)) {
            *hours |= 1 << hour;
        }
    }

    pub(super) fn into_days(self) -> impl DoubleEndedIterator<Item = (Day, HoursBySlot)> {
        self.0.into_iter()
    }
}

/// A part's new content.
pub(super) struct PartWriter {
    writer: Writer<Vec<u8>>,
    pub rows: usize,
}

impl PartWriter {
    /// With no column for any attribute, so that every file of every depot has the same.
    pub(super) fn new() -> io::Result<Self> {
        Ok(Self {
            writer: Writer::new(Vec::new(), Vec::new(), Effort::Tight)?,
            rows: 0,
        })
    }

    pub(super) fn push(&mut self, device: &str, fixes: &Track) -> io::Result<()> {
        self.rows += fixes.len();
        match fixes.is_empty() {
            true => Ok(()),
            false => self.writer.push(device, fixes),
        }
    }
}

impl Round<'_> {
    pub(super) fn write_parts(
        &mut self,
        day: Day,
        changed: &HoursBySlot,
        cursor: &Cursor,
        generation: Stamp,
    ) -> Result<()> {
        let existing = self.layout.parts_on(self.storage, day)?;
        let for_a_new_day = || layout::shards_for(self.from.fleet.register.len());
        let shards = existing
            .first()
            .map_or_else(for_a_new_day, |part| part.shards);
        let part_of = |slot: u32, hour| Part {
            day,
            hour,
            shard: slot % shards,
            shards,
        };
        let mut wanted = BTreeMap::new();
        for (slot, hours) in changed {
            let changed_hours = (0..24).filter(|hour| hours >> hour & 1 == 1);
            wanted.extend(changed_hours.map(|hour| (part_of(*slot, hour), Estimate::default())));
        }
        estimate(&self.from.store.snapshot(), day, part_of, &mut wanted)?;
        wanted.retain(|part, estimate| {
            let merged = self.state.merged_parts.get(&self.layout.part(*part));
            merged.is_none_or(|merged| *merged < estimate.changed)
        });
        while !wanted.is_empty() {
            (self.give_way)()?;
            let some = take_the_latest(&mut wanted);
            let snapshot = self.from.store.snapshot();
            let fixes = read_parts(&snapshot, &some, part_of)?;
            let is_whole = snapshot.is_whole(&Selection::all(day.range()));
            let stamp = is_whole.then_some(snapshot.stamp);
            drop(snapshot);
            self.check_nothing_removed_since(generation)?;
            for (part, fixes) in fixes {
                self.mark_outdated(part.times());
                self.merge_part(part, &fixes, existing.contains(&part))?;
                let path = self.layout.part(part);
                self.state
                    .merged_parts
                    .extend(stamp.map(|stamp| (path, stamp)));
                if self.is_due_to_be_saved() {
                    self.save_at(cursor.clone())?;
                }
            }
        }
        Ok(())
    }

    pub(super) fn mark_outdated(&mut self, times: TimeRange) {
        let settings = &self.from.queries.settings;
        let seen_from = settings.rules.in_sight_of(times);
        let [first, last] = [seen_from.from, seen_from.to].map(|time| time.date_in(&settings.zone));
        self.state
            .outdated
            .extend((day_of(first).0..=day_of(last).0).map(Day));
    }

    /// `own` is in order of device and time.
    fn merge_part(&mut self, part: Part, own: &Packed, exists: bool) -> Result<()> {
        let mut merge = Merge {
            own: own.bundles().collect(),
            next_own: 0,
            device: String::new(),
            fixes: Track::default(),
            out: PartWriter::new()?,
        };
        let mut old_rows = 0;
        if exists {
            self.read_part(part, |device, fixes| {
                old_rows += fixes.len();
                merge.add_old(device, fixes)
            })?;
        }
        merge.finish_devices_before(None)?;
        if merge.out.rows > own.len() {
            self.state.outlives_on.insert(part.day);
        }
        match merge.out.rows > old_rows {
            true => self.replace_part(part, merge.out, &self.state.erasures),
            false => Ok(()),
        }
    }

    pub(super) fn read_part(
        &self,
        part: Part,
        visit: impl FnMut(&str, &Track) -> io::Result<()>,
    ) -> Result<()> {
        let path = self.layout.part(part);
        let Some(content) = self.storage.get(&path)? else {
            return Ok(());
        };
        columns::read_file(content, visit)
            .with_context(|| format!("cannot read {path}, which has to be put back or deleted"))
    }

    /// It notes the last of the `erasures` applied to it. So a part that has got its erased fixes back is a
    /// new file to head office.
    pub(super) fn replace_part(
        &self,
        part: Part,
        new: PartWriter,
        erasures: &[Erasure],
    ) -> Result<()> {
        let path = self.layout.part(part);
        if new.rows == 0 {
            return self.storage.delete(&path);
        }
        let last_erasure = erasures.last().map_or(0, |last| last.identity.id);
        let content = new
            .writer
            .finish_with_note("trackyard.last_erasure", format!("{last_erasure:016x}"))?;
        self.put(&path, content)
    }
}

/// What the indexes say of a part.
#[derive(Default)]
struct Estimate {
    /// As if each run's fixes were spread evenly over its hours.
    fixes: f64,
    changed: Stamp,
}

fn estimate(
    snapshot: &Snapshot,
    day: Day,
    part_of: impl Fn(u32, u32) -> Part,
    parts: &mut BTreeMap<Part, Estimate>,
) -> Result<()> {
    let times = day.range();
    Ok(snapshot.each_run(&Selection::all(times), |device, run| {
        let first = Part::hour_of(run.first.max(times.from));
        let last = Part::hour_of(run.last.min(times.to.plus(-1)));
        let slot = layout::slot_of(device);
        for hour in first..=last {
            if let Some(estimate) = parts.get_mut(&part_of(slot, hour)) {
                estimate.fixes += run.fixes as f64 / f64::from(last - first + 1);
                estimate.changed = estimate.changed.max(run.changed);
            }
        }
    })?)
}

fn take_the_latest(parts: &mut BTreeMap<Part, Estimate>) -> BTreeSet<Part> {
    let mut taken = BTreeSet::new();
    let mut fixes = 0.0;
    while fixes < FIXES_AT_A_TIME
        && let Some((part, estimate)) = parts.pop_last()
    {
        taken.insert(part);
        fixes += estimate.fixes;
    }
    taken
}

/// Of those that have any fix.
fn read_parts(
    snapshot: &Snapshot,
    parts: &BTreeSet<Part>,
    part_of: impl Fn(u32, u32) -> Part,
) -> Result<BTreeMap<Part, Packed>> {
    let mut by_part = BTreeMap::<Part, Packed>::new();
    let Some(times) = parts.iter().map(|part| part.times()).reduce(TimeRange::and) else {
        return Ok(by_part);
    };
    snapshot.scan(&Selection::all(times), |chunk| {
        let slot = layout::slot_of(chunk.device);
        let mut start = 0;
        let points = chunk.fixes.points();
        for of_hour in points.chunk_by(|a, b| Part::hour_of(a.time) == Part::hour_of(b.time)) {
            let span = Span {
                device: chunk.device,
                source: Source::DEPOT,
                rows: start..start + of_hour.len(),
            };
            start = span.rows.end;
            let part = part_of(slot, Part::hour_of(of_hour[0].time));
            if parts.contains(&part) {
                by_part.entry(part).or_default().push(&span, chunk.fixes);
            }
        }
        Ok(ControlFlow::Continue(()))
    })?;
    Ok(by_part)
}

/// Joins an old part with the depot's fixes, a device at a time.
struct Merge<'a> {
    own: Vec<Bundle<'a>>,
    next_own: usize,
    /// The one whose old fixes are being gathered.
    device: String,
    fixes: Track,
    out: PartWriter,
}

impl Merge<'_> {
    fn add_old(&mut self, device: &str, fixes: &Track) -> io::Result<()> {
        if device != self.device {
            self.finish_devices_before(Some(device))?;
            device.clone_into(&mut self.device);
        }
        self.fixes.extend(fixes, 0..fixes.len());
        Ok(())
    }

    /// With none, it finishes all.
    fn finish_devices_before(&mut self, next_old: Option<&str>) -> io::Result<()> {
        loop {
            let is_its_own = |bundle: &&Bundle<'_>| bundle.device == self.device;
            while let Some(bundle) = self.own.get(self.next_own).filter(is_its_own) {
                bundle.unpack(&mut self.fixes).map_err(io::Error::other)?;
                self.next_own += 1;
            }
            self.fixes.sort_and_dedup();
            self.out.push(&self.device, &self.fixes)?;
            self.fixes.clear();
            let is_before = |bundle: &&Bundle<'_>| next_old.is_none_or(|old| bundle.device < old);
            match self.own.get(self.next_own).filter(is_before) {
                Some(bundle) => bundle.device.clone_into(&mut self.device),
                None => return Ok(()),
            }
        }
    }
}
