//! Which operations a signed-in user may ask for. One that is not here is for the command line alone.
//!
//! Nobody grants, assigns, shares or watches beyond their own groups.

use std::time::Duration;

use super::drivers::{RemoveDriver, SetDrivers};
use super::events::{AcknowledgeEvents, unknown_event};
use super::register::{PutDevices, PutMode, RemoveDevice};
use super::rules::{PutRule, RemoveRule};
use super::sensors::{RemoveSensor, SetSensor};
use super::shares::{CreateShare, RevokeShare};
use super::tokens::{CreateToken, RevokeToken};
use super::users::{AddUser, RemoveUser, SetUser};
use super::vehicles::{EditVehicle, ImportVehicles, VehicleEdit};
use super::zones::{PutZones, RemoveZone};
use super::{Error, Operation, Result, Services};
use crate::access::UserRole::{Admin, Dispatcher};
use crate::access::{Principal, User, UserRole};
use crate::fix::{Millis, TimeRange};
use crate::fleet::{Catalogue, Groups, RegisterError, Stint};

/// A form's "now" is a little while ago by the time that it is saved.
const JUST_NOW: Duration = Duration::from_secs(600);

pub(crate) trait Permitted: Operation {
    fn check(&self, services: &Services, user: &Principal) -> Result<()>;
}

fn forbid_unless(is_allowed: bool, reason: impl ToString) -> Result<()> {
    match is_allowed {
        true => Ok(()),
        false => Err(Error::Forbidden(reason.to_string())),
    }
}

impl Principal {
    pub(crate) fn check_role(&self, least: UserRole) -> Result<()> {
        let role = least.name();
        forbid_unless(
            self.role >= least,
            format_args!("this needs the {role} role"),
        )
    }

    pub(crate) fn check_sees_whole_depot(&self) -> Result<()> {
        let reason = "this is about the whole depot, and you are held to some groups";
        forbid_unless(self.groups.is_all(), reason)
    }

    /// Nobody demotes or removes themselves, so the browser never leaves a depot without an admin.
    pub(crate) fn check_is_not(&self, name: &str) -> Result<()> {
        forbid_unless(
            self.name.as_deref().map(User::key_of) != Some(User::key_of(name)),
            "only another admin can change or remove your account",
        )
    }

    fn check_owns(&self, group: Option<&str>) -> Result<()> {
        forbid_unless(
            self.groups.include(group),
            format_args!(
                "you can change only what is in your groups: {}",
                self.groups
            ),
        )
    }

    fn check_may_grant(&self, groups: &Groups) -> Result<()> {
        forbid_unless(
            self.groups.cover(groups),
            format_args!("you can give only your own groups: {}", self.groups),
        )
    }
}

macro_rules! for_admins_of_the_whole_depot {
    ($($operation:ty),*) => {$(
        impl Permitted for $operation {
            fn check(&self, _: &Services, user: &Principal) -> Result<()> {
                user.check_role(Admin)?;
                user.check_sees_whole_depot()
            }
        }
    )*};
}

for_admins_of_the_whole_depot!(
    ImportVehicles,
    RemoveDevice,
    RemoveDriver,
    RemoveSensor,
    SetDrivers,
    SetSensor
);

impl Permitted for PutDevices {
    /// A tracker's own group reaches all of its past. So a new one is not for a group's admin to claim,
    /// nor one that is only lent to their vehicle.
    fn check(&self, Services { fleet, .. }: &Services, user: &Principal) -> Result<()> {
        user.check_role(Admin)?;
        if self.mode != PutMode::Set {
            return user.check_sees_whole_depot();
        }
        for (id, change) in &self.devices {
            let device = fleet.register.get(id);
            let device = device.ok_or_else(|| RegisterError::Unknown(id.clone()))?;
            user.check_owns(device.profile.group.as_deref())?;
            if let Some(group) = &change.group {
                user.check_owns(Some(group))?;
            }
        }
        Ok(())
    }
}

