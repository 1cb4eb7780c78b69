//! `verify`, and getting a folder back whose database is damaged or gone.

use std::path::Path;
use std::sync::atomic::Ordering;

use serde::{Deserialize, Serialize};

use super::losses::{Loss, Losses};
use super::{Operation, Reporter, Result, Services, removal};
use crate::db::{self, Db};
use crate::fix::{Millis, Source, Span, TimeRange};
use crate::fleet::{Fleet, Sender};
use crate::os::durable;
use crate::store::{Checked, Removal, Repaired, Selection, Store};

#[derive(Serialize, Deserialize)]
pub(crate) struct Verified {
    #[serde(flatten)]
    pub checked: Checked,
    pub database_error: Option<String>,
    pub loss: Option<String>,
    pub ok: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repair: Option<Repair>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Repair {
    #[serde(flatten)]
    pub segments: Repaired,
    /// What the database has lost for good.
    pub database: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Verify {
    pub repair: bool,
    pub with_unlisted: bool,
}

impl Operation for Verify {
    type Answer = Verified;

    fn run(self, services: &Services, reporter: &mut Reporter<'_>) -> Result<Verified> {
        let checked = services
            .store
            .verify(|done, total| _ = reporter.progress(done, total))?;
        let database_error = services.db.verify().err().map(|error| error.to_string());
        let loss = services.losses.describe(&services.queue);
        let has_damage = !checked.damaged.is_empty();
        let ok = database_error.is_none() && (self.repair || (!has_damage && loss.is_none()));
        let mut verified = Verified {
            checked,
            database_error,
            loss,
            ok,
            repair: None,
        };
        if self.repair {
            let segments = repair(services, has_damage, self.with_unlisted, reporter)?;
            verified.repair = Some(Repair {
                segments,
                database: verified.loss.clone(),
            });
        }
        Ok(verified)
    }
}

/// Each step may be repeated, and the loss is forgotten last, so a repair can be run again.
fn repair(
    services: &Services,
    has_damage: bool,
    with_unlisted: bool,
    reporter: &mut Reporter<'_>,
) -> Result<Repaired> {
    let Services {
        store,
        fleet,
        queue,
        queries,
        views,
        losses,
        ..
    } = services;
    let mut repaired = services.repaired.lock();
    if has_damage {
        // They count fixes that are about to be given up.
        views.forget_all()?;
    }
    store.repair(with_unlisted, &mut repaired)?;
    if !has_damage && !repaired.lost.is_empty() {
        // A reader has come upon damage since it was checked for.
        views.forget_all()?;
    }
    removal::finish_all(services, reporter)?;
    // What has been put back may hold fixes that were removed since.
    let tombstones = store.tombstones().current();
    tombstones
        .iter()
        .try_for_each(|tombstone| store.purge(tombstone))?;
    // Rebuilds any index that is lost.
    let stored = store.read(|snapshot| snapshot.devices_in(&Selection::all(TimeRange::ALL)))?;
    let has_loss = losses.describe(queue).is_some();
    for device in stored
        .keys()
        .filter(|_| has_loss || repaired.segments_relisted > 0)
    {
        let mut removals = tombstones
            .of(Some(device))
            .iter()
            .map(|tombstone| &tombstone.removal);
        if has_loss && !removals.any(|removal| matches!(removal, Removal::Registration { .. })) {
            // Past `devices.limit`, the history is still there.
            _ = fleet.register.admit(device, Sender::Operator);
        }
        rebuild_marker(fleet, store, device)?;
    }
    queue
        .lanes
        .iter()
        .try_for_each(|lane| lane.forget_lost_fixes())?;
    services.save_fleet()?;
    losses.clear()?;
    queries.has_lost_data.store(false, Ordering::SeqCst);
    Ok(std::mem::take(&mut repaired))
}

/// Moves a registered device's marker on to its newest stored fix.
pub(super) fn rebuild_marker(fleet: &Fleet, store: &Store, device: &str) -> Result<()> {
    let Some(registered) = fleet.register.get(device) else {
        return Ok(());
    };
    let receipt = fleet.clock.present().receipt;
    let since = TimeRange {
        from: registered
            .position()
            .map_or(Millis::MIN, |shown| shown.time),
        to: Millis::MAX,
    };
    store.scan_through_removals(&Selection::device(device, since), |device, fixes| {
        let span = Span {
            device,
            source: Source::IMPORT,
            rows: 0..fixes.len(),
        };
        fleet.markers.recall(&registered, &span, fixes, receipt);
        Ok(())
    })?;
    Ok(())
}

/// Opens all that can be opened, and puts a database that cannot be aside for a new one.
pub(crate) fn open_database(root: &Path, losses: &Losses) -> Result<Db> {
    let if_sound = |opened: db::Result<Db>| match opened.and_then(|db| db.verify().map(|_| db)) {
        Err(error) if error.is_damage() => Ok(None),
        checked => checked.map(Some),
    };
    if let Some(db) = if_sound(Db::open(root))? {
        return Ok(db);
    }
    Db::rewrite_current(root)?;
    // This opening also drops the indexes or the views, if the first found them damaged.
    if let Some(db) = if_sound(Db::open(root))? {
        return Ok(db);
    }
    losses.record(Loss::RestOfLog)?;
    if let Some(db) = if_sound(Db::salvage(root))? {
        return Ok(db);
    }
    losses.record(Loss::Database)?;
    durable::rename(
        &Db::folder(root),
        &root.join(format!("db-damaged-{}", Millis::now().get())),
    )?;
    Ok(Db::open(root)?)
}
