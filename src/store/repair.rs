//! Checks segments against their checksums, and saves what can be saved of those that fail.

use std::fs::File;
use std::io::ErrorKind;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Serialize;

use super::checked_file::checksums;
use super::index::{self, Index};
use super::manifest::NewSegment;
use super::rewrite::SegmentWriter;
use super::segment::{Entry, Partition};
use super::{Chunk, Error, Result, Segment, Store, files, recovery};
use crate::db::{Db, Write};
use crate::fix::{Millis, Track};
use crate::format::parquet::{self, Census, Footer};

#[derive(Debug, Default, Serialize)]
pub(crate) struct Checked {
    pub segments: u64,
    pub bytes: u64,
    pub damaged: Vec<PathBuf>,
}

#[derive(Debug, Default, Serialize)]
pub(crate) struct Repaired {
    /// Sound files that the manifest did not list, and now does.
    pub segments_relisted: u64,
    /// Fixes read from the sound parts of damaged files.
    pub fixes_salvaged: u64,
    pub lost: Vec<Loss>,
}

#[derive(Debug, Serialize)]
pub(crate) struct Loss {
    pub segment: PathBuf,
    /// Unknown if the manifest was lost too.
    pub fixes: Option<u64>,
    pub from: Option<Millis>,
    pub to: Option<Millis>,
}

impl Store {
    /// The names of the files that have ever been found damaged, and are still kept.
    pub(crate) fn damaged_names(&self) -> Vec<String> {
        let (contents, aside) = (self.contents(), files::set_aside_in(&self.files.root, files::DAMAGED));
        let listed =
            contents.segments().filter(|segment| segment.is_damaged()).map(|segment| segment.entry.file_name());
        listed.chain(aside.iter().filter_map(|path| Some(path.file_name()?.to_str()?.to_owned()))).collect()
    }

    /// Reads every segment whole, and sets aside those that fail.
    pub(crate) fn verify(&self, mut progress: impl FnMut(u64, u64)) -> Result<Checked> {
        let (contents, mut checked) = (self.contents(), Checked::default());
        let total = contents.segments().map(|segment| segment.entry.bytes).sum();
        for segment in contents.segments() {
            match File::open(segment.path()).and_then(|file| checksums(&file)) {
                Ok(found) if (found.bytes, found.whole) == (segment.entry.bytes, segment.entry.checksum) => {}
                Ok(_) => segment.set_aside("it fails its checksum"),
                Err(error) if error.kind() == ErrorKind::NotFound => segment.set_aside("the file is missing"),
                Err(error) => return Err(error.into()),
            }
            checked.segments += 1;
            checked.bytes += segment.entry.bytes;
            checked.damaged.extend(segment.is_damaged().then(|| segment.entry.path()));
            progress(checked.bytes, total);
        }
        Ok(checked)
    }

    /// Opens a store whose manifest is lost or behind, listing every sound file that it finds.
    pub(crate) fn open_relisting(db: Arc<Db>, root: &Path) -> Result<(Self, Repaired)> {
        let (files, contents, unlisted) = recovery::survey(db, root)?;
        // Until all are listed, a store without a manifest must still look like one.
        let store = Self::assemble(files, contents)?;
        let mut repaired = Repaired::default();
        for path in unlisted.into_iter().chain(files::set_aside_in(root, files::UNLISTED)) {
            match store.describe(&path) {
                Ok(new) => {
                    // It may have had an index before, whose pages ended at other devices.
                    let mut write = Write::default();
                    index::stage_delete(&new.segment.entry.key(), &mut write);
                    store.list(vec![new], &[], write, |_| ())?;
                    repaired.segments_relisted += 1;
                }
                Err(Error::Damaged(_)) => {
                    store.files.set_aside(&path, files::DAMAGED)?;
                    let segment = path.strip_prefix(root).unwrap_or(&path).to_owned();
                    repaired.lost.push(Loss { segment, fixes: None, from: None, to: None });
                }
                Err(error) => return Err(error),
            }
        }
        store.record_start()?;
        Ok((store, repaired))
    }

