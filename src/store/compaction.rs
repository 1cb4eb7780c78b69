//! Chooses which segments to merge.
//!
//! Files of one level merge once enough of them overlap at some device. Only those files are read,
//! and each is at most a piece, so a late fix never rewrites a day.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use super::entry::Partition;
use super::rewrite::{Output, PIECE_ROWS};
use super::seal::FIXES_WORTH_A_FILE;
use super::{Result, Segment, Selection, Snapshot, Store, until_current};
use crate::db::Write;
use crate::fix::{Day, TimeRange, time};

const FAN_IN: usize = if cfg!(test) { 3 } else { 8 };
const MAX_FAN_IN: usize = 128;
/// A past day that has had no new file for this long is taken to be finished.
const SETTLED_AFTER: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Pace {
    Normal,
    /// A storm needs the processor, and one wide merge after it is cheaper than many narrow ones.
    OnlyIfUrgent,
}

type Segments = Vec<Arc<Segment>>;

impl Store {
    pub(super) fn sound_segments(&self, partition: Partition) -> Segments {
        let contents = self.contents();
        let segments = contents
            .partitions
            .get(&partition)
            .into_iter()
            .flat_map(|segments| segments.iter());
        segments
            .filter(|segment| !segment.is_damaged())
            .cloned()
            .collect()
    }

    pub(super) fn partitions(&self) -> Vec<Partition> {
        self.contents().partitions.keys().copied().collect()
    }

    pub(super) fn merge(&self, partition: Partition, inputs: Segments) -> Result<()> {
        self.merge_each([(partition, inputs)])
    }

    fn merge_each(&self, groups: impl IntoIterator<Item = (Partition, Segments)>) -> Result<()> {
        let mut merges = 0;
        self.replace_each(groups.into_iter().map(|(partition, inputs)| {
            merges += 1;
            let highest = inputs.iter().map(|input| input.entry.level).max();
            let output = Output {
                partition,
                level: highest.unwrap_or(0).saturating_add(1),
                keep: None,
            };
            (inputs, output)
        }))?;
        metrics::counter!("trackyard_compactions_total").increment(merges);
        Ok(())
    }

    /// Does one merge if one is due, and says whether it did.
    pub(crate) fn compact_once(&self, pace: Pace, today: Day) -> Result<bool> {
        let _rewriting = self.rewriting.lock();
        for partition in self.partitions().into_iter().rev() {
            let segments = self.sound_segments(partition);
            let inputs = match pace {
                Pace::OnlyIfUrgent => crowded(&segments, MAX_FAN_IN),
                Pace::Normal
                    if partition != Partition::Day(today) && is_ready_to_settle(&segments) =>
                {
                    Some(segments)
                }
                Pace::Normal => crowded(&segments, FAN_IN),
            };
            if let Some(inputs) = inputs {
                return self.merge(partition, inputs).map(|()| true);
            }
        }
        Ok(false)
    }

    /// Merges until the files hold each of their fixes once.
    pub(crate) fn compact_fully(&self, mut progress: impl FnMut(u64, u64)) -> Result<()> {
        let _rewriting = self.rewriting.lock();
        self.move_undated_into_days(FIXES_WORTH_A_FILE)?;
        let partitions = self.partitions();
        self.merge_each((0..).zip(&partitions).flat_map(|(done, &partition)| {
            progress(done, partitions.len() as u64);
            self.unmerged_groups(partition)
        }))?;
        self.mend_column_types()?;
        self.remove_empty_folders();
        Ok(())
    }

    pub(super) fn merge_fully(&self, partition: Partition) -> Result<()> {
        self.merge_each(self.unmerged_groups(partition))
    }

    fn unmerged_groups(&self, partition: Partition) -> Vec<(Partition, Segments)> {
        let mut groups = overlapping_groups(self.sound_segments(partition));
        groups.retain(|group| group.len() > 1 || group[0].entry.level == 0);
        groups.into_iter().map(|group| (partition, group)).collect()
    }

