//! A mistyped `--group` would look like a group that has nothing to show.

use anyhow::Result;

use super::terminal;
use crate::client::Client;
use crate::ops::register::ListGroups;

pub(super) async fn warn_if_unknown(client: &mut Client, group: Option<&str>) -> Result<()> {
    let Some(given) = group.filter(|group| !group.is_empty()) else {
        return Ok(());
    };
    let groups = client.perform(ListGroups).await?;
    if groups.contains(given) {
        return Ok(());
    }
    let likeness = |group: &str| strsim::jaro_winkler(&given.to_lowercase(), &group.to_lowercase());
    let advice = match groups
        .iter()
        .max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
    {
        Some(nearest) => format!("the nearest is {nearest:?}"),
        None => "none has a group yet".to_owned(),
    };
    terminal::remark(format!(
        "warning: no device is in the group {given:?}; {advice}"
    ));
    Ok(())
}

pub(super) async fn warn_of_unknown(client: &mut Client, groups: &[String]) -> Result<()> {
    for group in groups {
        warn_if_unknown(client, Some(group)).await?;
    }
    Ok(())
}
