//! One lane and its head: append a batch, seal, trim. Each is one step that is safe to repeat.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use parking_lot::Mutex;

use super::split_retry::split_retry;
use super::{Error, LaneReader, Settings};
use crate::db::Write;
use crate::fix::{LaneId, Packed};
use crate::queue::{LETTERS_PER_COMMIT, Lane, Letter, Offset, Overflow, Queue, Record, Submission};
use crate::store::{self, Origin, Removal, Store};

/// A batch ends once its fixes would take this much unpacked, however few they are.
const BATCH_BYTES: usize = 2 << 20;

struct Appending {
    /// Refusals up to here are dead letters already, or were until an operator purged them.
    judged: Offset,
    /// The end of a batch that is in the head, and of which some letters are not committed yet.
    unfinished: Option<Offset>,
    refused: Vec<Refused>,
}

struct Refused {
    /// The lane up to and including the fix.
    through: Offset,
    letter: Letter,
}

pub(super) struct Pipe {
    queue: Arc<Queue>,
    store: Arc<Store>,
    reader: Arc<dyn LaneReader>,
    lane: LaneId,
    settings: Settings,
    appending: Mutex<Appending>,
    /// The cursor that the frozen head will bring, if there is one. Held while sealing.
    frozen: Mutex<Option<Offset>>,
    /// When the oldest record that is written but not trimmed was written.
    unsealed_since: Mutex<Option<Instant>>,
    dropped: AtomicU64,
}

impl Pipe {
    pub(super) fn open(
        queue: Arc<Queue>,
        store: Arc<Store>,
        reader: Arc<dyn LaneReader>,
        lane: LaneId,
        settings: Settings,
    ) -> Result<Self, Error> {
        let appending = Appending {
            judged: queue.lanes[lane].judged()?,
            unfinished: None,
            refused: Vec::new(),
        }
        .into();
        Ok(Self {
            queue,
            store,
            reader,
            lane,
            settings,
            appending,
            frozen: None.into(),
            unsealed_since: None.into(),
            dropped: 0.into(),
        })
    }

    fn lane(&self) -> &Lane {
        &self.queue.lanes[self.lane]
    }

    pub(super) fn dropped(&self) -> u64 {
        self.dropped.load(Ordering::Relaxed)
    }

    /// Backfill can wait in its lane, so while a seal is slow it does not fill a whole second head.
    pub(super) fn head_is_full(&self) -> bool {
        let limit = self.settings.head_bytes[self.lane];
        let is_halved = self.lane == LaneId::Backfill && self.frozen.is_locked();
        self.store.head_bytes(self.lane) >= if is_halved { limit / 2 } else { limit }
    }

    /// A head seals a little before it is full, so that appends need not wait; on age; and before
    /// the records that it keeps from being trimmed can fill the lane.
    pub(super) fn seal_is_due(&self) -> bool {
        let state = self.lane().state();
        self.store.head_bytes(self.lane) >= self.settings.head_bytes[self.lane] / 8 * 7
            || state.written.bytes - state.cursor.bytes > self.lane().settings.limit_bytes / 4
            || self
                .unsealed_since
                .lock()
                .is_some_and(|since| since.elapsed() >= self.settings.seal_after)
            || self
                .frozen
                .try_lock()
                .is_some_and(|failed| failed.is_some())
    }

    pub(super) fn append_batch(&self) -> Result<(), Error> {
        let mut appending = self.appending.lock();
        let end = match appending.unfinished {
            Some(end) => end,
            None => self.append_records(&mut appending)?,
        };
        appending.unfinished = Some(end);
        self.commit_letters(&mut appending)?;
        appending.unfinished = None;
        self.mark_written(end);
        Ok(())
    }

    /// Returns where the batch ends.
    fn append_records(&self, appending: &mut Appending) -> Result<Offset, Error> {
        let state = self.lane().state();
        let records = self
            .lane()
            .read(state.written, self.settings.batch_fixes, BATCH_BYTES)?;
        if records.is_empty() {
            self.lane().note_gap(state.written.fixes, state.tail, 0)?;
            return Ok(state.tail);
        }
        let mut start = state.written;
        let mut refused = Vec::new();
        for (end, record) in &records {
            let first_fix = end.fixes - record.fixes.len() as u64;
            if first_fix > start.fixes {
                self.lane()
                    .note_gap(start.fixes, *end, record.fixes.len() as u64)?;
            }
            for (row, letter) in self.append_record(*end, record)? {
                let through = Offset {
                    fixes: first_fix + row as u64 + 1,
                    bytes: start.bytes,
                };
                refused.extend(
                    (through.fixes > appending.judged.fixes).then_some(Refused { through, letter }),
                );
            }
            start = *end;
        }
        appending.refused = refused;
        Ok(start)
    }

