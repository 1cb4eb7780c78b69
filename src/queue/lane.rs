//! One lane: a log of records in a column family, keyed by the offset at which each ends.
//!
//! Three offsets only ever advance, and `cursor <= written <= tail`. Up to `cursor`, fixes are in
//! segments and their records are gone; up to `written`, queries see them; up to `tail`, they are
//! acknowledged. Offsets count fixes and bytes, so depth and size are subtractions.

use std::collections::VecDeque;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use serde::{Deserialize, Serialize};

use crate::db::{self, Db, Family, Write, record};
use crate::fix::{Batch, Day, LaneId, Millis, Packed, Receipt};

#[derive(Clone, Copy, Debug)]
pub(crate) struct LaneSettings {
    pub limit_bytes: u64,
    pub overflow: Overflow,
    /// How long a submission that may wait does so.
    pub gather: Duration,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Overflow {
    #[default]
    Refuse,
    DropOldest,
}

/// All that had entered a lane by some point.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Offset {
    pub fixes: u64,
    pub bytes: u64,
}

impl Offset {
    fn key(self) -> Vec<u8> {
        [self.fixes.to_be_bytes(), self.bytes.to_be_bytes()].concat()
    }

    /// The smallest key after this offset's own.
    fn key_after(self) -> Vec<u8> {
        [&self.key()[..], &[0]].concat()
    }

    fn from_key(key: &[u8]) -> db::Result<Self> {
        match key.as_chunks() {
            ([fixes, bytes], []) => Ok(Self {
                fixes: u64::from_be_bytes(*fixes),
                bytes: u64::from_be_bytes(*bytes),
            }),
            _ => Err(db::Error::Record(
                "a lane's key is not an offset".to_owned(),
            )),
        }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Record {
    pub receipt: Receipt,
    pub fixes: Packed,
}

/// A lane at one instant.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LaneState {
    pub cursor: Offset,
    pub written: Offset,
    pub tail: Offset,
    /// The tail at start-up. Nobody remembers which devices the records before it belong to.
    pub recovered: Offset,
    /// No fix between `written` and `tail` is dated before this.
    pub earliest_unwritten: Millis,
    pub paused: bool,
    /// How many removals need it written even so.
    unpausing: u32,
}

/// Until it is dropped, the lane is written even if it is paused.
pub(crate) struct Unpaused<'a>(&'a Lane);

impl Drop for Unpaused<'_> {
    fn drop(&mut self) {
        self.0.progress.lock().state.unpausing -= 1;
    }
}

impl LaneState {
    pub(crate) fn is_to_be_written(&self) -> bool {
        self.depth() > 0 && (!self.paused || self.unpausing > 0)
    }

    fn assert_ordered(&self) {
        assert!(
            self.cursor <= self.written && self.written <= self.tail,
            "a lane is out of order: {self:?}"
        );
    }

    pub(crate) fn depth(&self) -> u64 {
        self.tail.fixes - self.written.fixes
    }

    pub(crate) fn waiting_bytes(&self) -> u64 {
        self.tail.bytes - self.written.bytes
    }
}

/// The records that are missing from a lane.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Gaps {
    /// Those before this are accounted for: given up under `drop-oldest`, or counted here.
    up_to: Offset,
    /// Until a repair has reported them.
    lost_fixes: u64,
}

struct LaneProgress {
    state: LaneState,
    /// When the fixes up to each count were committed, oldest first, for those not yet written.
    arrivals: VecDeque<(u64, Instant)>,
}

pub(crate) struct Lane {
    pub id: LaneId,
    pub settings: LaneSettings,
    db: Arc<Db>,
    progress: Mutex<LaneProgress>,
    gaps: Mutex<Gaps>,
    changed: Condvar,
}

impl Lane {
    pub(super) fn open(db: Arc<Db>, id: LaneId, settings: LaneSettings) -> db::Result<Self> {
        let cursor: Offset = db
            .get(Family::Meta, meta_key(id, "cursor"))?
            .unwrap_or_default();
        let last = db
            .last_key(family(id))?
            .map(|key| Offset::from_key(&key))
            .transpose()?;
        // `drop-oldest` may have removed the last records, and their offsets must not come again.
        let judged = db
            .get(Family::Meta, meta_key(id, "judged"))?
            .unwrap_or_default();
        let known_gaps: Option<Gaps> = db.get(Family::Meta, meta_key(id, "gaps"))?;
        let tail = last
            .unwrap_or_default()
            .max(cursor)
            .max(judged)
            .max(known_gaps.unwrap_or_default().up_to);
        // Format 2 did not note what `drop-oldest` gave up, so any gap that it left may be that.
        let gaps = known_gaps.unwrap_or(Gaps {
            up_to: tail,
            lost_fixes: 0,
        });
        let earliest_unwritten = if tail > cursor {
            Millis::MIN
        } else {
            Millis::MAX
        };
        let state = LaneState {
            cursor,
            written: cursor,
            tail,
            recovered: tail,
            earliest_unwritten,
            paused: false,
            unpausing: 0,
        };
        let arrivals = (tail > cursor)
            .then(|| (tail.fixes, Instant::now()))
            .into_iter()
            .collect();
        let progress = Mutex::new(LaneProgress { state, arrivals });
        let lane = Self {
            id,
            settings,
            db,
            progress,
            gaps: gaps.into(),
            changed: Condvar::new(),
        };
        if known_gaps.is_none() {
            lane.change_gaps(Write::default(), |_| ())?;
        }
        Ok(lane)
    }

