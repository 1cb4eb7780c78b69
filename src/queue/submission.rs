//! What is handed to the commit thread, and how much of its room that takes.

use super::{Letter, LetterId};
use crate::db::Write;
use crate::fix::Packed;

/// What may wait in each lane's channel, in packed bytes. Nothing else bounds the channels.
pub(super) const WAITING_BYTES: usize = 16 << 20;
/// A small packet costs the event loop as much as one of this size.
const LEAST_COST_BYTES: usize = 512;
/// A letter costs the commit thread a hash, a look-up and two keys, however small it is.
pub(super) const LETTER_COST_BYTES: usize = 1024;

/// Everything in one submission is committed in one write.
#[derive(Default)]
pub(crate) struct Submission {
    pub fixes: Packed,
    pub letters: Vec<Letter>,
    pub retired_letters: Vec<LetterId>,
    pub also: Write,
    /// For a tracker's live packet, which may wait for others to share its fsync.
    pub may_wait: bool,
}

impl Submission {
    pub(crate) fn of(fixes: Packed) -> Self {
        Self {
            fixes,
            ..Self::default()
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.fixes.is_empty()
            && self.letters.is_empty()
            && self.retired_letters.is_empty()
            && self.also.is_empty()
    }

    pub(super) fn cost(&self) -> usize {
        // Fixes that pack unusually well must not make one record, and so a head, huge when unpacked.
        let fixes = self.fixes.bytes().max(self.fixes.weight() / 4);
        let added: usize = self
            .letters
            .iter()
            .map(|letter| letter.weight().max(LETTER_COST_BYTES))
            .sum();
        let retired = self.retired_letters.len() * LETTER_COST_BYTES;
        (fixes + added + retired).clamp(LEAST_COST_BYTES, WAITING_BYTES / 2)
    }
}