    pub(super) fn fixes_by_day(&self, segments: &[Arc<Segment>]) -> Result<BTreeMap<Day, u64>> {
        until_current(|| {
            let mut days = BTreeMap::new();
            Snapshot::of(&self.files, None, segments).scan(
                &Selection::all(TimeRange::ALL),
                |chunk| {
                    chunk
                        .fixes
                        .points()
                        .iter()
                        .for_each(|point| *days.entry(point.time.day()).or_default() += 1);
                    Ok(ControlFlow::Continue(()))
                },
            )?;
            Ok(days)
        })
    }

    /// Moves undated fixes into their day's folder, where it has one or they are enough for one. So
    /// no fix is left in two partitions.
    pub(super) fn move_undated_into_days(&self, worth_a_folder: u64) -> Result<()> {
        let undated = self.sound_segments(Partition::Undated);
        let mut days = self.fixes_by_day(&undated)?;
        let partitions = self.partitions();
        days.retain(|day, fixes| {
            *fixes >= worth_a_folder || partitions.binary_search(&Partition::Day(*day)).is_ok()
        });
        if days.is_empty() {
            return Ok(());
        }
        let sources = Snapshot::of(&self.files, None, &undated);
        let attribute_counts = sources.attribute_counts(&Selection::all(TimeRange::ALL))?;
        for day in days.keys() {
            let output = Output {
                partition: Partition::Day(*day),
                level: 1,
                keep: None,
            };
            self.write_pieces(&sources, &attribute_counts, &output, |piece, _| {
                self.commit_segments(piece.into_iter().collect(), &[], Write::default(), |_| ())
            })?;
        }
        let stays_undated = |day: Day| !days.contains_key(&day);
        self.replace(
            undated,
            Output {
                partition: Partition::Undated,
                level: 1,
                keep: Some(&stays_undated),
            },
        )
    }
}

/// Files of one level of which at least `fan_in` may hold one device.
fn crowded(segments: &[Arc<Segment>], fan_in: usize) -> Option<Segments> {
    if segments.len() < fan_in {
        return None;
    }
    let levels: BTreeSet<u8> = segments.iter().map(|segment| segment.entry.level).collect();
    levels.into_iter().find_map(|level| {
        let peers = || {
            segments
                .iter()
                .filter(move |segment| segment.entry.level == level)
        };
        // The most files overlap at the start of one of them.
        peers().find_map(|start| {
            let device = &start.entry.first_device;
            // Small files count as overlapping, or those of different devices would pile up.
            let near = |peer: &&Arc<Segment>| {
                peer.entry.size() < PIECE_ROWS / 16
                    || (&peer.entry.first_device..=&peer.entry.last_device).contains(&device)
            };
            let inputs: Segments = peers().filter(near).take(MAX_FAN_IN).cloned().collect();
            (inputs.len() >= fan_in).then_some(inputs)
        })
    })
}

/// Whether a finished day fits one file, and enough of it would change to pay for writing that.
fn is_ready_to_settle(segments: &[Arc<Segment>]) -> bool {
    let rows = || segments.iter().map(|segment| segment.entry.size());
    let largest_merged = segments
        .iter()
        .filter(|segment| segment.entry.level > 0)
        .map(|segment| segment.entry.size())
        .max()
        .unwrap_or(0);
    let total: u64 = rows().sum();
    (1..=PIECE_ROWS).contains(&total)
        && (total - largest_merged) * 8 >= total
        && segments
            .iter()
            .all(|segment| time::monotonic() - segment.made >= SETTLED_AFTER)
}

/// Splits files into groups between which no device is shared. Small neighbours go together too.
fn overlapping_groups(mut segments: Segments) -> Vec<Segments> {
    segments.sort_by(|a, b| a.entry.first_device.cmp(&b.entry.first_device));
    let mut groups: Vec<Segments> = Vec::new();
    let mut reach = String::new();
    let mut rows = 0;
    for segment in segments {
        let entry = &segment.entry;
        if groups.is_empty() || (entry.first_device > reach && rows + entry.size() > PIECE_ROWS) {
            groups.push(Vec::new());
            rows = 0;
        }
        rows += entry.size();
        reach = reach.max(entry.last_device.clone());
        groups.last_mut().expect("one was pushed").push(segment);
    }
    groups
}
