//! The settings file, and its translation into each module's own settings.

mod channels;
mod destinations;
mod https;
mod listen;
mod sections;
mod values;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use jiff::tz::TimeZone;

use crate::derive;
use crate::ops::retention::Retention;
use crate::queue::{LaneSettings, Overflow};
use crate::{
    cache, events, fleet, forward, health, ingest, notify, protocol, query, report, writer,
};
pub(crate) use listen::Service;
pub(crate) use sections::Config;

const SYSTEM_FILE: &str = "/etc/trackyard/trackyard.toml";
const LEAST_HEAD_BYTES: u64 = 64 << 10;

impl Config {
    /// Reads `file`, or else the system's if there is one. `data_dir` overrides what it says.
    pub(crate) fn load(file: Option<&Path>, data_dir: Option<PathBuf>) -> Result<Self> {
        let file = file.or_else(|| Some(Path::new(SYSTEM_FILE)).filter(|file| file.exists()));
        let mut config = match file {
            Some(file) => Self::read(file)?,
            None => Self {
                listen: listen::Listen::all_on_loopback(),
                ..Self::default()
            },
        };
        config.data_dir = std::path::absolute(match data_dir {
            Some(given) => given,
            None if config.data_dir.as_os_str().is_empty() => user_data_folder()?,
            None => config.data_dir,
        })?;
        Ok(config)
    }

    fn read(file: &Path) -> Result<Self> {
        let text = fs::read_to_string(file)
            .with_context(|| format!("cannot read the settings in {}", file.display()))?;
        let mut config: Self = toml::from_str(&text).map_err(|error| {
            let line = 1 + text
                .bytes()
                .take(error.span().map_or(0, |span| span.start))
                .filter(|byte| *byte == b'\n')
                .count();
            let problem = match (error.message(), error.span()) {
                ("duplicate key", Some(key)) => format!(
                    "`{}` is in the file twice: keep one, with the keys of both if it is a heading",
                    &text[key]
                ),
                (message, _) => message.replace('\n', ": "),
            };
            anyhow!("{}, line {line}: {problem}", file.display())
        })?;
        // A relative path means the same wherever the command is run from.
        let beside = |path: &Path| file.parent().unwrap_or(Path::new("")).join(path);
        if !config.data_dir.as_os_str().is_empty() {
            config.data_dir = beside(&config.data_dir);
        }
        if let Some(tiles) = config.map.file() {
            config.map.tiles = beside(tiles).to_string_lossy().into_owned();
        }
        if config.alarms.trend_window.value.as_secs() > 24 * 3600 {
            bail!("{}: alarms.trend_window is at most a day", file.display());
        }
        let of_channels = config.notify.values_mut().map(|own| &mut own.ca_file);
        let of_destinations = config.forward.values_mut().map(|own| &mut own.ca_file);
        for ca_file in of_channels.chain(of_destinations).flatten() {
            *ca_file = beside(ca_file);
        }
        for path in [&mut config.tls.certificate, &mut config.tls.key] {
            if !path.as_os_str().is_empty() {
                *path = beside(path);
            }
        }
        let in_file = || file.display().to_string();
        config.channels().with_context(in_file)?;
        config.destinations().with_context(in_file)?;
        config.check_public_url().with_context(in_file)?;
        config.check_https().with_context(in_file)?;
        config.file = Some(file.to_owned());
        config.text = Some(text);
        Ok(config)
    }

    fn check_public_url(&self) -> Result<()> {
        let url = &self.web.public_url;
        let is_for_a_browser =
            url::Url::parse(url).is_ok_and(|url| url.scheme().starts_with("http"));
        ensure!(
            url.is_empty() || is_for_a_browser,
            "web.public_url is not an address such as \"https://fleet.example.org\""
        );
        Ok(())
    }

    pub(crate) fn channels(&self) -> Result<BTreeMap<String, notify::Settings>> {
        let most = channels::MOST_CHANNELS;
        ensure!(self.notify.len() <= most, "there are over {most} channels");
        let checked = self.notify.iter().map(|(name, channel)| {
            let settings = channel
                .settings(name)
                .with_context(|| format!("[notify.{name}]"))?;
            Ok((name.clone(), settings))
        });
        checked.collect()
    }

    pub(crate) fn destinations(&self) -> Result<BTreeMap<String, forward::Settings>> {
        let most = destinations::MOST_DESTINATIONS;
        ensure!(
            self.forward.len() <= most,
            "there are over {most} destinations"
        );
        let checked = self.forward.iter().map(|(name, destination)| {
            let settings = destination
                .settings(name)
                .with_context(|| format!("[forward.{name}]"))?;
            Ok((name.clone(), settings))
        });
        checked.collect()
    }

