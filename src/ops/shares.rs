//! Making and revoking share links.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Error, Operation, Reporter, Result, Services};
use crate::access::{Accounts, ShareView, Shared, Shares};
use crate::fix::Millis;
use crate::fleet::{Checked, Groups};

const LONGEST_LIFETIME: Duration = Duration::from_secs(30 * 24 * 3600);

#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct NewShare {
    #[serde(flatten)]
    pub view: ShareView,
    /// On the web listener. Its secret is in the fragment, which browsers send to no log or other host.
    pub path: String,
    /// The whole address, if it is known.
    pub link: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct CreateShare {
    /// A vehicle's name, or a tracker's id or name.
    pub vehicle: String,
    pub lifetime: Duration,
    pub created_by: String,
    /// Its maker's.
    pub groups: Groups,
    /// Where people reach the web listener.
    pub public_url: Option<String>,
}

impl Operation for CreateShare {
    type Answer = NewShare;

    fn run(self, services: &Services, _: &mut Reporter<'_>) -> Result<NewShare> {
        let Services { fleet, access, .. } = services;
        let tracker = fleet.tracker(&self.vehicle, &self.groups)?;
        if fleet.register.is_held(&tracker) {
            return Err(Error::Invalid(format!("{tracker:?} awaits approval")));
        }
        let catalogue = fleet.catalogue.current();
        let shared = match catalogue.vehicles.carrying(&tracker, Millis::now()) {
            Some(vehicle) => Shared::Vehicle(vehicle.name.clone()),
            None => Shared::Tracker(tracker.to_string()),
        };
        let (share, secret) = edit_shares(services, |shares| {
            let expires = access.expiry_after(self.lifetime, LONGEST_LIFETIME)?;
            let past = access.surely_past();
            shares.retain(|share| past < share.expires);
            shares.create(shared, self.groups, self.created_by, expires)
        })?;
        let path = format!("/share#{secret}");
        let link = |url: String| format!("{}{path}", url.trim_end_matches('/'));
        Ok(NewShare {
            view: share.view(fleet),
            link: self.public_url.map(link),
            path,
        })
    }
}

/// Those that have not expired, the oldest first.
#[derive(Serialize, Deserialize)]
pub(crate) struct ListShares {
    pub reader: Groups,
}

impl Operation for ListShares {
    type Answer = Vec<ShareView>;

    fn run(self, services: &Services, _: &mut Reporter<'_>) -> Result<Vec<ShareView>> {
        let Services { fleet, access, .. } = services;
        let accounts = access.accounts.current();
        let all = accounts.shares.unexpired(access.now());
        let visible = all.filter(|share| share.is_visible_to(fleet, &self.reader));
        let mut views: Vec<_> = visible.map(|share| share.view(fleet)).collect();
        views.sort_by_key(|share| share.created);
        Ok(views)
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct RevokeShare {
    pub id: String,
}

impl Operation for RevokeShare {
    type Answer = ShareView;

    fn run(self, services: &Services, _: &mut Reporter<'_>) -> Result<ShareView> {
        let share = edit_shares(services, |shares| shares.revoke(&self.id))?;
        Ok(share.view(&services.fleet))
    }
}

/// Links are many and end by themselves, so their edits do not flush the database.
fn edit_shares<T>(services: &Services, edit: impl FnOnce(&mut Shares) -> Checked<T>) -> Result<T> {
    let checked = |accounts: &mut Accounts| edit(&mut accounts.shares).map_err(Error::Invalid);
    services.access.accounts.edit(&services.db, checked)
}

/// Before another vehicle can take the name of one that is gone, and with it its links.
pub(super) fn drop_orphans(services: &Services) -> Result<()> {
    let catalogue = services.fleet.catalogue.current();
    edit_shares(services, |shares| {
        shares.retain(|share| match &share.shared {
            Shared::Vehicle(name) => catalogue.vehicles.get(name).is_some(),
            Shared::Tracker(_) => true,
        });
        Ok(())
    })
}

/// Before it is removed, since it may come back as somebody else's.
pub(super) fn drop_those_of_tracker(services: &Services, id: &str) -> Result<()> {
    let tracker = Shared::Tracker(id.to_owned());
    edit_shares(services, |shares| {
        shares.retain(|share| share.shared != tracker);
        Ok(())
    })
}

/// A crash just before this leaves the vehicle's links as orphans.
pub(super) fn follow_rename(services: &Services, name: &str, new_name: &str) -> Result<()> {
    edit_shares(services, |shares| shares.follow_rename(name, new_name))
}
