//! Removing one device's or vehicle's history.

use serde::{Deserialize, Serialize};

use super::{Operation, Reporter, Result, Services, held, lanes, letters, removal};
use crate::fix::TimeRange;
use crate::fleet::{RegisterError, Stint, Subject};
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
        let subject = services.fleet.subject(&self.device)?;
        let mut erased = Erased {
            device: subject.name().to_owned(),
            fixes: 0,
            dead_letters: 0,
            damaged_segments: 0,
        };
        // Of a vehicle, only what its trackers sent while they were in it.
        for stint in subject.stints(self.range) {
            // From here on no fix can be on its way from being held to being stored, where neither count has it.
            let moves = removal::lock_moves(services)?;
            if !self.dry_run {
                lanes::drain_even_if_paused(services, reporter)?;
            }
            erased.count(services, &stint)?;
            let is_vehicle = matches!(subject, Subject::Vehicle { .. });
            if erased.fixes + erased.dead_letters == 0 && !is_vehicle && !is_known(services, &stint)
            {
                return Err(RegisterError::Unknown(self.device).into());
            }
            if !self.dry_run {
                let history = Removal::History {
                    device: stint.device.to_string(),
                    range: stint.range,
                };
                removal::begin(services, history, moves)?;
            }
        }
        if !self.dry_run {
            removal::finish_all(services, reporter)?;
        }
        erased.damaged_segments = services.store.size().damaged_segments;
        Ok(erased)
    }
}

impl Erased {
    fn count(&mut self, services: &Services, Stint { device, range, .. }: &Stint) -> Result<()> {
        let selection = Selection::device(device, *range);
        self.fixes += services.store.read(|snapshot| snapshot.count(&selection))? as usize;
        self.fixes += held::count(&services.ingest.held, &[device], *range)?;
        self.dead_letters +=
            letters::count(&services.queue, |_, letter| letter.is_of(device, *range))?;
        Ok(())
    }
}

fn is_known(services: &Services, stint: &Stint) -> bool {
    let tombstones = services.store.tombstones().current();
    let was_removed_before = !tombstones.of(Some(&stint.device)).is_empty();
    was_removed_before || services.fleet.register.knows(&stint.device)
}
