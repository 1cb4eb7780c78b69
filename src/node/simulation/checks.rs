//! Holds all that a reader can see against the model.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use super::model::{Fixes, Standing};
use super::sending::unsupported_at;
use super::{DEVICES, Simulation};
use crate::cache::Served;
use crate::fix::{Point, TimeRange, Track};
use crate::fleet::{Groups, Subject};
use crate::format::{OutputFormat, ReportFormat};
use crate::ops::{Reporter, lanes, register, removal};
use crate::query::{Answer, Content, Question, Topic};
use crate::queue::Payload;
use crate::store::columns::{self, Footer};
use crate::store::{self, Selection, Snapshot};

/// Longer than a tracker counts as catching up after its last upload.
const QUIET: Duration = Duration::from_secs(60);

pub(super) fn read_all(snapshot: &Snapshot) -> store::Result<BTreeMap<String, Fixes>> {
    let mut read = BTreeMap::<String, Fixes>::new();
    snapshot.scan(&Selection::all(TimeRange::ALL), |chunk| {
        let own = read.entry(chunk.device.to_owned()).or_default();
        for point in chunk.fixes.points() {
            assert!(
                own.last() < Some(point),
                "a scan is out of order, or repeats {point:?}"
            );
            own.insert(*point);
        }
        Ok(ControlFlow::Continue(()))
    })?;
    Ok(read)
}

fn json_of(served: Served<Answer>) -> Option<Value> {
    let Content::Ready(body) = served.value.content else {
        return None;
    };
    Some(serde_json::from_slice(&body.chunks().concat()).unwrap())
}

/// What is there of one device.
pub(super) struct Found {
    pub stored: Fixes,
    letters: Fixes,
}

impl Simulation {
    pub(super) fn marker(&self, id: &str) -> Option<Point> {
        self.node().services.fleet.register.get(id)?.position()
    }

    pub(super) fn standing(&self, id: &str) -> Standing {
        match self
            .node()
            .services
            .fleet
            .register
            .get(id)
            .map(|device| device.is_held)
        {
            None => Standing::Unknown,
            Some(true) => Standing::Held,
            Some(false) => Standing::Approved,
        }
    }

    pub(super) fn letters(&self) -> BTreeMap<String, Fixes> {
        let mut letters = BTreeMap::<String, Fixes>::new();
        let dead_letters = &self.node().services.queue.dead_letters;
        let scanned = dead_letters.scan(0, |_, letter| {
            let point = match &letter.payload {
                Payload::Refused { fix, .. } => fix.fixes().points()[0],
                Payload::Unreadable(_) => unsupported_at(letter.received),
            };
            assert!(
                !point.on_earth()
                    || point.time.since(letter.received) > Duration::from_secs(86_400)
            );
            let device = letter.device().unwrap().to_owned();
            letters.entry(device).or_default().insert(point);
            ControlFlow::Continue(())
        });
        scanned.unwrap();
        dead_letters.assert_allowances_add_up();
        letters
    }

    /// After a start: what was never acknowledged may be gone.
    pub(super) fn learn_what_was_saved(&mut self) {
        for id in DEVICES {
            let standing = self.standing(id);
            let device = self.model.device(id);
            if std::mem::take(&mut device.standing_in_doubt) && standing == Standing::Unknown {
                device.standing = standing;
                device.held = Default::default();
            }
        }
        let last_tombstone = self
            .node()
            .services
            .store
            .tombstones()
            .current()
            .last_number;
        self.model.last_pruning = self.model.last_pruning.min(last_tombstone);
        if self.model.has_lost_its_database {
            self.model.excused_error_ms = self
                .model
                .excused_error_ms
                .max(self.world.lock().clock_error_ms);
        }
    }

