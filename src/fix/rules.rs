//! What the store refuses. A verdict depends only on the fix and its receipt, both of which are in
//! the lane, so a replay after a crash reaches the same one.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Millis, Point};

const MAX_DEVICE_ID_BYTES: usize = 128;
/// 1995-01-01, when GPS became operational.
const EARLIEST: Millis = Millis::new(788_918_400_000);
const FUTURE_ALLOWED: Duration = Duration::from_secs(24 * 3600);
/// Even a server that doubts its clock takes nothing from 2100 on.
const LATEST: Millis = Millis::new(4_102_444_800_000);

pub(crate) fn check_device_id(id: &str) -> Result<(), String> {
    if id.is_empty() {
        Err("the device id is empty".to_owned())
    } else if id.len() > MAX_DEVICE_ID_BYTES {
        Err(format!(
            "the device id is longer than {MAX_DEVICE_ID_BYTES} bytes"
        ))
    } else if id.chars().any(char::is_control) {
        Err("the device id holds a control character".to_owned())
    } else {
        Ok(())
    }
}

/// When a fix came in, by the server's clock.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Receipt {
    pub at: Millis,
    pub clock_trusted: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Fault {
    #[error("the coordinates are out of range")]
    BadCoordinates,
    #[error("the time is before 1995")]
    ImplausibleTime,
    #[error("the time is more than 24 hours after its receipt")]
    FutureTime,
}

impl Fault {
    #[inline]
    pub(crate) fn of(point: &Point, receipt: Receipt) -> Option<Self> {
        Self::among(point.on_earth(), point.time, point.time, receipt)
    }

    /// The fault of some one of many fixes, from what they are at their worst.
    #[inline]
    pub(super) fn among(
        on_earth: bool,
        earliest: Millis,
        latest: Millis,
        receipt: Receipt,
    ) -> Option<Self> {
        let latest_allowed = if receipt.clock_trusted {
            receipt.at + FUTURE_ALLOWED
        } else {
            LATEST
        };
        if !on_earth {
            Some(Self::BadCoordinates)
        } else if earliest < EARLIEST {
            Some(Self::ImplausibleTime)
        } else if latest > latest_allowed {
            Some(Self::FutureTime)
        } else {
            None
        }
    }

    pub(crate) fn reason(self) -> &'static str {
        match self {
            Self::BadCoordinates => "bad_coordinates",
            Self::ImplausibleTime => "implausible_time",
            Self::FutureTime => "future_time",
        }
    }
}
