//! Checks segments against their checksums, and saves what can be saved of those that fail.

use std::fs::File;
use std::io;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::columns::{self, AttributeCounts, Footer};
use super::entry::{Entry, Partition};
use super::index::{Index, Run};
use super::manifest::{NewSegment, stage_listing};
use super::plan::unless_damaged;
use super::reindex::{check_file, reindex};
use super::rewrite::SegmentWriter;
use super::{Chunk, Error, Origin, Result, Segment, Store, files, index};
use crate::db::Write;
use crate::fix::{Millis, Track};
use crate::os::durable;

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Checked {
    pub segments: u64,
    pub bytes: u64,
    pub damaged: Vec<PathBuf>,
    /// Those that format 2 set aside.
    pub unlisted_segments: usize,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Repaired {
    /// Sound files that were unlisted or set aside, and are in use again.
    pub segments_relisted: u64,
    /// Fixes read from the sound parts of damaged files.
    pub fixes_salvaged: u64,
    pub lost: Vec<LostSegment>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct LostSegment {
    pub segment: PathBuf,
    /// Unknown if the manifest was lost too.
    pub fixes: Option<u64>,
    pub from: Option<Millis>,
    pub to: Option<Millis>,
}

impl Store {
    /// The names of the files that have ever been found damaged, and are still kept.
    pub(crate) fn damaged_names(&self) -> Vec<String> {
        let contents = self.contents();
        let aside = files::set_aside_in(&self.files.root, files::DAMAGED);
        let listed = contents
            .segments()
            .filter(|segment| segment.is_damaged())
            .map(|segment| segment.entry.file_name());
        listed
            .chain(
                aside
                    .iter()
                    .filter_map(|path| Some(path.file_name()?.to_str()?.to_owned())),
            )
            .collect()
    }

    /// Reads every segment whole, and sets aside those that fail.
    pub(crate) fn verify(&self, mut progress: impl FnMut(u64, u64)) -> Result<Checked> {
        let contents = self.contents();
        let mut checked = Checked::default();
        let total = contents.segments().map(|segment| segment.entry.bytes).sum();
        for segment in contents.segments() {
            match segment
                .unless_replaced(check_file(&segment.path(), segment.entry.checksum).map(drop))
            {
                Err(Error::Superseded) => continue,
                outcome => unless_damaged(segment, outcome)?,
            };
            checked.segments += 1;
            checked.bytes += segment.entry.bytes;
            if segment.is_damaged() {
                checked.damaged.push(segment.entry.path());
            }
            progress(checked.bytes, total);
        }
        let unlisted = files::set_aside_in(&self.files.root, files::UNLISTED);
        checked.unlisted_segments = unlisted
            .iter()
            .filter(|path| Entry::parse_file_name(path).is_some())
            .count();
        Ok(checked)
    }

    /// Lists a file that the manifest lacks. It keeps its number, and so the tombstones that cover it.
    pub(super) fn relist(&self, path: &Path, repaired: &mut Repaired) -> Result<()> {
        let Some((id, checksum)) = Entry::parse_file_name(path) else {
            return Ok(());
        };
        let namesake = self
            .contents()
            .segments()
            .find(|segment| segment.entry.id == id)
            .map(|one| one.entry.checksum);
        if namesake == Some(checksum) {
            return Ok(());
        }
        let (index, found) = match reindex(path, checksum, self.files.generations.next()) {
            Err(Error::Damaged(_)) if path.starts_with(self.files.root.join(files::DAMAGED)) => {
                return Ok(());
            }
            Err(Error::Damaged(_)) => {
                self.files.set_aside(path, files::DAMAGED)?;
                let segment = path
                    .strip_prefix(&self.files.root)
                    .unwrap_or(path)
                    .to_owned();
                repaired.lost.push(LostSegment {
                    segment,
                    fixes: None,
                    from: None,
                    to: None,
                });
                return Ok(());
            }
            other => other?,
        };
        let file = Arc::new(File::open(path)?);
        let footer = Footer::read(&*file).map_err(io::Error::other)?;
        let mut entry = Entry::new(
            id,
            Partition::Undated,
            footer.is_compressed().into(),
            &index,
            &found,
        );
        if entry.first_time.day() == entry.last_time.day() {
            entry.partition = Partition::Day(entry.first_time.day());
        }
        if namesake.is_some() {
            // It is from another history, such as the folder that a restore has replaced.
            let read = |run: &Run, out: &mut Track| {
                Ok(
                    columns::read_rows(&file, &footer, &[run.range()], None, out)
                        .map_err(io::Error::other)?,
                )
            };
            let runs = index
                .devices()
                .flat_map(|(device, runs)| runs.iter().map(|run| (device.to_owned(), *run)));
            let (copy, _) = self.copy_runs(
                &entry,
                &index.outline.attribute_counts,
                runs.collect(),
                read,
            )?;
            self.commit_segments(Vec::from_iter(copy), &[], Write::default(), |_| ())?;
            durable::delete(path)?;
        } else {
            self.list_in_place(path, entry, &index)?;
        }
        self.files.generations.change_everything();
        repaired.segments_relisted += 1;
        Ok(())
    }

    fn list_in_place(&self, path: &Path, entry: Entry, index: &Index) -> Result<()> {
        let mut write = Write::default();
        // It may have had an index before, whose pages ended at other devices.
        index::stage_delete(&entry.key(), &mut write);
        stage_listing(&entry, index, &mut write);
        let segment = Segment::new(&self.files, entry);
        self.files.publish(path, &segment.path())?;
        let _listing = self.listing.lock();
        self.files.db.commit(write)?;
        self.change(|contents| contents.insert(segment));
        Ok(())
    }

    /// Puts every sound file back in use, and replaces each damaged segment with those of its runs
    /// that can still be read. The damaged file itself stays where it was set aside.
    ///
    /// The files in `unlisted` may hold what format 2 removed, with no tombstone, so they must be asked for.
    pub(crate) fn repair(&self, with_unlisted: bool, repaired: &mut Repaired) -> Result<()> {
        let _rewriting = self.rewriting.lock();
        self.files
            .generations
            .during_repair(|| self.relist_and_salvage(with_unlisted, repaired))
    }

    fn relist_and_salvage(&self, with_unlisted: bool, repaired: &mut Repaired) -> Result<()> {
        for folder in [files::DAMAGED]
            .into_iter()
            .chain(with_unlisted.then_some(files::UNLISTED))
        {
            files::set_aside_in(&self.files.root, folder)
                .iter()
                .try_for_each(|path| self.relist(path, repaired))?;
        }
        for segment in self
            .contents()
            .segments()
            .filter(|segment| segment.is_damaged())
        {
            if self.put_back(segment)? {
                repaired.segments_relisted += 1;
                continue;
            }
            let (saved, unreadable_rows) = self.sound_runs(segment)?;
            let entry = &segment.entry;
            let saved_rows = saved.as_ref().map_or(0, |new| new.entry.rows);
            self.commit_segments(
                Vec::from_iter(saved),
                std::slice::from_ref(segment),
                Write::default(),
                |_| (),
            )?;
            self.files.generations.change_everything();
            repaired.fixes_salvaged += saved_rows;
            if unreadable_rows > 0 {
                let from = Some(entry.first_time);
                let to = Some(entry.last_time);
                repaired.lost.push(LostSegment {
                    segment: entry.path(),
                    fixes: Some(unreadable_rows),
                    from,
                    to,
                });
            }
        }
        Ok(())
    }

    /// An operator may have put a good copy in its place, or the one set aside may read well now.
    fn put_back(&self, segment: &Segment) -> Result<bool> {
        for path in [segment.path(), segment.path_if_damaged()] {
            match check_file(&path, segment.entry.checksum) {
                Err(Error::Damaged(_)) => continue,
                checked => checked?,
            };
            self.files.publish(&path, &segment.path())?;
            segment.set_sound();
            return Ok(true);
        }
        Ok(false)
    }

    /// Also returns how many rows could not be read.
    fn sound_runs(&self, segment: &Segment) -> Result<(Option<NewSegment>, u64)> {
        let mut runs = Vec::new();
        let listed = segment.devices_from("", |device, own| {
            runs.extend(own.iter().map(|run| (device.to_owned(), *run)));
            ControlFlow::Continue(())
        });
        let opened = match listed.and_then(|()| segment.open()) {
            Err(Error::Damaged(_)) => return Ok((None, segment.entry.rows)),
            other => other?,
        };
        if segment.path().exists() {
            self.files.set_aside(&segment.path(), files::DAMAGED)?;
        }
        let read = |run: &Run, out: &mut Track| {
            segment.read_from(&segment.path_if_damaged(), &[run.range()], out)
        };
        self.copy_runs(&segment.entry, &opened.outline.attribute_counts, runs, read)
    }

    /// Writes a file that no scan can read into a new one, less what has been removed from it.
    fn copy_runs(
        &self,
        entry: &Entry,
        attribute_counts: &AttributeCounts,
        runs: Vec<(String, Run)>,
        read: impl Fn(&Run, &mut Track) -> Result<()>,
    ) -> Result<(Option<NewSegment>, u64)> {
        let mut writer = SegmentWriter::create(self, attribute_counts, 1)?;
        // Read after the new file has its number, so that any later tombstone covers that.
        let tombstones = self.files.tombstones.current();
        let mut fixes = Track::default();
        let mut unreadable_rows = 0;
        for (device, run) in runs {
            fixes.clear();
            match read(&run, &mut fixes) {
                Err(Error::Damaged(_)) => {
                    unreadable_rows += u64::from(run.rows);
                    continue;
                }
                read => read?,
            }
            let removed =
                tombstones.removed_times(&device, Origin::Segment(entry.id), run.first, run.last);
            fixes.retain(|point| !removed.iter().any(|times| times.contains(point.time)));
            if !fixes.is_empty() {
                writer.push(&Chunk {
                    device: &device,
                    fixes: &fixes,
                    stamp: self.files.generations.next(),
                })?;
            }
        }
        let saved = (writer.rows() > 0)
            .then(|| writer.finish(entry.partition))
            .transpose()?;
        Ok((saved, unreadable_rows))
    }
}