    /// Lets the node finish all that it has begun, after which nothing may be missing or incomplete.
    pub(super) fn settle(&mut self) {
        self.tell("settle", ());
        self.repair_the_damage();
        self.world.lock().pass(2 * QUIET);
        let node = self.node();
        removal::finish_all(&node.services, &mut Reporter::silent()).unwrap();
        register::release_approved(&node.services).unwrap();
        lanes::drain_unless_paused(&node.services, &mut Reporter::silent()).unwrap();
        self.model
            .devices
            .values_mut()
            .for_each(|device| device.release());
        self.check_followers();
        self.raise_every_event();
        self.check();
    }

    pub(super) fn check(&mut self) {
        let node = self.node();
        assert_eq!(node.services.losses.describe(&node.services.queue), None);
        assert!(node.services.store.size().damaged_segments <= u64::from(self.damaged.is_some()));
        let mut stored = read_all(&node.services.store.snapshot()).unwrap();
        let mut letters = self.letters();
        assert_eq!(self.assignments(), self.model.assignments);
        self.check_zones();
        let report = self.asks_for_reports.then(|| {
            let queries = &node.services.queries;
            let report = queries.fleet_report(self.report_request(), ReportFormat::Json);
            json_of(self.runtime.block_on(report).unwrap()).unwrap()
        });
        for id in DEVICES {
            let found = Found {
                stored: stored.remove(id).unwrap_or_default(),
                letters: letters.remove(id).unwrap_or_default(),
            };
            assert_eq!(self.standing(id), self.model.device(id).standing, "{id}");
            self.check_fixes(id, &found);
            self.check_marker(id);
            self.check_route(id, &found);
            if let Some(report) = &report {
                let rows = report["devices"].as_array().unwrap();
                let own: Vec<_> = rows.iter().filter(|row| row["device"] == id).collect();
                self.check_report(id, &found, &own);
            }
            let is_settled = self.is_settled(id)
                && node
                    .services
                    .store
                    .tombstones()
                    .current()
                    .unfinished()
                    .next()
                    .is_none();
            if is_settled {
                let bounds = &mut self.model.device(id).stored;
                bounds.surely = found
                    .stored
                    .iter()
                    .chain(found.letters.intersection(&bounds.surely))
                    .copied()
                    .collect();
                bounds.possibly = bounds.surely.clone();
            }
        }
    }

    /// Whether nothing can be on its way or out of reach.
    pub(super) fn is_settled(&self, id: &str) -> bool {
        let lanes_are_empty = self
            .node()
            .services
            .queue
            .lanes
            .iter()
            .all(|lane| lane.state().depth() == 0);
        lanes_are_empty && self.damaged.is_none() && !self.model.devices[id].awaits_release()
    }

    fn check_fixes(&self, id: &str, found: &Found) {
        let device = &self.model.devices[id];
        let stray = found
            .stored
            .iter()
            .find(|fix| !device.may_show(fix) || !fix.on_earth());
        assert_eq!(
            stray, None,
            "{id} has a fix that was removed, is held or was never sent"
        );
        assert_eq!(
            found.letters.difference(&device.sent).next(),
            None,
            "{id} has a letter that was erased"
        );
        if self.is_settled(id) {
            self.check_nothing_is_missing(id, found, TimeRange::ALL);
        }
    }

    fn check_nothing_is_missing(&self, id: &str, found: &Found, range: TimeRange) {
        let device = &self.model.devices[id];
        let mut expected = device.stored.surely.iter().chain(
            device
                .held
                .surely
                .iter()
                .filter(|_| device.awaits_release()),
        );
        let is_there = |fix: &Point| found.stored.contains(fix) || found.letters.contains(fix);
        assert_eq!(
            expected.find(|fix| range.contains(fix.time) && !is_there(fix)),
            None,
            "{id} lacks a fix"
        );
    }

