//! Reads an import's rows on several cores, with the result that one would give.
//!
//! A row can teach something that later rows depend on, such as the order of day and month. Few
//! do, so parts of the file are read at once, as drafts that assume none does. Where that turns
//! out wrong, the draft is dropped and its part is read again in its turn.

use std::io;

use super::read::Table;
use super::rows::{Cells, RawRow, Rows, Splitter};
use crate::fix::Parcel;
use crate::format::ReadError;
use crate::format::collector::{Collector, CollectorState, PARCEL_BYTES};
use crate::os::threads;

/// The rows that are in memory at once.
const ROUND_BYTES: usize = 2 << 20;
/// A draft must fit one parcel, and a fix with long names for its attributes outgrows its row.
const PARTS: usize = 8 * ROUND_BYTES / PARCEL_BYTES;

/// All that the reading of a row depends on.
#[derive(Clone, PartialEq)]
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

pub(super) fn read_rows(
    mut rows: Rows<'_>,
    table: &mut Table,
    collector: &mut Collector<'_>,
) -> Result<(), ReadError> {
    loop {
        let mut round = Vec::new();
        let filled = rows.take_raw(ROUND_BYTES, &mut round);
        if round.is_empty() {
            return filled;
        }
        // The rows before a cut or a fault in the file are still good.
        read_round(&round, rows.splitter(), table, collector)?;
        filled?;
    }
}

fn read_round(
    round: &[RawRow],
    splitter: &Splitter,
    table: &mut Table,
    collector: &mut Collector<'_>,
) -> Result<(), ReadError> {
    let parts = Vec::from_iter(round.chunks(round.len().div_ceil(PARTS)));
    let assumed = ReaderState::of(table, collector);
    let drafts = threads::map_in_parallel(&parts, |part| draft(part, splitter, &assumed));
    for (part, draft) in parts.into_iter().zip(drafts) {
        match draft {
            Some(parcel) if ReaderState::of(table, collector) == assumed => {
                collector.append(parcel)?;
            }
            _ => read_part(part, splitter, table, collector)?,
        }
    }
    Ok(())
}

/// None if the part teaches something, stops the import, or does not fit one parcel.
fn draft(part: &[RawRow], splitter: &Splitter, assumed: &ReaderState) -> Option<Parcel> {
    let mut table = assumed.table.clone();
    let mut refuse = |_| Err(io::ErrorKind::StorageFull.into());
    let mut collector = Collector::from_state(assumed.collector.clone(), &mut refuse);
    read_part(part, splitter, &mut table, &mut collector).ok()?;
    let has_learnt_nothing = ReaderState::of(&table, &collector) == *assumed;
    has_learnt_nothing.then(|| collector.into_parcel())
}

fn read_part(
    part: &[RawRow],
    splitter: &Splitter,
    table: &mut Table,
    collector: &mut Collector<'_>,
) -> Result<(), ReadError> {
    let mut splitter = splitter.clone();
    let mut cells = Cells::default();
    for row in part {
        cells.line = row.line;
        cells.raw.clone_from(&row.raw);
        cells.split(&mut splitter);
        if splitter.is_data(&cells) {
            table.read_row(&cells, collector)?;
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

    type ReadRows = fn(Rows<'_>, &mut Table, &mut Collector<'_>) -> Result<(), ReadError>;

    const HEADER: &str = "device;time;lat;lon;speed;note";
    /// Each teaches something, depends on what was taught, or is awkward to split.
    const ODD_ROWS: [&str; 15] = [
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

    fn import(file: &str, read_rows: ReadRows) -> Outcome {
        let mut fixes = Batch::default();
        let mut unreadable = Vec::new();
        let mut keep = |parcel: Parcel| {
            assert!(parcel.batch.weight() < 2 * PARCEL_BYTES);
            fixes.append(&parcel.batch);
            unreadable.extend(parcel.unreadable);
            Ok(())
        };
        let mut input = file.as_bytes();
        let options = ReadOptions::default();
        let mut collector = Collector::new(options, Source::IMPORT, &mut keep).unwrap();
        let (rows, mut table) = read::read_header(&mut input, &mut collector).unwrap();
        let error = read_rows(rows, &mut table, &mut collector).err();
        let notes = collector.finish().unwrap();
        Outcome {
            fixes,
            unreadable,
            notes,
            error: error.map(|error| error.to_string()),
        }
    }

    fn import_both_ways(file: &str) -> Outcome {
        let in_turn = import(file, read::read_rows);
        assert!(import(file, read_rows) == in_turn, "{file:.9000}");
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
        let file = header + &"van,1772352000,41,29,1\n".repeat(20 * PARTS);
        assert_eq!(import_both_ways(&file).fixes.len(), 20 * PARTS);
    }

    #[test]
    fn the_rows_before_a_fault_in_the_file_are_kept() {
        let rows = "van;1772352000;41;29;;\n".repeat(200);
        let outcome = import_both_ways(&format!("{HEADER}\n{rows}{}", "x".repeat(MAX_BYTES + 1)));
        assert_eq!(outcome.fixes.len(), 200);
        assert!(outcome.error.unwrap().starts_with("line 202: "));
    }
}
