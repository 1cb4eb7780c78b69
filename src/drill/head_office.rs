//! The storm's part with a head office: a second temporary server, which must end with every fix.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::ledger::{self, Account};
use super::target::Connect;
use super::{Findings, Progress, Target, rounded};
use crate::access::TokenScope;
use crate::client::Client;
use crate::fleet::Groups;
use crate::ops::lanes::Drain;
use crate::ops::tokens::CreateToken;

const DESTINATION: &str = "drill";
/// After this, whatever it lacks counts as lost.
const PATIENCE: Duration = Duration::from_secs(600);
const POLL_EVERY: Duration = Duration::from_millis(100);

pub(super) struct HeadOffice {
    target: Target,
    /// For the depot's settings file.
    pub settings: String,
}

impl HeadOffice {
    pub(super) async fn start(scratch: &Path, connect: Connect) -> Result<Self> {
        let target = Target::distant(scratch, connect).await?;
        let create = CreateToken {
            scope: TokenScope::Depot,
            name: Some("drill".to_owned()),
            groups: Groups::ALL,
            expires_in: None,
        };
        let token = target.admin().await?.perform(create).await?.token;
        let address = target.address("ingest")?;
        let settings =
            format!("[forward.{DESTINATION}]\nurl = \"http://{address}\"\ntoken = \"{token}\"\n");
        Ok(Self { target, settings })
    }

    /// Call it once the depot can be asked for every fix that was sent.
    pub(super) async fn audit(
        &self,
        depot: &mut Client,
        prefix: &str,
        sent: &[(String, Account)],
        progress: Progress<'_>,
    ) -> Result<Findings> {
        progress("forwarding", 0, 0);
        let began = Instant::now();
        while depot.status().await?.forward[DESTINATION].behind_seconds > 0
            && began.elapsed() < PATIENCE
        {
            sleep(POLL_EVERY).await;
        }
        let mut admin = self.target.admin().await?;
        admin.perform(Drain { lane: None }).await?;
        let waited = began.elapsed();

        let audit =
            ledger::compact_and_audit(&self.target, &mut admin, prefix, sent, progress).await?;
        let at_head_office = |(holds, failure)| (holds, format!("at head office, {failure}"));
        Ok(Findings {
            name: "head_office",
            checks: audit.checks().map(at_head_office).into(),
            figures: json!({
                "complete_after_seconds": rounded(waited.as_secs_f64()),
                "read_back": audit.read_back,
                "peak_resident_bytes": admin.status().await?.process.peak_resident_bytes,
            }),
        })
    }
}