    /// Rebuilds a file's entry and index from the file alone.
    fn describe(&self, path: &Path) -> Result<NewSegment> {
        let file = Arc::new(File::open(path)?);
        let found = checksums(&file)?;
        let named = Entry::parse_file_name(path).filter(|(_, checksum)| *checksum == found.whole);
        let (id, _) = named.ok_or_else(|| Error::Damaged("it fails its checksum".to_owned()))?;
        let mut index = self.reindex(&file).map_err(|error| Error::Damaged(error.to_string()))?;
        let mut entry = Entry::new(id, Partition::Stray, 1, &index, &found);
        if entry.first_time.day() == entry.last_time.day() {
            entry.partition = Partition::Day(entry.first_time.day());
        }
        self.files.publish(path, &self.files.root.join(entry.path()))?;
        index.outline.block_checksums = found.blocks;
        Ok(NewSegment { segment: Segment::new(&self.files, entry, true), index })
    }

    fn reindex(&self, file: &Arc<File>) -> ::parquet::errors::Result<Index> {
        const STRIDE_ROWS: usize = 65_536;
        let footer = Footer::read(&**file)?;
        let (mut index, mut stride, mut fixes) = (Index::default(), Track::default(), Track::default());
        let (mut stride_start, mut row) = (0, 0);
        for (device, rows) in parquet::read_devices(file, &footer)? {
            let end = row + rows;
            while row < end {
                if row == stride_start + stride.len() {
                    stride_start = row;
                    stride.clear();
                    parquet::read_rows(file, &footer, std::slice::from_ref(&(row..row + STRIDE_ROWS)), &mut stride)?;
                    index.outline.census.add(&Census::of(&stride));
                }
                fixes.clear();
                fixes.extend(&stride, row - stride_start..stride.len().min(end - stride_start));
                index.push(&device, &fixes, self.generations.latest());
                row += fixes.len();
            }
        }
        Ok(index)
    }

    /// Replaces each damaged segment with those of its runs that can still be read. The damaged
    /// file itself stays where it was set aside.
    pub(crate) fn salvage(&self, repaired: &mut Repaired) -> Result<()> {
        let _rewriting = self.rewriting.lock();
        for segment in self.contents().segments().filter(|segment| segment.is_damaged()) {
            let saved = self.sound_runs(segment)?;
            let (entry, rows) = (&segment.entry, saved.as_ref().map_or(0, |new| new.segment.entry.rows));
            self.list(saved.into_iter().collect(), std::slice::from_ref(segment), Write::default(), |_| ())?;
            self.generations.change_everything();
            repaired.fixes_salvaged += rows;
            if rows < entry.rows {
                let (from, to) = (Some(entry.first_time), Some(entry.last_time));
                repaired.lost.push(Loss { segment: entry.path(), fixes: Some(entry.rows - rows), from, to });
            }
        }
        Ok(())
    }

    fn sound_runs(&self, segment: &Segment) -> Result<Option<NewSegment>> {
        let mut runs = Vec::new();
        let listed = segment.devices_from("", |device, own| {
            runs.extend(own.iter().map(|run| (device.to_owned(), run.range())));
            ControlFlow::Continue(())
        });
        let Ok(opened) = listed.and(segment.open()) else { return Ok(None) };
        // An operator may have put a good copy back in its place.
        let aside = self.files.root.join(files::DAMAGED).join(segment.entry.file_name());
        let path = if segment.path().exists() { segment.path() } else { aside };
        let mut writer = SegmentWriter::create(&self.files, &opened.outline.census, 1)?;
        let (mut fixes, mut any) = (Track::default(), false);
        for (device, rows) in runs {
            fixes.clear();
            match segment.read_from(&path, &[rows], &mut fixes) {
                Ok(()) => writer.push(&Chunk { device: &device, fixes: &fixes, stamp: self.generations.next() })?,
                Err(Error::Damaged(_)) => continue,
                Err(error) => return Err(error),
            }
            any = true;
        }
        any.then(|| writer.finish(segment.entry.partition)).transpose()
    }
}