    pub(super) fn check_complete(
        &self,
        id: &str,
        found: &Found,
        range: TimeRange,
        says_complete: bool,
    ) {
        let device = &self.model.devices[id];
        let is_quiet = device
            .last_upload
            .is_none_or(|at| self.true_time().since(at) > QUIET);
        let has_nothing_to_release = self.node().services.fleet.register.unreleased().is_empty();
        if says_complete {
            self.check_nothing_is_missing(id, found, range);
        } else {
            let should_be = self.is_settled(id)
                && is_quiet
                && device.standing != Standing::Held
                && has_nothing_to_release;
            assert!(
                !should_be,
                "{id} is said to be incomplete, and lacks nothing"
            );
        }
    }

    fn check_marker(&mut self, id: &'static str) {
        let shown = self.marker(id);
        let is_being_erased = self
            .node()
            .services
            .store
            .tombstones()
            .current()
            .of(Some(id))
            .iter()
            .any(|one| !one.finished);
        let is_future = shown.is_some_and(|shown| self.is_future(shown.time));
        let device = self.model.device(id);
        if let Some(shown) = shown {
            assert!(
                device.sent.contains(&shown) && shown.valid,
                "{id}'s marker is erased or unsound: {shown:?}"
            );
        }
        if is_being_erased {
            device.marker_from = None;
        }
        assert!(
            shown.map(|shown| shown.time) >= device.marker_from,
            "{id}'s marker has gone back to {shown:?}"
        );
        // A marker in the future may give way to an earlier fix.
        if is_future || device.awaits_release() {
            device.marker_from = None;
        }
    }

    fn check_route(&self, id: &str, found: &Found) {
        let question = Question {
            subject: Subject::Tracker(id.into()),
            topic: Topic::Route {
                format: OutputFormat::Json,
                simplify: None,
                with_sensors: true,
            },
            range: TimeRange::ALL,
            reader: Groups::ALL,
        };
        let queries = self.node().services.queries.clone();
        let served = self.runtime.block_on(queries.history(&question, ""));
        let Some(route) = json_of(served.unwrap()) else {
            return assert!(found.stored.is_empty());
        };
        let times: Vec<_> = route["fixes"]
            .as_array()
            .unwrap()
            .iter()
            .map(|fix| fix["time"].as_str().unwrap())
            .collect();
        let expected: Vec<_> = found
            .stored
            .iter()
            .filter(|fix| fix.valid)
            .map(|fix| fix.time.to_string())
            .collect();
        assert_eq!(times, expected, "{id}'s route");
        self.check_complete(id, found, TimeRange::ALL, route["complete"] == true);
    }

    /// The marker is back on the newest fix that is left.
    pub(super) fn check_erased(&mut self, id: &'static str, range: TimeRange) {
        self.check_gone_from_the_disk(|device, fix| device == id && range.contains(fix.time));
        let left = read_all(&self.node().services.store.snapshot())
            .unwrap()
            .remove(id)
            .unwrap_or_default();
        let newest = left
            .iter()
            .filter(|fix| fix.valid && !self.is_future(fix.time))
            .map(|fix| fix.time)
            .max();
        let device = self.model.device(id);
        device.marker_from = newest.filter(|_| device.standing == Standing::Approved);
    }

    /// Scans hide what a tombstone covers, so this reads the files themselves, listed or not.
    pub(super) fn check_gone_from_the_disk(&self, is_removed: impl Fn(&str, &Point) -> bool) {
        let days = fs::read_dir(self.config.data_dir.join("routes")).unwrap();
        for file in days.flat_map(|day| day.unwrap().path().read_dir().unwrap()) {
            let path = file.unwrap().path();
            let file = Arc::new(File::open(&path).unwrap());
            let footer = Footer::read(&*file).unwrap();
            let mut first_row = 0;
            for (device, rows) in columns::read_devices(&file, &footer).unwrap() {
                let own_rows = first_row..first_row + rows;
                let mut fixes = Track::default();
                columns::read_rows(&file, &footer, &[own_rows], None, &mut fixes).unwrap();
                let left = fixes.points().iter().find(|fix| is_removed(&device, fix));
                assert_eq!(
                    left,
                    None,
                    "a removed fix of {device} is still in {}",
                    path.display()
                );
                first_row += rows;
            }
        }
    }
}