    pub(crate) fn events(&self) -> events::Settings {
        let query::Settings { rules, zone, .. } = self.query();
        events::Settings {
            trips: rules,
            time_zone: zone,
            live_window: self.lanes.live_window.value,
        }
    }

    pub(crate) fn zone(&self) -> TimeZone {
        self.time_zone.as_ref().map_or_else(
            || TimeZone::try_system().unwrap_or(TimeZone::UTC),
            |zone| zone.value.clone(),
        )
    }

    pub(crate) fn lanes(&self) -> [LaneSettings; 2] {
        let live = &self.lanes.live;
        let backfill = &self.lanes.backfill;
        [
            LaneSettings {
                limit_bytes: live.limit.value,
                overflow: Overflow::Refuse,
                gather: live.gather.value.0,
            },
            LaneSettings {
                limit_bytes: backfill.limit.value,
                overflow: backfill.overflow,
                gather: Duration::ZERO,
            },
        ]
    }

    pub(crate) fn writer(&self) -> writer::Settings {
        let throttle = &self.throttle;
        writer::Settings {
            batch_fixes: self.writer.batch_size.0.into(),
            head_bytes: [&self.writer.live_head, &self.writer.backfill_head]
                .map(|size| size.value.clamp(LEAST_HEAD_BYTES, 1 << 30) as usize),
            seal_after: self.writer.seal_after.value,
            throttle: writer::ThrottleSettings {
                write_latency: throttle.write_latency.value,
                live_age: throttle.live_age.value,
                least_share: f64::from(throttle.least_percent.0) / 100.0,
            },
        }
    }

    pub(crate) fn fleet(&self) -> fleet::Settings {
        let devices = &self.devices;
        fleet::Settings {
            unknown: devices.unknown,
            limit: devices.limit.0 as usize,
            offline_after: devices.offline_after.value,
            live_window: self.lanes.live_window.value,
        }
    }

    pub(crate) fn ingest(&self) -> ingest::Settings {
        let backfill = &self.lanes.backfill;
        ingest::Settings {
            soft_limit_bytes: backfill
                .soft_limit
                .as_ref()
                .map_or(backfill.limit.value / 2, |size| size.value),
            reserve_bytes: self.store.min_free_disk.value,
            idle_timeout: self.connections.idle_timeout.value,
            message_timeout: self.connections.message_timeout.value,
            decoders: protocol::Options {
                ignore_wialon_checksums: !self.wialon.check_checksums,
            },
        }
    }

    pub(crate) fn views(&self) -> derive::Settings {
        let query::Settings { rules, zone, .. } = self.query();
        derive::Settings { rules, zone }
    }

    pub(crate) fn query(&self) -> query::Settings {
        let breaker = &self.breaker;
        let trips = &self.trips;
        let breaker = cache::BreakerSettings {
            latency: breaker.latency.value,
            failure_share: f64::from(breaker.failure_percent.0) / 100.0,
            min_samples: breaker.min_samples.0 as usize,
            open_for: breaker.open_for.value,
        };
        query::Settings {
            cache: cache::Settings {
                bytes: self.cache.size.value,
                ttl: self.cache.ttl.value,
                load_timeout: self.cache.load_timeout.value,
                breaker,
            },
            rules: report::Rules {
                radius_m: trips.radius_m.0.into(),
                stop: trips.stop.value,
                gap: trips.gap.value,
                max_speed_kmh: trips.max_speed_kmh.0.into(),
                corner_allowance: trips.corner_allowance,
            },
            zone: self.zone(),
            units: self.units,
            tiles: self.map.file().map(Path::to_owned),
            spool_folder: self.data_dir.clone(),
        }
    }

    pub(crate) fn retention(&self) -> Retention {
        Retention {
            keep: self.store.keep.value,
            max_bytes: self.store.max_size.value,
        }
    }

    pub(crate) fn alarms(&self) -> health::AlarmSettings {
        let alarms = &self.alarms;
        health::AlarmSettings {
            live_age: alarms.live_age.value,
            trend_window: alarms.trend_window.value,
            dead_letter_spike: alarms.dead_letter_spike.0.into(),
        }
    }
}

fn user_data_folder() -> Result<PathBuf> {
    let share = std::env::var_os("XDG_DATA_HOME")
        .filter(|folder| !folder.is_empty())
        .map(PathBuf::from);
    let share = share.or_else(|| std::env::home_dir().map(|home| home.join(".local/share")));
    Ok(share
        .context("there is no home folder to keep data in: give --data-dir")?
        .join("trackyard"))
}
