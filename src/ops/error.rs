//! Why an operation failed.

use std::io;

use crate::fleet::RegisterError;
use crate::ingest::Refusal;
use crate::queue::CommitError;
use crate::{db, store, writer};

pub(crate) type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    /// The request cannot be granted as it stands.
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    NotFound(String),
    #[error("the limit of {0} {1} has been reached")]
    LimitReached(usize, &'static str),
    /// Whoever asked may not.
    #[error("{0}")]
    Forbidden(String),
    #[error("the removal is not finished; the server keeps trying, or you can run this again: {0}")]
    RemovalUnfinished(Box<Error>),
    #[error("{0}; the fixes are safe in their lane")]
    WriterFailing(String),
    #[error(
        "this depot's session has ended: head office has restarted, or another server has its token"
    )]
    SessionEnded,
    #[error("nobody is waiting for it any more")]
    Abandoned,
    #[error(transparent)]
    Register(#[from] RegisterError),
    #[error(transparent)]
    NoRoom(#[from] Refusal),
    #[error(transparent)]
    Commit(#[from] CommitError),
    #[error(transparent)]
    Writer(#[from] writer::Error),
    #[error(transparent)]
    Store(#[from] store::Error),
    #[error(transparent)]
    Database(#[from] db::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Json(#[from] serde_json::Error),
}

impl Error {
    /// Whether it was only cut short by the server's stop.
    pub(crate) fn is_stopping(&self) -> bool {
        match self {
            Self::RemovalUnfinished(cause) => cause.is_stopping(),
            other => matches!(other, Self::Store(store::Error::Stopping)),
        }
    }
}
