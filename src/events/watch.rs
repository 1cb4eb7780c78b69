//! What is remembered of each device between its packets, and how that is saved.

use std::hash::BuildHasher;
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use foldhash::fast::FixedState;
use parking_lot::{Mutex, MutexGuard};
use smallvec::SmallVec;

use super::heard::RecentlyHeard;
use super::{RECORDS_PER_WRITE, keys};
use crate::db::{Db, Family, Result, Write};
use crate::fix::{Fix, LaneId, Millis, TimeRange, time};
use crate::queue::{Offset, Queue};
use crate::report::events::{Detector, Rulebook};

/// However long an upload goes on, its rework is put off no longer.
const LONGEST_WAIT: Duration = Duration::from_secs(60);
/// A rework reads on for about this long anyway.
const JOINED_WITHIN: Duration = Duration::from_secs(12 * 3600);
/// Of one device. More are joined, and the times between are reworked too.
const MOST_RANGES: usize = 64;
const FUTURE_SLACK: Duration = Duration::from_secs(60);

/// A detector that has had all of its device's fixes, unless some times are outdated.
pub(super) struct LiveDetector {
    pub detector: Detector,
    pub book: Arc<Rulebook>,
    /// The time of the last fix that it has had.
    pub last: Millis,
    /// That of a stored fix which it has not had, since it was dated in the future.
    pub ahead: Option<Millis>,
}

/// Enough to know a fix again, since parked trackers repeat theirs.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct LastFix {
    time: Millis,
    hash: u64,
}

impl LastFix {
    pub(super) fn of(fix: Fix<'_>) -> Self {
        Self {
            time: fix.point.time,
            hash: FixedState::default().hash_one((fix.point, fix.attributes.0)),
        }
    }
}

#[derive(Default)]
pub(super) struct Watched {
    pub live: Option<Box<LiveDetector>>,
    pub heard: RecentlyHeard,
    pub last_noted: Option<LastFix>,
    /// The time of the fix that came last in the live lane.
    pub last_live: Option<Millis>,
    /// Counts its arrivals, so that a rework can tell whether it has missed any.
    pub arrivals: u64,
}

impl Watched {
    /// For when the fixes that it has had are no longer those in the store.
    pub(super) fn forget_fixes(&mut self) {
        self.live = None;
        self.last_noted = None;
    }

    /// A tracker whose clock is right now was wrong about any fix from this time on. Reworks leave those
    /// out until then, or each real fix would seem to be followed by a drive to them.
    pub(super) fn horizon(&self, present: Millis) -> Millis {
        let horizon = present + FUTURE_SLACK;
        match self.last_live {
            Some(last) if last < horizon => horizon,
            _ => Millis::MAX,
        }
    }
}

/// A device's times that await a rework.
pub(super) struct Outdated {
    /// There is nearly always one, and a turn looks at every device's.
    ranges: SmallVec<[TimeRange; 1]>,
    /// The one whose rework is under way.
    pub taken: Option<TimeRange>,
    pub due: Instant,
    since: Instant,
    pub is_on_disk: bool,
}

impl Outdated {
    fn new(ranges: Vec<TimeRange>, is_on_disk: bool) -> Self {
        let now = time::monotonic();
        Self {
            ranges: ranges.into(),
            taken: None,
            due: now,
            since: now,
            is_on_disk,
        }
    }

    pub(super) fn add(&mut self, mut range: TimeRange) {
        let reach = range.widened(JOINED_WITHIN);
        let is_full = self.ranges.len() >= MOST_RANGES;
        self.ranges.retain(|known| {
            let is_joined = is_full || known.overlap(reach).is_some();
            if is_joined {
                range = range.and(*known);
            }
            !is_joined
        });
        self.ranges.push(range);
    }

    fn length(&self) -> Duration {
        let lengths = self.ranges.iter().map(|range| range.to.since(range.from));
        lengths.sum()
    }

    /// The latest, since people wait for that.
    pub(super) fn take(&mut self) -> Option<TimeRange> {
        self.ranges.sort_by_key(|range| range.from);
        self.taken = self.ranges.pop();
        self.since = time::monotonic();
        self.taken
    }
}

pub(super) struct Watch {
    /// How far each lane has been taken into account.
    pub read: [Offset; 2],
    /// It is further than that while a lane is not being written.
    pub alarms_raised: [Offset; 2],
    pub devices: HashMap<Box<str>, Watched>,
    pub outdated: HashMap<Box<str>, Outdated>,
}

fn outdated_key(device: &str) -> Vec<u8> {
    [keys::OUTDATED, device.as_bytes()].concat()
}

impl Watch {
    pub(super) fn open(db: &Db, queue: &Queue) -> Result<Self> {
        let saved: [Offset; 2] = db
            .get(Family::Events, keys::LANES_READ)?
            .unwrap_or_default();
        let within_the_lane = |lane: LaneId| {
            let state = queue.lanes[lane].state();
            saved[lane].clamp(state.cursor, state.tail)
        };
        let mut outdated = HashMap::default();
        db.each(Family::Events, keys::OUTDATED, |device, ranges| {
            outdated.insert(
                String::from_utf8_lossy(device).into(),
                Outdated::new(ranges, true),
            );
        })?;
        Ok(Self {
            read: LaneId::BOTH.map(within_the_lane),
            alarms_raised: Default::default(),
            devices: HashMap::default(),
            outdated,
        })
    }

