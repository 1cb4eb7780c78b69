//! A depot under all of the usual actions, which forwards over a bad link to a head office, and to two sticks.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, bail};

use super::checks::read_all;
use super::{STEPS, Simulation};
use crate::config::Config;
use crate::fix::Point;
use crate::forward::lake::{self, DepotInLake};
use crate::forward::message::{self, Message};
use crate::forward::{Link, Office};
use crate::node::folder::{Claim, Folder};
use crate::node::{Node, Role, Running, upkeep};
use crate::ops::depots::{self, Way};
use crate::ops::{self, Reporter, lanes};
use crate::queue::Payload;
use crate::store::{Pace, Tombstone};

const DEPOT: &str = "north";
const STICKS: [&str; 2] = ["red", "blue"];

type Fixes = BTreeSet<(String, Point)>;

/// What an erasure at the depot may take from a copy.
#[derive(Default)]
struct Erased {
    /// All in its range that the depot had stored by then.
    covered: Fixes,
    /// Those of them that the depot has had again since.
    revived: Fixes,
}

struct HeadOffice {
    config: Config,
    running: Option<Running>,
    /// The depot's end of the link, with the run that it belongs to.
    sender: (u64, Office),
    /// Messages that the link has yet to deliver, long after their sender gave up.
    delayed: Vec<Vec<u8>>,
    /// All that the depot has been seen to store.
    seen: Fixes,
    erasures: BTreeMap<u64, Erased>,
    /// All that head office, and each stick, has been seen to hold.
    has_held: BTreeMap<&'static str, Fixes>,
    /// What it had held when its backup was taken.
    in_backup: Option<Fixes>,
}

struct BadLink<'a> {
    office: &'a Node,
    random: fastrand::Rng,
    /// In percent, for each kind of trouble.
    trouble: u32,
    delayed: &'a mut Vec<Vec<u8>>,
    mishap: Option<&'static str>,
}

fn deliver(office: &Node, body: &[u8]) -> ops::Result<Vec<u8>> {
    let services = &office.services;
    Ok(match message::decode(body).unwrap() {
        Message::Hello => message::encode(&depots::welcome(services, DEPOT)?),
        Message::Delivery(delivery) => {
            message::encode(&depots::receive(services, DEPOT, Way::Link, *delivery)?.0)
        }
    })
}

impl Link for BadLink<'_> {
    fn exchange(&mut self, body: Vec<u8>) -> Result<Vec<u8>> {
        let mishap = if self.random.u32(..100) < self.trouble {
            self.delayed.push(body);
            "the link is down"
        } else {
            match deliver(self.office, &body) {
                Err(ops::Error::SessionEnded) => "the session has ended",
                Ok(_) if self.random.u32(..100) < self.trouble => "an answer is lost",
                outcome => return Ok(outcome?),
            }
        };
        self.mishap = Some(mishap);
        bail!(mishap)
    }
}

fn stored_in(node: &Node) -> Fixes {
    let by_device = read_all(&node.services.store.snapshot()).unwrap();
    let each = by_device.iter();
    each.flat_map(|(id, own)| own.iter().map(|fix| (id.clone(), *fix)))
        .collect()
}

fn erasures_of(node: &Node) -> Vec<crate::store::Erasure> {
    let tombstones = node.services.store.tombstones().current();
    tombstones.iter().filter_map(Tombstone::erasure).collect()
}

fn in_lake(path: &Path) -> Fixes {
    let mut fixes = Fixes::new();
    if !path.join("_depots").join(DEPOT).exists() {
        return fixes;
    }
    for depot in DepotInLake::all_in(path).unwrap() {
        for part in &depot.parts {
            let read = depot.read(part, &[], |device, own| {
                for fix in own.points() {
                    let is_new = fixes.insert((device.to_owned(), *fix));
                    assert!(is_new, "the lake has {device}'s {fix:?} twice");
                }
                Ok(())
            });
            read.unwrap();
        }
    }
    fixes
}

impl HeadOffice {
    fn node(&self) -> &Node {
        &self.running.as_ref().expect("it is running").node
    }

    fn start(&mut self) {
        let Claim::Ours(folder) = Folder::claim(&self.config.data_dir, Role::Server).unwrap()
        else {
            unreachable!("nothing listens")
        };
        self.running = Some(Node::recover(self.config.clone(), folder, Role::Server).unwrap());
    }

