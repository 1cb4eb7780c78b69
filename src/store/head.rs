//! Fixes that queries can see but that no segment holds yet. The lane is their log.
//!
//! A head keeps the lane's records as they are, packed, and notes where each device's bundles lie.
//! It only grows, so a run that a scan has planned stays true without a lock being held.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Bound, ControlFlow};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use foldhash::HashMap;
use parking_lot::RwLock;

use super::columns::AttributeCounts;
use super::generations::Generations;
use super::index::Run;
use super::{Origin, Result, Selection, Stamp, Tombstones};
use crate::fix::{Bundle, Day, Packed, TimeRange, Track};

/// A place, and the room that its list keeps spare.
const BUNDLE_BYTES: usize = size_of::<BundlePlace>() * 3 / 2;
const RECORD_BYTES: usize = 2 * size_of::<StampedRecord>();
/// To sort a device's fixes, a scan may have to unpack them all at once, and copy them. So a head
/// counts as this many times what its heaviest device takes unpacked, if that is more.
const HEAVIEST_DEVICE_TIMES: usize = 4;
const ATTRIBUTE_SAMPLE_BYTES: usize = 1 << 20;

#[derive(Clone, Copy)]
struct BundlePlace {
    record: u32,
    offset: u32,
}

struct DeviceRuns {
    /// In order of arrival.
    bundles: Vec<BundlePlace>,
    runs: Vec<Run>,
    weight: usize,
}

struct StampedRecord {
    fixes: Packed,
    origin: Origin,
    stamp: Stamp,
}

#[derive(Default)]
struct Rows {
    /// In order of their stamps.
    records: Vec<StampedRecord>,
    devices: HashMap<Arc<str>, DeviceRuns>,
    in_order: BTreeSet<Arc<str>>,
    days: BTreeMap<Day, u64>,
}

impl Rows {
    fn bundle(&self, place: &BundlePlace) -> Bundle<'_> {
        self.records[place.record as usize]
            .fixes
            .bundle_at(place.offset as usize)
    }
}

#[derive(Default)]
pub(super) struct Head {
    rows: RwLock<Rows>,
    bytes: AtomicUsize,
    heaviest_device: AtomicUsize,
    fixes: AtomicU64,
}

impl Head {
    /// Without the 300 bytes or so that each device takes, which the register's limit bounds. Counted,
    /// they would fill a head before a large fleet had reported once.
    pub(super) fn bytes(&self) -> usize {
        self.bytes
            .load(Ordering::Relaxed)
            .max(HEAVIEST_DEVICE_TIMES * self.heaviest_device.load(Ordering::Relaxed))
    }

    pub(super) fn fixes(&self) -> u64 {
        self.fixes.load(Ordering::Relaxed)
    }

    pub(super) fn append(&self, fixes: &Packed, origin: Origin, generations: &Generations) {
        let mut guard = self.rows.write();
        let Rows {
            records,
            devices,
            in_order,
            days,
        } = &mut *guard;
        // Taken under the lock, so that a reader who has seen this stamp also sees these rows.
        let stamp = generations.next();
        let mut grown = RECORD_BYTES + fixes.bytes();
        let mut heaviest = 0;
        for (offset, bundle) in fixes.placed_bundles() {
            let device = match devices.get_mut(bundle.device) {
                Some(device) => device,
                None => {
                    let id = Arc::<str>::from(bundle.device);
                    in_order.insert(id.clone());
                    devices.entry(id).or_insert(DeviceRuns {
                        bundles: Vec::new(),
                        runs: Vec::with_capacity(1),
                        weight: 0,
                    })
                }
            };
            let Bundle {
                rows,
                weight,
                earliest: first,
                latest: last,
                ..
            } = bundle;
            let start = device.bundles.len() as u32;
            Run {
                start,
                rows: rows as u32,
                bytes: weight as u32,
                first,
                last,
                stamp,
            }
            .add_to(&mut device.runs, 0);
            device.bundles.push(BundlePlace {
                record: records.len() as u32,
                offset: offset as u32,
            });
            device.weight += weight;
            grown += BUNDLE_BYTES;
            heaviest = heaviest.max(device.weight);
            *days.entry(first.day()).or_default() += rows as u64;
            generations.record(&bundle, stamp);
        }
        records.push(StampedRecord {
            fixes: fixes.clone(),
            origin,
            stamp,
        });
        self.bytes.fetch_add(grown, Ordering::Relaxed);
        self.heaviest_device.fetch_max(heaviest, Ordering::Relaxed);
        self.fixes.fetch_add(fixes.len() as u64, Ordering::Relaxed);
    }

