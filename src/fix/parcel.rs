//! What a decoder makes of some input: the fixes that it could read and the parts that it could not.

use serde::{Deserialize, Serialize};

use super::Batch;

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Parcel {
    pub batch: Batch,
    pub unreadable: Vec<Unreadable>,
}

impl Parcel {
    pub(crate) fn is_empty(&self) -> bool {
        self.batch.is_empty() && self.unreadable.is_empty()
    }
}

/// A row or packet that could not be read, with what is needed to try again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Unreadable {
    pub source: Source,
    pub device: Option<String>,
    pub reason: String,
    pub message: String,
    pub line: Option<u64>,
    #[serde(with = "serde_bytes")]
    pub raw: Vec<u8>,
    /// For the decoder alone: a file's header and options, say.
    pub context: String,
}

/// The reason for a sound message of a kind that is not decoded.
const UNSUPPORTED: &str = "unsupported_message";
/// The reason for the parts of a message whose others are still awaited.
const UNFINISHED: &str = "unfinished_message";

impl Unreadable {
    /// `what` is that kind.
    pub(crate) fn unsupported(
        source: Source,
        device: Option<String>,
        what: &str,
        raw: &[u8],
    ) -> Self {
        Self {
            reason: UNSUPPORTED.to_owned(),
            ..Self::packet(source, device, format!("{what} is not supported"), raw)
        }
    }

    pub(crate) fn is_unsupported(&self) -> bool {
        self.reason == UNSUPPORTED
    }

    pub(crate) fn into_unfinished(self) -> Self {
        Self {
            reason: UNFINISHED.to_owned(),
            ..self
        }
    }

    pub(crate) fn is_unfinished(&self) -> bool {
        self.reason == UNFINISHED
    }

    pub(crate) fn packet(
        source: Source,
        device: Option<String>,
        message: String,
        raw: &[u8],
    ) -> Self {
        Self {
            source,
            device,
            reason: "unreadable_packet".to_owned(),
            message,
            line: None,
            raw: raw.to_vec(),
            context: String::new(),
        }
    }
}

/// How a fix came in: from a file, from a program or a depot, or by one of the protocols. The number is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Source(pub u8);

impl Source {
    pub(crate) const IMPORT: Self = Self(0);
    pub(crate) const HTTP: Self = Self(1);
    /// Forwarded by another Trackyard.
    pub(crate) const DEPOT: Self = Self(255);

    /// Whether the device itself is speaking, with its own clock, rather than a file or a program.
    pub(crate) fn is_tracker(self) -> bool {
        !matches!(self, Self::IMPORT | Self::HTTP | Self::DEPOT)
    }
}
