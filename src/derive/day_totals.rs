//! The view that fleet reports are summed from.

use serde::{Deserialize, Serialize};

use super::{Settings, View};
use crate::fix::{TimeRange, Track};
use crate::report::JourneyBuilder;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Totals {
    pub fixes: u64,
    pub distance_m: u64,
    /// Those that began on the day.
    pub trips: u64,
    pub driving_seconds: u64,
}

pub(crate) struct DayTotals(JourneyBuilder);

impl View for DayTotals {
    const NAME: &str = "totals";
    const VERSION: u32 = 1;
    type Value = Totals;

    fn depends_on(settings: &Settings) -> String {
        format!("{:?}", settings.rules)
    }

    fn begin(settings: &Settings, day: TimeRange) -> Self {
        Self(JourneyBuilder::new(settings.rules, day))
    }

    fn add(&mut self, fixes: &Track) {
        self.0.push(fixes);
    }

    fn finish(self) -> Totals {
        let journey = self.0.finish();
        Totals {
            fixes: journey.fixes,
            distance_m: journey.distance_m,
            trips: journey.trips.len() as u64 - u64::from(journey.continues_a_trip),
            driving_seconds: journey.driving.as_secs(),
        }
    }
}
