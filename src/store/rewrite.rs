//! Writes what a scan returns into new segments. Sealing, compaction and erasing all come to this.

use std::fs::File;
use std::io::BufWriter;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use tempfile::TempPath;

use super::checked_file::SummingWriter;
use super::columns::{AttributeCounts, Effort, Writer};
use super::entry::{Entry, Partition, size_of_rows};
use super::files;
use super::index::Index;
use super::manifest::NewSegment;
use super::{Chunk, Error, Result, Segment, Selection, Snapshot, Store, until_current};
use crate::db::Write;
use crate::fix::{Day, TimeRange, Track};
use crate::os::faults::{self, Step};

/// A file ends at the first change of device after this many rows, or fewer wide ones.
pub(super) const PIECE_ROWS: u64 = if cfg!(test) { 64 } else { 2_000_000 };

/// Small files are listed this many at a time, since a listing costs more than such a file.
const FILES_PER_LISTING: usize = if cfg!(test) { 3 } else { 128 };

pub(super) struct SegmentWriter {
    id: u64,
    unfinished: TempPath,
    writer: Writer<SummingWriter<BufWriter<File>>>,
    index: Index,
    level: u8,
    attribute_columns: usize,
}

impl SegmentWriter {
    pub(super) fn create(
        store: &Store,
        attribute_counts: &AttributeCounts,
        level: u8,
    ) -> Result<Self> {
        let files = &store.files;
        let wanted = attribute_counts.columns();
        let attribute_columns = wanted.len();
        let columns = store.with_the_folders_types(wanted)?;
        let id = files.next_id.fetch_add(1, Ordering::SeqCst);
        let unfinished =
            TempPath::try_from_path(files.root.join(files::UNFINISHED).join(id.to_string()))?;
        faults::before(Step::Create)?;
        let sink = SummingWriter::new(BufWriter::with_capacity(
            256 << 10,
            File::create(&unfinished)?,
        ));
        let writer = Writer::new(
            sink,
            columns,
            if level == 0 {
                Effort::Quick
            } else {
                Effort::Tight
            },
        )?;
        let mut index = Index::default();
        index.outline.attribute_counts = attribute_counts.clone();
        Ok(Self {
            id,
            unfinished,
            writer,
            index,
            level,
            attribute_columns,
        })
    }

    pub(super) fn rows(&self) -> u64 {
        self.index.rows().into()
    }

    fn size(&self) -> u64 {
        size_of_rows(self.rows(), self.attribute_columns)
    }

    pub(super) fn push(&mut self, chunk: &Chunk<'_>) -> Result<()> {
        self.index.push(chunk.device, chunk.fixes, chunk.stamp);
        Ok(self.writer.push(chunk.device, chunk.fixes)?)
    }

    pub(super) fn finish(mut self, partition: Partition) -> Result<NewSegment> {
        let (buffered, checksums) = self.writer.finish()?.finish();
        crate::os::durable::sync(&buffered.into_inner().map_err(|error| error.into_error())?)?;
        let entry = Entry::new(self.id, partition, self.level, &self.index, &checksums);
        self.index.outline.block_checksums = checksums.blocks;
        self.index.outline.attribute_counts.scale_to(entry.rows);
        metrics::counter!("trackyard_segment_bytes_written_total").increment(checksums.bytes);
        Ok(NewSegment {
            file: self.unfinished,
            entry,
            index: self.index,
        })
    }
}

/// Which fixes of some sources go into which new files.
pub(super) struct Output<'a> {
    pub partition: Partition,
    pub level: u8,
    /// Which days' fixes. None keeps them all.
    pub keep: Option<&'a dyn Fn(Day) -> bool>,
}

/// New files, and those that they replace.
#[derive(Default)]
struct Unlisted {
    added: Vec<NewSegment>,
    removed: Vec<Arc<Segment>>,
}

impl Unlisted {
    fn is_worth_listing(&self) -> bool {
        let size: u64 = self.added.iter().map(|new| new.entry.size()).sum();
        size >= PIECE_ROWS || self.added.len() >= FILES_PER_LISTING
    }
}

