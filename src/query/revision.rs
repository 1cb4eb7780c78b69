//! Tells a reader, for far less than an answer costs, when to ask for one again.
//!
//! A revision changes whenever the history of some range may have, and sometimes when it has not. A
//! reader takes it before the answer, so that a change between the two is not missed.

use std::hash::{BuildHasher, Hash};
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use utoipa::ToSchema;

use super::Queries;
use super::trips::Reach;
use crate::cache::Failure;
use crate::fix::{Millis, TimeRange};
use crate::fleet::{Stint, Subject};
use crate::store::{self, Stamp};

/// Past this many fixes without a position, any of the tracker's fixes is taken to matter.
const MOST_FIXES_PASSED: u64 = 10_000;
const MINUTE: Duration = Duration::from_secs(60);

#[derive(Serialize, ToSchema)]
pub(crate) struct Revision {
    /// Only whether two are equal has a meaning.
    revision: String,
    /// While this stays the same, a vehicle's route has only gained fixes, and reads them as before.
    edits: String,
}

/// All that one tracker's part of an answer depends on, apart from edits.
#[derive(Hash)]
struct StintInputs {
    device: Arc<str>,
    stamp: Stamp,
    has_arrived: bool,
    /// While its last stop grows with the clock.
    minute: Option<i64>,
}

impl Queries {
    /// Of the reports and log books of any group.
    pub(crate) fn fleet_revision(&self, range: TimeRange) -> Revision {
        let register_edition = self.fleet.register.edition_up_to(range.to);
        self.revision_of(self.report_inputs(range), register_edition)
    }

    /// Of one tracker's or vehicle's routes, trips, reports and log books.
    pub(crate) async fn subject_revision(
        self: &Arc<Self>,
        subject: Subject,
        range: TimeRange,
    ) -> Result<Revision, Failure> {
        let queries = self.clone();
        let work_out = move || {
            let mut inputs = Vec::new();
            let mut profiles = Vec::new();
            for stint in subject.stints(range) {
                profiles.push(queries.profile_of(&stint.device));
                inputs.push(queries.stint_inputs(stint)?);
            }
            Ok(queries.revision_of(inputs, profiles))
        };
        self.interactive.run(work_out).await
    }

    fn stint_inputs(&self, Stint { device, range, .. }: Stint) -> store::Result<StintInputs> {
        let rules = self.settings.rules;
        let has_arrived = self.has_arrived(&device, rules.sight_of(range));
        let reach = self
            .store
            .read(|snapshot| Reach::find(snapshot, &device, range, rules, MOST_FIXES_PASSED))?;
        let times = reach.map_or(TimeRange::ALL, |reach| reach.depends_on);
        // A fix that matters raises both, so the lower ignores today's driving in a view of yesterday.
        let of_its_days = self.store.generation(&device, times);
        let of_these_hours = self.store.generation_of_all(times);
        // A cached answer may show the stop as it was up to one life ago.
        let grows_until = range.to + 2 * self.settings.cache.ttl + MINUTE;
        let minute = Millis::now().min(grows_until).get() / MINUTE.as_millis() as i64;
        Ok(StintInputs {
            device,
            stamp: of_its_days.min(of_these_hours),
            has_arrived,
            minute: (times.to == Millis::MAX).then_some(minute),
        })
    }

    /// Its name, group and model, if it is in the register.
    fn profile_of(&self, device: &str) -> Option<[Option<String>; 3]> {
        let profile = self.fleet.register.get(device)?.profile.clone();
        Some([profile.name, profile.group, profile.model])
    }

    fn revision_of(&self, fixes: impl Hash, register: impl Hash) -> Revision {
        let removal = self.store.removal_generation();
        let catalogue = self.fleet.catalogue.current().edition;
        let edits = self
            .revision_hasher
            .hash_one((register, catalogue, removal));
        let events = self.events.edition();
        let revision = self.revision_hasher.hash_one((fixes, events, edits));
        Revision {
            revision: format!("{revision:016x}"),
            edits: format!("{edits:016x}"),
        }
    }
}
