//! A whole node, on real files and a real database, against a plain model.
//!
//! A seed chooses the settings and a sequence of actions. Any action, and any recovery, may meet a
//! crash or a failing step of storage. After each one, all that a reader can see is checked.
//! The simulation takes the turns of the writers and the chores itself, so a seed always runs alike.

mod accounts;
mod actions;
mod checks;
mod disasters;
mod events;
mod following;
mod forwarding;
mod journey;
mod migration;
mod model;
mod reports;
mod sending;
mod vehicles;
mod zones;

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::Result;
use parking_lot::Mutex;
use tempfile::TempDir;

use super::folder::{Claim, Folder};
use super::{Node, Role, Running};
use crate::config::Config;
use crate::derive::Worker;
use crate::fix::Millis;
use crate::ops::{Operation, Reporter};
use crate::os::faults::Step;
use crate::os::simulated::{self, PlannedFault, World};
use model::Model;

const STEPS: usize = 50;
const QUICK_SEEDS: u64 = 40;
/// 2027-03-01T08:00:00Z.
const START: Millis = Millis::new(1_803_888_000_000);
const DEVICES: [&str; 5] = ["a", "b", "c", "d", "fast"];
const FAULTY_STEPS: [Step; 7] = [
    Step::Create,
    Step::Read,
    Step::Sync,
    Step::Rename,
    Step::Delete,
    Step::DatabaseRead,
    Step::DatabaseWrite,
];

/// How often each thing of note has happened.
type Tally = BTreeMap<String, u64>;

struct Simulation {
    /// These pin the node's files, so they come before it.
    readers: Vec<actions::Reader>,
    running: Option<Running>,
    random: fastrand::Rng,
    world: Arc<Mutex<World>>,
    config: Config,
    model: Model,
    views_worker: Worker,
    /// Without them, only the worker stores views.
    asks_for_reports: bool,
    backup: disasters::Backups,
    /// A segment's path and what it held, from when it is damaged until it is repaired.
    damaged: Option<(PathBuf, Vec<u8>)>,
    runtime: tokio::runtime::Runtime,
    story: Vec<String>,
    tally: Tally,
    folder: TempDir,
}

impl Simulation {
    fn new(seed: u64) -> Self {
        fastrand::seed(seed);
        let mut random = fastrand::Rng::with_seed(seed);
        let world = Arc::new(Mutex::new(World::new(START)));
        simulated::enter(Some(world.clone()));
        let settings = format!(
            "time_zone = '{}'\ndevices.unknown = '{}'\nstore.keep = '{}'\nstore.max_size = '{}'\n\
             store.min_free_disk = '1MiB'\nwriter.batch_size = {}\ncache.ttl = '1h'\nbreaker.latency = '1h'\n\
             notify.desk.command = ['true']\nlanes.live.gather = '{}'",
            random.choice(["UTC", "Asia/Kolkata"]).unwrap(),
            random.choice(["accept", "hold"]).unwrap(),
            random.choice(["forever", "5d"]).unwrap(),
            random.choice(["unlimited", "unlimited", "6KiB"]).unwrap(),
            random.choice([1, 8192]).unwrap(),
            ["0s", "1ms"][seed as usize % 2],
        );
        let folder = TempDir::new().unwrap();
        let config = Config {
            data_dir: folder.path().join("data"),
            ..toml::from_str(&settings).unwrap()
        };
        Self {
            readers: Vec::new(),
            asks_for_reports: random.u8(..4) > 0,
            running: None,
            random,
            world,
            config,
            model: Model::default(),
            views_worker: Worker::new(),
            backup: disasters::Backups::default(),
            damaged: None,
            runtime: tokio::runtime::Builder::new_current_thread()
                .enable_time()
                .build()
                .unwrap(),
            story: vec![settings],
            tally: Tally::new(),
            folder,
        }
    }

    fn run(&mut self) {
        self.start(Role::Server);
        // A server's first chore.
        self.node().services.save_fleet().unwrap();
        self.add_rules();
        for _ in 0..STEPS {
            self.act();
            self.check();
        }
        self.settle();
        self.restart();
        self.settle();
    }

    fn node(&self) -> Arc<Node> {
        self.running
            .as_ref()
            .expect("the node is running")
            .node
            .clone()
    }

    fn true_time(&self) -> Millis {
        self.world.lock().true_time
    }

    fn chance(&mut self, percent: u32) -> bool {
        self.random.u32(..100) < percent
    }

    fn tell(&mut self, what: &str, detail: impl std::fmt::Debug) {
        *self.tally.entry(what.to_owned()).or_default() += 1;
        self.story.push(format!("{what} {detail:?}"));
    }

    /// Runs `work`, perhaps with a fault. Returns its outcome, which is lost if the process has crashed.
    fn with_faults<T>(&mut self, work: impl FnOnce() -> Result<T>) -> Option<T> {
        if self.chance(30) {
            let kind = self
                .chance(50)
                .then(|| self.random.choice(FAULTY_STEPS).unwrap());
            let reach = self
                .random
                .choice(if kind.is_some() {
                    [1, 3, 10]
                } else {
                    [4, 20, 100]
                })
                .unwrap();
            let fault = PlannedFault {
                kind,
                steps_spared: self.random.u32(..reach),
                is_crash: self.chance(50),
            };
            self.world.lock().planned_fault = Some(fault);
        }
        let outcome = work();
        let mut world = self.world.lock();
        world.planned_fault = None;
        let failed_at = world.failed_at.take();
        let crashed = world.crashed;
        drop(world);
        match failed_at {
            Some(step) => self.tell(
                &format!("{} at {step:?}", if crashed { "crash" } else { "failure" }),
                outcome.is_ok(),
            ),
            None => assert!(
                outcome.is_ok(),
                "it failed with no fault: {:#}",
                outcome.err().unwrap()
            ),
        }
        outcome.ok().filter(|_| !crashed)
    }