impl Permitted for EditVehicle {
    /// It is tried on a copy, which must differ only in their own vehicles and show them nothing new.
    fn check(&self, services: &Services, user: &Principal) -> Result<()> {
        user.check_role(Admin)?;
        if user.groups.is_all() {
            return Ok(());
        }
        let before = services.fleet.catalogue.current();
        if let Some(vehicle) = before.vehicles.get(&self.name) {
            user.check_owns(vehicle.group.as_deref())?;
        }
        // First, since the edit's own refusals would name other groups' vehicles.
        for edit in &self.edits {
            if let VehicleEdit::Assign { tracker, range } = edit {
                check_may_assign(services, user, tracker, *range)?;
            }
        }
        let after = Catalogue {
            vehicles: self.try_out(services)?,
            ..Catalogue::clone(&before)
        };
        let changed = before.vehicles.not_in(&after.vehicles);
        for vehicle in changed.chain(after.vehicles.not_in(&before.vehicles)) {
            user.check_owns(vehicle.group.as_deref())?;
            for stint in vehicle.stints(TimeRange::ALL) {
                check_sees_all_of(services, user, &stint.device, stint.range)?;
            }
        }
        for vehicle in before.vehicles.not_in(&after.vehicles) {
            let past = TimeRange {
                from: Millis::MIN,
                to: Millis::now() - JUST_NOW,
            };
            for stint in vehicle.stints(past) {
                check_is_not_given_away(services, user, &after, &stint)?;
            }
        }
        Ok(())
    }
}

/// Time in no vehicle belongs to the tracker's own group.
fn check_is_not_given_away(
    services: &Services,
    user: &Principal,
    after: &Catalogue,
    stint: &Stint,
) -> Result<()> {
    let parts = after.vehicles.stints_of(&stint.device, stint.range);
    let is_freed = parts.iter().any(|part| part.vehicle.is_none());
    let device = services.fleet.register.get(&stint.device);
    let own_group = device.and_then(|device| device.profile.group.clone());
    forbid_unless(
        !is_freed || user.groups.include_or_share(own_group.as_deref()),
        "that would show your past to the group that lent the tracker: ask an admin of the whole depot",
    )
}

fn check_may_assign(
    services: &Services,
    user: &Principal,
    tracker: &str,
    range: TimeRange,
) -> Result<()> {
    let fleet = &services.fleet;
    let id = fleet
        .register
        .resolve(tracker)
        .unwrap_or_else(|_| tracker.into());
    let visible = fleet.visible_times(&fleet.catalogue.current(), &id, &user.groups);
    if visible.is_empty() {
        return Err(RegisterError::Unknown(tracker.to_owned()).into());
    }
    check_sees_all_of(services, user, &id, range)?;
    let catalogue = fleet.catalogue.current();
    let mut rivals = catalogue.vehicles.assigned(&id, range);
    forbid_unless(
        rivals.all(|rival| user.groups.include(rival.group.as_deref())),
        "the tracker is still assigned to a vehicle that is not yours: ask an admin of the whole depot",
    )
}

fn check_sees_all_of(
    services: &Services,
    user: &Principal,
    id: &str,
    range: TimeRange,
) -> Result<()> {
    let visible = services.fleet.visible_around(id, range.from, &user.groups);
    forbid_unless(
        visible.is_some_and(|visible| range.to <= visible.to),
        format_args!("the tracker {id:?} is not in your groups for all of that time"),
    )
}

impl Permitted for PutZones {
    fn check(&self, services: &Services, user: &Principal) -> Result<()> {
        user.check_role(Dispatcher)?;
        let catalogue = services.fleet.catalogue.current();
        for zone in &self.zones {
            user.check_owns(zone.group.as_deref())?;
            if let Some(earlier) = catalogue.zones.get(&zone.name) {
                user.check_owns(earlier.group.as_deref())?;
            }
        }
        Ok(())
    }
}

impl Permitted for RemoveZone {
    fn check(&self, services: &Services, user: &Principal) -> Result<()> {
        user.check_role(Dispatcher)?;
        let catalogue = services.fleet.catalogue.current();
        let zone = catalogue.zones.named(&self.name).map_err(Error::NotFound)?;
        user.check_owns(zone.group.as_deref())
    }
}

