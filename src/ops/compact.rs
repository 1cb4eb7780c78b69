//! Sealing and merging on request.

use serde::{Deserialize, Serialize};

use super::{Operation, Reporter, Result, Services, lanes};

#[derive(Serialize, Deserialize)]
pub(crate) struct Compacted {
    pub fixes: u64,
    pub bytes: u64,
    pub segments: u64,
}

/// Afterwards, the files hold each fix exactly once.
#[derive(Serialize, Deserialize)]
pub(crate) struct Compact;

impl Operation for Compact {
    type Answer = Compacted;

    fn run(self, services: &Services, reporter: &mut Reporter<'_>) -> Result<Compacted> {
        lanes::drain_unless_paused(services, reporter)?;
        services.writers.seal()?;
        services
            .store
            .compact_fully(|done, total| _ = reporter.progress(done, total))?;
        let size = services.store.size();
        Ok(Compacted {
            fixes: size.fixes,
            bytes: size.bytes,
            segments: size.segments,
        })
    }
}
