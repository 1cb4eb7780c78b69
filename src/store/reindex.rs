//! Works out a segment's index from its file alone.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::Arc;

use super::checked_file::{Checksums, checksums};
use super::columns::{self, AttributeCounts, Footer};
use super::index::Index;
use super::{Error, Result, Stamp};
use crate::fix::Track;

const STRIDE_ROWS: usize = 16_384;

/// Reads a whole file. Only its absence or a wrong checksum is damage: any other failure may pass.
pub(super) fn check_file(path: &Path, expected: u32) -> Result<(File, Checksums)> {
    let file =
        crate::os::durable::unless_missing(File::open(path))?.ok_or_else(Error::missing_file)?;
    let unreadable = |error| io::Error::other(format!("cannot read {}: {error}", path.display()));
    let found = checksums(&file).map_err(unreadable)?;
    if found.whole == expected {
        Ok((file, found))
    } else {
        Err(Error::Damaged("it fails its checksum".to_owned()))
    }
}

/// Nothing tells when its fixes came, so all get `stamp`.
pub(super) fn reindex(path: &Path, expected: u32, stamp: Stamp) -> Result<(Index, Checksums)> {
    let (file, found) = check_file(path, expected)?;
    let mut index = read_runs(&Arc::new(file), stamp).map_err(io::Error::other)?;
    index.outline.block_checksums.clone_from(&found.blocks);
    Ok((index, found))
}

fn read_runs(file: &Arc<File>, stamp: Stamp) -> ::parquet::errors::Result<Index> {
    let footer = Footer::read(&**file)?;
    let mut index = Index::default();
    let mut stride = Track::default();
    let mut fixes = Track::default();
    let mut stride_start = 0;
    let mut row = 0;
    for (device, rows) in columns::read_devices(file, &footer)? {
        let end = row + rows;
        while row < end {
            if row == stride_start + stride.len() {
                stride_start = row;
                stride.clear();
                columns::read_rows(
                    file,
                    &footer,
                    std::slice::from_ref(&(row..row + STRIDE_ROWS)),
                    None,
                    &mut stride,
                )?;
                index
                    .outline
                    .attribute_counts
                    .add(&AttributeCounts::of(&stride));
            }
            fixes.clear();
            fixes.extend(
                &stride,
                row - stride_start..stride.len().min(end - stride_start),
            );
            index.push(&device, &fixes, stamp);
            row += fixes.len();
        }
    }
    Ok(index)
}
