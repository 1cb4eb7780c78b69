//! What an operator can ask of a node, apart from reading and importing fixes.
//!
//! Each operation is a request, an answer and one function. Commands, routes, drills and the node's
//! own chores all use these types, with the server running or stopped.

pub(crate) mod admission;
pub(crate) mod audit;
pub(crate) mod backup;
mod changes;
pub(crate) mod clock;
pub(crate) mod compact;
pub(crate) mod dependents;
pub(crate) mod depots;
pub(crate) mod drivers;
pub(crate) mod erase;
mod error;
pub(crate) mod events;
mod held;
pub(crate) mod import;
pub(crate) mod lanes;
pub(crate) mod letter_summary;
pub(crate) mod letters;
pub(crate) mod losses;
mod performing;
pub(crate) mod permissions;
pub(crate) mod prune;
pub(crate) mod register;
pub(crate) mod removal;
pub(crate) mod repair;
pub(crate) mod replay;
mod reporter;
pub(crate) mod retention;
pub(crate) mod rules;
pub(crate) mod sensors;
mod services;
pub(crate) mod shares;
pub(crate) mod sheets;
pub(crate) mod tokens;
pub(crate) mod users;
pub(crate) mod vehicles;
pub(crate) mod zones;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub(crate) use error::{Error, Result};
pub(crate) use reporter::{Event, Reporter};
pub(crate) use services::Services;

pub(crate) trait Operation: Into<Request> {
    type Answer: Serialize + DeserializeOwned;

    /// Blocks until it is done.
    fn run(self, services: &Services, reporter: &mut Reporter<'_>) -> Result<Self::Answer>;
}

macro_rules! operations {
    ($($module:ident::$name:ident,)*) => {
        /// Any operation, as it crosses the admin socket.
        #[derive(Serialize, Deserialize)]
        #[serde(rename_all = "snake_case")]
        pub(crate) enum Request {
            $($name($module::$name),)*
        }

        $(impl From<$module::$name> for Request {
            fn from(operation: $module::$name) -> Self {
                Self::$name(operation)
            }
        })*

        impl Request {
            fn run(self, services: &Services, reporter: &mut Reporter<'_>) -> Result<Value> {
                match self {
                    $(Self::$name(operation) => Ok(serde_json::to_value(operation.run(services, reporter)?)?),)*
                }
            }
        }
    };
}

operations! {
    admission::DescribeAdmission,
    audit::ReadAudit,
    backup::BeginBackup,
    backup::EndBackup,
    clock::TrustClock,
    compact::Compact,
    depots::AskToResend,
    depots::DiscardClaims,
    depots::MoveDevices,
    depots::PlanLakeImport,
    depots::RemoveDepot,
    drivers::RemoveDriver,
    drivers::SetDrivers,
    erase::Erase,
    events::AcknowledgeEvents,
    events::TestChannel,
    import::BeginImport,
    lanes::Drain,
    lanes::Pause,
    letter_summary::SummariseLetters,
    letters::ListLetters,
    letters::PurgeLetters,
    prune::Prune,
    register::ApproveDevices,
    register::ListGroups,
    register::PutDevices,
    register::RemoveDevice,
    register::RemoveHeldDevices,
    repair::Verify,
    replay::ReplayLetters,
    rules::PutRule,
    rules::RemoveRule,
    sensors::RemoveSensor,
    sensors::SetSensor,
    shares::CreateShare,
    shares::ListShares,
    shares::RevokeShare,
    tokens::CreateToken,
    tokens::ListTokens,
    tokens::RevokeToken,
    users::AddUser,
    users::ListUsers,
    users::RemoveUser,
    users::SetUser,
    vehicles::EditVehicle,
    vehicles::ImportVehicles,
    zones::PutZones,
    zones::RemoveZone,
}
