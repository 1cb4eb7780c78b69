//! What can go wrong with a file, and with one of its rows.

use std::io;

#[derive(Debug, thiserror::Error)]
pub(crate) enum ReadError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("line {line}: {what} is longer than the limit of {} KiB", super::lines::MAX_BYTES >> 10)]
    TooLong { line: u64, what: &'static str },
    /// The input as a whole cannot be read, or not without a guess.
    #[error("{0}")]
    Refused(String),
}

#[derive(Debug)]
pub(super) enum Problem {
    /// This row is at fault.
    Row(&'static str, String),
    /// Going on would take a guess, and probably the same one for every row.
    NeedsOption(String),
}

impl From<String> for Problem {
    fn from(message: String) -> Self {
        Self::Row("unreadable_row", message)
    }
}

/// Shortens a value for a message, and makes it safe to print.
pub(super) fn quoted(value: &str) -> String {
    match value.char_indices().nth(60) {
        Some((cut, _)) => format!("{:?}…", &value[..cut]),
        None => format!("{value:?}"),
    }
}
