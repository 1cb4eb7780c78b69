//! Removing history: by the operator's policy, by date, and by device.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use jiff::civil::Date;
use jiff::tz::TimeZone;
use serde_json::{Value, json};

use super::Node;
use super::operations::Reporter;
use crate::fix::{Day, Millis, TimeRange};
use crate::fleet::RegisterError;
use crate::queue::{LaneId, Letter, Payload};
use crate::store::{Removed, Selection};

/// On a full disk the first write fails, the ballast goes, and RocksDB takes a few seconds to resume.
pub(super) const RESUME_PATIENCE: Duration = Duration::from_secs(30);

impl Node {
    pub(super) fn apply_retention(&self) -> Result<()> {
        let settings = &self.config.store;
        let by_age =
            self.fleet.clock.borne_out().zip(settings.keep.value).map(|(present, keep)| (present - keep).day());
        let by_size = settings.max_size.value.and_then(|bytes| self.store.first_day_within(bytes, Millis::now().day()));
        if let Some(before) = by_age.max(by_size).filter(|before| self.store.has_segments_before(*before)) {
            let removed = self.remove_days(before)?;
            tracing::info!(%before, removed.segments, removed.fixes, removed.bytes, "retention removed old days");
        }
        Ok(())
    }

    fn remove_days(&self, before: Day) -> Result<Removed> {
        let removed = self.store.prune(before)?;
        self.queries.summaries.forget_before(before.range().from)?;
        Ok(removed)
    }

    pub(super) fn prune(&self, before: Date, dry_run: bool) -> Result<Value> {
        let (start, started) = (Millis::start_of(before, &TimeZone::UTC), Instant::now());
        let planned = self.store.prunable(start.day())?;
        while !dry_run && let Err(error) = self.remove_days(start.day()) {
            ensure!(self.db.is_failing() && started.elapsed() < RESUME_PATIENCE, error);
            std::thread::sleep(Duration::from_millis(500));
        }
        // Old fixes may be in the heads too. They come second, since sealing them needs room.
        if !dry_run
            && !self.store.snapshot().survey(&Selection::all(TimeRange { from: Millis::MIN, to: start }))?.is_empty()
        {
            self.writers.seal()?;
            self.remove_days(start.day())?;
        }
        Ok(json!(planned))
    }

    pub(super) fn erase(
        &self,
        name: &str,
        range: TimeRange,
        dry_run: bool,
        reporter: &mut Reporter<'_>,
    ) -> Result<Value> {
        let id = match self.fleet.resolve(name) {
            Err(RegisterError::Unknown(id)) => id.into(),
            resolved => resolved?,
        };
        if !dry_run {
            self.seal_everything(reporter)?;
        }
        let selection = Selection::device(&id, range);
        let fixes = self.store.snapshot().count(&selection)? as usize
            + self.discard_held(&id, |point| range.contains(point.time), dry_run)?;
        let is_doomed = |letter: &Letter| match &letter.payload {
            _ if range == TimeRange::ALL => true,
            Payload::Refused { fix, .. } => fix.fixes().points().iter().any(|point| range.contains(point.time)),
            Payload::Unreadable(_) => range.contains(letter.received),
        };
        let dead_letters =
            self.purge_letters(|_, letter| letter.device() == Some(&id) && is_doomed(letter), dry_run)?;
        ensure!(fixes + dead_letters > 0 || self.fleet.resolve(&id).is_ok(), RegisterError::Unknown(name.to_owned()));
        if !dry_run {
            self.store.erase(&selection)?;
            self.queries.summaries.forget_device(&id)?;
            self.queries.cache.clear();
            if self.fleet.forget_position(&id, range) {
                self.rebuild_positions(&Selection::device(&id, TimeRange::ALL))?;
            }
            self.save()?;
            self.db.purge_deleted()?;
        }
        Ok(
            json!({"device": &*id, "fixes": fixes, "dead_letters": dead_letters, "damaged_segments": self.store.totals().damaged_segments}),
        )
    }

    /// Empties the lanes, paused or not, and the heads into segments: the one place to erase from.
    fn seal_everything(&self, reporter: &mut Reporter<'_>) -> Result<()> {
        let paused: Vec<_> =
            LaneId::BOTH.map(|lane| &self.queue.lanes[lane]).into_iter().filter(|lane| lane.state().paused).collect();
        paused.iter().for_each(|lane| lane.set_paused(false));
        let drained = self.drain(|_| true, |done, total| reporter.progress(done, total));
        paused.iter().for_each(|lane| lane.set_paused(true));
        drained?;
        Ok(self.writers.seal()?)
    }
}
