//! What could not be read or was refused, kept until an operator replays or purges it.

use std::collections::{HashMap, HashSet};
use std::ops::ControlFlow;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::db::{self, Db, Family, Write, record};
use crate::fix::{Batch, Fault, Millis, Source, Span, TimeRange, Unreadable};

const TALLY: &str = "dead_letters/tally";
const BY_ID: u8 = b'i';
/// The bytes that each device's unsupported messages take.
const BY_DEVICE: u8 = b'd';
const MOST_UNSUPPORTED_BYTES: u64 = 1 << 20;
const BY_FINGERPRINT: u8 = b'f';
/// Keys, and what RocksDB adds to each record.
const OVERHEAD_BYTES: usize = 96;

pub(crate) type LetterId = u64;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Letter {
    pub received: Millis,
    pub payload: Payload,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Payload {
    Refused {
        reason: String,
        message: String,
        device: String,
        source: Source,
        fix: Batch,
    },
    Unreadable(Unreadable),
}

impl Letter {
    /// `span` is the one row of `batch` that has the fault.
    pub(crate) fn refused(batch: &Batch, span: &Span<'_>, fault: Fault, received: Millis) -> Self {
        let mut fix = Batch::default();
        fix.push_span(batch, span);
        let reason = fault.reason().to_owned();
        let message = fault.to_string();
        Self {
            received,
            payload: Payload::Refused {
                reason,
                message,
                device: span.device.to_owned(),
                source: span.source,
                fix,
            },
        }
    }

    pub(crate) fn reason(&self) -> &str {
        let (Payload::Refused { reason, .. } | Payload::Unreadable(Unreadable { reason, .. })) =
            &self.payload;
        reason
    }

    pub(crate) fn message(&self) -> &str {
        let (Payload::Refused { message, .. } | Payload::Unreadable(Unreadable { message, .. })) =
            &self.payload;
        message
    }

    pub(crate) fn source(&self) -> Source {
        let (Payload::Refused { source, .. } | Payload::Unreadable(Unreadable { source, .. })) =
            &self.payload;
        *source
    }

    pub(crate) fn device(&self) -> Option<&str> {
        match &self.payload {
            Payload::Refused { device, .. } => Some(device),
            Payload::Unreadable(part) => part.device.as_deref(),
        }
    }

    pub(crate) fn is_of(&self, device: &str, range: TimeRange) -> bool {
        self.device() == Some(device) && self.is_in(range)
    }

    /// By its fix's own time, or by its receipt if it has none.
    pub(crate) fn is_in(&self, range: TimeRange) -> bool {
        match &self.payload {
            // A time beyond all bounds is stored as the very one that ends this range.
            _ if range == TimeRange::ALL => true,
            Payload::Refused { fix, .. } => fix
                .fixes()
                .points()
                .iter()
                .any(|point| range.contains(point.time)),
            Payload::Unreadable(_) => range.contains(self.received),
        }
    }

    pub(super) fn is_unfinished(&self) -> bool {
        matches!(&self.payload, Payload::Unreadable(part) if part.is_unfinished())
    }

    pub(super) fn weight(&self) -> usize {
        let content = match &self.payload {
            Payload::Refused { fix, .. } => fix.weight(),
            Payload::Unreadable(part) => part.raw.len() + part.context.len(),
        };
        OVERHEAD_BYTES + self.reason().len() + self.message().len() + content
    }

    /// For an unsupported message, the key under which its device's are added up.
    fn allowance_key(&self) -> Option<Vec<u8>> {
        let device = self.device().unwrap_or_default();
        matches!(&self.payload, Payload::Unreadable(part) if part.is_unsupported())
            .then(|| [&[BY_DEVICE], device.as_bytes()].concat())
    }

    /// A resent fix or a file imported twice makes one letter. Unreadable packets have no time of
    /// their own to tell a resend by, so each is kept.
    ///
    /// Fingerprints are stored, so the fields are listed here, and any new one stays out.
    fn fingerprint(&self) -> Option<Vec<u8>> {
        let content = match &self.payload {
            Payload::Refused {
                reason,
                message,
                device,
                source,
                fix,
            } => record::positional_uncompressed(&(0_u8, reason, message, device, source, fix)),
            Payload::Unreadable(Unreadable {
                source: Source::IMPORT,
                device,
                reason,
                message,
                line,
                raw,
                context,
            }) => record::positional_uncompressed(&(
                1_u8,
                Source::IMPORT,
                device,
                reason,
                message,
                line,
                raw,
                context,
            )),
            Payload::Unreadable(_) => return None,
        };
        Some([&[BY_FINGERPRINT], &Sha256::digest(content)[..16]].concat())
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Tally {
    pub count: u64,
    pub bytes: u64,
    /// Also the number of letters that there have ever been.
    pub last_id: LetterId,
}

pub(crate) struct DeadLetters {
    db: Arc<Db>,
    limit_bytes: u64,
    tally: Mutex<Tally>,
}

impl DeadLetters {
    pub(super) fn open(db: Arc<Db>, limit_bytes: u64) -> db::Result<Self> {
        let tally = Mutex::new(db.get(Family::Meta, TALLY)?.unwrap_or_default());
        Ok(Self {
            db,
            limit_bytes,
            tally,
        })
    }

    pub(crate) fn tally(&self) -> Tally {
        *self.tally.lock()
    }

    /// 1 at the limit.
    pub(crate) fn fullness(&self) -> f64 {
        self.tally().bytes as f64 / self.limit_bytes.max(1) as f64
    }

    /// Visits the letters from `first` on, oldest first.
    pub(crate) fn scan(
        &self,
        first: LetterId,
        mut visit: impl FnMut(LetterId, Letter) -> ControlFlow<()>,
    ) -> db::Result<()> {
        self.db
            .scan(Family::DeadLetters, &id_key(first), None, |key, value| {
                let id = key.last_chunk().map_or(0, |id| u64::from_be_bytes(*id));
                Ok(visit(id, record::decode(value)?))
            })
    }

    #[cfg(test)]
    pub(crate) fn assert_allowances_add_up(&self) {
        let mut summed = HashMap::new();
        let add = |_, letter: Letter| {
            if let Some(key) = letter.allowance_key() {
                *summed.entry(key).or_default() += letter.weight() as u64;
            }
            ControlFlow::Continue(())
        };
        self.scan(0, add).unwrap();
        let mut stored = HashMap::new();
        let note =
            |device: &[u8], bytes: u64| _ = stored.insert([&[BY_DEVICE], device].concat(), bytes);
        self.db
            .each(Family::DeadLetters, &[BY_DEVICE], note)
            .unwrap();
        assert_eq!(stored, summed);
    }

    pub(super) fn edit(&self) -> Edit<'_> {
        Edit {
            letters: self,
            tally: self.tally(),
            added: HashSet::new(),
            removed: HashSet::new(),
            unsupported_bytes: HashMap::new(),
            reasons: Vec::new(),
        }
    }
}

/// The changes of one commit, which the database cannot show until it is written.
pub(super) struct Edit<'a> {
    letters: &'a DeadLetters,
    tally: Tally,
    added: HashSet<Vec<u8>>,
    removed: HashSet<Vec<u8>>,
    unsupported_bytes: HashMap<Vec<u8>, u64>,
    reasons: Vec<String>,
}

pub(crate) fn count_dropped_unsupported() {
    metrics::counter!("trackyard_unsupported_dropped_total").increment(1);
}

impl Edit<'_> {
    /// Says whether the device's unsupported messages stay within their bound. If not, it changes nothing.
    fn change_unsupported(&mut self, write: &mut Write, key: Vec<u8>, by: i64) -> db::Result<bool> {
        let before = match self.unsupported_bytes.get(&key) {
            Some(bytes) => *bytes,
            None => self.letters.db.get(Family::DeadLetters, &key)?.unwrap_or(0),
        };
        let bytes = before.saturating_add_signed(by);
        match bytes {
            0 => write.delete(Family::DeadLetters, key.clone()),
            1..=MOST_UNSUPPORTED_BYTES => write.put(Family::DeadLetters, key.clone(), &bytes),
            _ => return Ok(false),
        }
        self.unsupported_bytes.insert(key, bytes);
        Ok(true)
    }

    pub(super) fn add(&mut self, write: &mut Write, letter: &Letter) -> db::Result<()> {
        if let Some(key) = letter.allowance_key()
            && !self.change_unsupported(write, key, letter.weight() as i64)?
        {
            count_dropped_unsupported();
            return Ok(());
        }
        if let Some(key) = letter.fingerprint() {
            let stored = !self.removed.contains(&key)
                && self
                    .letters
                    .db
                    .get::<()>(Family::DeadLetters, &key)?
                    .is_some();
            if stored || !self.added.insert(key.clone()) {
                return Ok(());
            }
            write.put(Family::DeadLetters, key, &());
        }
        self.tally.last_id += 1;
        self.tally.count += 1;
        self.tally.bytes += letter.weight() as u64;
        if !letter.is_unfinished() {
            self.reasons.push(letter.reason().to_owned());
        }
        write.put(Family::DeadLetters, id_key(self.tally.last_id), letter);
        Ok(())
    }

    pub(super) fn last_id(&self) -> LetterId {
        self.tally.last_id
    }

    pub(super) fn remove(&mut self, write: &mut Write, id: LetterId) -> db::Result<()> {
        let Some(letter) = self
            .letters
            .db
            .get::<Letter>(Family::DeadLetters, id_key(id))?
        else {
            return Ok(());
        };
        if self.removed.insert(id_key(id)) {
            self.tally.count -= 1;
            self.tally.bytes = self.tally.bytes.saturating_sub(letter.weight() as u64);
            write.delete(Family::DeadLetters, id_key(id));
            if let Some(key) = letter.allowance_key() {
                self.change_unsupported(write, key, -(letter.weight() as i64))?;
            }
            if let Some(key) = letter.fingerprint() {
                write.delete(Family::DeadLetters, key.clone());
                self.removed.insert(key);
            }
        }
        Ok(())
    }

    pub(super) fn stage_tally(&self, write: &mut Write) {
        if self.tally != self.letters.tally() {
            write.put_positional(Family::Meta, TALLY, &self.tally);
        }
    }

    pub(super) fn publish(self) {
        *self.letters.tally.lock() = self.tally;
        for reason in self.reasons {
            metrics::counter!("trackyard_dead_letters_total", "reason" => reason).increment(1);
        }
    }
}

fn id_key(id: LetterId) -> Vec<u8> {
    [&[BY_ID][..], &id.to_be_bytes()].concat()
}
