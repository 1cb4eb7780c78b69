//! What a decoder makes of some input: the fixes that it could read and the parts that it could not.

use std::fmt;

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

impl Unreadable {
    pub(crate) fn packet(source: Source, device: Option<String>, message: String, raw: &[u8]) -> Self {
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

/// How a fix came in. Its position is stored, so new ones go at the end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Source {
    Import,
    Http,
    Teltonika,
    Gt06,
    Wialon,
    OsmAnd,
    OwnTracks,
}

impl Source {
    pub(crate) const ALL: [Self; 7] =
        [Self::Import, Self::Http, Self::Teltonika, Self::Gt06, Self::Wialon, Self::OsmAnd, Self::OwnTracks];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Import => "import",
            Self::Http => "http",
            Self::Teltonika => "teltonika",
            Self::Gt06 => "gt06",
            Self::Wialon => "wialon",
            Self::OsmAnd => "osmand",
            Self::OwnTracks => "owntracks",
        }
    }

    /// Whether the device itself is speaking, with its own clock, rather than a file or a program.
    pub(crate) fn is_tracker(self) -> bool {
        !matches!(self, Self::Import | Self::Http)
    }

    /// Whether its trackers are often set to a time zone, which the protocol does not state.
    pub(crate) fn may_send_local_time(self) -> bool {
        self == Self::Gt06
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
