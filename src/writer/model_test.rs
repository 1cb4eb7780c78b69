//! Lanes, writer and store together, against a plain set, with failures at every step.

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;

use super::pipe::Pipe;
use super::{Settings, ThrottleSettings};
use crate::db::{Db, Write};
use crate::fix::{
    AttributeWriter, Batch, Day, Degrees, Fault, Fix, Key, Millis, Packed, Point, Receipt, Source, Tenths, TimeRange,
    Value,
};
use crate::queue::{Committer, LaneId, LaneSettings, Overflow, Passenger, Queue, Submission};
use crate::store::{Pace, Selection, Store, faults};

const DAY_MS: i64 = 86_400_000;
const NOW: Receipt = Receipt { at: Millis::new(20_500 * DAY_MS), clock_trusted: true };
const SETTINGS: Settings = Settings {
    batch_fixes: 50,
    head_bytes: [1 << 30; 2],
    seal_after: Duration::MAX,
    throttle: ThrottleSettings { write_latency: Duration::MAX, live_age: Duration::MAX, least_share: 1.0 },
};

type Row = (String, Point, Vec<u8>);

struct FixedClock;

impl Passenger for FixedClock {
    fn board(&self, _: &mut Write, _: bool) -> Receipt {
        NOW
    }

    fn finished(&self, committed: bool) {
        assert!(committed);
    }
}

struct System {
    pipes: [Pipe; 2],
    store: Arc<Store>,
    queue: Arc<Queue>,
    _committer: Committer,
}

impl System {
    fn open(folder: &Path) -> Self {
        let db = Arc::new(Db::open(folder).unwrap());
        let store = Arc::new(Store::open(db.clone(), folder).unwrap());
        let lanes = [LaneSettings { limit_bytes: u64::MAX, overflow: Overflow::Refuse }; 2];
        let (queue, _committer) = Queue::start(db, lanes, u64::MAX, FixedClock).unwrap();
        let pipes = LaneId::BOTH.map(|lane| Pipe::open(queue.clone(), store.clone(), lane, SETTINGS).unwrap());
        Self { pipes, store, queue, _committer }
    }

    fn drain(&self) {
        for lane in LaneId::BOTH {
            while self.queue.lanes[lane].state().depth() > 0 {
                self.pipes[lane].append_batch().unwrap();
            }
        }
    }

    fn read(&self, selection: &Selection) -> Vec<Row> {
        let (snapshot, mut rows) = (self.store.snapshot(), Vec::new());
        snapshot
            .scan(selection, |chunk| {
                rows.extend(
                    chunk.fixes.iter().map(|fix| (chunk.device.to_owned(), fix.point, fix.attributes.0.to_vec())),
                );
                Ok(ControlFlow::Continue(()))
            })
            .unwrap();
        assert!(snapshot.is_whole(selection));
        rows
    }
}

#[derive(Default)]
struct Model {
    stored: BTreeSet<Row>,
    letters: BTreeSet<Row>,
    sent: Vec<Batch>,
}

fn random_batch(random: &mut Rng) -> Batch {
    let (mut batch, mut attributes) = (Batch::default(), AttributeWriter::default());
    let days = if random.u8(..5) == 0 { 12 } else { 2 };
    for _ in 0..random.usize(1..60) {
        // Few distinct values, so that fixes often share a time or are equal.
        let time = NOW.at.plus(-random.i64(0..days) * DAY_MS - random.i64(0..20) * 60_000);
        let mut point = Point::new(time, Degrees(random.i32(1..3)), Degrees(-5));
        point.speed_kmh = Tenths::from(random.bool().then_some(7));
        match random.u8(..60) {
            0 => point.lat = Degrees::new(91.0),
            1 => point.time = Millis::new(random.i64(0..9)),
            2 => point.time = NOW.at.plus(2 * DAY_MS),
            _ => {}
        }
        let values = [
            Value::Int(3),
            Value::Float(0.5),
            Value::Text("é\""),
            Value::Bool(true),
            Value::Json("[1]"),
            Value::Int(i64::MAX),
        ];
        for name in ["hdop", "io7", "Odd Name"] {
            if random.u8(..3) == 0 {
                attributes.add(Key::named(name), random.choice(values).unwrap());
            }
        }
        batch.push(&format!("d{}", random.u8(..12)), Source::Http, Fix { point, attributes: attributes.finish() });
    }
    batch
}