    /// Visits the devices from the selection's first on.
    pub(super) fn devices_from(
        &self,
        selection: &Selection,
        mut visit: impl FnMut(&str, &[Run]) -> ControlFlow<()>,
    ) {
        let rows = self.rows.read();
        let from = (
            Bound::Included(selection.from_device.as_str()),
            Bound::Unbounded,
        );
        _ = rows
            .in_order
            .range::<str, _>(from)
            .try_for_each(|id| visit(id, &rows.devices[id].runs));
    }

    /// Appends a run's fixes, less those that are removed and most that are outside `time`.
    pub(super) fn read(
        &self,
        device: &str,
        run: &Run,
        time: TimeRange,
        tombstones: &Tombstones,
        out: &mut Track,
    ) -> Result<()> {
        let rows = self.rows.read();
        let may_be_removed = tombstones
            .touching(device, run.first, run.last)
            .next()
            .is_some();
        let mut unread = run.rows as usize;
        for place in &rows.devices[device].bundles[run.start as usize..] {
            if unread == 0 {
                break;
            }
            let bundle = rows.bundle(place);
            unread -= bundle.rows;
            if !time.touches(bundle.earliest, bundle.latest) {
                continue;
            }
            if may_be_removed {
                let mut fixes = Track::default();
                let origin = rows.records[place.record as usize].origin;
                bundle.unpack(&mut fixes)?;
                let removed =
                    tombstones.removed_times(device, origin, bundle.earliest, bundle.latest);
                out.extend_except(&fixes, 0..fixes.len(), &removed);
            } else {
                bundle.unpack(out)?;
            }
        }
        Ok(())
    }

    /// The stamps of its first records after `stamp`, each with its number of fixes.
    pub(super) fn stamps_after(&self, stamp: Stamp, limit: usize) -> Vec<(Stamp, u64)> {
        let records = &self.rows.read().records;
        let first = records.partition_point(|record| record.stamp <= stamp);
        records[first..]
            .iter()
            .take(limit)
            .map(|record| (record.stamp, record.fixes.len() as u64))
            .collect()
    }

    /// A copy, so that the writer does not wait for a follower of low priority.
    pub(super) fn record_at(&self, stamp: Stamp) -> (Packed, Origin) {
        let records = &self.rows.read().records;
        let record = &records[records.partition_point(|record| record.stamp < stamp)];
        (record.fixes.clone(), record.origin)
    }

    pub(super) fn fixes_by_day(&self) -> BTreeMap<Day, u64> {
        self.rows.read().days.clone()
    }

    pub(super) fn attribute_counts(&self) -> Result<AttributeCounts> {
        let rows = self.rows.read();
        let mut sample = Track::default();
        let runs = rows.devices.values().flat_map(|device| &device.runs);
        let every = 1 + runs.map(|run| run.bytes as usize).sum::<usize>() / ATTRIBUTE_SAMPLE_BYTES;
        let places = rows
            .in_order
            .iter()
            .flat_map(|id| &rows.devices[id].bundles);
        places
            .step_by(every)
            .try_for_each(|place| rows.bundle(place).unpack(&mut sample))?;
        drop(rows);
        let mut attribute_counts = AttributeCounts::of(&sample);
        attribute_counts.scale_to(self.fixes());
        Ok(attribute_counts)
    }
}
