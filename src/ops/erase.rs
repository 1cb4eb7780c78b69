//! Removing one device's history.

use serde::{Deserialize, Serialize};

use super::{Operation, Reporter, Result, Services, held, lanes, letters, removal};
use crate::fix::TimeRange;
use crate::fleet::RegisterError;
use crate::store::{Removal, Selection};

#[derive(Serialize, Deserialize)]
pub(crate) struct Erased {
    pub device: String,
    pub fixes: usize,
    pub dead_letters: usize,
    /// These cannot be rewritten, so they may still hold some.
    pub damaged_segments: u64,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Erase {
    /// By id or name.
    pub device: String,
    pub range: TimeRange,
    pub dry_run: bool,
}

impl Operation for Erase {
    type Answer = Erased;

    fn run(self, services: &Services, reporter: &mut Reporter<'_>) -> Result<Erased> {
        let Services {
            fleet,
            store,
            ingest,
            queue,
            ..
        } = services;
        let device = match fleet.register.resolve(&self.device) {
            // One that has left the register may still have a history.
            Err(RegisterError::Unknown(id)) => id,
            resolved => resolved?.to_string(),
        };
        // From here on no fix can be on its way from being held to being stored, where neither count has it.
        let moves = removal::lock_moves(services)?;
        if !self.dry_run {
            lanes::drain_even_if_paused(services, reporter)?;
        }
        let stored =
            store.read(|snapshot| snapshot.count(&Selection::device(&device, self.range)))?;
        let fixes = stored as usize + held::count(&ingest.held, &[&device], self.range)?;
        let dead_letters = letters::count(queue, |_, letter| letter.is_of(&device, self.range))?;
        let was_removed_before = !store.tombstones().current().of(Some(&device)).is_empty();
        if fixes + dead_letters == 0
            && !was_removed_before
            && fleet.register.resolve(&device).is_err()
        {
            return Err(RegisterError::Unknown(self.device).into());
        }
        if !self.dry_run {
            let history = Removal::History {
                device: device.clone(),
                range: self.range,
            };
            removal::begin(services, history, moves)?;
            removal::finish_all(services, reporter)?;
        }
        Ok(Erased {
            device,
            fixes,
            dead_letters,
            damaged_segments: store.size().damaged_segments,
        })
    }
}
