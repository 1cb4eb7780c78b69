//! Reads an import's rows on several cores, with the result that one core would give.
//!
//! A row can teach something that later rows depend on, such as the order of day and month. Few
//! do, so parts of the file are read at once, as drafts that assume none does. Where that turns
//! out wrong, the draft is dropped and its part is read again in its turn.

use super::read::Table;
use super::rows::{RawRow, Rows};
use super::split::{Cells, Splitter};
use crate::fix::Parcel;
use crate::format::ReadError;
use crate::format::collector::{Collector, CollectorState, PARCEL_BYTES};
use crate::os::threads;

/// How much of the file is in memory at once.
pub(super) const ROUND_BYTES: usize = 2 << 20;
/// A round's drafts may take this many times as much, since a fix holds the names of its attributes.
const MOST_GROWTH: usize = 8;
/// Each part has a draft of at most one parcel.
const PARTS: usize = MOST_GROWTH * ROUND_BYTES / PARCEL_BYTES;

/// All that the reading of a row depends on.
#[derive(PartialEq)]
struct ReaderState {
    table: Table,
    collector: CollectorState,
}

impl ReaderState {
    fn of(table: &Table, collector: &Collector<'_>) -> Self {
        Self {
            table: table.clone(),
            collector: collector.state(),
        }
    }
}

/// The first rows of a part, read ahead of their turn.
#[derive(Default)]
struct Draft {
    row_count: usize,
    parcel: Parcel,
}

impl Draft {
    /// None if those rows leave the reader in another state, or stop the import.
    fn read(part: &[RawRow], splitter: &Splitter, assumed: &ReaderState) -> Option<Self> {
        let mut reader = RowReader::new(splitter);
        let mut table = assumed.table.clone();
        let mut collector = Collector::draft(assumed.collector.clone());
        let mut row_count = 0;
        while row_count < part.len() && !collector.is_full() {
            reader
                .read(&part[row_count], &mut table, &mut collector)
                .ok()?;
            row_count += 1;
        }
        let has_learnt_nothing = ReaderState::of(&table, &collector) == *assumed;
        let parcel = collector.into_parcel();
        has_learnt_nothing.then_some(Self { row_count, parcel })
    }
}

/// One thread's buffers.
struct RowReader {
    splitter: Splitter,
    cells: Cells,
}

impl RowReader {
    fn new(splitter: &Splitter) -> Self {
        Self {
            splitter: splitter.clone(),
            cells: Cells::default(),
        }
    }

    fn read(
        &mut self,
        row: &RawRow,
        table: &mut Table,
        collector: &mut Collector<'_>,
    ) -> Result<(), ReadError> {
        self.cells.line = row.line;
        self.cells.raw.clone_from(&row.raw);
        self.cells.split(&mut self.splitter);
        match self.splitter.is_data(&self.cells) {
            true => table.read_row(&self.cells, collector),
            false => Ok(()),
        }
    }
}

pub(super) fn read_rows(
    mut rows: Rows<'_>,
    round_bytes: usize,
    table: &mut Table,
    collector: &mut Collector<'_>,
) -> Result<(), ReadError> {
    loop {
        let mut round = Vec::new();
        let has_more = rows.take_raw(round_bytes, &mut round);
        // The rows before a cut or a fault in the file are still good.
        read_round(&round, rows.splitter(), table, collector)?;
        if !has_more? {
            return Ok(());
        }
    }
}