    pub(super) fn device(&mut self, id: &str) -> &mut Watched {
        if !self.devices.contains_key(id) {
            self.devices.insert(id.into(), Watched::default());
        }
        self.devices.get_mut(id).expect("it is there now")
    }

    /// Its rework waits for `quiet`, in case more is coming.
    pub(super) fn outdate(&mut self, device: &str, range: TimeRange, quiet: Duration) {
        let outdated = match self.outdated.get_mut(device) {
            Some(outdated) => outdated,
            None => {
                (self.outdated.entry(device.into())).or_insert(Outdated::new(Vec::new(), false))
            }
        };
        outdated.add(range);
        let wanted = (time::monotonic() + quiet).min(outdated.since + LONGEST_WAIT);
        outdated.due = outdated.due.max(wanted);
    }

    /// Up to `limit` devices whose rework is due, with since when, those with the least to do first.
    pub(super) fn shortest_due(&self, now: Instant, limit: usize) -> Vec<(Box<str>, Instant)> {
        let mut due: Vec<_> = (self.outdated.iter())
            .filter(|(_, outdated)| outdated.due <= now)
            .map(|(device, outdated)| (outdated.length(), device, outdated.due))
            .collect();
        // After a start the whole fleet is due, so only those that are taken are sorted.
        if due.len() > limit {
            due.select_nth_unstable_by_key(limit, |(length, ..)| *length);
            due.truncate(limit);
        }
        due.sort_unstable();
        due.into_iter()
            .map(|(_, device, since)| (device.clone(), since))
            .collect()
    }

    /// Ends the rework that is under way. If the write fails, the times are only reworked again.
    pub(super) fn finish_rework(&mut self, device: &str, write: &mut Write) {
        let Some(outdated) = self.outdated.get_mut(device) else {
            return;
        };
        outdated.taken = None;
        if outdated.ranges.is_empty() {
            if outdated.is_on_disk {
                write.delete(Family::Events, outdated_key(device));
            }
            self.outdated.remove(device);
        }
        // The whole fleet is outdated only after a start, and each turn would walk all that room.
        if self.outdated.len() < self.outdated.capacity() / 16 {
            self.outdated.shrink_to_fit();
        }
    }

    pub(super) fn forget_outdated(&mut self, device: &str, db: &Db) -> Result<()> {
        let mut write = Write::default();
        write.delete(Family::Events, outdated_key(device));
        self.outdated.remove(device);
        db.commit_unsynced(write)
    }

    /// After this, no record that had been read is needed again. Others may take the watch meanwhile.
    pub(super) fn save(watch: &Mutex<Self>, db: &Db) -> Result<()> {
        let locked = watch.lock();
        let read = locked.read;
        let mut devices = locked.unsaved_devices();
        drop(locked);
        // The engine inserts keys several times as fast if they are in order.
        devices.sort_unstable();
        devices.dedup();
        let mut unsaved = &devices[..];
        while !unsaved.is_empty() {
            let mut locked = watch.lock();
            let saved = locked.save_the_first_of(unsaved, db)?;
            unsaved = &unsaved[saved..];
            MutexGuard::unlock_fair(locked);
        }
        // Last, since it says that the rest is saved.
        let mut write = Write::default();
        write.put(Family::Events, keys::LANES_READ, &read);
        db.commit_unsynced(write)
    }

    fn unsaved_devices(&self) -> Vec<Box<str>> {
        let heard = (self.devices.iter())
            .filter(|(_, watched)| watched.heard.unsaved().next().is_some())
            .map(|(device, _)| device);
        heard.chain(self.outdated.keys()).cloned().collect()
    }

    /// Says how many it has saved, which is as many as fill a write.
    fn save_the_first_of(&mut self, devices: &[Box<str>], db: &Db) -> Result<usize> {
        let mut write = Write::default();
        let mut staged = 0;
        while staged < devices.len() && write.len() < RECORDS_PER_WRITE {
            let device = &devices[staged];
            staged += 1;
            if let Some(outdated) = self.outdated.get_mut(device) {
                let ranges: Vec<_> = outdated.ranges.iter().chain(&outdated.taken).collect();
                write.put(Family::Events, outdated_key(device), &ranges);
                outdated.is_on_disk = true;
            }
            if let Some(watched) = self.devices.get(device) {
                let unsaved = watched.heard.unsaved();
                unsaved.for_each(|heard| heard.stage(device, &mut write));
            }
        }
        db.commit_unsynced(write)?;
        for device in &devices[..staged] {
            if let Some(watched) = self.devices.get_mut(device) {
                watched.heard.note_saved();
            }
        }
        Ok(staged)
    }
}