fn send(system: &System, model: &mut Model, random: &mut Rng) {
    let resend = random.u8(..4) == 0 && !model.sent.is_empty();
    let batch = if resend { random.choice(&model.sent).unwrap().clone() } else { random_batch(random) };
    for span in batch.spans() {
        for fix in span.rows.map(|row| batch.fixes().get(row)) {
            let set = if Fault::of(&fix.point, NOW).is_some() { &mut model.letters } else { &mut model.stored };
            set.insert((span.device.to_owned(), fix.point, fix.attributes.0.to_vec()));
        }
    }
    model.sent.push(batch.clone());
    system
        .queue
        .submit_blocking(random.choice(LaneId::BOTH).unwrap(), Submission::of(Packed::of(&batch, 0..batch.len())))
        .unwrap();
}

fn purge_letters(system: &System, model: &mut Model) {
    system.drain();
    let retired_letters = (0..=system.queue.dead_letters.tally().last_id).collect();
    system.queue.submit_blocking(LaneId::Live, Submission { retired_letters, ..Submission::default() }).unwrap();
    model.letters.clear();
}

fn check(system: &System, model: &Model, random: &mut Rng) {
    system.drain();
    assert!(system.read(&Selection::all(TimeRange::ALL)).iter().eq(&model.stored));
    assert_eq!(system.queue.dead_letters.tally().count, model.letters.len() as u64);
    let (device, from) = (format!("d{}", random.u8(..12)), NOW.at.plus(-random.i64(0..3 * DAY_MS)));
    let range = TimeRange { from, to: from.plus(random.i64(0..2 * DAY_MS)) };
    let expected = model.stored.iter().filter(|row| row.0 == device && range.contains(row.1.time));
    assert!(system.read(&Selection::device(&device, range)).iter().eq(expected));
}

/// Makes `operation` fail at its first step, then at a later one each time, until it gets through.
/// Returns the system, reopened after each failure that was a crash, and the number of failures.
fn fail_at_each_step(
    mut system: System,
    folder: &Path,
    model: &Model,
    random: &mut Rng,
    operation: impl Fn(&System) -> bool,
) -> (System, u32) {
    for steps in 0.. {
        let crash = random.u8(..6) == 0;
        faults::fail_after(steps, crash);
        let succeeded = operation(&system);
        if crash {
            drop(system);
            let failed = faults::clear();
            system = System::open(folder);
            check(&system, model, random);
            if !failed {
                return (system, steps);
            }
        } else {
            let failed = faults::clear();
            assert!(succeeded || failed, "it failed by itself");
            check(&system, model, random);
            if !failed {
                return (system, steps);
            }
        }
    }
    unreachable!()
}

#[test]
fn the_store_always_matches_a_set() {
    let mut failures = 0;
    for seed in 0..4 {
        let (folder, mut random, mut model) = (tempfile::tempdir().unwrap(), Rng::with_seed(seed), Model::default());
        let mut system = System::open(folder.path());
        for _ in 0..60 {
            let lane = random.choice(LaneId::BOTH).unwrap();
            let operation: Box<dyn Fn(&System) -> bool> = match random.u8(..20) {
                0..=3 => Box::new(move |system| system.pipes[lane].seal().is_ok()),
                4 | 5 => Box::new(|system| system.store.compact_once(Pace::Normal, Day(0)).is_ok()),
                6 => Box::new(|system| system.store.compact_fully(|_, _| ()).is_ok()),
                other => {
                    match other {
                        7 => {
                            drop(system);
                            system = System::open(folder.path());
                        }
                        8 => purge_letters(&system, &mut model),
                        9 | 10 => system.pipes[lane].append_batch().unwrap(),
                        _ => send(&system, &mut model, &mut random),
                    }
                    continue;
                }
            };
            let injected;
            (system, injected) = fail_at_each_step(system, folder.path(), &model, &mut random, operation);
            failures += injected;
        }
        check(&system, &model, &mut random);
        system.pipes.iter().for_each(|pipe| pipe.seal().unwrap());
        system.store.compact_fully(|_, _| ()).unwrap();
        assert_eq!(system.store.totals().fixes, model.stored.len() as u64, "seed {seed}: the files hold a fix twice");
    }
    assert!(failures > 200, "only {failures} failures were injected");
}

#[test]
fn a_batch_over_thousands_of_days_costs_one_file() {
    let folder = tempfile::tempdir().unwrap();
    let (system, mut batch) = (System::open(folder.path()), Batch::default());
    for day in 0..5000 {
        let point = Point::new(NOW.at.plus(-day * DAY_MS), Degrees(1), Degrees(1));
        batch.push("broken clock", Source::Http, Fix { point, attributes: Default::default() });
    }
    system.queue.submit_blocking(LaneId::Backfill, Submission::of(Packed::of(&batch, 0..batch.len()))).unwrap();
    system.drain();
    system.pipes[LaneId::Backfill].seal().unwrap();
    assert_eq!((system.store.totals().segments, system.store.totals().fixes), (1, 5000));
}
