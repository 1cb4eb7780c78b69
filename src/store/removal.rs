//! Removes fixes in two steps. A tombstone hides them at once. A purge then takes them off the disk:
//! old days as whole files, and the rest by rewriting the files that hold them.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use serde::{Deserialize, Serialize};

use super::entry::Entry;
use super::rewrite::Output;
use super::{
    Error, Origin, QueuePosition, Removal, RemovalIdentity, Result, Segment, Selection, Snapshot,
    Store, Tombstone, until_current,
};
use crate::db::Write;
use crate::fix::{Day, Millis, TimeRange};

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Removed {
    pub segments: u64,
    pub fixes: u64,
    pub bytes: u64,
}

fn ends_before(segment: &Segment, day: Day) -> bool {
    segment.entry.last_time.day() < day
}

impl Store {
    /// Whether a purge of the days before `day` would change any segment.
    pub(crate) fn has_segments_before(&self, day: Day) -> bool {
        let can_be_cut =
            |segment: &Segment| segment.entry.first_time.day() < day && !segment.is_damaged();
        self.contents()
            .segments()
            .any(|segment| ends_before(segment, day) || can_be_cut(segment))
    }

    /// What there is before a day: whole files, and the fixes in heads and in files that go on past it.
    pub(crate) fn prunable(&self, before: Day) -> Result<Removed> {
        let old = Selection::all(TimeRange {
            from: Millis::MIN,
            to: before.range().from,
        });
        until_current(|| {
            let contents = self.contents();
            let (whole, others): (Vec<_>, Vec<_>) = contents
                .segments()
                .cloned()
                .partition(|segment| ends_before(segment, before));
            let in_whole_files: u64 = whole.iter().map(|segment| segment.entry.rows).sum();
            let elsewhere =
                Snapshot::of(&self.files, contents.heads().cloned(), &others).count(&old)?;
            let bytes = whole.iter().map(|segment| segment.entry.bytes).sum();
            Ok(Removed {
                segments: whole.len() as u64,
                fixes: in_whole_files + elsewhere,
                bytes,
            })
        })
    }

    /// From now on no scan returns what it covers. It is durable once the tombstones are saved.
    pub(crate) fn add_tombstone(
        &self,
        removal: Removal,
        identity: RemovalIdentity,
        queue: QueuePosition,
    ) {
        // Under the tombstones' lock, so that a file with a later number is from a scan that obeyed it.
        self.files.tombstones.change(|all| {
            all.add(
                removal,
                identity,
                self.files.next_id.load(Ordering::SeqCst),
                queue,
            )
        });
        self.files.generations.change_everything();
    }

    /// Takes what a tombstone covers out of the segments. Whole files go first, which needs no free
    /// space. Damaged ones cannot be rewritten, but a repair obeys the tombstone.
    pub(crate) fn purge(&self, tombstone: &Tombstone) -> Result<()> {
        let Some(selection) = tombstone.removal.selection() else {
            return Ok(());
        };
        let _rewriting = self.rewriting.lock();
        let is_covered = |entry: &Entry| {
            tombstone.covers(Origin::Segment(entry.id)) && entry.may_hold(&selection)
        };
        let goes_whole = |segment: &Arc<Segment>| match tombstone.removal {
            Removal::Days { before } => ends_before(segment, before),
            _ => false,
        };
        let (whole, in_part): (Vec<_>, Vec<_>) = self
            .contents()
            .segments()
            .filter(|segment| is_covered(&segment.entry))
            .cloned()
            .partition(goes_whole);
        if !whole.is_empty() {
            self.commit_segments(Vec::new(), &whole, Write::default(), |_| ())?;
        }
        if whole.iter().any(|segment| segment.is_damaged()) {
            // Cached answers say that they are incomplete for want of it.
            self.files.generations.change_everything();
        }
        self.delete_unlisted(is_covered)?;
        for segment in in_part {
            match self.rewrite_if_it_holds(segment, &selection) {
                Err(Error::Damaged(_)) => {}
                rewritten => rewritten?,
            }
        }
        self.delete_unlisted(is_covered)
    }

    fn rewrite_if_it_holds(&self, segment: Arc<Segment>, selection: &Selection) -> Result<()> {
        let output = Output {
            partition: segment.entry.partition,
            level: segment.entry.level.max(1),
            keep: None,
        };
        let inputs = vec![segment];
        let held = until_current(|| {
            Snapshot::of(&self.files, None, &inputs)
                .with_removed_fixes()
                .count(selection)
        })?;
        if held > 0 {
            self.replace(inputs, output)
        } else {
            Ok(())
        }
    }
}
