//! Everything that an operator can ask of a node, apart from reading and importing fixes.

use std::time::{Duration, Instant};

use anyhow::Result;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{GroupBy, LetterFilter, Node, PutMode, Scope};
use crate::fix::{Millis, TimeRange};
use crate::fleet::ProfileChange;
use crate::queue::LaneId;

const PROGRESS_EVERY: Duration = Duration::from_millis(100);

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Operation {
    /// Waits until queries see all that has been acknowledged, in one lane or in both.
    Drain {
        lane: Option<LaneId>,
    },
    Compact,
    Pause {
        lane: LaneId,
        paused: bool,
    },
    Prune {
        before: Date,
        dry_run: bool,
    },
    Erase {
        device: String,
        range: TimeRange,
        dry_run: bool,
    },
    Verify {
        repair: bool,
        with_unlisted: bool,
    },
    TrustClock,
    /// What an import needs to know to say what will become of its fixes.
    ImportTerms,
    ListLetters {
        filter: LetterFilter,
        with_content: bool,
    },
    SummariseLetters {
        filter: LetterFilter,
        by: GroupBy,
    },
    ReplayLetters {
        filter: LetterFilter,
    },
    PurgeLetters {
        filter: LetterFilter,
        dry_run: bool,
    },
    PutDevices {
        devices: Vec<(String, ProfileChange)>,
        mode: PutMode,
    },
    /// All that are held, if none is named.
    ApproveDevices {
        devices: Vec<String>,
    },
    RemoveDevice {
        device: String,
        dry_run: bool,
    },
    RemoveHeldDevices {
        dry_run: bool,
    },
    CreateToken {
        scope: Scope,
        name: Option<String>,
    },
    ListTokens,
    RevokeToken {
        id: String,
    },
    BeginBackup,
    EndBackup {
        id: u64,
        /// When it was taken, if it is now whole.
        written: Option<Millis>,
    },
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Event {
    Progress {
        done: u64,
        total: u64,
    },
    /// One of a list that may be too long to hold.
    Item(Value),
    Done(Value),
    Failed(String),
}

/// Sends events to whoever asked. It fails once they have gone.
pub(super) struct Reporter<'a> {
    send: Box<dyn FnMut(Event) -> Result<()> + 'a>,
    progress_sent: Instant,
}

impl Reporter<'_> {
    /// For work that nobody asked for.
    pub(super) fn silent() -> Self {
        Self { send: Box::new(|_| Ok(())), progress_sent: Instant::now() }
    }

    pub(super) fn progress(&mut self, done: u64, total: u64) -> Result<()> {
        if self.progress_sent.elapsed() < PROGRESS_EVERY {
            return Ok(());
        }
        self.progress_sent = Instant::now();
        (self.send)(Event::Progress { done, total })
    }

    pub(super) fn item(&mut self, item: Value) -> Result<()> {
        (self.send)(Event::Item(item))
    }
}

impl Node {
    /// Blocks. The last event is `Done` or `Failed`.
    pub(crate) fn perform(&self, operation: Operation, mut send: impl FnMut(Event) -> Result<()>) {
        let outcome =
            self.dispatch(operation, &mut Reporter { send: Box::new(&mut send), progress_sent: Instant::now() });
        _ = send(outcome.map_or_else(|error| Event::Failed(format!("{error:#}")), Event::Done));
    }

    fn dispatch(&self, operation: Operation, reporter: &mut Reporter<'_>) -> Result<Value> {
        match operation {
            Operation::Drain { lane } => self
                .drain(|other| lane.is_none_or(|lane| lane == other.id), |done, total| reporter.progress(done, total))
                .map(|()| Value::Null),
            Operation::Compact => self.compact(reporter),
            Operation::Pause { lane, paused } => {
                self.queue.lanes[lane].set_paused(paused);
                self.judge_alarms();
                Ok(json!({"lane": lane, "paused": paused}))
            }
            Operation::Prune { before, dry_run } => self.prune(before, dry_run, reporter),
            Operation::Erase { device, range, dry_run } => self.erase(&device, range, dry_run, reporter),
            Operation::Verify { repair, with_unlisted } => self.verify(repair, with_unlisted, reporter),
            Operation::TrustClock => self.trust_clock(),
            Operation::ImportTerms => {
                let expiring_before = self.config.store.keep.value.map(|keep| Millis::now() - keep);
                Ok(json!({"expiring_before": expiring_before, "clock_trusted": self.fleet.clock.doubt().is_none()}))
            }
            Operation::ListLetters { filter, with_content } => self.list_letters(&filter, with_content, reporter),
            Operation::SummariseLetters { filter, by } => Ok(json!(self.summarise_letters(&filter, by)?)),
            Operation::ReplayLetters { filter } => self.replay_letters(&filter, reporter),
            Operation::PurgeLetters { filter, dry_run } => {
                Ok(json!({"dead_letters": self.purge_letters(|id, letter| filter.matches(id, letter), dry_run)?}))
            }
            Operation::PutDevices { devices, mode } => self.put_devices(devices, mode),
            Operation::ApproveDevices { devices } => self.approve_devices(&devices, reporter),
            Operation::RemoveDevice { device, dry_run } => self.remove_device(&device, dry_run),
            Operation::RemoveHeldDevices { dry_run } => self.remove_held_devices(dry_run),
            Operation::CreateToken { scope, name } => self.tokens.create(scope, name),
            Operation::ListTokens => Ok(self.tokens.list()),
            Operation::RevokeToken { id } => self.tokens.revoke(&id),
            Operation::BeginBackup => Ok(json!(self.begin_backup()?)),
            Operation::EndBackup { id, written } => self.end_backup(id, written).map(|()| Value::Null),
        }
    }

    /// What waits in a paused lane stays there.
    pub(super) fn drain_unless_paused(&self, reporter: &mut Reporter<'_>) -> Result<()> {
        self.drain(|lane| !lane.state().paused, |done, total| reporter.progress(done, total))
    }

    fn compact(&self, reporter: &mut Reporter<'_>) -> Result<Value> {
        self.drain_unless_paused(reporter)?;
        self.writers.seal()?;
        self.store.compact_fully(|done, total| _ = reporter.progress(done, total))?;
        let totals = self.store.totals();
        Ok(json!({"fixes": totals.fixes, "bytes": totals.bytes, "segments": totals.segments}))
    }

    fn trust_clock(&self) -> Result<Value> {
        self.fleet.clock.trust();
        if let Some(why) = self.fleet.clock.doubt() {
            anyhow::bail!("the clock cannot be right: {why}");
        }
        self.save()?;
        Ok(json!({"now": Millis::now()}))
    }
}
