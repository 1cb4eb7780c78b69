//! `verify`, and getting a folder back whose database is damaged or gone.

use std::fs;
use std::ops::ControlFlow;
use std::sync::Arc;

use anyhow::Result;
use serde_json::{Value, json};

use super::Node;
use super::folder::Folder;
use super::operations::Reporter;
use crate::db::Db;
use crate::fix::{Millis, Source, Span, TimeRange};
use crate::fleet::Sender;
use crate::store::{Repaired, Selection, Store};

const DATABASE_LOST: &str = "the database was lost, and with it any fixes that were not yet in a segment, \
    the dead letters, devices' names and groups, and the tokens: HTTP ingest is open until there is a new one";
const LOG_CUT: &str = "the database's log was damaged, and what had been acknowledged after the damage is lost";

#[derive(Default)]
pub(super) struct Found {
    pub store: Repaired,
    /// What became of the database, if anything did.
    pub database: Option<&'static str>,
}

pub(super) fn open(folder: &mut Folder) -> Result<(Arc<Db>, Store, Found)> {
    let path = folder.database();
    let checked = |db: Db| db.verify().map(|_| db);
    let (db, mut database) = match Db::open(&path).and_then(checked) {
        Ok(db) => (db, None),
        Err(error) if !error.is_damage() => return Err(error.into()),
        Err(_) => match Db::salvage(&path).and_then(checked) {
            Ok(db) => (db, Some(LOG_CUT)),
            Err(error) if !error.is_damage() => return Err(error.into()),
            Err(_) => {
                fs::rename(&path, folder.path.join(format!("db-damaged-{}", Millis::now().get())))?;
                (Db::open(&path)?, Some(DATABASE_LOST))
            }
        },
    };
    let db = Arc::new(db);
    let had_manifest = Store::has_manifest(&db)?;
    let (store, repaired) = Store::open_relisting(db.clone(), &folder.path)?;
    if !had_manifest && repaired.segments_relisted > 0 {
        database = Some(DATABASE_LOST);
    }
    if database == Some(DATABASE_LOST) {
        // So that the next backup cannot replace the last one that had the database.
        folder.renew_id()?;
    }
    Ok((db, store, Found { store: repaired, database }))
}

impl Node {
    pub(super) fn verify(&self, repair: bool, reporter: &mut Reporter<'_>) -> Result<Value> {
        let checked = self.store.verify(|done, total| _ = reporter.progress(done, total))?;
        let database = self.db.verify();
        let mut report = json!(checked);
        report["database_error"] = json!(database.as_ref().err().map(ToString::to_string));
        report["ok"] = json!(database.is_ok() && (repair || checked.damaged.is_empty()));
        if repair {
            let mut found = std::mem::take(&mut *self.repaired.lock());
            self.store.salvage(&mut found.store)?;
            if found.store.segments_relisted > 0 {
                self.rebuild_positions(&Selection::all(TimeRange::ALL))?;
                self.save()?;
            }
            report["repair"] = json!(found.store);
            report["repair"]["database"] = json!(found.database);
        }
        Ok(report)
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
