//! Passwords, hashed with Argon2id. A hash takes 19 MiB and tens of milliseconds, so callers take turns.

use argon2::{Argon2, PasswordHasher, PasswordVerifier};
use hmac::{Hmac, KeyInit, Mac};
use serde::{Deserialize, Serialize};
use sha2::Sha256;
use utoipa::ToSchema;

use super::secret::new_secret;
use crate::fleet::Checked;

const FEWEST_CHARACTERS: usize = 8;
const MOST_CHARACTERS: usize = 256;

/// It has no `Debug` or `Display`, so that it cannot stray into a log.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(transparent)]
#[schema(value_type = String, format = Password)]
pub(crate) struct Password(String);

impl From<String> for Password {
    fn from(text: String) -> Self {
        Self(text)
    }
}

impl Password {
    pub(crate) fn hash(&self) -> Checked<PasswordHash> {
        if !(FEWEST_CHARACTERS..=MOST_CHARACTERS).contains(&self.0.chars().count()) {
            return Err(format!(
                "a password has {FEWEST_CHARACTERS} to {MOST_CHARACTERS} characters"
            ));
        }
        if self.0.chars().any(char::is_control) {
            return Err(
                "a password has no control character, since no browser could send it".to_owned(),
            );
        }
        let hash = Argon2::default().hash_password(self.0.as_bytes());
        let hash = hash.map_err(|error| error.to_string())?;
        Ok(PasswordHash(hash.to_string()))
    }

    /// It takes as long with no hash, so that the time does not tell whether a user exists.
    pub(crate) fn matches(&self, hash: Option<&PasswordHash>) -> bool {
        let password = self.0.as_bytes();
        let Some(PasswordHash(stored)) = hash else {
            _ = std::hint::black_box(Argon2::default().hash_password(password));
            return false;
        };
        let verifies = |parsed| Argon2::default().verify_password(password, &parsed).is_ok();
        argon2::PasswordHash::new(stored).is_ok_and(verifies)
    }
}

/// In the PHC format, with its salt and costs.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct PasswordHash(String);

impl PasswordHash {
    /// Shows later that a browser has once known this password. It opens nothing.
    pub(crate) fn new_browser_mark(&self) -> Checked<String> {
        let id = new_secret("tkb")?;
        let signature = self.signing(&id).finalize().into_bytes();
        Ok(format!("{id}.{}", hex::encode(signature)))
    }

    /// The browser's id, if this password made its mark.
    pub(crate) fn recognise<'a>(&self, mark: &'a str) -> Option<&'a str> {
        let (id, signature) = mark.split_once('.')?;
        let signature = hex::decode(signature).ok()?;
        self.signing(id).verify_slice(&signature).ok()?;
        Some(id)
    }

    fn signing(&self, id: &str) -> Hmac<Sha256> {
        let keyed = Hmac::<Sha256>::new_from_slice(self.0.as_bytes());
        keyed.expect("a key may have any length").chain_update(id)
    }
}
