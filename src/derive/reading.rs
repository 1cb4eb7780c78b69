//! Reads a view of every device, or of a few, on one date, and works out and stores those that are outdated.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::{View, Views, keys};
use crate::db::{self, Family, Write, record};
use crate::fix::TimeRange;
use crate::os::threads::map_in_parallel;
use crate::store::{Extent, Result, Selection, Snapshot, Stamp};

/// Neighbours share the pages that they are read from, so they are worked out together.
const FIXES_PER_SCAN: u64 = 200_000;
/// They are shared among the cores.
const SCANS_AT_A_TIME: usize = if cfg!(test) { 1 } else { 12 };

#[derive(Serialize, Deserialize)]
pub(super) struct Stored<Value> {
    pub value: Value,
    pub stamp: Stamp,
    /// A checksum of the view's version, its settings and the day's bounds.
    basis: u32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Freshness {
    Stored,
    /// Up to date, but the disk is full or a removal is under way.
    NotStored,
    /// A damaged segment holds some of its fixes.
    Damaged,
    Outdated,
}

/// A view of one device's day.
#[derive(Debug)]
pub(crate) struct DeviceDay<Value> {
    pub value: Value,
    pub(super) freshness: Freshness,
}

impl<Value> DeviceDay<Value> {
    /// Whether it has every stored fix.
    pub(crate) fn is_complete(&self) -> bool {
        matches!(self.freshness, Freshness::Stored | Freshness::NotStored)
    }
}

pub(crate) type ByDevice<V> = BTreeMap<String, DeviceDay<<V as View>::Value>>;

/// One date of one view.
pub(super) struct ViewDate {
    date: Date,
    day: TimeRange,
    /// A device with no fix in this has nothing to show.
    near: TimeRange,
    pub seen: TimeRange,
    basis: u32,
}

impl ViewDate {
    pub(super) fn may_show(&self, runs: &Extent) -> bool {
        self.near.touches(runs.first, runs.last)
    }

    /// Whether it was made by today's rule, of fixes that are all still there.
    pub(super) fn accepts<T>(&self, view: &Stored<T>, snapshot: &Snapshot, device: &str) -> bool {
        view.basis == self.basis && !self.is_being_removed(snapshot, device)
    }

    pub(super) fn is_whole(&self, snapshot: &Snapshot, device: &str) -> bool {
        snapshot.is_whole(&Selection::device(device, self.seen))
    }

    /// Finishing a removal drops the views that it touches. Until then they are not used or kept.
    fn is_being_removed(&self, snapshot: &Snapshot, device: &str) -> bool {
        let mut touching = snapshot
            .tombstones
            .touching(device, self.seen.from, self.seen.to);
        touching.any(|(tombstone, _)| !tombstone.finished)
    }
}

impl Views {
    /// Brings the `wanted` devices up to date for as long as `may_go_on`, and gives the others as they are.
    /// A device whose fixes are all in damaged segments is left out.
    pub(crate) fn on_date<V: View>(
        &self,
        date: Date,
        wanted: impl Fn(&str) -> bool,
        may_go_on: impl FnMut() -> bool,
    ) -> Result<ByDevice<V>> {
        let view_date = self.view_date::<V>(date);
        let everyone = Selection::all(view_date.seen);
        self.selected::<V>(&view_date, &everyone, wanted, may_go_on)
    }

    /// The same for a few devices, at a cost that does not grow with the fleet.
    pub(crate) fn of_devices_on_date<'a, V: View>(
        &self,
        devices: impl Iterator<Item = &'a str>,
        date: Date,
        wanted: impl Fn(&str) -> bool,
        mut may_go_on: impl FnMut() -> bool,
    ) -> Result<ByDevice<V>> {
        let view_date = self.view_date::<V>(date);
        let mut by_device = ByDevice::<V>::new();
        for device in devices {
            let one = Selection::device(device, view_date.seen);
            by_device.extend(self.selected::<V>(&view_date, &one, &wanted, &mut may_go_on)?);
        }
        Ok(by_device)
    }

