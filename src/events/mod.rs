//! Raises events as fixes come, and keeps what people have been told in step with late ones.
//!
//! - The **ledger** holds the events that have been raised, for their ids, their acknowledgements and who
//!   was told. It is not the answer to "what happened?", which a query works out by today's rules.
//! - Each device has a detector, which is fed its live fixes in order. Any other fix makes a time
//!   **outdated**. A **rework** then detects again from the store, and adds to the ledger what is new,
//!   and retracts what is gone.
//! - An event is raised only if it rests on a fix that was **heard**: that came over the network, and
//!   after the last change of its rule and zone.
//! - A change to the ledger and its **notices** for the channels are one write.
//! - The lanes are the log of all that is in memory here. It is saved before a lane is trimmed, and
//!   reading a record twice raises nothing twice.

mod arrivals;
mod edit;
mod heard;
mod id;
mod keys;
mod ledger;
mod removal;
mod rework;
mod rule_set;
mod silence;
mod trace;
mod undelivered;
mod watch;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use jiff::tz::TimeZone;
use parking_lot::Mutex;

use crate::db::{self, Db};
use crate::fix::Millis;
use crate::fleet::Fleet;
use crate::health::EventsStatus;
use crate::queue::Queue;
use crate::report::Rules;
use crate::report::events::Event;
use crate::store::Store;
pub(crate) use id::EventId;
pub(crate) use ledger::{Entry, Ledger};
pub(crate) use rework::REWORKS_PER_TURN;
pub(crate) use rule_set::RuleSet;
pub(crate) use silence::SilenceTimer;
pub(crate) use trace::{last_position, trace};
pub(crate) use undelivered::{Batch, Notice, NoticeCursor, Slot, Undelivered, Urgency};
use watch::Watch;

/// Long work is written in parts of this size, since live events and live commits wait for each.
const RECORDS_PER_WRITE: usize = if cfg!(test) { 2 } else { 1024 };

#[derive(Clone, Debug)]
pub(crate) struct Settings {
    pub trips: Rules,
    pub time_zone: TimeZone,
    pub live_window: Duration,
}

pub(crate) struct Events {
    pub ledger: Ledger,
    pub undelivered: Undelivered,
    settings: Settings,
    /// Each is held while its lane is read. Lock it before `watch`.
    reading: [Mutex<()>; 2],
    /// Held across each change of the ledger.
    watch: Mutex<Watch>,
    rule_set: Mutex<Arc<RuleSet>>,
    /// Counts the changes that no fix or edit accounts for: silences and acknowledgements.
    edition: AtomicU64,
    db: Arc<Db>,
    store: Arc<Store>,
    queue: Arc<Queue>,
    fleet: Arc<Fleet>,
}

impl Events {
    pub(crate) fn open(
        settings: Settings,
        db: Arc<Db>,
        store: Arc<Store>,
        queue: Arc<Queue>,
        fleet: Arc<Fleet>,
    ) -> db::Result<Self> {
        let rule_set = RuleSet::new(fleet.catalogue.current(), &settings, None);
        Ok(Self {
            ledger: Ledger::open(db.clone())?,
            undelivered: Undelivered::open(db.clone())?,
            reading: Default::default(),
            watch: Watch::open(&db, &queue)?.into(),
            rule_set: Arc::new(rule_set).into(),
            edition: 0.into(),
            settings,
            db,
            store,
            queue,
            fleet,
        })
    }

    /// That of the catalogue as it is now.
    pub(crate) fn rule_set(&self) -> Arc<RuleSet> {
        let mut rule_set = self.rule_set.lock();
        let catalogue = self.fleet.catalogue.current();
        if catalogue.edition != rule_set.catalogue.edition {
            *rule_set = Arc::new(RuleSet::new(catalogue, &self.settings, Some(&rule_set)));
        }
        rule_set.clone()
    }

    pub(crate) fn channels_of_rules(&self) -> Vec<String> {
        let catalogue = self.fleet.catalogue.current();
        let rules = catalogue.rules.iter();
        rules.flat_map(|rule| rule.channels.clone()).collect()
    }

    pub(crate) fn edition(&self) -> u64 {
        self.edition.load(Ordering::SeqCst)
    }

    pub(crate) fn status(&self) -> EventsStatus {
        let watch = self.watch.lock();
        let lanes = self.queue.lanes.iter().zip(watch.read);
        let unread = lanes.map(|(lane, read)| lane.state().tail.fixes.saturating_sub(read.fixes));
        EventsStatus {
            fixes_waiting: unread.sum(),
            devices_waiting: watch.outdated.len() as u64,
        }
    }

    /// An entry for an event that is being found now.
    pub(crate) fn entry_for(&self, device: &str, event: Event) -> Entry {
        Entry {
            id: EventId::of(device, &event),
            device: device.to_owned(),
            is_late: self.present().since(event.happened()) > self.settings.live_window,
            is_acknowledged: false,
            since: None,
            channels: Vec::new(),
            event,
        }
    }

    /// Leaves out each retraction of an event that has been raised again since, and may have overtaken it.
    pub(crate) fn still_true(&self, notices: Vec<Notice>) -> db::Result<Vec<Notice>> {
        let mut kept = Vec::new();
        for notice in notices {
            if !notice.is_retraction || self.ledger.get(notice.entry.id)?.is_none() {
                kept.push(notice);
            }
        }
        Ok(kept)
    }

    fn present(&self) -> Millis {
        self.fleet.clock.present().agreed
    }

    /// Whether a removal has begun since this tombstone. Ask while holding `watch`: if none has, any
    /// that comes will remove what is written now.
    fn has_removal_after(&self, tombstone: u64) -> bool {
        self.store.tombstones().current().last_number != tombstone
    }
}