    /// With its dead letters: by its clock, a fix may be too far in the future.
    fn holdings(&self) -> Fixes {
        let services = &self.node().services;
        lanes::drain_unless_paused(services, &mut Reporter::silent()).unwrap();
        let mut fixes = stored_in(self.node());
        let scanned = services.queue.dead_letters.scan(0, |_, letter| {
            if let Payload::Refused { device, fix, .. } = letter.payload {
                fixes.insert((device, fix.fixes().points()[0]));
            }
            ControlFlow::Continue(())
        });
        scanned.unwrap();
        fixes
    }

    /// Before anything is sent, so that nothing can be sent which it has not seen.
    fn watch(&mut self, depot: &Node) {
        for erasure in erasures_of(depot) {
            let is_covered = |(id, fix): &&(String, Point)| {
                *id == erasure.device && erasure.range.contains(fix.time)
            };
            for id in erasure.identity.ids() {
                self.erasures.entry(id).or_insert_with(|| Erased {
                    covered: self.seen.iter().filter(is_covered).cloned().collect(),
                    revived: Fixes::new(),
                });
            }
        }
        let stored = stored_in(depot);
        for erased in self.erasures.values_mut() {
            let back = erased.covered.intersection(&stored).cloned();
            erased.revived.extend(back);
        }
        self.seen.extend(stored);
    }

    fn note_holdings(&mut self, copy: &'static str, fixes: Fixes) {
        self.has_held.entry(copy).or_default().extend(fixes);
    }
}

impl Simulation {
    pub(super) fn run_with_forwarding(&mut self) {
        let destination = "url = 'file:///unused'\ndepot = 'north'";
        self.config.forward = [("any".to_owned(), toml::from_str(destination).unwrap())].into();
        self.start(Role::Server);
        self.node().services.save_fleet().unwrap();
        self.add_rules();
        let mut office = self.open_head_office();
        for _ in 0..STEPS {
            self.act();
            self.check();
            office.watch(&self.node());
            match self.random.u32(..20) {
                0..7 => self.forward(&mut office),
                7..10 => self.visit_a_stick(&mut office),
                10 => self.deliver_late(&mut office),
                11 => self.look_after(&mut office),
                12 => self.stop_head_office(&mut office),
                _ => {}
            }
        }
        self.settle();
        self.check_copies(&mut office);
    }

    fn open_head_office(&self) -> HeadOffice {
        let settings = "time_zone = 'UTC'\ndevices.unknown = 'hold'\nstore.min_free_disk = '1MiB'";
        let mut office = HeadOffice {
            config: Config {
                data_dir: self.folder.path().join("office"),
                ..toml::from_str(settings).unwrap()
            },
            running: None,
            sender: (0, Office::new()),
            delayed: Vec::new(),
            seen: Fixes::new(),
            erasures: BTreeMap::new(),
            has_held: BTreeMap::new(),
            in_backup: None,
        };
        office.start();
        office
    }

    /// Says whether there is more to send, and what the link did to it.
    fn take_a_turn(
        depot: &Node,
        office: &mut HeadOffice,
        random: fastrand::Rng,
        trouble: u32,
    ) -> Result<(bool, Option<&'static str>)> {
        let from = &depot.services.forwarding;
        if office.sender.0 != from.run() {
            office.sender = (from.run(), Office::new());
        }
        let mut link = BadLink {
            office: &office.running.as_ref().expect("it is running").node,
            random,
            trouble,
            delayed: &mut office.delayed,
            mishap: None,
        };
        let is_storm = link.random.u32(..100) < trouble;
        let destination = &from.destinations["any"];
        match office
            .sender
            .1
            .take_turn(from, destination, &mut link, is_storm)
        {
            Err(_) if link.mishap.is_some() => Ok((true, link.mishap)),
            outcome => Ok((outcome?, None)),
        }
    }

    /// For a few turns, so that anything may happen in the middle of a sweep.
    fn forward(&mut self, office: &mut HeadOffice) {
        loop {
            let random = self.random.fork();
            let outcome = self.attempt(|depot| Self::take_a_turn(depot, office, random, 8));
            let (has_more, mishap) = outcome.unwrap_or_default();
            self.tell(
                mishap.unwrap_or(if has_more {
                    "forward, behind"
                } else {
                    "forward"
                }),
                (),
            );
            self.recover_both(office);
            office.note_holdings("office", office.holdings());
            office.watch(&self.node());
            if !has_more || self.chance(15) {
                return;
            }
        }
    }

    /// A crash may have struck either side, or both.
    fn recover_both(&mut self, office: &mut HeadOffice) {
        if self.world.lock().crashed && self.chance(60) {
            self.tell("crash head office", ());
            office.running = None;
            let spares_the_depot = self.chance(50);
            self.world.lock().crashed = !spares_the_depot;
        }
        self.recover();
        if office.running.is_none() {
            office.start();
        }
        office.node().services.db.probe().unwrap();
    }