    /// The same for work on the running node. Tell the model what came of it, and then call [`Self::recover`].
    fn attempt<T>(&mut self, work: impl FnOnce(&Node) -> Result<T>) -> Option<T> {
        let node = self.node();
        self.with_faults(|| work(&node))
    }

    fn attempt_operation<O: Operation>(&mut self, operation: O) -> Option<O::Answer> {
        self.attempt(|node| Ok(operation.run(&node.services, &mut Reporter::silent())?))
    }

    /// Does what systemd, or else the monitor, would.
    fn recover(&mut self) {
        if self.world.lock().crashed {
            self.restart();
        } else {
            self.node().services.db.probe().unwrap();
        }
    }

    fn stop(&mut self) {
        self.readers.clear();
        self.backup.under_way = None;
        self.views_worker = Worker::new();
        self.running = None;
        self.world.lock().crashed = false;
    }

    fn restart(&mut self) {
        self.stop();
        self.start(Role::Server);
    }

    fn start(&mut self, role: Role) {
        while self.running.is_none() {
            let config = self.config.clone();
            self.running = self.with_faults(|| match Folder::claim(&config.data_dir, role)? {
                Claim::Ours(folder) => Node::recover(config, folder, role),
                Claim::Served(_) => unreachable!("nothing listens"),
            });
            self.world.lock().crashed = false;
            if self.running.is_none() {
                self.tell("recovery cut short", ());
            }
        }
        self.node().services.db.probe().unwrap();
        self.learn_what_was_saved();
    }
}

/// Returns what happened in all of them together.
fn simulate(seeds: std::ops::Range<u64>, run: fn(&mut Simulation)) -> Tally {
    let next = AtomicU64::new(seeds.start);
    let tally = Mutex::new(Tally::new());
    let run_seeds = || {
        while let Some(seed) =
            Some(next.fetch_add(1, Ordering::Relaxed)).filter(|seed| seeds.contains(seed))
        {
            let mut simulation = Simulation::new(seed);
            if catch_unwind(AssertUnwindSafe(|| run(&mut simulation))).is_err() {
                next.store(seeds.end, Ordering::Relaxed);
                let story = simulation.story.join("\n");
                panic!(
                    "{story}\nTo run it again: make simulate SEEDS={seed}..{}",
                    seed + 1
                );
            }
            let mut tally = tally.lock();
            simulation
                .tally
                .iter()
                .for_each(|(what, count)| *tally.entry(what.clone()).or_default() += count);
        }
    };
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    std::thread::scope(|scope| (0..threads).for_each(|_| _ = scope.spawn(run_seeds)));
    tally.into_inner()
}

/// Runs those in `SEEDS`, or else the quick ones, which must come to each of the `rare` things.
fn check_seeds(run: fn(&mut Simulation), rare: &[&str]) {
    if let Ok(seeds) = std::env::var("SEEDS") {
        let (first, end) = seeds
            .split_once("..")
            .expect("SEEDS is a range, such as 0..100");
        return println!(
            "{:#?}",
            simulate(first.parse().unwrap()..end.parse().unwrap(), run)
        );
    }
    let tally = simulate(0..QUICK_SEEDS, run);
    for rare in rare {
        assert!(
            tally.contains_key(*rare),
            "no seed came to {rare:?}: {tally:#?}"
        );
    }
}

#[test]
fn the_node_agrees_with_the_model() {
    let rare = [
        "expired by age",
        "expired by size",
        "restore",
        "follow, behind",
        "recovery cut short",
        "crash at DatabaseReply",
    ];
    check_seeds(Simulation::run, &rare);
}

#[test]
fn any_order_of_arrival_gives_the_events_of_one_pass() {
    let rare = [
        "retracted",
        "shifted",
        "raised live",
        "told of sos",
        "told of zone_left",
        "told of speeding",
        "told of idling",
        "told of sensor",
        "told of out_of_hours",
        "crash at DatabaseReply",
    ];
    check_seeds(Simulation::run_a_journey, &rare);
}

#[test]
fn head_office_and_the_lakes_end_with_all_that_the_depot_holds_and_lose_only_what_was_erased() {
    let rare = [
        "restore",
        "lose the database",
        "restore head office",
        "crash head office",
        "the link is down",
        "an answer is lost",
        "a late message is refused",
        "forward, behind",
        "an erasure has taken forwarded fixes",
        "a copy has outlived the depot's",
    ];
    check_seeds(Simulation::run_with_forwarding, &rare);
}

#[test]
fn a_rework_that_is_ahead_of_the_live_lane_loses_no_event() {
    simulate(0..1, Simulation::let_a_rework_overtake_the_live_lane);
}

#[test]
fn a_secret_works_from_its_making_to_its_end_and_each_change_is_audited() {
    let rare = [
        "sign out",
        "users remove",
        "audited as Unfinished",
        "audited as Done",
    ];
    check_seeds(Simulation::run_accounts, &rare);
}

#[test]
fn a_clock_that_is_set_back_revives_no_secret() {
    simulate(0..1, Simulation::set_the_clock_back_after_an_expiry);
}
