//! The kinds of value that a setting can have. Each is checked as it is read, so that an error can
//! name its line, and keeps its spelling for `config show`.

use std::net::{SocketAddr, ToSocketAddrs};
use std::time::Duration;

use bytesize::ByteSize;
use jiff::tz::TimeZone;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

const LONGEST: Duration = Duration::from_secs(100 * 366 * 24 * 3600);

pub(crate) trait Parse: Sized {
    fn parse(text: &str) -> Result<Self, String>;
}

#[derive(Clone, Debug)]
pub(crate) struct Spelled<T> {
    pub value: T,
    text: String,
}

/// For defaults.
pub(super) fn spelled<T: Parse>(text: &str) -> Spelled<T> {
    Spelled {
        value: T::parse(text).expect("a default is valid"),
        text: text.to_owned(),
    }
}

impl<'de, T: Parse> Deserialize<'de> for Spelled<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        Ok(Self {
            value: T::parse(&text).map_err(de::Error::custom)?,
            text,
        })
    }
}

impl<T> Serialize for Spelled<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.text)
    }
}

impl Parse for Duration {
    fn parse(text: &str) -> Result<Self, String> {
        let duration = humantime::parse_duration(text)
            .ok()
            .filter(|duration| (Duration::from_millis(1)..=LONGEST).contains(duration));
        duration.ok_or_else(|| {
            format!("{text:?} is not a duration above zero, such as \"200ms\", \"5m\" or \"400d\"")
        })
    }
}

impl Parse for Option<Duration> {
    fn parse(text: &str) -> Result<Self, String> {
        (text != "forever")
            .then(|| Duration::parse(text))
            .transpose()
    }
}

/// How long live packets may wait.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Gather(pub Duration);

impl Parse for Gather {
    fn parse(text: &str) -> Result<Self, String> {
        // A tracker that waits long for its ack sends again.
        const MOST: Duration = Duration::from_secs(3);
        let duration = humantime::parse_duration(text).ok();
        let wait = duration.filter(|duration| *duration <= MOST);
        wait.map(Self)
            .ok_or_else(|| format!("{text:?} is not a duration from \"0s\" to \"3s\""))
    }
}

/// A size in bytes.
impl Parse for u64 {
    fn parse(text: &str) -> Result<Self, String> {
        text.parse()
            .map(|size: ByteSize| size.0)
            .map_err(|_| format!("{text:?} is not a size, such as \"128MiB\" or \"2GiB\""))
    }
}

impl Parse for Option<u64> {
    fn parse(text: &str) -> Result<Self, String> {
        (text != "unlimited").then(|| u64::parse(text)).transpose()
    }
}

impl Parse for Option<SocketAddr> {
    fn parse(text: &str) -> Result<Self, String> {
        let found = || text.to_socket_addrs().ok().and_then(Iterator::min);
        let invalid =
            || format!("{text:?} is not an address and a port, such as \"127.0.0.1:8082\"");
        (!text.is_empty())
            .then(|| found().ok_or_else(invalid))
            .transpose()
    }
}

impl Parse for TimeZone {
    fn parse(text: &str) -> Result<Self, String> {
        crate::fix::time::zone(text)
    }
}

/// A whole number from `MIN` to `MAX`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(try_from = "i64")]
pub(crate) struct Within<const MIN: u32, const MAX: u32>(pub u32);

impl<const MIN: u32, const MAX: u32> TryFrom<i64> for Within<MIN, MAX> {
    type Error = String;

    fn try_from(number: i64) -> Result<Self, String> {
        let within = u32::try_from(number)
            .ok()
            .filter(|number| (MIN..=MAX).contains(number));
        within
            .map(Self)
            .ok_or_else(|| format!("{number} is not between {MIN} and {MAX}"))
    }
}
