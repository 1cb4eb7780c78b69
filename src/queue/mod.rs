//! The two durable lanes, the thread that commits to them, and what is kept aside from them.
//!
//! - A submitter hears of success only after the fsync that covers all that it submitted.
//! - The commit thread is the only one that adds to a lane or changes the dead letters, so neither
//!   needs a lock across a write.
//! - A lane's records leave it only from the old end, in the write that moves its cursor.

mod checkpoints;
mod commit;
mod dead_letters;
mod held;
mod lane;
mod submission;

pub(crate) use commit::{CommitError, CommitHook, Committed, Committer, LETTERS_PER_COMMIT, Queue};
pub(crate) use dead_letters::{DeadLetters, Letter, LetterId, Payload, count_dropped_unsupported};
pub(crate) use held::{Held, HeldBatch};
pub(crate) use lane::{Lane, LaneSettings, LaneState, Offset, Overflow, Record};
pub(crate) use submission::Submission;
