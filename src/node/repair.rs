//! `verify`, and getting a folder back whose database is damaged or gone.

use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use serde_json::{Value, json};

use super::Node;
use super::folder::Folder;
use super::losses::{Loss, Losses};
use super::operations::Reporter;
use crate::db::{self, Db};
use crate::durable;
use crate::fix::{Millis, Source, Span, TimeRange};
use crate::fleet::Sender;
use crate::store::{Repaired, Selection, Store};

/// Opens all that can be opened, and puts a database that cannot be aside for a new one.
pub(super) fn open(folder: &mut Folder, losses: &Losses) -> Result<(Arc<Db>, Store, Repaired)> {
    let db = Arc::new(open_database(&folder.path, losses)?);
    let had_manifest = Store::has_manifest(&db)?;
    if db.has_lost_writes {
        losses.record(if had_manifest { Loss::RecentWrites } else { Loss::Database })?;
    }
    let (store, repaired) = Store::open_relisting(db.clone(), &folder.path)?;
    if !had_manifest && repaired.segments_relisted > 0 {
        losses.record(Loss::Database)?;
    }
    if losses.worst() == Some(Loss::Database) {
        // So that the next backup cannot replace the last one that had the database.
        folder.renew_id()?;
    }
    Ok((db, store, repaired))
}

fn open_database(root: &Path, losses: &Losses) -> Result<Db> {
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
    pub(super) fn verify(&self, repair: bool, reporter: &mut Reporter<'_>) -> Result<Value> {
        let checked = self.store.verify(|done, total| _ = reporter.progress(done, total))?;
        let database = self.db.verify();
        let mut report = json!(checked);
        report["database_error"] = json!(database.as_ref().err().map(ToString::to_string));
        let loss = self.loss();
        report["loss"] = json!(loss);
        report["ok"] = json!(database.is_ok() && (repair || (checked.damaged.is_empty() && loss.is_none())));
        if repair {
            let mut repaired = std::mem::take(&mut *self.repaired.lock());
            self.store.salvage(&mut repaired)?;
            if loss.is_some() {
                self.rebuild_positions(&Selection::all(TimeRange::ALL))?;
            }
            self.queue.lanes.iter().try_for_each(|lane| lane.forget_lost_fixes())?;
            self.save()?;
            self.losses.clear()?;
            report["repair"] = json!(repaired);
            report["repair"]["database"] = json!(loss);
        }
        Ok(report)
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

    pub(super) fn rebuild_positions(&self, selection: &Selection) -> Result<()> {
        let receipt = self.fleet.clock.receipt();
        Ok(self.store.snapshot().scan(selection, |chunk| {
            if self.fleet.admit(chunk.device, Sender::Operator).is_ok() {
                let span = Span { device: chunk.device, source: Source::Import, rows: 0..chunk.fixes.len() };
                self.fleet.observe(&span, chunk.fixes, receipt, Sender::Operator);
            }
            Ok(ControlFlow::Continue(()))
        })?)
    }
}