    fn selected<V: View>(
        &self,
        view_date: &ViewDate,
        selection: &Selection,
        wanted: impl Fn(&str) -> bool,
        mut may_go_on: impl FnMut() -> bool,
    ) -> Result<ByDevice<V>> {
        let snapshot = self.store.snapshot();
        let mut stored = self.stored::<V>(view_date.date, selection)?;
        stored.retain(|device, view| view_date.accepts(view, &snapshot, device));
        let outdated = |value| DeviceDay {
            value,
            freshness: Freshness::Outdated,
        };
        if !may_go_on() {
            return Ok(stored
                .into_iter()
                .map(|(device, view)| (device, outdated(view.value)))
                .collect());
        }
        // Each scan takes a snapshot of its own, so that a long job does not keep sealed heads in memory.
        drop(snapshot);
        let with_runs = self.store.read(|snapshot| snapshot.devices_in(selection))?;

        // A device that has a view and no run is left out: a run of other days once spanned this one.
        let mut by_device = ByDevice::<V>::new();
        let mut scans = Scans::default();
        for (device, runs) in with_runs {
            if !view_date.may_show(&runs) {
                continue;
            }
            let view = stored.remove(&device);
            let stamp = view.as_ref().map(|view| view.stamp);
            let mut day = outdated(view.map(|view| view.value).unwrap_or_default());
            if stamp >= Some(runs.changed) {
                day.freshness = Freshness::Stored;
            }
            if day.freshness == Freshness::Outdated && wanted(&device) {
                scans.add(&device, runs.fixes, stamp);
            } else {
                scans.end_the_last();
            }
            by_device.insert(device, day);
        }
        let refresh = |scan: &Scan| {
            let refresh = |snapshot: &_| self.refresh::<V>(snapshot, view_date, &scan.devices);
            self.store.read(refresh)
        };
        let scans = scans.longest_outdated_first();
        for some in scans.chunks(SCANS_AT_A_TIME).take_while(|_| may_go_on()) {
            for refreshed in map_in_parallel(some, refresh) {
                by_device.extend(refreshed?);
            }
        }
        // A view that looks current may lack what a damaged segment has hidden since.
        let snapshot = self.store.snapshot();
        if !snapshot.is_whole(selection) {
            for (device, day) in &mut by_device {
                if !view_date.is_whole(&snapshot, device) {
                    day.freshness = Freshness::Damaged;
                }
            }
        }
        Ok(by_device)
    }

    pub(super) fn view_date<V: View>(&self, date: Date) -> ViewDate {
        let day = self.settings.bounds_of(date);
        let seen = self.settings.rules.sight_of(day);
        let basis = format!(
            "{} {} {day:?} {seen:?}",
            V::VERSION,
            V::depends_on(&self.settings)
        );
        ViewDate {
            date,
            day,
            near: day.widened(self.settings.rules.margin()),
            seen,
            basis: crc32fast::hash(basis.as_bytes()),
        }
    }

    /// Those that are damaged, or that another version wrote in another shape, count as missing.
    fn stored<V: View>(
        &self,
        date: Date,
        selection: &Selection,
    ) -> db::Result<BTreeMap<String, Stored<V::Value>>> {
        let mut stored = BTreeMap::new();
        let prefix = keys::view(date, V::NAME, "");
        let key_of = |device: &String| keys::view(date, V::NAME, device);
        let start = key_of(&selection.from_device);
        let end = selection.to_device.as_ref().map(key_of);
        let read = self
            .db
            .scan(Family::Views, &start, end.as_deref(), |key, record| {
                let Some(device) = key.strip_prefix(&prefix[..]) else {
                    return Ok(ControlFlow::Break(()));
                };
                if let Ok(view) = record::decode(record) {
                    stored.insert(String::from_utf8_lossy(device).into_owned(), view);
                }
                Ok(ControlFlow::Continue(()))
            });
        match read {
            Err(error) if !error.is_damage() => Err(error),
            _ => Ok(stored),
        }
    }

