//! Fixes that queries can see but that no segment holds yet. The lane is their log.
//!
//! A head only grows, so a run that a scan has planned stays true without a lock being held.

use std::collections::BTreeMap;
use std::ops::{Bound, ControlFlow, Range};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use parking_lot::RwLock;

use super::Selection;
use super::generations::Generations;
use super::index::Run;
use crate::fix::{Batch, Day, Track};
use crate::format::parquet::Census;

/// A device's key, tree node and list of runs.
const DEVICE_BYTES: usize = 400;

#[derive(Default)]
struct Device {
    /// In order of arrival.
    fixes: Track,
    runs: Vec<Run>,
}

#[derive(Default)]
struct Rows {
    devices: BTreeMap<Box<str>, Device>,
    days: BTreeMap<Day, u64>,
}

#[derive(Default)]
pub(super) struct Head {
    rows: RwLock<Rows>,
    bytes: AtomicUsize,
    fixes: AtomicU64,
}

impl Head {
    pub(super) fn bytes(&self) -> usize {
        self.bytes.load(Ordering::Relaxed)
    }

    pub(super) fn fixes(&self) -> u64 {
        self.fixes.load(Ordering::Relaxed)
    }

    pub(super) fn append(&self, batch: &Batch, rows: Range<usize>, generations: &Generations) {
        let mut guard = self.rows.write();
        let Rows { devices, days } = &mut *guard;
        // Taken under the lock, so that a reader who has seen this stamp also sees these rows.
        let stamp = generations.next();
        let mut grown = 0;
        for span in batch.spans_in(rows.clone()) {
            let device = match devices.get_mut(span.device) {
                Some(device) => device,
                None => {
                    grown += DEVICE_BYTES;
                    devices.entry(span.device.into()).or_default()
                }
            };
            let before = device.fixes.capacity_bytes();
            Run::extend(&mut device.runs, 0, device.fixes.len() as u32, batch.fixes(), span.rows.clone(), stamp);
            device.fixes.extend_sparingly(batch.fixes(), span.rows.clone());
            grown += device.fixes.capacity_bytes() - before;
            for same_day in batch.fixes().points()[span.rows].chunk_by(|a, b| a.time.day() == b.time.day()) {
                let day = same_day[0].time.day();
                *days.entry(day).or_default() += same_day.len() as u64;
                generations.record(span.device, day, stamp);
            }
        }
        self.bytes.fetch_add(grown, Ordering::Relaxed);
        self.fixes.fetch_add(rows.len() as u64, Ordering::Relaxed);
    }

    /// Visits the devices from the selection's first on.
    pub(super) fn devices_from(&self, selection: &Selection, mut visit: impl FnMut(&str, &[Run]) -> ControlFlow<()>) {
        let from = (Bound::Included(selection.from_device.as_str()), Bound::Unbounded);
        _ = self.rows.read().devices.range::<str, _>(from).try_for_each(|(id, device)| visit(id, &device.runs));
    }

    pub(super) fn read(&self, device: &str, run: &Run, out: &mut Track) {
        out.extend(&self.rows.read().devices[device].fixes, run.range());
    }

    pub(super) fn fixes_by_day(&self) -> BTreeMap<Day, u64> {
        self.rows.read().days.clone()
    }

    pub(super) fn census(&self) -> Census {
        Census::of(self.rows.read().devices.values().map(|device| &device.fixes))
    }
}
