//! `verify`, and getting a folder back whose database is damaged or gone.

use std::path::Path;
use std::sync::atomic::Ordering;

use anyhow::Result;
use serde_json::{Value, json};

use super::Node;
use super::losses::{Loss, Losses};
use super::operations::Reporter;
use crate::db::{self, Db};
use crate::fix::{Millis, Source, Span, TimeRange};
use crate::fleet::Sender;
use crate::os::durable;
use crate::store::{Removal, Repaired, Selection};

/// Opens all that can be opened, and puts a database that cannot be aside for a new one.
pub(super) fn open_database(root: &Path, losses: &Losses) -> Result<Db> {
    let if_sound = |opened: db::Result<Db>| match opened.and_then(|db| db.verify().map(|_| db)) {
        Err(error) if error.is_damage() => Ok(None),
        checked => checked.map(Some),
    };
    if let Some(db) = if_sound(Db::open(root))? {
        return Ok(db);
    }
    Db::rewrite_current(root)?;
    // This opening also drops the indexes or the summaries, if the first found them damaged.
    if let Some(db) = if_sound(Db::open(root))? {
        return Ok(db);
    }
    losses.record(Loss::RestOfLog)?;
    if let Some(db) = if_sound(Db::salvage(root))? {
        return Ok(db);
    }
    losses.record(Loss::Database)?;
    durable::rename(&Db::folder(root), &root.join(format!("db-damaged-{}", Millis::now().get())))?;
    Ok(Db::open(root)?)
}

impl Node {
    pub(super) fn verify(&self, repair: bool, with_unlisted: bool, reporter: &mut Reporter<'_>) -> Result<Value> {
        let checked = self.store.verify(|done, total| _ = reporter.progress(done, total))?;
        let database = self.db.verify();
        let mut report = json!(checked);
        report["database_error"] = json!(database.as_ref().err().map(ToString::to_string));
        let loss = self.loss();
        report["loss"] = json!(loss);
        report["ok"] = json!(database.is_ok() && (repair || (checked.damaged.is_empty() && loss.is_none())));
        if repair {
            report["repair"] = json!(self.repair(!checked.damaged.is_empty(), with_unlisted, reporter)?);
            report["repair"]["database"] = json!(loss);
        }
        Ok(report)
    }

    /// Each step may be repeated, and the loss is forgotten last, so a repair can be run again.
    fn repair(&self, has_damage: bool, with_unlisted: bool, reporter: &mut Reporter<'_>) -> Result<Repaired> {
        let mut repaired = self.repaired.lock();
        if has_damage {
            // They count fixes that are about to be given up.
            self.queries.summaries.forget_before(Millis::MAX)?;
        }
        self.store.repair(with_unlisted, &mut repaired)?;
        self.finish_removals(reporter)?;
        // What has been put back may hold fixes that were removed since.
        let tombstones = self.store.tombstones().current();
        tombstones.iter().try_for_each(|tombstone| self.store.purge(tombstone))?;
        // Rebuilds any index that is lost.
        let stored = self.store.read(|snapshot| snapshot.survey(&Selection::all(TimeRange::ALL)))?;
        let has_loss = self.loss().is_some();
        for device in stored.keys().filter(|_| has_loss || repaired.segments_relisted > 0) {
            let mut removals = tombstones.of(Some(device)).iter().map(|tombstone| &tombstone.removal);
            if has_loss && !removals.any(|removal| matches!(removal, Removal::Registration { .. })) {
                // Past `devices.limit`, the history is still there.
                _ = self.fleet.admit(device, Sender::Operator);
            }
            self.rebuild_position(device)?;
        }
        self.queue.lanes.iter().try_for_each(|lane| lane.forget_lost_fixes())?;
        self.save()?;
        self.losses.clear()?;
        self.queries.has_lost_data.store(false, Ordering::SeqCst);
        Ok(std::mem::take(&mut repaired))
    }

    /// What the database is known to have lost, until a repair has reported it.
    pub(super) fn loss(&self) -> Option<String> {
        let from_lanes: u64 = self.queue.lanes.iter().map(|lane| lane.lost_fixes()).sum();
        match self.losses.worst() {
            Some(loss) => Some(loss.describe().to_owned()),
            None if from_lanes > 0 => Some(format!("the database's log has a hole, which held {from_lanes} fixes")),
            None => None,
        }
    }

    /// Moves a registered device's marker on to its newest stored fix.
    pub(super) fn rebuild_position(&self, device: &str) -> Result<()> {
        let Some(shown) = self.fleet.with(device, |device| device.position().map(|fix| fix.point.time)) else {
            return Ok(());
        };
        let receipt = self.fleet.clock.present().receipt;
        let since = TimeRange { from: shown.unwrap_or(Millis::MIN), to: Millis::MAX };
        self.store.scan_through_removals(&Selection::device(device, since), |device, fixes| {
            let span = Span { device, source: Source::IMPORT, rows: 0..fixes.len() };
            self.fleet.recall(&span, fixes, receipt);
            Ok(())
        })?;
        Ok(())
    }
}