impl Store {
    /// Writes the pieces of `output` one by one. With each, `done` learns the device that the
    /// next one starts at.
    pub(super) fn write_pieces(
        &self,
        sources: &Snapshot,
        attribute_counts: &AttributeCounts,
        output: &Output<'_>,
        mut done: impl FnMut(Option<NewSegment>, Option<&str>) -> Result<()>,
    ) -> Result<()> {
        let mut selection = Selection::all(match output.partition {
            Partition::Day(day) => day.range(),
            Partition::Undated => TimeRange::ALL,
        });
        loop {
            let (piece, next_device) = until_current(|| {
                self.write_piece(
                    &sources.with_latest_tombstones(),
                    attribute_counts,
                    output,
                    &selection,
                )
            })?;
            done(piece, next_device.as_deref())?;
            match next_device {
                Some(device) => selection.from_device = device,
                None => return Ok(()),
            }
        }
    }

    fn write_piece(
        &self,
        sources: &Snapshot,
        attribute_counts: &AttributeCounts,
        output: &Output<'_>,
        selection: &Selection,
    ) -> Result<(Option<NewSegment>, Option<String>)> {
        let mut writer = None::<SegmentWriter>;
        let mut next_device = None;
        sources.scan(selection, |chunk| {
            if output.level > 0 && self.is_stopping() {
                return Err(Error::Stopping);
            }
            if writer.as_ref().is_some_and(|writer| {
                writer.size() >= PIECE_ROWS && writer.index.last_device() != Some(chunk.device)
            }) {
                next_device = Some(chunk.device.to_owned());
                return Ok(ControlFlow::Break(()));
            }
            let filtered: Option<Track> = output.keep.map(|keep| {
                chunk
                    .fixes
                    .iter()
                    .filter(|fix| keep(fix.point.time.day()))
                    .collect()
            });
            let chunk = Chunk {
                fixes: filtered.as_ref().unwrap_or(chunk.fixes),
                ..chunk
            };
            if !chunk.fixes.is_empty() {
                match &mut writer {
                    Some(writer) => writer.push(&chunk)?,
                    None => writer
                        .insert(SegmentWriter::create(self, attribute_counts, output.level)?)
                        .push(&chunk)?,
                }
            }
            Ok(ControlFlow::Continue(()))
        })?;
        // What a damaged input held is not in the output, so the input must not be replaced.
        if !sources.is_whole(selection) {
            return Err(Error::Damaged(
                "it was found while being rewritten".to_owned(),
            ));
        }
        // The file has its number by now, so any tombstone later than this check covers it.
        sources.check_current()?;
        Ok((
            writer
                .map(|writer| writer.finish(output.partition))
                .transpose()?,
            next_device,
        ))
    }

    /// Replaces `inputs` with what `output` keeps of them.
    pub(super) fn replace(&self, inputs: Vec<Arc<Segment>>, output: Output<'_>) -> Result<()> {
        self.replace_each([(inputs, output)])
    }

    /// Each full piece is listed as it is finished, in place of the inputs that it exhausts, so an
    /// interrupted rewrite keeps its progress.
    pub(super) fn replace_each<'a>(
        &self,
        rewrites: impl IntoIterator<Item = (Vec<Arc<Segment>>, Output<'a>)>,
    ) -> Result<()> {
        let mut unlisted = Unlisted::default();
        for (mut inputs, output) in rewrites {
            self.files.db.probe()?;
            let sources = Snapshot::of(&self.files, None, &inputs);
            let attribute_counts = sources.attribute_counts(&Selection::all(TimeRange::ALL))?;
            self.write_pieces(
                &sources,
                &attribute_counts,
                &output,
                |piece, next_device| {
                    let is_exhausted = |input: &mut Arc<Segment>| {
                        next_device.is_none_or(|next| input.entry.last_device.as_str() < next)
                    };
                    unlisted.added.extend(piece);
                    unlisted.removed.extend(inputs.extract_if(.., is_exhausted));
                    match unlisted.is_worth_listing() {
                        true => self.commit_unlisted(std::mem::take(&mut unlisted)),
                        false => Ok(()),
                    }
                },
            )?;
        }
        self.commit_unlisted(unlisted)
    }

    fn commit_unlisted(&self, Unlisted { added, removed }: Unlisted) -> Result<()> {
        if added.is_empty() && removed.is_empty() {
            return Ok(());
        }
        self.commit_segments(added, &removed, Write::default(), |_| ())
    }
}
