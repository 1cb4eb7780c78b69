//! What operators, readers and the node's own threads do.

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::tz::TimeZone;

use super::checks::read_all;
use super::model::{Fixes, Standing};
use super::sending::{DAY_MS, HOUR_MS};
use super::{DEVICES, Simulation};
use crate::fix::{Day, LaneId, Millis, TimeRange};
use crate::node::{Node, upkeep};
use crate::ops::erase::Erase;
use crate::ops::prune::Prune;
use crate::ops::register::{ApproveDevices, RemoveDevice};
use crate::ops::{Reporter, lanes, removal};
use crate::store::{self, Entry, Pace, Removal, Snapshot};

/// More than a merged file takes when it is empty, and than each fix adds to that.
const MOST_BYTES_PER_FILE: u64 = 1700;
const MOST_BYTES_PER_FIX: u64 = 30;

type Action = fn(&mut Simulation);

/// Each with how often it is chosen.
const ACTIONS: [(u32, Action); 26] = [
    (18, Simulation::send_history),
    (6, Simulation::send_live),
    (3, Simulation::send_a_wild_date),
    (1, Simulation::report_steadily),
    (4, Simulation::let_time_pass),
    (3, Simulation::step_the_clock),
    (6, Simulation::write_a_batch),
    (10, Simulation::write_and_seal),
    (3, Simulation::compact),
    (9, Simulation::do_chores),
    (5, Simulation::approve),
    (2, Simulation::remove_a_device),
    (4, Simulation::assign),
    (2, Simulation::edit_zones),
    (5, Simulation::erase),
    (2, Simulation::prune),
    (4, Simulation::read_slowly),
    (2, Simulation::report),
    (7, Simulation::follow),
    (3, Simulation::update_views),
    (5, Simulation::raise_events),
    (2, Simulation::stop_or_kill),
    (7, Simulation::back_up),
    (3, Simulation::restore),
    (3, Simulation::damage_or_repair),
    (1, Simulation::lose_the_database),
];

/// One who pins files, with what it would have read when it began.
pub(super) struct Reader {
    snapshot: Snapshot,
    expected: BTreeMap<String, Fixes>,
}

impl Simulation {
    pub(super) fn act(&mut self) {
        let weighted = ACTIONS
            .iter()
            .flat_map(|&(weight, action)| (0..weight).map(move |_| action));
        let action = self.random.choice(weighted.collect::<Vec<_>>()).unwrap();
        action(self);
    }

    /// For work that changes nothing that the model knows of.
    pub(super) fn perform(&mut self, what: &str, work: impl FnOnce(&Node) -> Result<()>) {
        self.tell(what, ());
        self.attempt(work);
        self.recover();
    }

    pub(super) fn write_a_batch(&mut self) {
        let lane = self.random.choice(LaneId::BOTH).unwrap();
        self.perform("write", |node| {
            Ok(node.services.writers.append_if_waiting(lane)?)
        });
    }

    pub(super) fn write_and_seal(&mut self) {
        self.perform("seal", |node| {
            lanes::drain_unless_paused(&node.services, &mut Reporter::silent())?;
            Ok(node.services.writers.seal()?)
        });
    }

    fn compact(&mut self) {
        self.perform("compact", |node| {
            Ok(node.services.store.compact_fully(|_, _| ())?)
        });
    }

    fn report(&mut self) {
        let request = self.report_request();
        self.perform("report", |node| {
            Ok(node
                .services
                .queries
                .load_report(&request, None)
                .map(drop)?)
        });
    }

    pub(super) fn stop_or_kill(&mut self) {
        let is_kill = self.chance(60);
        self.tell(if is_kill { "crash while idle" } else { "stop" }, ());
        self.world.lock().crashed = is_kill;
        self.readers.clear();
        let running = self.running.take();
        if !is_kill {
            self.with_faults(|| {
                drop(running);
                Ok(())
            });
        } else {
            drop(running);
        }
        self.restart();
    }