    /// `devices` are neighbours, in order.
    pub(super) fn refresh<V: View>(
        &self,
        snapshot: &Snapshot,
        view_date: &ViewDate,
        devices: &[String],
    ) -> Result<ByDevice<V>> {
        // Asked before as well as after, since a repair may put a segment back during the fold.
        let is_whole = |device: &String| view_date.is_whole(snapshot, device);
        let were_whole: Vec<_> = devices.iter().map(is_whole).collect();
        let values = self.fold::<V>(snapshot, view_date, devices)?;
        metrics::counter!("trackyard_derivations_total").increment(devices.len() as u64);
        let mut by_device = ByDevice::<V>::new();
        let mut write = Write::default();
        for ((device, value), was_whole) in devices.iter().zip(values).zip(were_whole) {
            let freshness = if !was_whole || !is_whole(device) {
                Freshness::Damaged
            } else if view_date.is_being_removed(snapshot, device) {
                Freshness::NotStored
            } else {
                let view = Stored {
                    value: &value,
                    stamp: snapshot.stamp,
                    basis: view_date.basis,
                };
                write.put(
                    Family::Views,
                    keys::view(view_date.date, V::NAME, device),
                    &view,
                );
                Freshness::Stored
            };
            by_device.insert(device.clone(), DeviceDay { value, freshness });
        }
        // A full disk must not cost the reader an answer.
        if !self.keep(write, snapshot.stamp).unwrap_or(false) {
            for day in by_device
                .values_mut()
                .filter(|day| day.freshness == Freshness::Stored)
            {
                day.freshness = Freshness::NotStored;
            }
        }
        Ok(by_device)
    }

    fn fold<V: View>(
        &self,
        snapshot: &Snapshot,
        view_date: &ViewDate,
        devices: &[String],
    ) -> Result<Vec<V::Value>> {
        let selection =
            Selection::devices(&devices[0], &devices[devices.len() - 1], view_date.seen);
        let mut values = vec![V::Value::default(); devices.len()];
        let mut folding: Option<(usize, V)> = None;
        snapshot.scan_projected(&selection, V::READS, |chunk| {
            if let Ok(number) = devices.binary_search_by(|device| device.as_str().cmp(chunk.device))
            {
                if let Some((previous, view)) = folding.take_if(|(previous, _)| *previous != number)
                {
                    values[previous] = view.finish();
                }
                let (_, view) = folding
                    .get_or_insert_with(|| (number, V::begin(&self.settings, view_date.day)));
                view.add(chunk.fixes);
            }
            Ok(ControlFlow::Continue(()))
        })?;
        if let Some((last, view)) = folding {
            values[last] = view.finish();
        }
        Ok(values)
    }
}

struct Scan {
    devices: Vec<String>,
    /// None if one of them has no view at all.
    oldest_stamp: Option<Stamp>,
}

/// Gathers outdated neighbours into scans.
#[derive(Default)]
struct Scans {
    all: Vec<Scan>,
    /// How many more fixes the last one takes.
    room: u64,
}

impl Scans {
    fn add(&mut self, device: &str, fixes: u64, stamp: Option<Stamp>) {
        if self.room == 0 {
            self.all.push(Scan {
                devices: Vec::new(),
                oldest_stamp: stamp,
            });
            self.room = FIXES_PER_SCAN;
        }
        let scan = self.all.last_mut().expect("only a scan has room");
        scan.devices.push(device.to_owned());
        scan.oldest_stamp = scan.oldest_stamp.min(stamp);
        self.room = self.room.saturating_sub(fixes);
    }

    fn end_the_last(&mut self) {
        self.room = 0;
    }

    /// So that work which runs out of time starves nobody.
    fn longest_outdated_first(mut self) -> Vec<Scan> {
        self.all.sort_by_key(|scan| scan.oldest_stamp);
        self.all
    }
}
