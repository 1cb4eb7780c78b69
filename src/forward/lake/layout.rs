//! The names of a lake's files.

use anyhow::Result;
use jiff::civil::Date;
use jiff::tz::TimeZone;

use super::Storage;
use crate::fix::{Day, Millis, TimeRange};

/// Engines pass over a folder whose name begins so.
pub(super) const DEPOTS: &str = "_depots";
const HOUR_MS: i64 = 3_600_000;
const DEVICES_PER_SHARD: usize = if cfg!(test) { 2 } else { 1000 };
pub(super) const MOST_SHARDS: u32 = 256;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Table {
    /// By UTC date.
    Fixes,
    /// By the depot's date, as are events.
    Trips,
    Events,
}

impl Table {
    fn name(self) -> &'static str {
        match self {
            Self::Fixes => "fixes",
            Self::Trips => "trips",
            Self::Events => "events",
        }
    }
}

/// The same date, whatever its zone.
pub(super) fn day_of(date: Date) -> Day {
    Millis::start_of(date, &TimeZone::UTC).day()
}

pub(super) fn date_of(day: Day) -> Date {
    day.range().from.date_in(&TimeZone::UTC)
}

/// Its shard is this, modulo the day's number of shards.
pub(super) fn slot_of(device: &str) -> u32 {
    crc32fast::hash(device.as_bytes()) % MOST_SHARDS
}

/// A day keeps the number that it was first written with, which its files' names tell.
pub(super) fn shards_for(devices: usize) -> u32 {
    let wanted = devices.div_ceil(DEVICES_PER_SHARD).next_power_of_two();
    wanted.min(MOST_SHARDS as usize) as u32
}

/// One file of fixes: an hour of a share of the devices.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Part {
    pub day: Day,
    pub hour: u32,
    pub shard: u32,
    pub shards: u32,
}

impl Part {
    pub(super) fn hour_of(time: Millis) -> u32 {
        (time.get() / HOUR_MS).rem_euclid(24) as u32
    }

    pub(super) fn times(self) -> TimeRange {
        let from = self.day.range().from.plus(i64::from(self.hour) * HOUR_MS);
        TimeRange {
            from,
            to: from.plus(HOUR_MS),
        }
    }

    pub(super) fn has_device(self, device: &str) -> bool {
        slot_of(device) % self.shards == self.shard
    }

    pub(super) fn file_name(self) -> String {
        format!(
            "{:02}h-{}-of-{}.parquet",
            self.hour,
            self.shard + 1,
            self.shards
        )
    }

    fn parse(day: Day, name: &str) -> Option<Self> {
        let (hour, rest) = name.strip_suffix(".parquet")?.split_once("h-")?;
        let (shard, shards) = rest.split_once("-of-")?;
        let part = Self {
            day,
            hour: hour.parse().ok()?,
            shard: shard.parse::<u32>().ok()?.checked_sub(1)?,
            shards: shards.parse().ok()?,
        };
        (part.hour < 24 && part.shard < part.shards).then_some(part)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Layout<'a> {
    pub depot: &'a str,
}

impl Layout<'_> {
    pub(super) fn state(self) -> String {
        format!("{DEPOTS}/{}/state.json", self.depot)
    }

    pub(super) fn register(self) -> String {
        format!("{DEPOTS}/{}/register.json", self.depot)
    }

    pub(super) fn vehicles(self) -> String {
        format!("vehicles/depot={}/vehicles.parquet", self.depot)
    }

    fn folder(self, table: Table) -> String {
        format!("{}/depot={}", table.name(), self.depot)
    }

    pub(super) fn part(self, part: Part) -> String {
        let folder = self.folder(Table::Fixes);
        format!("{folder}/date={}/{}", part.day, part.file_name())
    }

    /// Of trips or events.
    pub(super) fn rows(self, table: Table, day: Day) -> String {
        format!("{}/date={day}/{}.parquet", self.folder(table), table.name())
    }

    /// In order.
    pub(super) fn days_in(self, storage: &dyn Storage, table: Table) -> Result<Vec<Day>> {
        let parse = |name: &String| Some(day_of(name.strip_prefix("date=")?.parse().ok()?));
        let names = storage.list(&self.folder(table))?;
        let mut days: Vec<_> = names.iter().filter_map(parse).collect();
        days.sort();
        Ok(days)
    }

    /// In order.
    pub(super) fn parts_on(self, storage: &dyn Storage, day: Day) -> Result<Vec<Part>> {
        let names = storage.list(&format!("{}/date={day}", self.folder(Table::Fixes)))?;
        let mut parts = Vec::from_iter(names.iter().filter_map(|name| Part::parse(day, name)));
        parts.sort();
        Ok(parts)
    }
}
