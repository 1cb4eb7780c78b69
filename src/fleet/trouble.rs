//! What can keep a tracker's positions from the map, and what to tell its installer.

use serde::Serialize;
use utoipa::ToSchema;

/// Details quote what trackers send, and many are kept in memory.
const MOST_DETAIL_CHARS: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Cause {
    WrongPort,
    UnknownProtocol,
    NothingSent,
    NoId,
    UnknownId,
    MissingToken,
    TlsFailed,
    BadChecksum,
    CorruptMessage,
    UnsupportedMessage,
    UnreadableMessage,
    NoRoom,
    NoLock,
    NoPosition,
    WrongClock,
    OldPositions,
    Silent,
}

impl Cause {
    /// It keeps the sender out altogether, so any sound message shows that it has been mended.
    pub(super) fn keeps_out(self) -> bool {
        matches!(
            self,
            Self::WrongPort | Self::NoId | Self::MissingToken | Self::TlsFailed
        )
    }

    fn advice(self) -> &'static str {
        match self {
            Self::UnknownProtocol => {
                "Trackyard does not know this protocol. If the sender is a tracker, choose another \
                 protocol in it, or put Traccar in front."
            }
            Self::NothingSent => {
                "It connected and sent nothing, as a port scanner does, or a tracker with a weak signal."
            }
            Self::NoId => "It gave no id: a tracker must log in, and a phone must name its device.",
            Self::MissingToken => {
                "Its token is missing or wrong. Give it one from `trackyard token create --scope ingest`."
            }
            Self::TlsFailed => {
                "This port speaks HTTPS. The sender must use https://, and trust the server's certificate."
            }
            Self::BadChecksum => {
                "Messages from it have wrong checksums, and are dropped. If that goes on, suspect \
                 its firmware or a gateway on the way."
            }
            Self::CorruptMessage => "Its messages are corrupt, and are dropped.",
            Self::UnsupportedMessage => {
                "It sends messages that this release does not decode. They are kept, for \
                 `trackyard dlq replay` after an upgrade."
            }
            Self::UnreadableMessage => {
                "It sends messages that cannot be read or stored. `trackyard dlq list` shows them."
            }
            Self::NoRoom => "The server had no room for its fixes: see `trackyard status`.",
            Self::NoLock => {
                "It has no GPS lock. Give its antenna a view of the sky, and wait a few minutes."
            }
            Self::NoPosition => {
                "It is in contact, but sends no position. It may have no GPS lock, or be asleep \
                 while parked."
            }
            // Their details say all.
            Self::WrongPort
            | Self::UnknownId
            | Self::WrongClock
            | Self::OldPositions
            | Self::Silent => "",
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Trouble {
    pub cause: Cause,
    detail: String,
}

impl Trouble {
    pub(crate) fn new(cause: Cause) -> Self {
        let detail = String::new();
        Self { cause, detail }
    }

    /// For a cause whose advice depends on the case.
    pub(crate) fn explained(cause: Cause, explanation: String) -> Self {
        Self {
            cause,
            detail: explanation,
        }
    }

    /// `example` is what was wrong the last time.
    pub(crate) fn such_as(cause: Cause, example: &str) -> Self {
        // Advice has its commands in backticks, and a sender must not be able to add one.
        let example = format!("{example:.MOST_DETAIL_CHARS$}").replace('`', "'");
        Self::explained(cause, format!("Last error: {example}."))
    }

    /// In plain words.
    pub(crate) fn advice(&self) -> String {
        let advice = format!("{} {}", self.cause.advice(), self.detail);
        advice.trim().to_owned()
    }
}
