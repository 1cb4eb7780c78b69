//! On a real store and a simulated clock.

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::civil::date;
use serde::de::IgnoredAny;
use tempfile::TempDir;

use super::*;
use crate::db::Family;
use crate::fix::{Attributes, Batch, Degrees, Fix, LaneId, Millis, Packed, Point, Receipt, Source};
use crate::os::simulated::{self, World};
use crate::store::columns::Projection;
use crate::store::{QueuePosition, Recovery, Removal};

const DATE: Date = date(2026, 3, 1);

/// Counts the day's fixes, each `WEIGHT` times.
struct Count<const WEIGHT: u32> {
    day: TimeRange,
    sum: u32,
}

impl<const WEIGHT: u32> View for Count<WEIGHT> {
    const READS: Projection = Projection(|_| false);
    const NAME: &str = "count";
    const VERSION: u32 = WEIGHT;
    type Value = u32;

    fn depends_on(_: &Settings) -> String {
        String::new()
    }

    fn begin(_: &Settings, day: TimeRange) -> Self {
        Self { day, sum: 0 }
    }

    fn add(&mut self, fixes: &Track) {
        self.sum += WEIGHT
            * fixes
                .points()
                .iter()
                .filter(|point| self.day.contains(point.time))
                .count() as u32;
    }

    fn finish(self) -> u32 {
        self.sum
    }
}

const FIRST_VERSION: &[ListedView] = &[ListedView::of::<Count<1>>()];
const SECOND_VERSION: &[ListedView] = &[ListedView::of::<Count<2>>()];

struct Depot {
    views: Views,
    world: Arc<Mutex<World>>,
    _folder: TempDir,
}

impl Depot {
    /// The van has three fixes on `DATE`, and the bus two.
    fn new() -> Self {
        let settings = Settings {
            zone: TimeZone::UTC,
            ..toml::from_str::<crate::config::Config>("").unwrap().views()
        };
        let world = Arc::new(Mutex::new(World::new(
            settings.bounds_of(DATE + 10.days()).from,
        )));
        simulated::enter(Some(world.clone()));
        let folder = TempDir::new().unwrap();
        let db = Arc::new(Db::open(folder.path()).unwrap());
        let (store, _) = Recovery::inspect(db.clone(), folder.path())
            .unwrap()
            .finish()
            .unwrap();
        let depot = Self {
            views: Views::new(db, store.into(), settings),
            world,
            _folder: folder,
        };
        depot.append("van", &[1, 2, 3]);
        depot.append("bus", &[1, 2]);
        depot
    }

    fn append(&self, device: &str, hours: &[i64]) {
        let midnight = self.views.settings.bounds_of(DATE).from;
        let mut batch = Batch::default();
        for hour in hours {
            let point = Point::new(
                midnight.plus(hour * 3_600_000),
                Degrees::new(52.0),
                Degrees::new(13.0),
            );
            batch.push(
                device,
                Source::IMPORT,
                Fix {
                    point,
                    attributes: Attributes(&[]),
                },
            );
        }
        let receipt = Receipt {
            at: Millis::now(),
            clock_trusted: true,
        };
        self.views
            .store
            .append(
                LaneId::Backfill,
                0,
                &Packed::of(&batch, 0..batch.len()),
                receipt,
            )
            .unwrap();
    }

    fn catch_up(&self, listed: &'static [ListedView], uploading: &str) {
        let mut worker = Worker::of(listed);
        for _ in 0..2 {
            while worker
                .take_turn(&self.views, |device| device == uploading, || true)
                .unwrap()
            {}
            self.world.lock().pass(Duration::from_secs(5));
        }
    }

    /// The bus's and the van's, as they are on disk.
    fn stored<V: View<Value = u32>>(&self) -> [Option<u32>; 2] {
        let by_device = self.views.on_date::<V>(DATE, |_| true, || false).unwrap();
        ["bus", "van"].map(|device| by_device.get(device).map(|day| day.value))
    }
}

