//! The view that fleet reports and log books are made from.

use serde::{Deserialize, Serialize};

use super::{Settings, View};
use crate::db::{self, record};
use crate::fix::{Readings, TimeRange, Track};
use crate::report::{Journey, JourneyBuilder, Totals, Trip, Waypoint};
use crate::store::columns::Projection;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct DayRecord {
    pub totals: Totals,
    /// With these, a reader judges a silence that began out of the day's sight. So no view depends
    /// on a fix that may be weeks away.
    pub woke: Option<Waypoint>,
    pub last: Option<Waypoint>,
    /// A record of their own, which a fleet report need not decode.
    #[serde(with = "serde_bytes")]
    trips: Vec<u8>,
}

impl DayRecord {
    pub(crate) fn trips(&self) -> db::Result<Vec<Trip>> {
        match &self.trips[..] {
            [] => Ok(Vec::new()),
            trips => record::decode(trips),
        }
    }
}

impl From<Journey> for DayRecord {
    fn from(journey: Journey) -> Self {
        Self {
            totals: journey.totals,
            woke: journey.woke,
            last: journey.last,
            trips: record::positional(&journey.trips),
        }
    }
}

pub(crate) struct DayTotals(JourneyBuilder);

impl View for DayTotals {
    const NAME: &str = "totals";
    const VERSION: u32 = 4;
    const READS: Projection = Projection(Readings::depend_on);
    type Value = DayRecord;

    fn depends_on(settings: &Settings) -> String {
        format!("{:?}", settings.rules)
    }

    fn begin(settings: &Settings, day: TimeRange) -> Self {
        Self(JourneyBuilder::new(settings.rules, day))
    }

    fn add(&mut self, fixes: &Track) {
        self.0.push(fixes);
    }

    fn finish(self) -> DayRecord {
        self.0.finish().into()
    }
}
