//! Runs: short stretches of one device's rows, the unit by which scans prune and read.
//!
//! A segment's runs are stored in pages of a few dozen devices, each under the segment's number and
//! its last device. So finding one device is one seek, however many the segment has.

use std::ops::{ControlFlow, Range};

use serde::{Deserialize, Serialize};

use super::Stamp;
use super::columns::AttributeCounts;
use crate::db::{self, Db, Family, Write, record};
use crate::fix::{Millis, Point, Track};

const RUN_ROWS: u32 = 4096;
const RUN_BYTES: u32 = 1 << 20;
/// Runs grow by this many rows at a time, so none goes far past its limits.
const STEP_ROWS: usize = 128;
/// A page ends at the first change of device after this many runs.
const PAGE_RUNS: usize = if cfg!(test) { 3 } else { 64 };

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Run {
    /// Its first row in a segment, or the number of its first bundle among its device's in a head.
    pub start: u32,
    pub rows: u32,
    /// The memory that the rows take once read.
    pub bytes: u32,
    pub first: Millis,
    pub last: Millis,
    /// The latest append that any of the rows may have come from.
    pub stamp: Stamp,
}

impl Run {
    /// Its rows in a segment.
    pub(super) fn range(&self) -> Range<usize> {
        self.start as usize..(self.start + self.rows) as usize
    }

    /// Joins the last of `runs[own..]`, which it follows in their head or file, if that has room.
    pub(super) fn add_to(self, runs: &mut Vec<Self>, own: usize) {
        match runs[own..].last_mut() {
            Some(run) if run.rows < RUN_ROWS && run.bytes < RUN_BYTES => {
                run.rows += self.rows;
                run.bytes += self.bytes;
                run.first = run.first.min(self.first);
                run.last = run.last.max(self.last);
                run.stamp = run.stamp.max(self.stamp);
            }
            _ => runs.push(self),
        }
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
struct IndexPage {
    /// The devices' ids, in order and end to end.
    ids: String,
    /// For each device, where its id and its runs start.
    starts: Vec<(u32, u32)>,
    runs: Vec<Run>,
}

impl IndexPage {
    fn devices(&self) -> impl DoubleEndedIterator<Item = (&str, &[Run])> {
        let end = (self.ids.len() as u32, self.runs.len() as u32);
        self.starts
            .iter()
            .enumerate()
            .map(move |(number, &(id, run))| {
                let (id_end, run_end) = self.starts.get(number + 1).copied().unwrap_or(end);
                (
                    &self.ids[id as usize..id_end as usize],
                    &self.runs[run as usize..run_end as usize],
                )
            })
    }

    fn last_device(&self) -> Option<&str> {
        self.devices().next_back().map(|(device, _)| device)
    }
}

/// What is known of a segment as a whole. It is stored under the segment's number alone.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Outline {
    pub block_checksums: Vec<u32>,
    pub attribute_counts: AttributeCounts,
}

/// What the database knows about the inside of a segment. All of it can be rebuilt from the file.
#[derive(Debug, Default)]
pub(super) struct Index {
    pub outline: Outline,
    pages: Vec<IndexPage>,
    rows: u32,
}

impl Index {
    pub(super) fn rows(&self) -> u32 {
        self.rows
    }

    pub(super) fn devices(&self) -> impl Iterator<Item = (&str, &[Run])> {
        self.pages.iter().flat_map(IndexPage::devices)
    }

    /// The memory that it holds.
    pub(super) fn bytes(&self) -> usize {
        let of_page = |page: &IndexPage| {
            page.ids.len() + size_of_val(&*page.starts) + size_of_val(&*page.runs)
        };
        size_of_val(&*self.outline.block_checksums) + self.pages.iter().map(of_page).sum::<usize>()
    }

    pub(super) fn last_device(&self) -> Option<&str> {
        self.pages.last()?.last_device()
    }

    /// Records the next rows of the file.
    pub(super) fn push(&mut self, device: &str, fixes: &Track, stamp: Stamp) {
        let is_new = self.last_device() != Some(device);
        if is_new
            && self
                .pages
                .last()
                .is_none_or(|page| page.runs.len() >= PAGE_RUNS)
        {
            self.pages.push(IndexPage::default());
        }
        let page = self.pages.last_mut().expect("the first device began one");
        if is_new {
            page.starts
                .push((page.ids.len() as u32, page.runs.len() as u32));
            page.ids.push_str(device);
        }
        let own = page.starts[page.starts.len() - 1].1 as usize;
        for (row, points) in (0..)
            .step_by(STEP_ROWS)
            .zip(fixes.points().chunks(STEP_ROWS))
        {
            let (first, last) = Point::times_of(points);
            let bytes = fixes.weight(row..row + points.len()) as u32;
            Run {
                start: self.rows,
                rows: points.len() as u32,
                bytes,
                first,
                last,
                stamp,
            }
            .add_to(&mut page.runs, own);
            self.rows += points.len() as u32;
        }
    }

    pub(super) fn stage(&self, segment: &[u8], write: &mut Write) {
        write.put_positional(Family::Indexes, segment, &self.outline);
        for page in &self.pages {
            write.put_positional(
                Family::Indexes,
                [segment, page.last_device().unwrap_or_default().as_bytes()].concat(),
                page,
            );
        }
    }
}

/// Follows all of a segment's keys, since no UTF-8 has this byte.
fn end_of(segment: &[u8]) -> Vec<u8> {
    [segment, &[0xff]].concat()
}

pub(super) fn stage_delete(segment: &[u8], write: &mut Write) {
    write.delete_range(Family::Indexes, segment, end_of(segment));
}

/// Visits a stored index from the device `from` on, and moves that on, so that after a failure it
/// tells where to resume. Says whether the index has any such device.
pub(super) fn devices_from(
    db: &Db,
    segment: &[u8],
    from: &mut String,
    mut visit: impl FnMut(&str, &[Run]) -> ControlFlow<()>,
) -> db::Result<bool> {
    // No id is empty, and the outline is where that one would be.
    let start = [segment, from.as_str().max("\0").as_bytes()].concat();
    let mut found = false;
    db.scan(
        Family::Indexes,
        &start,
        Some(&end_of(segment)),
        |_, page| {
            found = true;
            let page: IndexPage = record::decode(page)?;
            let mut wanted = page
                .devices()
                .filter(|(device, _)| *device >= from.as_str());
            let flow = wanted.try_for_each(|(device, runs)| visit(device, runs));
            drop(wanted);
            *from = format!("{}\0", page.last_device().unwrap_or_default());
            Ok(flow)
        },
    )?;
    Ok(found)
}
