//! Every known device, in memory: who it is, where it is, and how far behind.
//!
//! The register, the markers and the clock each have a lock, and so has each device's activity. A
//! packet takes the register's only to look its device up, and the other shared ones only briefly.
//!
//! Changes are made here first, and commits carry those that are not saved yet. So a marker moves
//! even when the disk is full.

mod activity;
mod admission;
mod backlog;
mod catalogue;
mod clock;
mod counts;
mod depots;
mod device;
mod device_clock;
mod diagnosis;
mod editions;
mod groups;
mod held;
mod marker;
mod markers;
mod observe;
mod profile;
mod reception;
mod register;
mod storage;
mod subject;
mod trouble;
mod visibility;
mod witnesses;

use std::time::Duration;

use crate::db::Saved;
use crate::fix::Millis;
pub(crate) use admission::{Denied, Sender, Unknown};
pub(crate) use backlog::LONGEST_BUFFER;
pub(crate) use catalogue::{
    Catalogue, Checked, Claim, Driver, DriverView, Original, Owner, Retirement, Sensor,
    SensorReader, SensorView, Stint, VEHICLE_COLUMNS, Vehicle, VehicleChange, VehicleView,
    Vehicles, Zone, check_name, is_fmb640, with_depot,
};
pub(crate) use clock::{Clock, Present};
pub(crate) use counts::{CountsByGroup, DeviceCounts};
use depots::Depots;
pub(crate) use depots::{Depot, Shortfall, check_depot_name};
pub(crate) use device::{Device, DeviceView, State};
pub(crate) use diagnosis::{Diagnosis, Problem, held_stranger, refused_stranger};
pub(crate) use groups::Groups;
use markers::Markers;
pub(crate) use profile::{Profile, ProfileChange};
pub(crate) use reception::MessageKind;
pub(crate) use register::{Register, RegisterError};
pub(crate) use subject::Subject;
pub(crate) use trouble::{Cause, Trouble};

/// A device whose marker is older than this has no say in what day it is.
const ACTIVE_FOR: Duration = Duration::from_secs(30 * 24 * 3600);

#[derive(Clone, Copy, Debug)]
pub(crate) struct Settings {
    pub unknown: Unknown,
    pub limit: usize,
    pub offline_after: Duration,
    pub live_window: Duration,
}

impl Settings {
    /// Strangers may take only half of the places, so that they cannot shut the fleet out.
    fn held_limit(&self) -> usize {
        self.limit.div_ceil(2)
    }
}

/// The present, for judging devices' states.
pub(crate) struct Moment {
    present: Present,
    settings: Settings,
}

impl Moment {
    pub(crate) fn now(&self) -> Millis {
        self.present.receipt.at
    }
}

pub(crate) struct Fleet {
    pub settings: Settings,
    pub register: Register,
    pub catalogue: Saved<Catalogue>,
    pub markers: Markers,
    pub clock: Clock,
    pub depots: Depots,
}

impl Fleet {
    pub(crate) fn moment(&self) -> Moment {
        Moment {
            present: self.clock.present(),
            settings: self.settings,
        }
    }

    /// The present that retention counts back from. None while the clock is in doubt.
    ///
    /// A clock that has jumped may be wrong, or the server may have been off. So a jump counts only as
    /// far as most of the active devices' markers have followed it.
    pub(crate) fn present_for_retention(&self) -> Option<Millis> {
        let claimed = self.clock.claimed()?;
        let proven = self.clock.proven();
        if proven.day() < claimed.day() || claimed.since(proven) > Duration::from_secs(3600) {
            let mut times = Vec::new();
            self.register
                .walk(|device| times.extend(device.position().map(|point| point.time)));
            times.retain(|time| *time >= proven - ACTIVE_FOR);
            times.sort_unstable_by(|a, b| b.cmp(a));
            if let Some(median) = times.get(times.len() / 2) {
                self.clock.prove(claimed.min(*median));
            }
        }
        Some(claimed.min(self.clock.proven()))
    }
}
