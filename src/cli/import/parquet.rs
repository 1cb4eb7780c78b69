//! Parquet files, as `export` and lakes write them.

use std::fs::File;
use std::io::{self, Read};

use crate::fix::{Parcel, Source};
use crate::format::PARCEL_BYTES;
use crate::store::columns;

/// Parquet is read from its end, so a pipe or a gzipped file is copied first.
pub(super) fn spool(mut input: impl Read) -> io::Result<File> {
    let mut file = tempfile::tempfile()?;
    io::copy(&mut input, &mut file)?;
    Ok(file)
}

/// With `only_device`, all of the fixes are that one's.
pub(super) fn read(
    file: File,
    only_device: Option<&str>,
    mut deliver: impl FnMut(Parcel) -> io::Result<()>,
) -> io::Result<()> {
    let mut parcel = Parcel::default();
    let outcome = columns::read_file(file, |device, fixes| {
        let device = only_device.unwrap_or(device);
        for fix in fixes.iter() {
            parcel.batch.push(device, Source::IMPORT, fix);
            if parcel.batch.weight() >= PARCEL_BYTES {
                deliver(std::mem::take(&mut parcel))?;
            }
        }
        Ok(())
    });
    // The rows before any damage are still good.
    if !parcel.is_empty() {
        deliver(parcel)?;
    }
    outcome
}