#[test]
fn a_new_version_corrects_what_is_stored() {
    let depot = Depot::new();
    depot.catch_up(FIRST_VERSION, "");
    assert_eq!(depot.stored::<Count<1>>(), [Some(2), Some(3)]);
    assert_eq!(depot.stored::<Count<2>>(), [None, None]);
    depot.catch_up(SECOND_VERSION, "");
    assert_eq!(depot.stored::<Count<2>>(), [Some(4), Some(6)]);
}

#[test]
fn a_device_is_left_alone_until_its_upload_ends() {
    let depot = Depot::new();
    depot.catch_up(FIRST_VERSION, "");
    depot.append("van", &[4]);
    depot.append("bus", &[4]);
    depot.catch_up(FIRST_VERSION, "van");
    assert_eq!(depot.stored::<Count<1>>(), [Some(3), Some(3)]);
    depot.catch_up(FIRST_VERSION, "");
    assert_eq!(depot.stored::<Count<1>>(), [Some(3), Some(4)]);
}

#[test]
fn an_erasure_reaches_a_view_that_it_has_never_heard_of() {
    let depot = Depot::new();
    depot.catch_up(FIRST_VERSION, "");
    let from = depot.views.settings.bounds_of(DATE).from;
    let range = TimeRange {
        from,
        to: from.plus(3_600_001),
    };
    let removal = Removal::History {
        device: "van".to_owned(),
        range,
    };
    let store = &depot.views.store;
    store.add_tombstone(
        removal.clone(),
        crate::store::RemovalIdentity::new(),
        QueuePosition {
            lane_tails: [u64::MAX; 2],
            last_letter: 0,
        },
    );
    depot.views.forget(&removal).unwrap();
    store.tombstones().mark_finished(1).unwrap();
    assert_eq!(depot.stored::<Count<1>>(), [Some(2), None]);
    depot.catch_up(FIRST_VERSION, "");
    assert_eq!(depot.stored::<Count<1>>(), [Some(2), Some(2)]);
}

impl Views {
    pub(crate) fn stored_dates(&self) -> BTreeSet<Date> {
        let mut dates = BTreeSet::new();
        let note_date = |key: &[u8], _: IgnoredAny| dates.extend(keys::parse_date(&key[..4]));
        self.db.each(Family::Views, keys::VIEW, note_date).unwrap();
        dates
    }
}

#[test]
fn a_view_of_another_shape_hides_no_other() {
    let depot = Depot::new();
    depot.catch_up(FIRST_VERSION, "");
    let mut write = Write::default();
    write.put(Family::Views, keys::view(DATE, "count", "bus"), &"other");
    write.put(Family::Views, keys::PROGRESS, &"other");
    depot.views.db.commit(write).unwrap();
    assert_eq!(depot.stored::<Count<1>>(), [None, Some(3)]);
    depot.catch_up(FIRST_VERSION, "");
    assert_eq!(depot.stored::<Count<1>>(), [Some(2), Some(3)]);
}

#[test]
fn a_date_that_cannot_be_finished_does_not_starve_older_ones() {
    let depot = Depot::new();
    depot.append("uploader", &[5 * 24 + 12]);
    let mut worker = Worker::of(FIRST_VERSION);
    for _ in 0..8 {
        worker
            .take_turn(&depot.views, |device| device == "uploader", || true)
            .unwrap();
        depot.world.lock().pass(Duration::from_secs(5));
    }
    assert_eq!(depot.stored::<Count<1>>(), [Some(2), Some(3)]);
}

#[test]
fn asking_for_one_device_neither_reads_nor_refreshes_another() {
    let depot = Depot::new();
    depot.append("van-2", &[1]);
    depot.catch_up(FIRST_VERSION, "");
    depot.append("van", &[4]);
    depot.append("bus", &[4]);
    let count_of_the_van = |may_work| {
        let van = ["van"].into_iter();
        let views = &depot.views;
        let days = views.of_devices_on_date::<Count<1>>(van, DATE, |_| true, || may_work);
        Vec::from_iter(days.unwrap().into_values().map(|day| day.value))
    };
    assert_eq!(count_of_the_van(false), [3]);
    assert_eq!(count_of_the_van(true), [4]);
    assert_eq!(depot.stored::<Count<1>>(), [Some(2), Some(4)]);
}
