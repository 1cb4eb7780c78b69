//! The secrets of tokens, sessions and share links.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::fleet::Checked;

/// A secret is 192 random bits, so a fast hash is enough.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct SecretHash([u8; 32]);

impl SecretHash {
    pub(super) fn of(secret: &str) -> Self {
        Self(Sha256::digest(secret).into())
    }

    /// What lists show, and what its record is stored under.
    pub(super) fn id(&self) -> String {
        hex::encode(&self.0[..6])
    }
}

/// The prefix tells people and scanners what a leaked one is.
pub(super) fn new_secret(prefix: &str) -> Checked<String> {
    let mut random = [0; 24];
    getrandom::fill(&mut random).map_err(|error| error.to_string())?;
    Ok(format!("{prefix}_{}", hex::encode(random)))
}
