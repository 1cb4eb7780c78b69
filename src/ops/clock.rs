//! The operator's word that the server's clock is right.

use serde::{Deserialize, Serialize};

use super::{Error, Operation, Reporter, Result, Services};
use crate::fix::Millis;

#[derive(Serialize, Deserialize)]
pub(crate) struct Trusted {
    pub now: Millis,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct TrustClock;

impl Operation for TrustClock {
    type Answer = Trusted;

    fn run(self, services: &Services, _: &mut Reporter<'_>) -> Result<Trusted> {
        let clock = &services.fleet.clock;
        clock.trust();
        if let Some(why) = clock.doubt() {
            return Err(Error::Invalid(format!("the clock cannot be right: {why}")));
        }
        services.save_fleet()?;
        Ok(Trusted { now: Millis::now() })
    }
}
