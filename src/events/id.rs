//! An event's id. It holds the time and a hash of the device, so that an event can be found by it
//! though nothing is stored.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::fix::Millis;
use crate::report::events::Event;

const TIME_BYTES: usize = 6;
const DEVICE_BYTES: usize = 2;
const CAUSE_BYTES: usize = 4;
const BYTES: usize = TIME_BYTES + DEVICE_BYTES + CAUSE_BYTES;

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    utoipa::ToSchema,
)]
#[serde(try_from = "String", into = "String")]
#[schema(value_type = String)]
pub(crate) struct EventId(pub(super) [u8; BYTES]);

impl EventId {
    pub(crate) fn of(device: &str, event: &Event) -> Self {
        let (kind, names) = event.cause();
        let names = names.map(Option::unwrap_or_default).join("\0");
        let cause = format!("{device}\0{}\0{names}", kind.name());
        let parts = [
            &event.time.get().to_be_bytes()[8 - TIME_BYTES..],
            &Sha256::digest(device)[..DEVICE_BYTES],
            &Sha256::digest(cause)[..CAUSE_BYTES],
        ];
        Self(parts.concat().try_into().expect("the parts add up"))
    }

    /// For an event whose own id another has kept, having been shifted away from its time.
    pub(crate) fn next(mut self) -> Self {
        self.0[BYTES - 1] = self.0[BYTES - 1].wrapping_add(1);
        self
    }

    /// The event's, when it was first found.
    pub(crate) fn time(self) -> Millis {
        let bytes = self.0[..TIME_BYTES].iter();
        Millis::new(bytes.fold(0, |ms, byte| (ms << 8) | i64::from(*byte)))
    }

    pub(crate) fn may_be_of(self, device: &str) -> bool {
        self.0[TIME_BYTES..].starts_with(&Sha256::digest(device)[..DEVICE_BYTES])
    }
}

impl fmt::Display for EventId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

impl FromStr for EventId {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut bytes = [0; BYTES];
        hex::decode_to_slice(text, &mut bytes)
            .map(|()| Self(bytes))
            .map_err(|_| format!("{text:?} is no event's id: `trackyard events` shows them"))
    }
}

impl TryFrom<String> for EventId {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<EventId> for String {
    fn from(id: EventId) -> Self {
        id.to_string()
    }
}