fn read_round(
    round: &[RawRow],
    splitter: &Splitter,
    table: &mut Table,
    collector: &mut Collector<'_>,
) -> Result<(), ReadError> {
    let part_rows = round.len().div_ceil(PARTS).max(1);
    let parts = Vec::from_iter(round.chunks(part_rows));
    let assumed = ReaderState::of(table, collector);
    let drafts = threads::map_in_parallel(&parts, |part| Draft::read(part, splitter, &assumed));
    let mut reader = RowReader::new(splitter);
    for (part, draft) in parts.into_iter().zip(drafts) {
        let is_as_assumed = ReaderState::of(table, collector) == assumed;
        let draft = draft.filter(|_| is_as_assumed).unwrap_or_default();
        collector.append(draft.parcel)?;
        for row in &part[draft.row_count..] {
            reader.read(row, table, collector)?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;
    use crate::fix::{Batch, Source, Unreadable};
    use crate::format::csv::read;
    use crate::format::lines::MAX_BYTES;
    use crate::format::{Notes, ReadOptions};

    const HEADER: &str = "device;time;lat;lon;speed;note";
    /// Each teaches something, depends on what was taught, or is awkward to split.
    const ODD_ROWS: [&str; 18] = [
        "van;25/03/2026 08:00Z;41.5;29.5;;",
        "van;03/25/2026 08:00Z;41.5;29.5;;",
        "van;01/02/2026 08:00Z;41.5;29.5;;",
        "van;1772352000;41,5;29,5;;0,5",
        "van;1772352000;41;29;;0,5",
        "van;1772352000;41.5;29.5;50;",
        "van;1772352000;41.5;29.5;50 mph;",
        "van;1772352000;41.5;29.5;W;",
        "van;1772352000;41.5;29.5;;\"two\nlines; \"\"quoted\"\"\"",
        "van;1772352000;41.5;29.5;;\"never closed",
        "van;1772352000;41.5;29.5;;\"closed\"",
        "van;1772352000;41.5;29.5;;12\" tyre",
        "van;1772352000;41.5;29.5;;\"a 12\"\"\ntyre\"",
        "van;noon;41.5;29.5;;",
        "device;time;lon;lat",
        HEADER,
        ";;;",
        "",
    ];

    #[derive(Debug, PartialEq)]
    struct Outcome {
        fixes: Batch,
        unreadable: Vec<Unreadable>,
        notes: Notes,
        error: Option<String>,
    }

    /// With no size of round, it reads row by row.
    fn import(file: &str, round_bytes: Option<usize>) -> Outcome {
        let mut fixes = Batch::default();
        let mut unreadable = Vec::new();
        let mut keep = |parcel: Parcel| {
            assert!(parcel.batch.weight() < 3 * PARCEL_BYTES);
            fixes.append(&parcel.batch);
            unreadable.extend(parcel.unreadable);
            Ok(())
        };
        let mut input = file.as_bytes();
        let options = ReadOptions::default();
        let mut collector = Collector::new(options, Source::IMPORT, &mut keep).unwrap();
        let (rows, mut table) = read::read_header(&mut input, &mut collector).unwrap();
        let ending = match round_bytes {
            Some(bytes) => read_rows(rows, bytes, &mut table, &mut collector),
            None => read::read_rows(rows, &mut table, &mut collector),
        };
        let notes = collector.finish().unwrap();
        Outcome {
            fixes,
            unreadable,
            notes,
            error: ending.err().map(|error| error.to_string()),
        }
    }

    fn import_both_ways(file: &str) -> Outcome {
        let in_turn = import(file, None);
        for round_bytes in [200, 5000, ROUND_BYTES] {
            assert!(import(file, Some(round_bytes)) == in_turn, "{file:.9000}");
        }
        in_turn
    }

    #[test]
    fn any_file_reads_as_it_does_row_by_row() {
        let mut random = Rng::with_seed(20);
        for rarely in [2, 20, 100].repeat(100) {
            let kinds = random.choose_multiple(ODD_ROWS, 4);
            let mut file = HEADER.to_owned();
            for time in 1_772_352_000..1_772_352_000 + random.u32(..300) {
                file += &match random.u32(..rarely) {
                    0 => format!("\n{}", random.choice(&kinds).unwrap()),
                    _ => format!("\nbus;{time};41;29;;1,5"),
                };
            }
            import_both_ways(&file);
        }
    }

    #[test]
    fn fixes_that_far_outgrow_their_rows_still_come_in_small_parcels() {
        let header = format!("device,time,lat,lon,{}\n", "x".repeat(30_000));
        let rows = (0..30 * PARTS).map(|row| format!("van,1772352000,41,29,{row}\n"));
        let file = header + &String::from_iter(rows);
        assert_eq!(import_both_ways(&file).fixes.len(), 30 * PARTS);
    }

    #[test]
    fn ordinary_rows_and_unreadable_ones_need_no_second_reading() {
        let file = format!("{HEADER}\nvan;1772352000;41.5;29.5;;\"a\"\nvan;noon;41.5;29.5;;");
        let mut input = file.as_bytes();
        let mut ignore = |_| Ok(());
        let options = ReadOptions::default();
        let mut collector = Collector::new(options, Source::IMPORT, &mut ignore).unwrap();
        let (mut rows, table) = read::read_header(&mut input, &mut collector).unwrap();
        let mut part = Vec::new();
        rows.take_raw(ROUND_BYTES, &mut part).unwrap();

        let assumed = ReaderState::of(&table, &collector);
        let Draft { row_count, parcel } = Draft::read(&part, rows.splitter(), &assumed).unwrap();
        assert_eq!(
            (row_count, parcel.batch.len(), parcel.unreadable.len()),
            (2, 1, 1)
        );
    }

    #[test]
    fn the_rows_before_a_fault_in_the_file_are_kept() {
        let rows = "van;1772352000;41;29;;\n".repeat(200);
        let outcome = import_both_ways(&format!("{HEADER}\n{rows}{}", "x".repeat(MAX_BYTES + 1)));
        assert_eq!(outcome.fixes.len(), 200);
        assert!(outcome.error.unwrap().starts_with("line 202: "));
    }
}
