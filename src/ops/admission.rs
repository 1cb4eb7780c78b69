//! How the node would treat devices that it has never met.

use serde::{Deserialize, Serialize};

use super::{Operation, Reporter, Result, Services};
use crate::fleet::Unknown;

#[derive(Serialize, Deserialize)]
pub(crate) struct Admission {
    pub unknown: Unknown,
    /// Before `devices.limit` is reached.
    pub free_places: usize,
    pub ingest_needs_token: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct DescribeAdmission;

impl Operation for DescribeAdmission {
    type Answer = Admission;

    fn run(self, services: &Services, _: &mut Reporter<'_>) -> Result<Admission> {
        let fleet = &services.fleet;
        Ok(Admission {
            unknown: fleet.settings.unknown,
            free_places: fleet.register.free_places(),
            ingest_needs_token: services
                .access
                .accounts
                .current()
                .tokens
                .are_needed_for_ingest,
        })
    }
}