    pub(crate) fn state(&self) -> LaneState {
        self.progress.lock().state
    }

    /// How long the oldest fix that queries cannot see has waited.
    pub(crate) fn age(&self) -> Duration {
        self.progress
            .lock()
            .arrivals
            .front()
            .map_or(Duration::ZERO, |(_, at)| at.elapsed())
    }

    pub(crate) fn is_full(&self) -> bool {
        let state = self.state();
        let limit = self.settings.limit_bytes;
        match self.settings.overflow {
            Overflow::Refuse => state.tail.bytes - state.cursor.bytes >= limit,
            // The writer makes the room, so this is reached only when it cannot keep up.
            Overflow::DropOldest => state.waiting_bytes() / 2 >= limit,
        }
    }

    pub(crate) fn set_paused(&self, paused: bool) {
        self.progress.lock().state.paused = paused;
        self.wake();
    }

    pub(crate) fn unpause_for_now(&self) -> Unpaused<'_> {
        self.progress.lock().state.unpausing += 1;
        self.wake();
        Unpaused(self)
    }

    pub(crate) fn wake(&self) {
        self.changed.notify_all();
    }

    /// Waits for `ready`, for [`Self::wake`] or for `timeout`, whichever comes first.
    pub(crate) fn wait(&self, timeout: Duration, ready: impl Fn(&LaneState) -> bool) -> LaneState {
        let mut progress = self.progress.lock();
        if !ready(&progress.state) {
            self.changed.wait_for(&mut progress, timeout);
        }
        progress.state
    }

    /// Stages a record at the tail, and returns the tail to publish once the write has succeeded.
    pub(super) fn stage_append(&self, write: &mut Write, record: &Record) -> Offset {
        let tail = self.state().tail;
        let encoded = record::positional_uncompressed(record);
        let end = Offset {
            fixes: tail.fixes + record.fixes.len() as u64,
            bytes: tail.bytes + encoded.len() as u64,
        };
        write.put_encoded(family(self.id), end.key(), encoded);
        end
    }

    pub(super) fn publish(&self, tail: Offset, earliest: Millis) {
        let mut progress = self.progress.lock();
        progress.state.tail = tail;
        progress.state.earliest_unwritten = progress.state.earliest_unwritten.min(earliest);
        progress.state.assert_ordered();
        // The longer the lane has waited, the coarser the entries, so there are never many.
        let grain = progress
            .arrivals
            .front()
            .map_or(Duration::ZERO, |(_, at)| at.elapsed() / 100);
        match progress.arrivals.back_mut() {
            Some((fixes, at)) if at.elapsed() < grain => *fixes = tail.fixes,
            _ => progress.arrivals.push_back((tail.fixes, Instant::now())),
        }
        drop(progress);
        self.wake();
    }

    /// Reads the records after `from`, each with its end, until they hold `fixes`, or `bytes` unpacked.
    pub(crate) fn read(
        &self,
        from: Offset,
        fixes: u64,
        bytes: usize,
    ) -> db::Result<Vec<(Offset, Record)>> {
        let mut records = Vec::new();
        let mut weight = 0;
        let bound = self.state().tail.key_after();
        self.db.scan(
            family(self.id),
            &from.key_after(),
            Some(&bound),
            |key, value| {
                let end = Offset::from_key(key)?;
                let record = record::decode::<Record>(value)?;
                weight += record.fixes.weight();
                records.push((end, record));
                let enough = end.fixes - from.fixes >= fixes || weight >= bytes;
                Ok(if enough {
                    ControlFlow::Break(())
                } else {
                    ControlFlow::Continue(())
                })
            },
        )?;
        Ok(records)
    }

    /// Counts the fixes of days before `day` that queries cannot see yet.
    pub(crate) fn count_unwritten_before(&self, day: Day) -> db::Result<u64> {
        let state = self.state();
        let mut count = 0;
        if state.earliest_unwritten.day() < day {
            self.db.scan(
                family(self.id),
                &state.written.key_after(),
                Some(&state.tail.key_after()),
                |_, value| {
                    let record: Record = record::decode(value)?;
                    let old = record
                        .fixes
                        .bundles()
                        .filter(|bundle| bundle.latest.day() < day);
                    count += old.map(|bundle| bundle.rows as u64).sum::<u64>();
                    Ok(ControlFlow::Continue(()))
                },
            )?;
        }
        Ok(count)
    }

    pub(crate) fn mark_written(&self, written: Offset) {
        let mut progress = self.progress.lock();
        assert!(
            written >= progress.state.written,
            "the written offset went back"
        );
        progress.state.written = written;
        if written == progress.state.tail {
            progress.state.earliest_unwritten = Millis::MAX;
        }
        progress.state.assert_ordered();
        while progress
            .arrivals
            .front()
            .is_some_and(|(fixes, _)| *fixes <= written.fixes)
        {
            progress.arrivals.pop_front();
        }
    }

    /// Removes the records after `from`, up to the one that ends at `to`.
    pub(crate) fn delete_unwritten(&self, from: Offset, to: Offset) -> db::Result<()> {
        let mut write = Write::default();
        write.delete_range(family(self.id), from.key_after(), to.key_after());
        self.change_gaps(write, |gaps| gaps.up_to = gaps.up_to.max(to))
    }

    /// The writer has found no record from the count `first` until the one of `next_fixes` that ends at `to`.
    pub(crate) fn note_gap(&self, first: u64, to: Offset, next_fixes: u64) -> db::Result<()> {
        let lost = (to.fixes - next_fixes).saturating_sub(first.max(self.gaps.lock().up_to.fixes));
        if lost == 0 {
            return Ok(());
        }
        tracing::error!(
            lane = self.id.name(),
            fixes = lost,
            "acknowledged fixes are missing from a lane"
        );
        self.change_gaps(Write::default(), |gaps| {
            *gaps = Gaps {
                up_to: to,
                lost_fixes: gaps.lost_fixes + lost,
            }
        })
    }

    /// Acknowledged fixes whose records the database has lost.
    pub(crate) fn lost_fixes(&self) -> u64 {
        self.gaps.lock().lost_fixes
    }

    pub(crate) fn forget_lost_fixes(&self) -> db::Result<()> {
        self.change_gaps(Write::default(), |gaps| gaps.lost_fixes = 0)
    }

    fn change_gaps(&self, mut write: Write, change: impl FnOnce(&mut Gaps)) -> db::Result<()> {
        let mut current = self.gaps.lock();
        let mut changed = *current;
        change(&mut changed);
        write.put(Family::Meta, meta_key(self.id, "gaps"), &changed);
        // If a power cut undoes this, it undoes all that follows from it too.
        self.db.commit_unsynced(write)?;
        *current = changed;
        Ok(())
    }

    pub(crate) fn stage_trim(&self, write: &mut Write, cursor: Offset) {
        write.delete_range(
            family(self.id),
            self.state().cursor.key(),
            cursor.key_after(),
        );
        write.put_positional(Family::Meta, meta_key(self.id, "cursor"), &cursor);
    }

    pub(crate) fn mark_trimmed(&self, cursor: Offset) {
        {
            let state = &mut self.progress.lock().state;
            assert!(cursor >= state.cursor, "the cursor went back");
            state.cursor = cursor;
            state.assert_ordered();
        }
        // A record's key is its end, so including the cursor's own key spares the next record.
        if let Err(error) = self.db.drop_files_through(family(self.id), &cursor.key()) {
            tracing::debug!(%error, "trimmed lane files are left for RocksDB's compaction");
        }
    }

    /// Up to where refused fixes have already been made dead letters. It may be inside a record.
    pub(crate) fn judged(&self) -> db::Result<Offset> {
        Ok(self
            .db
            .get(Family::Meta, meta_key(self.id, "judged"))?
            .unwrap_or_default())
    }

    pub(crate) fn stage_judged(&self, write: &mut Write, judged: Offset) {
        write.put_positional(Family::Meta, meta_key(self.id, "judged"), &judged);
    }

    pub(super) fn stage_checkpoint(&self, write: &mut Write, tail: Offset) {
        write.put_positional(Family::Meta, meta_key(self.id, "checkpoint"), &tail);
    }

    /// Visits the fixes that came after the last checkpoint.
    pub(crate) fn since_checkpoint(
        &self,
        mut visit: impl FnMut(&Batch, Receipt),
    ) -> db::Result<()> {
        let checkpoint: Offset = self
            .db
            .get(Family::Meta, meta_key(self.id, "checkpoint"))?
            .unwrap_or_default();
        self.db.scan(
            family(self.id),
            &checkpoint.key_after(),
            None,
            |_, value| {
                let record: Record = record::decode(value)?;
                for bundle in record.fixes.split() {
                    visit(
                        &bundle
                            .unpack()
                            .map_err(|error| db::Error::Record(error.to_string()))?,
                        record.receipt,
                    );
                }
                Ok(ControlFlow::Continue(()))
            },
        )
    }
}

fn family(lane: LaneId) -> Family {
    match lane {
        LaneId::Live => Family::Live,
        LaneId::Backfill => Family::Backfill,
    }
}

fn meta_key(lane: LaneId, what: &str) -> String {
    format!("lane/{}/{what}", lane.name())
}
