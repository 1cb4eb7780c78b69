//! The fixed-size part of a fix, and its units.

use serde::{Deserialize, Serialize};

use super::Millis;

/// The order of the fields is the order of fixes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct Point {
    pub time: Millis,
    pub lat: Degrees,
    pub lon: Degrees,
    pub speed_kmh: Tenths,
    pub heading: Tenths,
    pub altitude_m: Tenths,
    pub satellites: Option<u8>,
    pub valid: bool,
}

impl Point {
    pub(crate) fn new(time: Millis, lat: Degrees, lon: Degrees) -> Self {
        Self {
            time,
            lat,
            lon,
            speed_kmh: Tenths::UNKNOWN,
            heading: Tenths::UNKNOWN,
            altitude_m: Tenths::UNKNOWN,
            satellites: None,
            valid: true,
        }
    }

    /// For an alarm from a device that does not know where it is.
    pub(crate) fn without_position(time: Millis) -> Self {
        Self {
            valid: false,
            ..Self::new(time, Degrees(0), Degrees(0))
        }
    }

    /// Receivers that have no idea where they are say 0, 0.
    pub(crate) fn has_coordinates(&self) -> bool {
        (self.lat, self.lon) != (Degrees(0), Degrees(0))
    }

    /// The earliest and the latest.
    pub(crate) fn times_of(points: &[Self]) -> (Millis, Millis) {
        let times = points.iter().map(|point| point.time);
        times.fold((Millis::MAX, Millis::MIN), |(earliest, latest), time| {
            (earliest.min(time), latest.max(time))
        })
    }

    pub(crate) fn on_earth(&self) -> bool {
        self.lat.0.unsigned_abs() <= 900_000_000 && self.lon.0.unsigned_abs() <= 1_800_000_000
    }
}

/// A coordinate in units of 1e-7 degree.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub(crate) struct Degrees(pub i32);

impl Degrees {
    /// Saturates at about ±214°, which is off the Earth either way.
    pub(crate) fn new(degrees: f64) -> Self {
        Self((degrees * 1e7).round() as i32)
    }

    /// Reads NMEA's `dddmm.mmmm` and its hemisphere. The flag says whether the minutes are under 60.
    pub(crate) fn from_minutes(number: &str, hemisphere: &str) -> Option<(Self, bool)> {
        Self::from_joined_minutes(number.parse().ok()?, hemisphere)
    }

    /// The same, from a hundred times the degrees plus the minutes.
    pub(crate) fn from_joined_minutes(number: f64, hemisphere: &str) -> Option<(Self, bool)> {
        if !number.is_finite() || number < 0.0 {
            return None;
        }
        let sign = match hemisphere {
            "N" | "E" => 1.0,
            "S" | "W" => -1.0,
            _ => return None,
        };
        let minutes = number % 100.0;
        Some((
            Self::new(sign * ((number / 100.0).floor() + minutes / 60.0)),
            minutes < 60.0,
        ))
    }

    /// Its size, as [`Self::from_joined_minutes`] reads it.
    pub(crate) fn joined_minutes(self) -> f64 {
        let size = self.get().abs();
        size.trunc() * 100.0 + size.fract() * 60.0
    }

    pub(crate) fn get(self) -> f64 {
        f64::from(self.0) / 1e7
    }

    pub(crate) fn write(self, out: &mut Vec<u8>) {
        write_decimal(self.0, 7, out);
    }
}

/// A measurement to one decimal place, or none. Half the size of an `Option<i32>`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "Option<i32>", into = "Option<i32>")]
pub(crate) struct Tenths(pub(super) i32);

impl Tenths {
    pub(crate) const UNKNOWN: Self = Self(i32::MIN);
    /// Nine digits, the most that a 32-bit Parquet decimal holds.
    const LARGEST: f64 = 999_999_999.0;

    pub(crate) fn new(value: f64) -> Self {
        let tenths = (value * 10.0).round();
        if tenths.abs() <= Self::LARGEST {
            Self(tenths as i32)
        } else {
            Self::UNKNOWN
        }
    }

    /// For speed and heading, where senders write a negative number to mean unknown.
    pub(crate) fn unsigned(value: f64) -> Self {
        if value < 0.0 {
            Self::UNKNOWN
        } else {
            Self::new(value)
        }
    }

    pub(crate) fn whole(value: impl Into<i32>) -> Self {
        Self(value.into() * 10)
    }

    pub(crate) fn raw(self) -> Option<i32> {
        (self != Self::UNKNOWN).then_some(self.0)
    }

    pub(crate) fn get(self) -> Option<f64> {
        self.raw().map(|tenths| f64::from(tenths) / 10.0)
    }

    /// Writes nothing for an unknown value.
    pub(crate) fn write(self, out: &mut Vec<u8>) {
        if let Some(tenths) = self.raw() {
            write_decimal(tenths, 1, out);
        }
    }
}

impl From<Option<i32>> for Tenths {
    fn from(raw: Option<i32>) -> Self {
        raw.map_or(Self::UNKNOWN, Self)
    }
}

impl From<Tenths> for Option<i32> {
    fn from(tenths: Tenths) -> Self {
        tenths.raw()
    }
}

/// Writes `units / 10^places` exactly, without trailing zeros.
fn write_decimal(units: i32, places: u32, out: &mut Vec<u8>) {
    let scale = 10u32.pow(places);
    let whole = units.unsigned_abs() / scale;
    let fraction = units.unsigned_abs() % scale;
    let mut digits = itoa::Buffer::new();
    if units < 0 {
        out.push(b'-');
    }
    out.extend_from_slice(digits.format(whole).as_bytes());
    if fraction != 0 {
        out.push(b'.');
        // Adding `scale` keeps the leading zeros, behind a 1 that is then cut.
        out.extend_from_slice(
            digits.format(fraction + scale)[1..]
                .trim_end_matches('0')
                .as_bytes(),
        );
    }
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum, utoipa::ToSchema,
)]
#[serde(rename_all = "lowercase")]
pub(crate) enum SpeedUnit {
    #[value(alias = "km/h", alias = "kph")]
    Kmh,
    #[value(alias = "kn", alias = "kt")]
    Knots,
    #[value(alias = "m/s", alias = "ms")]
    Mps,
    Mph,
}

impl SpeedUnit {
    pub(crate) fn to_kmh(self, speed: f64) -> Tenths {
        let factor = match self {
            Self::Kmh => 1.0,
            Self::Knots => 1.852,
            Self::Mps => 3.6,
            Self::Mph => 1.609_344,
        };
        Tenths::unsigned(speed * factor)
    }
}
