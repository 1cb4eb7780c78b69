//! Every key and its default. `packaging/trackyard.toml` says what each one does.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use super::channels::Channel;
use super::destinations::Destination;
use super::https::HttpListener;
use super::listen::Listen;
use super::values::{Gather, Spelled, Within, spelled};
use crate::fleet::Unknown;
use crate::format::Units;
use crate::queue::Overflow;

type Size = Spelled<u64>;
type Period = Spelled<Duration>;

/// Declares a table whose keys are all optional, and in which any other key is an error.
macro_rules! sections {
    ($($name:ident { $($(#[$attribute:meta])* $key:ident: $kind:ty = $default:expr,)* })*) => {$(
        #[derive(Clone, Debug, Serialize, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        pub(crate) struct $name {
            $($(#[$attribute])* pub $key: $kind,)*
        }

        impl Default for $name {
            fn default() -> Self {
                Self { $($key: $default,)* }
            }
        }
    )*};
}

sections! {
    Config {
        /// The file as it was read, for backups.
        #[serde(skip)]
        text: Option<String> = None,
        #[serde(skip)]
        file: Option<PathBuf> = None,
        data_dir: PathBuf = PathBuf::new(),
        time_zone: Option<Spelled<TimeZone>> = None,
        units: Units = Units::Kilometres,
        listen: Listen = Listen::default(),
        web: Web = Web::default(),
        tls: Tls = Tls::default(),
        connections: Connections = Connections::default(),
        wialon: Wialon = Wialon::default(),
        lanes: Lanes = Lanes::default(),
        writer: Writer = Writer::default(),
        throttle: Throttle = Throttle::default(),
        dlq: Dlq = Dlq::default(),
        store: Store = Store::default(),
        devices: Devices = Devices::default(),
        cache: Cache = Cache::default(),
        breaker: Breaker = Breaker::default(),
        trips: Trips = Trips::default(),
        map: Map = Map::default(),
        alarms: Alarms = Alarms::default(),
        #[serde(skip_serializing_if = "BTreeMap::is_empty")]
        notify: BTreeMap<String, Channel> = BTreeMap::new(),
        #[serde(skip_serializing_if = "BTreeMap::is_empty")]
        forward: BTreeMap<String, Destination> = BTreeMap::new(),
    }
    Web {
        require_token: bool = false,
        public_url: String = String::new(),
        session_lifetime: Period = spelled("14d"),
        trust_forwarded_for: bool = false,
    }
    Tls {
        listeners: Vec<HttpListener> = vec![HttpListener::Web],
        certificate: PathBuf = PathBuf::new(),
        key: PathBuf = PathBuf::new(),
    }
    Connections {
        limit: Within<16, 10_000_000> = Within(120_000),
        idle_timeout: Period = spelled("20m"),
        message_timeout: Period = spelled("30s"),
    }
    Wialon {
        check_checksums: bool = true,
    }
    Lanes {
        live_window: Period = spelled("5m"),
        live: LiveLane = LiveLane::default(),
        backfill: BackfillLane = BackfillLane::default(),
    }
    LiveLane {
        limit: Size = spelled("2GiB"),
        gather: Spelled<Gather> = spelled("0s"),
    }
    BackfillLane {
        limit: Size = spelled("20GiB"),
        soft_limit: Option<Size> = None,
        overflow: Overflow = Overflow::Refuse,
    }
    Writer {
        batch_size: Within<1, 1_000_000> = Within(8192),
        live_head: Size = spelled("32MiB"),
        backfill_head: Size = spelled("64MiB"),
        seal_after: Period = spelled("15m"),
    }
    Throttle {
        write_latency: Period = spelled("100ms"),
        live_age: Period = spelled("500ms"),
        least_percent: Within<1, 100> = Within(5),
    }
    Dlq {
        limit: Size = spelled("1GiB"),
    }
    Store {
        min_free_disk: Size = spelled("1GiB"),
        keep: Spelled<Option<Duration>> = spelled("forever"),
        max_size: Spelled<Option<u64>> = spelled("unlimited"),
    }
    Devices {
        unknown: Unknown = Unknown::Accept,
        limit: Within<1, 10_000_000> = Within(150_000),
        hold_limit: Size = spelled("256MiB"),
        offline_after: Period = spelled("10m"),
    }
    Cache {
        size: Size = spelled("128MiB"),
        ttl: Period = spelled("30s"),
        load_timeout: Period = spelled("30s"),
    }
    Breaker {
        latency: Period = spelled("200ms"),
        failure_percent: Within<0, 100> = Within(5),
        min_samples: Within<1, 10_000> = Within(20),
        open_for: Period = spelled("5s"),
    }
    Trips {
        radius_m: Within<1, 100_000> = Within(200),
        stop: Period = spelled("180s"),
        gap: Period = spelled("1h"),
        max_speed_kmh: Within<1, 100_000> = Within(300),
        corner_allowance: bool = false,
    }
    Map {
        tiles: String = String::new(),
        attribution: String = String::new(),
    }
    Alarms {
        live_age: Period = spelled("5s"),
        trend_window: Period = spelled("5m"),
        dead_letter_spike: Within<1, 1_000_000_000> = Within(100),
        command: Vec<String> = Vec::new(),
        command_timeout: Period = spelled("10s"),
    }
}

impl Map {
    /// The address, if `tiles` is one.
    pub(crate) fn address(&self) -> Option<&str> {
        Some(self.tiles.as_str())
            .filter(|tiles| tiles.starts_with("http://") || tiles.starts_with("https://"))
    }

    pub(crate) fn file(&self) -> Option<&Path> {
        (!self.tiles.is_empty() && self.address().is_none()).then(|| Path::new(&self.tiles))
    }
}