impl Permitted for PutRule {
    fn check(&self, services: &Services, user: &Principal) -> Result<()> {
        user.check_role(Dispatcher)?;
        user.check_owns(self.rule.group.as_deref())?;
        let catalogue = services.fleet.catalogue.current();
        if let Some(earlier) = catalogue.rules.get(&self.rule.name) {
            user.check_owns(earlier.group.as_deref())?;
        }
        if let Some(zone) = &self.rule.zone {
            let zone = catalogue.named_zone(zone, &user.groups);
            zone.map_err(Error::Invalid)?;
        }
        // Its messages would name every zone that is crossed, other groups' too.
        let tells_of_every_zone =
            self.rule.on.is_crossing() && self.rule.zone.is_none() && !self.rule.notify.is_empty();
        forbid_unless(
            user.groups.is_all() || !tells_of_every_zone,
            "a rule of yours that tells a channel of crossings must name its zone",
        )
    }
}

impl Permitted for RemoveRule {
    fn check(&self, services: &Services, user: &Principal) -> Result<()> {
        user.check_role(Dispatcher)?;
        let catalogue = services.fleet.catalogue.current();
        let rule = catalogue.rules.named(&self.name).map_err(Error::NotFound)?;
        user.check_owns(rule.group.as_deref())
    }
}

impl Permitted for AcknowledgeEvents {
    fn check(&self, Services { queries, .. }: &Services, user: &Principal) -> Result<()> {
        user.check_role(Dispatcher)?;
        if self.ids.is_empty() {
            return user.check_sees_whole_depot();
        }
        for &id in &self.ids {
            let entry = queries.event_with_id(id)?;
            let visible = entry.filter(|entry| queries.shows_event(entry, &user.groups));
            visible.ok_or_else(|| unknown_event(id))?;
        }
        Ok(())
    }
}

impl Permitted for AddUser {
    fn check(&self, _: &Services, user: &Principal) -> Result<()> {
        user.check_role(Admin)?;
        user.check_may_grant(&self.groups)
    }
}

fn check_manages(services: &Services, user: &Principal, name: &str) -> Result<()> {
    user.check_role(Admin)?;
    let accounts = services.access.accounts.current();
    let other = accounts.users.named(name).map_err(Error::NotFound)?;
    user.check_may_grant(&other.groups)?;
    user.check_is_not(name)
}

impl Permitted for SetUser {
    fn check(&self, services: &Services, user: &Principal) -> Result<()> {
        let is_own = user.name.as_ref() == Some(&self.name);
        if is_own && self.role.is_none() && self.groups.is_none() {
            return Ok(());
        }
        check_manages(services, user, &self.name)?;
        self.groups
            .iter()
            .try_for_each(|groups| user.check_may_grant(groups))
    }
}

impl Permitted for RemoveUser {
    fn check(&self, services: &Services, user: &Principal) -> Result<()> {
        check_manages(services, user, &self.name)
    }
}

impl Permitted for CreateToken {
    fn check(&self, _: &Services, user: &Principal) -> Result<()> {
        user.check_role(Admin)?;
        user.check_may_grant(&self.groups)
    }
}

impl Permitted for RevokeToken {
    fn check(&self, services: &Services, user: &Principal) -> Result<()> {
        user.check_role(Admin)?;
        let token = services.access.accounts.current().tokens.get(&self.id);
        match token.is_some_and(|token| user.groups.cover(&token.groups)) {
            true => Ok(()),
            false => Err(Error::NotFound("no token has that id".to_owned())),
        }
    }
}

impl Permitted for CreateShare {
    fn check(&self, _: &Services, user: &Principal) -> Result<()> {
        user.check_role(Dispatcher)?;
        user.check_may_grant(&self.groups)
    }
}

impl Permitted for RevokeShare {
    fn check(&self, Services { access, fleet, .. }: &Services, user: &Principal) -> Result<()> {
        user.check_role(Dispatcher)?;
        let accounts = access.accounts.current();
        let share = accounts.shares.get(&self.id);
        match share.is_some_and(|share| share.is_visible_to(fleet, &user.groups)) {
            true => Ok(()),
            false => Err(Error::NotFound("no link has that id".to_owned())),
        }
    }
}
