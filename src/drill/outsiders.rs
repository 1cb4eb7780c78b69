//! What a storm's server sends to. They start first, since its settings must name them.

use std::path::Path;

use anyhow::Result;

use super::StormPlan;
use super::head_office::HeadOffice;
use super::target::Connect;
use super::webhook::Webhook;

pub(crate) struct Outsiders {
    pub(super) webhook: Option<Webhook>,
    pub(super) head_office: Option<HeadOffice>,
}

impl Outsiders {
    pub(crate) async fn start(plan: &StormPlan, scratch: &Path, connect: Connect) -> Result<Self> {
        let head_office = match plan.head_office {
            true => Some(HeadOffice::start(scratch, connect).await?),
            false => None,
        };
        Ok(Self {
            webhook: plan.alerts.zones.map(|_| Webhook::start()).transpose()?,
            head_office,
        })
    }

    pub(crate) fn settings(&self) -> String {
        let webhook = self.webhook.iter().map(Webhook::settings);
        let head_office = self.head_office.iter();
        let head_office = head_office.map(|office| office.settings.clone());
        webhook.chain(head_office).collect()
    }
}
