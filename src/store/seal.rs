//! Turns a head into segments.

use std::collections::{BTreeMap, BTreeSet};

use super::entry::Partition;
use super::manifest::NewSegment;
use super::rewrite::Output;
use super::{Result, Snapshot, Store};
use crate::db::Write;
use crate::fix::{Day, LaneId};

/// A head with more days than this gives files only to those that have enough fixes.
const FEW_DAYS: usize = if cfg!(test) { 3 } else { 64 };
/// More than a broken clock puts into one day, and fewer than any real journey does.
pub(super) const FIXES_WORTH_A_FILE: u64 = if cfg!(test) { 4 } else { 16 };

/// A frozen head's files, which are not listed yet.
pub(crate) struct WrittenHead {
    lane: LaneId,
    added: Vec<NewSegment>,
}

impl Store {
    /// Starts a new head. The old one stays visible until [`Self::seal`] succeeds, and until then
    /// this must not be called again.
    pub(crate) fn freeze(&self, lane: LaneId) {
        let _appending = self.appending[lane].lock();
        self.change(|contents| {
            let frozen = std::mem::take(&mut contents.open[lane]);
            assert!(
                contents.frozen[lane].replace(frozen).is_none(),
                "a frozen head would be lost"
            );
        });
    }

    /// The first half of a seal. After a failure of either, begin again here.
    pub(crate) fn write_frozen(&self, lane: LaneId) -> Result<WrittenHead> {
        self.files.db.probe()?;
        let frozen = self.contents().frozen[lane]
            .clone()
            .expect("`freeze` comes first");
        let days = frozen.fixes_by_day();
        let attribute_counts = frozen.attribute_counts()?;
        let own_files = days_worth_a_file(&days);
        let is_undated = |day: Day| !own_files.contains(&day);
        let undated = Output {
            partition: Partition::Undated,
            level: 0,
            keep: Some(&is_undated),
        };
        let outputs = own_files.iter().map(|day| Output {
            partition: Partition::Day(*day),
            level: 0,
            keep: None,
        });

        let sources = Snapshot::of(&self.files, Some(frozen), &[]);
        let mut added = Vec::new();
        for output in outputs.chain((own_files.len() < days.len()).then_some(undated)) {
            self.write_pieces(&sources, &attribute_counts, &output, |piece, _| {
                added.extend(piece);
                Ok(())
            })?;
        }
        Ok(WrittenHead { lane, added })
    }

    /// Lists the frozen head's segments in the same write as `trim`.
    pub(crate) fn seal(&self, WrittenHead { lane, added }: WrittenHead, trim: Write) -> Result<()> {
        self.commit_segments(added, &[], trim, |contents| contents.frozen[lane] = None)?;
        metrics::counter!("trackyard_seals_total").increment(1);
        Ok(())
    }
}

fn days_worth_a_file(days: &BTreeMap<Day, u64>) -> BTreeSet<Day> {
    let worth = days
        .iter()
        .filter(|(_, fixes)| days.len() <= FEW_DAYS || **fixes >= FIXES_WORTH_A_FILE);
    worth.map(|(day, _)| *day).collect()
}
