//! What each tracker was told is stored, against what the server gives back.

use std::hash::BuildHasher;

use anyhow::{Context, Result};
use foldhash::HashMap;
use foldhash::quality::FixedState;
use serde::Serialize;

use super::{Progress, Target};
use crate::client::{self, Client};
use crate::fix::{Degrees, Millis};
use crate::ops::compact::Compact;

/// A count and a sum of hashes, which stand for a set of fixes in any order.
#[derive(Clone, Copy, Default)]
pub(super) struct Account {
    pub fixes: u64,
    pub digest: u64,
    pub resends: u64,
}

impl Account {
    pub(super) fn add(&mut self, time: Millis, lat: Degrees, lon: Degrees) {
        self.fixes += 1;
        self.digest = self
            .digest
            .wrapping_add(FixedState::with_seed(0).hash_one((time, lat, lon)));
    }
}

#[derive(Default, Serialize)]
pub(super) struct Audit {
    pub acknowledged: u64,
    pub read_back: u64,
    pub lost: u64,
    pub doubled: u64,
    /// Devices with the right number of fixes, but not the right ones.
    pub altered_devices: u64,
    pub resends: u64,
}

/// Reads back every fix of the devices whose ids begin with `prefix`.
async fn audit(
    admin: &mut Client,
    prefix: &str,
    sent: &[(String, Account)],
    progress: Progress<'_>,
) -> Result<Audit> {
    let mut audit = Audit {
        acknowledged: sent.iter().map(|(_, account)| account.fixes).sum(),
        ..Audit::default()
    };
    let mut stored: HashMap<&[u8], Account> = sent
        .iter()
        .map(|(id, _)| (id.as_bytes(), Account::default()))
        .collect();
    let export = admin
        .get(&client::target(
            "/admin/export",
            &[("prefix", Some(prefix)), ("format", Some("csv"))],
        ))
        .await?;
    client::each_line(export, |line| {
        let mut cells = line.split(|byte| *byte == b',');
        if let Some(account) = cells.next().and_then(|id| stored.get_mut(id)) {
            let mut cell = || {
                str::from_utf8(cells.next().unwrap_or_default()).context("the export is not text")
            };
            account.add(
                cell()?.parse::<jiff::Timestamp>()?.into(),
                Degrees::new(cell()?.parse()?),
                Degrees::new(cell()?.parse()?),
            );
            audit.read_back += 1;
            if audit.read_back.is_multiple_of(50_000) {
                progress("reading back", audit.read_back, audit.acknowledged);
            }
        }
        Ok(())
    })
    .await?;
    for (id, sent) in sent {
        let stored = stored[id.as_bytes()];
        audit.lost += sent.fixes.saturating_sub(stored.fixes);
        audit.doubled += stored.fixes.saturating_sub(sent.fixes);
        audit.altered_devices +=
            u64::from(stored.fixes == sent.fixes && stored.digest != sent.digest);
        audit.resends += sent.resends;
    }
    Ok(audit)
}

impl Audit {
    pub(super) fn checks(&self) -> [(bool, String); 3] {
        [
            (
                self.lost == 0,
                format!("acknowledged fixes were lost: {}", self.lost),
            ),
            (
                self.doubled == 0,
                format!("fixes are stored twice: {}", self.doubled),
            ),
            (
                self.altered_devices == 0,
                format!(
                    "devices have fixes that they did not send: {}",
                    self.altered_devices
                ),
            ),
        ]
    }
}

pub(super) async fn compact_and_audit(
    target: &Target,
    admin: &mut Client,
    prefix: &str,
    accounts: &[(String, Account)],
    progress: Progress<'_>,
) -> Result<Audit> {
    // Reads hide duplicates. Only a server that holds nothing else can show that its files have none.
    progress("compacting", 0, 0);
    let in_files = if target.is_temporary() {
        Some(admin.perform(Compact).await?.fixes)
    } else {
        None
    };
    let mut audit = audit(admin, prefix, accounts, progress).await?;
    audit.doubled += in_files.map_or(0, |fixes| fixes.saturating_sub(audit.read_back));
    Ok(audit)
}
