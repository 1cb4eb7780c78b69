//! Gives a drill's server its zones and rules.

use anyhow::Result;
use serde_json::Value;

use super::Target;
use crate::format::zones::DrawnZone;
use crate::ops::rules::PutRule;
use crate::ops::zones::{PutZones, Replacing};
use crate::shape::Outline;

/// Each rule is as `rules list --json` gives it.
pub(super) async fn add(
    target: &Target,
    zones: impl IntoIterator<Item = (String, Outline)>,
    rules: impl IntoIterator<Item = Value>,
) -> Result<()> {
    let drawn = |(name, outline): (String, _)| DrawnZone {
        label: name.clone(),
        name,
        group: None,
        outline,
    };
    let mut admin = target.admin().await?;
    let put_zones = PutZones {
        zones: zones.into_iter().map(drawn).collect(),
        replacing: Replacing::Never,
        dry_run: false,
    };
    admin.perform(put_zones).await?;
    for rule in rules {
        let rule = serde_json::from_value(rule)?;
        admin
            .perform(PutRule {
                rule,
                may_replace: false,
            })
            .await?;
    }
    Ok(())
}
