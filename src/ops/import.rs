//! What an import needs to know to say what becomes of its fixes. They go by a route of their own.

use serde::{Deserialize, Serialize};

use super::{Operation, Reporter, Result, Services};
use crate::fix::Millis;

#[derive(Serialize, Deserialize)]
pub(crate) struct ImportOutlook {
    /// Retention will remove older fixes.
    pub expiring_before: Option<Millis>,
    pub clock_trusted: bool,
}

/// The fixes of one parcel that were not simply stored.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct ParcelOutcome {
    pub held: u64,
    pub denied: u64,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct BeginImport {
    /// For the audit log.
    pub files: Vec<String>,
}

impl Operation for BeginImport {
    type Answer = ImportOutlook;

    fn run(self, services: &Services, _: &mut Reporter<'_>) -> Result<ImportOutlook> {
        Ok(ImportOutlook {
            expiring_before: services.retention.keep.map(|keep| Millis::now() - keep),
            clock_trusted: services.fleet.clock.doubt().is_none(),
        })
    }
}
