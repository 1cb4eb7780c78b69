//! The view that tells a search for visits or alarms which days and hours it can skip.

use super::{Settings, View};
use crate::fix::{Readings, TimeRange, Track};
use crate::report::events::alarms_depend_on;
use crate::report::{Footprint, FootprintBuilder};
use crate::store::columns::Projection;

pub(crate) struct Footprints(FootprintBuilder);

impl View for Footprints {
    const NAME: &str = "cells";
    const VERSION: u32 = 3;
    const READS: Projection = Projection(|key| Readings::depend_on(key) || alarms_depend_on(key));
    type Value = Footprint;

    fn depends_on(settings: &Settings) -> String {
        format!("{:?}", settings.rules)
    }

    fn begin(settings: &Settings, day: TimeRange) -> Self {
        Self(FootprintBuilder::new(settings.rules, day))
    }

    fn add(&mut self, fixes: &Track) {
        fixes.iter().for_each(|fix| self.0.add(fix));
    }

    fn finish(self) -> Footprint {
        self.0.finish()
    }
}
