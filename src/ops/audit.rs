//! Reading the audit log.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Operation, Reporter, Result, Services};
use crate::access::AuditEntry;
use crate::fix::Millis;

#[derive(Serialize, Deserialize)]
pub(crate) struct ReadAudit {
    pub since: Millis,
    /// Only the latest so many.
    pub limit: usize,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct AuditPage {
    /// Newest first.
    pub entries: Vec<AuditEntry>,
    /// There are earlier ones, past the limit.
    pub has_more: bool,
}

impl Operation for ReadAudit {
    type Answer = AuditPage;

    fn run(self, services: &Services, _: &mut Reporter<'_>) -> Result<AuditPage> {
        let (entries, has_more) = services.access.audit.read(self.since, self.limit)?;
        Ok(AuditPage { entries, has_more })
    }
}
