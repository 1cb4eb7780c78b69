//! What the audit log says of each operation. The match is exhaustive, so a new one cannot be forgotten.

use serde::Serialize;
use serde_json::{Value, json};

use super::letters::LetterFilter;
use super::register::{PutDevices, PutMode};
use super::vehicles::VehicleEdit;
use super::{Request, Services};
use crate::access::Change;
use crate::fix::time::spell_duration;
use crate::fix::{Millis, TimeRange};

const MOST_NAMES: usize = 5;

impl Request {
    /// Whether it changes something that a browser edits, and so must take turns with browsers.
    pub(super) fn is_an_edit(&self) -> bool {
        matches!(
            self,
            Self::PutDevices(_)
                | Self::RemoveDevice(_)
                | Self::EditVehicle(_)
                | Self::ImportVehicles(_)
                | Self::SetDrivers(_)
                | Self::RemoveDriver(_)
                | Self::SetSensor(_)
                | Self::RemoveSensor(_)
                | Self::PutZones(_)
                | Self::RemoveZone(_)
                | Self::PutRule(_)
                | Self::RemoveRule(_)
                | Self::AddUser(_)
                | Self::SetUser(_)
                | Self::RemoveUser(_)
                | Self::CreateShare(_)
                | Self::MoveDevices(_)
                | Self::RemoveDepot(_)
        )
    }

    /// None if it changes nothing.
    pub(super) fn change(&self, services: &Services) -> Option<Change> {
        let accounts = services.access.accounts.current();
        let unless = |is_dry_run: bool, change| (!is_dry_run).then_some(change);
        match self {
            Self::BeginBackup(_)
            | Self::EndBackup(_)
            | Self::Compact(_)
            | Self::DescribeAdmission(_)
            | Self::Drain(_)
            | Self::ListGroups(_)
            | Self::PlanLakeImport(_)
            | Self::ListLetters(_)
            | Self::ListShares(_)
            | Self::ListTokens(_)
            | Self::ListUsers(_)
            | Self::ReadAudit(_)
            | Self::SummariseLetters(_)
            | Self::TestChannel(_) => None,

            Self::BeginImport(import) => Some(change(
                "import",
                names(&import.files),
                "begun; its outcome is not recorded",
            )),
            Self::Erase(erase) => unless(
                erase.dry_run,
                change("erase", &erase.device, period(erase.range)),
            ),
            Self::Prune(prune) => unless(
                prune.dry_run,
                change("prune", format!("the days before {}", prune.before), ""),
            ),
            Self::PurgeLetters(purge) => {
                unless(purge.dry_run, of_letters("dlq purge", &purge.filter))
            }
            Self::ReplayLetters(replay) => Some(of_letters("dlq replay", &replay.filter)),
            Self::Verify(verify) => unless(!verify.repair, change("verify --repair", "", "")),
            Self::TrustClock(_) => Some(change("trust-clock", "", "")),
            Self::Pause(pause) if pause.paused => {
                Some(change("lanes pause", pause.lane.name(), ""))
            }
            Self::Pause(resume) => Some(change("lanes resume", resume.lane.name(), "")),

            Self::PutDevices(put) => unless(put.dry_run, of_devices(put)),
            Self::ApproveDevices(approve) => Some(match &approve.devices[..] {
                [] => change("devices approve", "all that were held", ""),
                named => change("devices approve", names(named), ""),
            }),
            Self::RemoveDevice(remove) => {
                unless(remove.dry_run, change("devices remove", &remove.device, ""))
            }
            Self::RemoveHeldDevices(remove) => unless(
                remove.dry_run,
                change("devices remove", "all that were held", ""),
            ),
            Self::EditVehicle(vehicle) => Some(of_vehicle(&vehicle.name, &vehicle.edits)),
            Self::ImportVehicles(import) => {
                let vehicles = import.rows.iter().map(|row| &row.name);
                unless(
                    import.dry_run,
                    change("vehicles import", names(vehicles), ""),
                )
            }
            // Without the names, so that removing a driver leaves none behind.
            Self::SetDrivers(set) => {
                let keys = set.0.iter().map(|driver| &driver.key);
                Some(change("drivers set", names(keys), ""))
            }
            Self::RemoveDriver(remove) => Some(change("drivers remove", &remove.key, "")),
            Self::SetSensor(set) => Some(change("sensors set", &set.0.name, settings(&set.0))),
            Self::RemoveSensor(remove) => {
                Some(change("sensors remove", &remove.name, settings(remove)))
            }

            Self::MoveDevices(moving) => {
                let devices = match &moving.devices[..] {
                    [] => "all that it has claimed".to_owned(),
                    named => names(named),
                };
                Some(change(
                    "depots move",
                    devices,
                    format!("to {}", moving.depot),
                ))
            }
            Self::DiscardClaims(discard) => unless(
                discard.dry_run,
                change("depots discard", &discard.depot, names(&discard.devices)),
            ),
            Self::AskToResend(resend) => Some(change("depots resend", &resend.depot, "")),
            Self::RemoveDepot(remove) => {
                unless(remove.dry_run, change("depots remove", &remove.depot, ""))
            }

            Self::PutZones(put) => {
                let zones = put.zones.iter().map(|zone| &zone.name);
                let detail = match &put.zones[..] {
                    [zone] => settings(json!({"group": zone.group})),
                    _ => String::new(),
                };
                unless(put.dry_run, change("zones set", names(zones), detail))
            }
            Self::RemoveZone(remove) => Some(change("zones remove", &remove.name, "")),
            Self::PutRule(put) => Some(change("rules set", &put.rule.name, settings(&put.rule))),
            Self::RemoveRule(remove) => Some(change("rules remove", &remove.name, "")),
            Self::AcknowledgeEvents(events) => Some(match &events.ids[..] {
                [] => change("events acknowledge", "all that were waiting", ""),
                ids => change("events acknowledge", names(ids), ""),
            }),

            Self::AddUser(user) => {
                let detail = format!("{} of {}", user.role.name(), user.groups);
                Some(change("users add", &user.name, detail))
            }
            Self::SetUser(user) => {
                let detail = json!({
                    "role": user.role,
                    "groups": user.groups.as_ref().map(ToString::to_string),
                    "password": user.password.is_some().then_some("changed"),
                });
                Some(change("users set", &user.name, settings(detail)))
            }
            Self::RemoveUser(remove) => Some(change("users remove", &remove.name, "")),
            Self::CreateToken(token) => {
                let name = token.name.as_deref().unwrap_or_default();
                Some(change("token create", name, settings(token)))
            }
            // Only what was found is named, since a secret may have been given in place of an id.
            Self::RevokeToken(revoke) => {
                let token = accounts.tokens.get(&revoke.id)?;
                Some(change(
                    "token revoke",
                    token.id,
                    token.name.unwrap_or_default(),
                ))
            }
            Self::CreateShare(share) => {
                let detail = format!("for {}", spell_duration(share.lifetime));
                Some(change("share", &share.vehicle, detail))
            }
            Self::RevokeShare(revoke) => {
                let share = accounts.shares.get(&revoke.id)?.view(&services.fleet);
                Some(change("share revoke", share.vehicle, share.id))
            }
        }
    }
}

