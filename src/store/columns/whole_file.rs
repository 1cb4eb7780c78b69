//! Reads a file that comes from outside the store: an export, or a part of a lake.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use parquet::errors::{ParquetError, Result};
use parquet::file::reader::ChunkReader;

use super::{Footer, read_devices, read_rows, schema};
use crate::fix::{Track, check_device_id};

/// What a Parquet file begins with.
pub(crate) const MAGIC: &[u8] = b"PAR1";
const STRIDE_ROWS: usize = 32_768;
/// Several times ours. A row group's ids are read at once.
const MOST_GROUP_ROWS: i64 = 2_000_000;

fn refusal(cause: impl std::fmt::Display) -> io::Error {
    let message = format!("it is not a sound Parquet file that Trackyard wrote: {cause}");
    io::Error::new(io::ErrorKind::InvalidData, message)
}

/// No checksum has been checked, and the decoders panic on some damage.
pub(crate) fn decoding<T>(decode: impl FnOnce() -> Result<T>) -> io::Result<T> {
    let outcome = catch_unwind(AssertUnwindSafe(decode));
    outcome
        .map_err(|_| refusal("it is damaged"))?
        .map_err(refusal)
}

impl Footer {
    fn check_is_ours(&self) -> Result<()> {
        let ours = schema::fields(&self.attribute_columns())?;
        let found = self.0.file_metadata().schema().get_fields();
        let is_small = |rows| (0..=MOST_GROUP_ROWS).contains(&rows);
        let problem = if found != ours {
            "its columns are others"
        } else if !self
            .0
            .row_groups()
            .iter()
            .all(|group| is_small(group.num_rows()))
        {
            "a row group is too long"
        } else {
            return Ok(());
        };
        Err(ParquetError::General(problem.to_owned()))
    }
}

/// Visits the fixes in the file's order, some of one device at a time.
pub(crate) fn read_file<R: ChunkReader + 'static>(
    file: R,
    mut visit: impl FnMut(&str, &Track) -> io::Result<()>,
) -> io::Result<()> {
    let file = Arc::new(file);
    let footer = decoding(|| Footer::read(&*file))?;
    decoding(|| footer.check_is_ours())?;
    let mut stride = Track::default();
    let mut stride_start = 0;
    let mut row = 0;
    let mut fixes = Track::default();
    for (device, rows) in decoding(|| read_devices(&file, &footer))? {
        check_device_id(&device).map_err(refusal)?;
        let end = row + rows;
        while row < end {
            if row == stride_start + stride.len() {
                stride_start = row;
                stride.clear();
                let wanted = row..row + STRIDE_ROWS;
                decoding(|| read_rows(&file, &footer, &[wanted], None, &mut stride))?;
                if !stride.is_canonical() {
                    return Err(refusal("some attributes are malformed"));
                }
            }
            fixes.clear();
            let own = row - stride_start..stride.len().min(end - stride_start);
            fixes.extend(&stride, own);
            visit(&device, &fixes)?;
            row += fixes.len();
        }
    }
    Ok(())
}
