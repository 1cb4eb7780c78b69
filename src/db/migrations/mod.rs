//! Brings an older database up to date, at a start, before anything reads it.
//!
//! The database counts the steps that it has been through, so a restored or an older one is migrated
//! like any other. A step may be cut short anywhere, and is then run again. None touches a segment.

mod format_2;

use std::ops::ControlFlow;

use serde::de::DeserializeOwned;

use super::{Db, Error, Family, Result, Write, record};

const STEPS_DONE: &str = "migrations/done";
const BATCH_BYTES: usize = if cfg!(test) { 100 } else { 1 << 20 };

type Step = fn(&Db) -> Result<()>;

/// A step's number is its place here, so a new one goes last.
const STEPS: &[Step] = &[
    format_2::tag_tokens,
    format_2::tag_manifest,
    format_2::tag_letters,
    format_2::split_devices,
    format_2::drop_day_totals,
];

impl Db {
    /// Nothing here is synced: the log keeps its order, so a power cut only leaves more to do again.
    pub(crate) fn migrate(&self) -> Result<()> {
        let done: usize = self.get(Family::Meta, STEPS_DONE)?.unwrap_or(0);
        let remaining = STEPS.get(done..).ok_or(Error::TooNew)?;
        for (number, step) in (done + 1..).zip(remaining) {
            step(self)?;
            let mut write = Write::default();
            write.put(Family::Meta, STEPS_DONE, &number);
            self.commit_unsynced(write)?;
        }
        Ok(())
    }
}

/// Passes each positional record under `prefix` to `convert`, which must replace it with a tagged one.
fn convert_records<Old: DeserializeOwned>(
    db: &Db,
    family: Family,
    prefix: &[u8],
    convert: impl Fn(&[u8], Old, &mut Write),
) -> Result<()> {
    let mut next_batch = Some(prefix.to_vec());
    while let Some(start) = next_batch.take() {
        let mut write = Write::default();
        let mut bytes = 0;
        db.scan(family, &start, None, |key, value| {
            if !key.starts_with(prefix) {
                return Ok(ControlFlow::Break(()));
            }
            if bytes >= BATCH_BYTES {
                next_batch = Some(key.to_vec());
                return Ok(ControlFlow::Break(()));
            }
            if !record::is_tagged(value) {
                convert(key, record::decode(value)?, &mut write);
                bytes += value.len();
            }
            Ok(ControlFlow::Continue(()))
        })?;
        if !write.is_empty() {
            db.commit_unsynced(write)?;
        }
    }
    Ok(())
}