fn change(action: &'static str, subject: impl Into<String>, detail: impl Into<String>) -> Change {
    Change {
        action,
        subject: subject.into(),
        detail: detail.into(),
    }
}

fn names(all: impl IntoIterator<Item: ToString, IntoIter: ExactSizeIterator>) -> String {
    let all = all.into_iter();
    let more = all.len().saturating_sub(MOST_NAMES);
    let first: Vec<_> = all.take(MOST_NAMES).map(|name| name.to_string()).collect();
    match more {
        0 => first.join(", "),
        _ => format!("{} and {more} more", first.join(", ")),
    }
}

/// The members that have a value, as `group: "north", over: 90`. The name is the entry's subject.
fn settings(object: impl Serialize) -> String {
    let mut object = json!(object);
    object
        .as_object_mut()
        .map(|members| members.shift_remove("name"));
    members(&object)
}

fn members(object: &Value) -> String {
    let has_value =
        |value: &Value| !value.is_null() && value.as_array().is_none_or(|list| !list.is_empty());
    let all = object.as_object().into_iter().flatten();
    let given = all.filter(|(_, value)| has_value(value));
    Vec::from_iter(given.map(|(name, value)| format!("{name}: {value}"))).join(", ")
}

pub(super) fn period(range: TimeRange) -> String {
    match (range.from, range.to) {
        (Millis::MIN, Millis::MAX) => "for all time".to_owned(),
        (Millis::MIN, to) => format!("until {to}"),
        (from, Millis::MAX) => format!("from {from}"),
        (from, to) => format!("from {from} until {to}"),
    }
}

fn of_letters(action: &'static str, filter: &LetterFilter) -> Change {
    change(action, "dead letters", settings(filter))
}

fn of_devices(put: &PutDevices) -> Change {
    let action = match put.mode {
        PutMode::Add => "devices add",
        PutMode::Set => "devices set",
        PutMode::AddOrSet => "devices import",
    };
    let detail = match &put.devices[..] {
        [(_, profile)] => members(&json!(profile)),
        _ => String::new(),
    };
    change(action, names(put.devices.iter().map(|(id, _)| id)), detail)
}

fn of_vehicle(name: &str, edits: &[VehicleEdit]) -> Change {
    let action = match edits.first() {
        Some(VehicleEdit::Add) => "vehicles add",
        Some(VehicleEdit::Remove) => "vehicles remove",
        _ => "vehicles set",
    };
    let describe = |edit: &VehicleEdit| match edit {
        VehicleEdit::Add | VehicleEdit::Remove => String::new(),
        // Fields may hold people's details, so only their names are kept.
        VehicleEdit::Change(change) => {
            members(&json!({"group": change.group, "fields": Vec::from_iter(change.fields.keys())}))
        }
        VehicleEdit::Rename(new_name) => format!("renamed to {new_name:?}"),
        VehicleEdit::Assign { tracker, range } => format!("tracker {tracker:?} {}", period(*range)),
        VehicleEdit::Unassign { from: Millis::MIN } => "no tracker ever".to_owned(),
        VehicleEdit::Unassign { from } => format!("no tracker from {from}"),
        VehicleEdit::Retire(Some(date)) => format!("retired on {date}"),
        VehicleEdit::Retire(None) => "back in service".to_owned(),
    };
    let details = edits.iter().map(describe).filter(|text| !text.is_empty());
    change(action, name, Vec::from_iter(details).join("; "))
}
