//! Finds a device's nearest fix on one side of a time, however far away that is.
//!
//! The indexes skip what is empty. The stretch that is read doubles at each miss, since a run may
//! span years that it has no fix in, or hold weeks of fixes that are not wanted.

use std::ops::ControlFlow;
use std::time::Duration;

use super::plan::RunSource;
use super::{Result, Selection, Snapshot};
use crate::fix::{Fix, Millis, TimeRange};

const FIRST_STRETCH: Duration = Duration::from_secs(600);

#[derive(Clone, Copy)]
pub(crate) enum Direction {
    Before,
    /// Includes the time itself.
    After,
}

impl Direction {
    fn of(self, time: Millis) -> TimeRange {
        match self {
            Self::Before => TimeRange {
                from: Millis::MIN,
                to: time,
            },
            Self::After => TimeRange {
                from: time,
                to: Millis::MAX,
            },
        }
    }

    /// How far from `time` the nearest instant is that lies on this side, from `first` to `last`.
    fn distance(self, time: Millis, first: Millis, last: Millis) -> Duration {
        match self {
            Self::Before => time.since(last),
            Self::After => first.since(time),
        }
    }

    fn away(self, time: Millis, distance: Duration) -> Millis {
        match self {
            Self::Before => time - distance,
            Self::After => time + distance,
        }
    }
}

impl Snapshot {
    pub(crate) fn nearest_fix(
        &self,
        device: &str,
        direction: Direction,
        time: Millis,
        is_wanted: impl Fn(Fix<'_>) -> bool,
    ) -> Result<Option<Millis>> {
        let mut edge = time;
        let mut stretch = FIRST_STRETCH;
        while let Some(empty) = self.distance_to_a_run(device, direction, edge)? {
            let far_edge = direction.away(edge, empty + stretch);
            let times = TimeRange {
                from: edge.min(far_edge),
                to: edge.max(far_edge),
            };
            let mut nearest = None;
            self.scan(&Selection::device(device, times), |chunk| {
                let wanted = chunk.fixes.iter().filter(|fix| is_wanted(*fix));
                let times = wanted.map(|fix| fix.point.time).chain(nearest);
                nearest = times.min_by_key(|found| found.distance_to(time));
                Ok(ControlFlow::Continue(()))
            })?;
            if nearest.is_some() || far_edge == edge {
                return Ok(nearest);
            }
            edge = far_edge;
            stretch *= 2;
        }
        Ok(None)
    }

    fn distance_to_a_run(
        &self,
        device: &str,
        direction: Direction,
        time: Millis,
    ) -> Result<Option<Duration>> {
        let selection = Selection::device(device, direction.of(time));
        let at_least = |source: &RunSource| match source {
            RunSource::Head(_) => Duration::ZERO,
            RunSource::Segment(segment) => {
                direction.distance(time, segment.entry.first_time, segment.entry.last_time)
            }
        };
        let mut sources = self.sources(&selection);
        sources.sort_by_cached_key(at_least);
        let mut nearest = Duration::MAX;
        for source in &sources {
            if at_least(source) >= nearest {
                break;
            }
            source.runs(&selection, |_, run| {
                nearest = nearest.min(direction.distance(time, run.first, run.last));
                ControlFlow::Continue(())
            })?;
        }
        Ok((nearest < Duration::MAX).then_some(nearest))
    }
}