    fn deliver_late(&mut self, office: &mut HeadOffice) {
        for body in std::mem::take(&mut office.delayed) {
            match deliver(office.node(), &body) {
                Err(ops::Error::SessionEnded) => self.tell("a late message is refused", ()),
                outcome => self.tell("a late message is taken", outcome.unwrap().len()),
            }
        }
        office.note_holdings("office", office.holdings());
    }

    fn look_after(&mut self, office: &mut HeadOffice) {
        self.tell("head office's chores", ());
        let services = &office.node().services;
        self.with_faults(|| {
            services.writers.seal()?;
            Ok(upkeep::chore(services, Pace::Normal)?)
        });
        self.recover_both(office);
    }

    /// Meanwhile its folder is copied, or an earlier copy is put back.
    fn stop_head_office(&mut self, office: &mut HeadOffice) {
        office.running = None;
        let data = &office.config.data_dir;
        let backup = self.folder.path().join("office-backup");
        let copy = |from: &Path, to: &Path| {
            _ = fs::remove_dir_all(to);
            let mut command = Command::new("cp");
            command
                .args(["--archive", "--sparse=always"])
                .args([from, to]);
            assert!(command.status().unwrap().success());
        };
        match office.in_backup.take() {
            Some(had_held) => {
                self.tell("restore head office", ());
                copy(&backup, data);
                office.has_held.insert("office", had_held);
            }
            None => {
                self.tell("back head office up", ());
                copy(data, &backup);
                office.in_backup = Some(office.has_held.get("office").cloned().unwrap_or_default());
            }
        }
        office.start();
    }

    fn stick(&self, name: &str) -> PathBuf {
        let path = self.folder.path().join(name);
        fs::create_dir_all(&path).unwrap();
        path
    }

    fn write_to(depot: &Node, stick: &Path) -> Result<()> {
        let from = &depot.services.forwarding;
        let folder = lake::Folder::open(stick, DEPOT)?;
        lake::bring_up_to_date(from, &from.destinations["any"], DEPOT, &folder, &|| Ok(()))
    }

    fn visit_a_stick(&mut self, office: &mut HeadOffice) {
        let name = self.random.choice(STICKS).unwrap();
        let stick = self.stick(name);
        self.tell("write to a stick", name);
        self.attempt(|depot| Self::write_to(depot, &stick));
        self.recover();
        office.note_holdings(name, in_lake(&stick));
    }

    /// On a depot that has settled.
    fn check_copies(&mut self, office: &mut HeadOffice) {
        let depot = self.node();
        office.watch(&depot);
        while Self::take_a_turn(&depot, office, self.random.fork(), 0)
            .unwrap()
            .0
        {}
        // An idle session does not notice that head office has been restored, until its heartbeat.
        self.world.lock().pass(std::time::Duration::from_secs(11));
        while Self::take_a_turn(&depot, office, self.random.fork(), 0)
            .unwrap()
            .0
        {}
        self.deliver_late(office);
        self.check_copy(office, "office", &office.holdings());
        for name in STICKS {
            Self::write_to(&depot, &self.stick(name)).unwrap();
            self.check_copy(office, name, &in_lake(&self.stick(name)));
        }
    }

    fn check_copy(&mut self, office: &HeadOffice, copy: &str, held: &Fixes) {
        let depot = self.node();
        let stored = stored_in(&depot);
        let lacking: Vec<_> = stored.difference(held).collect();
        assert!(lacking.is_empty(), "{copy} lacks {lacking:?}");
        assert!(
            held.is_subset(&office.seen),
            "{copy} has what was never stored"
        );
        if held.len() > stored.len() {
            self.tell("a copy has outlived the depot's", copy);
        }
        for lost in office
            .has_held
            .get(copy)
            .into_iter()
            .flat_map(|all| all.difference(held))
        {
            let is_erased = office
                .erasures
                .values()
                .any(|erased| erased.covered.contains(lost));
            assert!(is_erased, "{copy} has lost {lost:?}, which nobody erased");
            self.tell("an erasure has taken forwarded fixes", copy);
        }
        for erasure in erasures_of(&depot) {
            let Erased { covered, revived } = &office.erasures[&erasure.identity.id];
            let left: Vec<_> = covered
                .difference(revived)
                .filter(|fix| held.contains(fix))
                .collect();
            assert!(left.is_empty(), "{copy} still has the erased {left:?}");
        }
    }
}