    /// A few at a time, since live fixes share each commit.
    fn commit_letters(&self, appending: &mut Appending) -> Result<(), Error> {
        while let Some(some) = appending.refused.chunks(LETTERS_PER_COMMIT).next() {
            let judged = some[some.len() - 1].through;
            let kept = some.iter().filter(|refused| !self.is_erased(refused));
            let letters = kept.map(|refused| refused.letter.clone()).collect();
            let mut submission = Submission {
                letters,
                ..Submission::default()
            };
            self.lane().stage_judged(&mut submission.also, judged);
            self.queue.submit_refused(self.lane, submission)?;
            appending.refused.drain(..some.len());
            appending.judged = judged;
        }
        Ok(())
    }

    fn is_erased(&self, Refused { through, letter }: &Refused) -> bool {
        let tombstones = self.store.tombstones().current();
        tombstones.of(letter.device()).iter().any(|tombstone| {
            tombstone.covers(Origin::Record(self.lane, through.fixes))
                && matches!(tombstone.removal, Removal::History { range, .. } if letter.is_in(range))
        })
    }

    /// No letter is between being judged and being committed while this is held.
    pub(super) fn hold(&self) -> impl Drop {
        self.appending.lock()
    }

    /// A refused record is halved down to bundles, and only those that are refused alone are unpacked.
    /// Returns each refused fix's row in the record, with its letter.
    fn append_record(
        &self,
        end: Offset,
        Record { receipt, fixes }: &Record,
    ) -> Result<Vec<(usize, Letter)>, store::Error> {
        let append = |fixes: &Packed| self.store.append(self.lane, end.fixes, fixes, *receipt);
        let mut letters = Vec::new();
        if append(fixes).is_ok() {
            return Ok(letters);
        }
        let bundles: Vec<_> = fixes.split().collect();
        let mut counted_bundles = 0;
        let mut first_row = 0;
        for (refused, _) in split_retry(0..bundles.len(), |some| {
            append(&Packed::joined(bundles[some].iter()))
        }) {
            first_row += bundles[counted_bundles..refused]
                .iter()
                .map(Packed::len)
                .sum::<usize>();
            counted_bundles = refused;
            let batch = bundles[refused].unpack()?;
            for (row, fault) in
                split_retry(0..batch.len(), |rows| append(&Packed::of(&batch, rows)))
            {
                let letter = |span| {
                    (
                        first_row + row,
                        Letter::refused(&batch, &span, fault, receipt.at),
                    )
                };
                letters.extend(batch.spans_in(row..row + 1).map(letter));
            }
        }
        Ok(letters)
    }

    fn mark_written(&self, end: Offset) {
        self.lane().mark_written(end);
        self.unsealed_since.lock().get_or_insert_with(Instant::now);
    }

    /// Under `drop-oldest`, gives up unwritten records until the lane is within its limit.
    pub(super) fn drop_overflow(&self) -> Result<(), Error> {
        let lane = self.lane();
        let appending = self.appending.lock();
        // Queries may have seen what a start replays, and its offsets span records that are long gone.
        if lane.state().written < lane.state().recovered {
            return Ok(());
        }
        while lane.settings.overflow == Overflow::DropOldest
            && lane.state().waiting_bytes() > lane.settings.limit_bytes
            && appending.unfinished.is_none()
        {
            let from = lane.state().written;
            let Some((end, record)) = lane.read(from, 1, 1)?.pop() else {
                break;
            };
            lane.delete_unwritten(from, end)?;
            self.mark_written(end);
            self.dropped
                .fetch_add(record.fixes.len() as u64, Ordering::Relaxed);
            metrics::counter!("trackyard_fixes_dropped_total").increment(record.fixes.len() as u64);
        }
        Ok(())
    }

    /// Returns once all that was written when it was called is in segments and out of the lane.
    pub(super) fn seal(&self) -> Result<(), Error> {
        let mut frozen = self.frozen.lock();
        let target = self.lane().state().written;
        let mut head_has_fixes = self.store.head_bytes(self.lane) > 0;
        while frozen.is_some() || head_has_fixes || self.lane().state().cursor < target {
            let cursor = *frozen.get_or_insert_with(|| {
                head_has_fixes = false;
                self.unsealed_since.lock().take();
                // Read before freezing: the head may hold more than the cursor says, never less.
                let written = self.lane().state().written;
                self.store.freeze(self.lane);
                written
            });
            let segments = self.store.write_frozen(self.lane)?;
            // What was kept back, to be worked out from these records, must be saved before they go.
            // By now the lane's reader has nearly always passed them by itself.
            self.reader.before_trim(self.lane, cursor)?;
            self.queue.checkpoint(Write::default())?;
            let mut trim = Write::default();
            self.lane().stage_trim(&mut trim, cursor);
            self.store.seal(segments, trim)?;
            self.lane().mark_trimmed(cursor);
            *frozen = None;
        }
        Ok(())
    }
}
