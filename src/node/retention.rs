//! Removes old days by the operator's policy: past an age, or past a size.

use anyhow::Result;

use super::Node;
use super::operations::Reporter;
use crate::fix::{Day, Millis};
use crate::store::Fit;

impl Node {
    /// Says whether there may be more to do at once.
    pub(super) fn apply_retention(&self) -> Result<bool> {
        let settings = &self.config.store;
        if let Some(keep) = settings.keep.value
            && let Some(present) = self.fleet.present_for_retention()
            && self.store.has_segments_before((present - keep).day())
        {
            self.expire((present - keep).day(), "store.keep")?;
        }
        let Some(max_bytes) = settings.max_size.value else { return Ok(false) };
        match self.store.fit_within(max_bytes, Millis::now().day())? {
            Fit::Fits => Ok(false),
            Fit::Merged => Ok(true),
            Fit::RemoveBefore(before) => self.expire(before, "store.max_size").map(|()| true),
        }
    }

    fn expire(&self, before: Day, setting: &str) -> Result<()> {
        let old = self.store.prunable(before)?;
        self.remove_days(before, &mut Reporter::silent())?;
        tracing::info!(%before, setting, old.segments, old.fixes, old.bytes, "retention removed old days");
        Ok(())
    }
}
