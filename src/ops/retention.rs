//! Removes old days by the operator's policy: past an age, or past a size.

use std::time::Duration;

use super::{Reporter, Result, Services, removal};
use crate::fix::{Day, Millis};
use crate::store::Fit;

#[derive(Clone, Copy)]
pub(crate) struct Retention {
    pub keep: Option<Duration>,
    pub max_bytes: Option<u64>,
}

/// Says whether there may be more to do at once.
pub(crate) fn apply(services: &Services) -> Result<bool> {
    let Services {
        retention,
        fleet,
        store,
        ..
    } = services;
    if let Some(keep) = retention.keep
        && let Some(present) = fleet.present_for_retention()
        && store.has_segments_before((present - keep).day())
    {
        expire(services, (present - keep).day(), "store.keep")?;
    }
    let Some(max_bytes) = retention.max_bytes else {
        return Ok(false);
    };
    match store.fit_within(max_bytes, Millis::now().day())? {
        Fit::Fits => Ok(false),
        Fit::Merged => Ok(true),
        Fit::RemoveBefore(before) => expire(services, before, "store.max_size").map(|()| true),
    }
}

fn expire(services: &Services, before: Day, setting: &str) -> Result<()> {
    let old = services.store.prunable(before)?;
    removal::remove_days(services, before, &mut Reporter::silent())?;
    tracing::info!(%before, setting, old.segments, old.fixes, old.bytes, "retention removed old days");
    Ok(())
}