    fn read_slowly(&mut self) {
        let Some(Reader { snapshot, expected }) =
            self.readers.pop().filter(|_| self.damaged.is_none())
        else {
            self.tell("begin reading", ());
            let snapshot = self.node().services.store.snapshot();
            return self.readers.push(Reader {
                expected: read_all(&snapshot).unwrap(),
                snapshot,
            });
        };
        self.tell("finish reading", ());
        let read = match read_all(&snapshot) {
            Err(store::Error::Superseded) => return,
            read => read.unwrap(),
        };
        // It may have gained what was appended to its heads.
        assert!(
            expected
                .iter()
                .all(|(id, fixes)| fixes.is_subset(&read[id])),
            "a snapshot has lost fixes"
        );
    }

    fn approve(&mut self) {
        let all = self.chance(50);
        let one = self.any_device();
        let named: Vec<_> = (!all).then(|| one.to_owned()).into_iter().collect();
        if !all && self.model.device(one).standing == Standing::Unknown {
            return;
        }
        self.tell("approve", &named);
        let succeeded = self
            .attempt_operation(ApproveDevices { devices: named })
            .is_some();
        self.recover_register();
        for id in DEVICES.into_iter().filter(|id| all || *id == one) {
            let is_approved = self.standing(id) == Standing::Approved;
            let device = self.model.device(id);
            if device.standing == Standing::Held && (succeeded || is_approved) {
                device.standing = Standing::Approved;
                device.was_removed = false;
            }
        }
        if succeeded {
            self.model
                .devices
                .values_mut()
                .for_each(|device| device.release());
        }
    }

    fn remove_a_device(&mut self) {
        let id = self.any_device();
        if self.model.device(id).standing == Standing::Unknown {
            return;
        }
        self.tell("remove", id);
        let succeeded = self
            .attempt_operation(RemoveDevice {
                device: id.to_owned(),
                dry_run: false,
            })
            .is_some();
        self.recover_register();
        let is_gone = self.standing(id) == Standing::Unknown;
        let device = self.model.device(id);
        device.held.surely.clear();
        if succeeded || is_gone {
            device.leave_the_register();
        }
    }

    /// After a change of the register that may have failed, lets the node make up its mind.
    fn recover_register(&mut self) {
        self.recover();
        let node = self.node();
        drop(removal::lock_moves(&node.services).unwrap());
        node.services.save_fleet().unwrap();
    }

    fn erase(&mut self) {
        let id = self.any_device();
        if self.model.device(id).standing == Standing::Unknown {
            return;
        }
        let from = self.true_time().plus(-self.random.i64(0..8 * DAY_MS));
        let part = TimeRange {
            from,
            to: from.plus(self.random.i64(HOUR_MS..4 * DAY_MS)),
        };
        let range = if self.chance(50) {
            TimeRange::ALL
        } else {
            part
        };
        self.tell("erase", (id, range));
        let succeeded = self
            .attempt_operation(Erase {
                device: id.to_owned(),
                range,
                dry_run: false,
            })
            .is_some();
        self.model.device(id).erase(range, succeeded);
        self.recover();
        if succeeded {
            self.check_erased(id, range);
            self.check_no_event_is_left(id, range);
        }
    }

    fn prune(&mut self) {
        let before = self.true_time().plus(-self.random.i64(0..8 * DAY_MS)).day();
        self.tell("prune", before.to_string());
        let date = before.range().from.date_in(&TimeZone::UTC);
        let succeeded = self
            .attempt_operation(Prune {
                before: date,
                dry_run: false,
            })
            .is_some();
        self.model.prune(before.range().from, succeeded);
        self.recover();
        assert!(self.newly_pruned().is_none_or(|day| day == before));
        if succeeded {
            self.check_gone_from_the_disk(|_, fix| fix.time.day() < before);
            let pruned = Removal::Days { before }.times().unwrap();
            DEVICES
                .iter()
                .for_each(|id| self.check_no_event_is_left(id, pruned));
        }
    }

