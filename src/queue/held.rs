//! The fixes of devices that nobody has approved yet, within a budget of their own.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::db::{self, Db, Family, Write, record};
use crate::fix::Batch;

const RANDOM_BYTES: usize = size_of::<u128>();

pub(crate) struct Held {
    db: Arc<Db>,
    limit_bytes: u64,
    bytes: AtomicU64,
}

/// One stored batch of a held device.
pub(crate) struct HeldBatch {
    pub key: Vec<u8>,
    pub bytes: u64,
    pub batch: Batch,
}

impl HeldBatch {
    /// The number of the last tombstone before it came. Format 2's keys are too short to have one.
    pub(crate) fn last_tombstone(&self) -> u64 {
        let after_device = self
            .key
            .splitn(2, |byte| *byte == 0)
            .nth(1)
            .unwrap_or_default();
        after_device
            .get(RANDOM_BYTES..)
            .and_then(|number| number.try_into().ok())
            .map_or(0, u64::from_be_bytes)
    }

    pub(crate) fn stage_delete(&self, write: &mut Write) {
        write.delete(Family::Held, self.key.clone());
    }
}

impl Held {
    pub(crate) fn open(db: Arc<Db>, limit_bytes: u64) -> db::Result<Self> {
        let mut bytes = 0;
        db.scan(Family::Held, &[], None, |key, value| {
            bytes += (key.len() + value.len()) as u64;
            Ok(ControlFlow::Continue(()))
        })?;
        Ok(Self {
            db,
            limit_bytes,
            bytes: bytes.into(),
        })
    }

    pub(crate) fn is_full(&self) -> bool {
        self.bytes.load(Ordering::Relaxed) >= self.limit_bytes
    }

    /// Returns the bytes that it takes from the budget, to [`Self::release`] if the write fails.
    pub(crate) fn stage(
        &self,
        write: &mut Write,
        device: &str,
        batch: &Batch,
        last_tombstone: u64,
    ) -> u64 {
        // The order of a device's batches does not matter, so any unused key will do.
        let key = [
            device.as_bytes(),
            &[0],
            &fastrand::u128(..).to_be_bytes(),
            &last_tombstone.to_be_bytes(),
        ]
        .concat();
        let encoded = record::positional(batch);
        let bytes = (key.len() + encoded.len()) as u64;
        self.bytes.fetch_add(bytes, Ordering::Relaxed);
        write.put_encoded(Family::Held, key, encoded);
        bytes
    }

    pub(crate) fn release(&self, bytes: u64) {
        self.bytes.fetch_sub(bytes, Ordering::Relaxed);
    }

    /// The devices that have batches here.
    pub(crate) fn devices(&self) -> db::Result<Vec<String>> {
        let mut devices: Vec<String> = Vec::new();
        loop {
            let start = devices
                .last()
                .map_or(Vec::new(), |last| [last.as_bytes(), &[1]].concat());
            let known = devices.len();
            self.db.scan(Family::Held, &start, None, |key, _| {
                devices.push(
                    String::from_utf8_lossy(
                        key.split(|byte| *byte == 0).next().unwrap_or_default(),
                    )
                    .into_owned(),
                );
                Ok(ControlFlow::Break(()))
            })?;
            if devices.len() == known {
                return Ok(devices);
            }
        }
    }

    /// Reads a few hundred of a device's batches, from the one after `after`.
    pub(crate) fn page(&self, device: &str, after: Option<&[u8]>) -> db::Result<Vec<HeldBatch>> {
        let mut page = Vec::new();
        let mut weight = 0;
        let start = [after.unwrap_or(device.as_bytes()), &[0]].concat();
        let end = [device.as_bytes(), &[1]].concat();
        self.db
            .scan(Family::Held, &start, Some(&end), |key, value| {
                let batch: Batch = record::decode(value)?;
                weight += batch.weight().max(1024);
                page.push(HeldBatch {
                    key: key.to_vec(),
                    bytes: (key.len() + value.len()) as u64,
                    batch,
                });
                Ok(if weight >= 256 << 10 {
                    ControlFlow::Break(())
                } else {
                    ControlFlow::Continue(())
                })
            })?;
        Ok(page)
    }
}
