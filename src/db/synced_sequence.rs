//! How far the database had got, kept outside it.
//!
//! RocksDB opens without a word if its log is gone or cut short, or if the whole folder is an older
//! copy. The number here is written after each fsync and is not synced itself, so a power cut can
//! only leave it low: a database that is behind it has lost writes that were acknowledged.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use parking_lot::Mutex;

use crate::os::durable;

const FILE: &str = "db.synced";

pub(super) struct SyncedSequence {
    /// None if the disk had no room for it.
    file: Option<File>,
    written: Mutex<u64>,
}

impl SyncedSequence {
    /// RocksDB's sequence number at the last write that is known to have been synced, or else 0.
    pub(super) fn read(root: &Path) -> io::Result<u64> {
        let content = durable::read(&root.join(FILE))?.unwrap_or_default();
        let checked = content
            .split_first_chunk()
            .filter(|(number, sum)| **sum == checksum(number));
        Ok(checked.map_or(0, |(number, _)| u64::from_le_bytes(*number)))
    }

    pub(super) fn open(root: &Path) -> Self {
        let file = File::options()
            .write(true)
            .create(true)
            .truncate(false)
            .open(root.join(FILE))
            .ok();
        Self {
            file,
            written: Mutex::new(0),
        }
    }

    /// A failure only makes a later loss harder to notice, so it is not the commit's.
    pub(super) fn raise(&self, sequence: u64) {
        let mut written = self.written.lock();
        if let Some(file) = self.file.as_ref().filter(|_| sequence > *written) {
            let number = sequence.to_le_bytes();
            _ = file.write_all_at(&[&number[..], &checksum(&number)].concat(), 0);
            *written = sequence;
        }
    }
}

fn checksum(number: &[u8; 8]) -> [u8; 4] {
    crc32fast::hash(number).to_le_bytes()
}
