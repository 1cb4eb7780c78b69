//! Recent attempts that came to nothing. They are not stored.

use std::net::IpAddr;

use foldhash::HashMap;
use parking_lot::Mutex;

use super::Peer;
use crate::fix::Millis;
use crate::fleet::{Cause, Trouble};

/// Past this, the older half is forgotten.
const MOST_KEPT: usize = 1000;
/// Enough to tell a protocol by, and too few to hold a position.
const SHOWN_TEXT_BYTES: usize = 20;
const SHOWN_BINARY_BYTES: usize = 10;

/// Attempts that share this are counted together, whichever port they come from.
#[derive(PartialEq, Eq, Hash)]
struct Likeness {
    host: IpAddr,
    listener: &'static str,
    cause: Cause,
    device: Option<String>,
}

/// As the last of them was.
#[derive(Clone)]
pub(crate) struct Attempts {
    pub peer: Peer,
    pub device: Option<String>,
    pub trouble: Trouble,
    pub first_bytes: Vec<u8>,
    pub count: u64,
    pub first: Millis,
    pub last: Millis,
    /// Orders them, whatever the clock does.
    number: u64,
}

#[derive(Default)]
struct Log {
    attempts: HashMap<Likeness, Attempts>,
    last_number: u64,
}

#[derive(Default)]
pub(crate) struct FailedConnections(Mutex<Log>);

impl FailedConnections {
    pub(super) fn add(&self, peer: Peer, device: Option<&str>, trouble: Trouble, opening: &[u8]) {
        let now = Millis::now();
        let device = device.map(str::to_owned);
        let likeness = Likeness {
            host: peer.address.ip(),
            listener: peer.listener,
            cause: trouble.cause,
            device: device.clone(),
        };
        let mut log = self.0.lock();
        let earlier = log.attempts.remove(&likeness);
        if log.attempts.len() >= MOST_KEPT {
            let mut numbers: Vec<_> = log.attempts.values().map(|kept| kept.number).collect();
            let (_, median, _) = numbers.select_nth_unstable(MOST_KEPT / 2);
            log.attempts.retain(|_, kept| kept.number >= *median);
        }
        log.last_number += 1;
        let attempts = Attempts {
            peer,
            device,
            trouble,
            first_bytes: without_secrets(opening).to_vec(),
            count: 1 + earlier.as_ref().map_or(0, |earlier| earlier.count),
            first: earlier.map_or(now, |earlier| earlier.first),
            last: now,
            number: log.last_number,
        };
        log.attempts.insert(likeness, attempts);
    }

    /// The latest first.
    pub(crate) fn all(&self) -> Vec<Attempts> {
        let mut all: Vec<_> = self.0.lock().attempts.values().cloned().collect();
        all.sort_unstable_by_key(|attempts| std::cmp::Reverse(attempts.number));
        all
    }

    pub(crate) fn forget(&self, device: &str) {
        let attempts = &mut self.0.lock().attempts;
        attempts.retain(|likeness, _| likeness.device.as_deref() != Some(device));
    }
}

/// In text, a token may follow a `?`, and a password a `;`.
fn without_secrets(opening: &[u8]) -> &[u8] {
    let start = &opening[..opening.len().min(SHOWN_TEXT_BYTES)];
    let is_text = |byte: &u8| byte.is_ascii_graphic() || byte.is_ascii_whitespace();
    let text_len = start.iter().take_while(|byte| is_text(byte)).count();
    let secret = start[..text_len]
        .iter()
        .position(|byte| matches!(byte, b'?' | b';'));
    let shown = secret.map_or(text_len.max(SHOWN_BINARY_BYTES), |at| at + 1);
    &start[..shown.min(start.len())]
}