    fn newly_pruned(&mut self) -> Option<Day> {
        let tombstones = self.node().services.store.tombstones().current();
        let known = std::mem::replace(&mut self.model.last_pruning, tombstones.last_number);
        let new = tombstones
            .of(None)
            .iter()
            .filter(|tombstone| tombstone.number > known);
        new.filter_map(|tombstone| {
            if let Removal::Days { before } = tombstone.removal {
                Some(before)
            } else {
                None
            }
        })
        .max()
    }

    /// As the server does, until none is left, unless something else comes between.
    pub(super) fn do_chores(&mut self) {
        while self.do_a_chore() && self.chance(90) {}
    }

    /// Says whether there may be more to do at once.
    fn do_a_chore(&mut self) -> bool {
        self.tell("chore", ());
        self.excuse_a_clock_that_most_markers_share();
        let ((), segments) = self.node().services.store.pin_with(|| ());
        let files: Vec<_> = segments
            .into_iter()
            .map(|segment| segment.entry.clone())
            .collect();
        let outcome = self.attempt(|node| Ok(upkeep::chore(&node.services, Pace::Normal)?));
        self.recover();
        if let Some(before) = self.newly_pruned() {
            self.check_expiry(before, &files);
            self.model.prune(before.range().from, outcome.is_some());
        }
        outcome == Some(true)
    }

    /// `files` are those that the chore began with.
    fn check_expiry(&mut self, before: Day, files: &[Entry]) {
        let present = self.true_time().plus(self.model.excused_error_ms + 60_000);
        let by_age = self
            .config
            .store
            .keep
            .value
            .is_some_and(|keep| before <= (present - keep).day());
        let by_size = self
            .config
            .store
            .max_size
            .value
            .is_some_and(|limit| self.is_past(limit, before, files));
        self.tell(
            if by_age {
                "expired by age"
            } else {
                "expired by size"
            },
            before.to_string(),
        );
        assert!(
            by_age || by_size,
            "retention has removed more than was asked"
        );
    }

    /// Whether keeping one more day than from `first_kept` on could pass the limit, and the newest day is kept.
    fn is_past(&self, limit: u64, first_kept: Day, files: &[Entry]) -> bool {
        let sent = self.model.devices.values().flat_map(|device| &device.sent);
        let days: Vec<_> = sent.map(|fix| fix.time.day()).collect();
        let one_more = days.iter().copied().filter(|day| *day < first_kept).max();
        let fixes_kept = days.iter().filter(|day| Some(**day) >= one_more).count() as u64;
        let files_kept = files
            .iter()
            .filter(|file| Some(file.last_time.day()) >= one_more)
            .count() as u64;
        let most_bytes_kept = files_kept * MOST_BYTES_PER_FILE + fixes_kept * MOST_BYTES_PER_FIX;
        let stored_bytes: u64 = files.iter().map(|file| file.bytes).sum();
        stored_bytes.min(most_bytes_kept) > limit && first_kept <= Millis::now().day()
    }

    fn excuse_a_clock_that_most_markers_share(&mut self) {
        let now = self.true_time();
        let mut ahead_ms: Vec<_> = DEVICES
            .iter()
            .filter_map(|id| Some(self.marker(id)?.time.get() - now.get()))
            .collect();
        ahead_ms.retain(|ahead| *ahead > -30 * DAY_MS + self.model.excused_error_ms + 60_000);
        ahead_ms.sort_by_key(|ahead| -ahead);
        let shared = ahead_ms
            .get(ahead_ms.len() / 2)
            .copied()
            .unwrap_or(0)
            .min(self.world.lock().clock_error_ms);
        self.model.excused_error_ms = self.model.excused_error_ms.max(shared);
    }
}
