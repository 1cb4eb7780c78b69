//! Judges each leg, the step from one fix to the next. `docs/reports.md` states these rules.

use super::Rules;
use super::sphere::Place;
use crate::fix::{Fix, Key, Point, Value};

/// Many trackers have no ignition wire and always report it off, so speed has the last word.
const FASTEST_PARKED_KMH: f64 = 5.0;

#[derive(Clone, Copy)]
pub(super) struct Sample {
    pub point: Point,
    pub place: Place,
    switched_off: bool,
}

impl Sample {
    pub(super) fn of(fix: Fix<'_>) -> Self {
        let slow = fix
            .point
            .speed_kmh
            .get()
            .is_none_or(|speed| speed <= FASTEST_PARKED_KMH);
        let switched_off = slow && fix.attributes.get(Key::IGNITION) == Some(Value::Bool(false));
        Self {
            point: fix.point,
            place: Place::of(&fix.point),
            switched_off,
        }
    }

    fn is_within(&self, radius_m: f64, other: &Self) -> bool {
        self.place.chord_squared(other.place) <= radius_m * radius_m
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    Driving,
    Parked,
    /// Not shown to be parked, but going nowhere.
    Idle,
    Gap,
    Jump,
}

/// Returns the samples without their spikes, and the kind of the leg after each but the last.
pub(super) fn judge(samples: &[Sample], rules: &Rules) -> (Vec<Sample>, Vec<Kind>) {
    let by_speed = |samples: &[Sample]| {
        samples
            .windows(2)
            .map(|leg| kind_by_speed(&leg[0], &leg[1], rules))
            .collect::<Vec<_>>()
    };
    let first_look = by_speed(samples);
    let is_spike =
        |index: usize| index > 0 && first_look.get(index - 1..=index) == Some(&[Kind::Jump; 2]);
    let samples: Vec<_> = (0..samples.len())
        .filter(|index| !is_spike(*index))
        .map(|index| samples[index])
        .collect();
    let mut kinds = by_speed(&samples);
    for_each_run(&samples, &mut kinds, Kind::Driving, |stretch, kinds| {
        mark_still_windows(stretch, kinds, rules);
        give_back_approaches(stretch, kinds, rules);
        for (leg, kind) in stretch.windows(2).zip(&mut *kinds) {
            if leg[0].switched_off && leg[1].switched_off {
                *kind = Kind::Parked;
            }
        }
        for_each_run(stretch, kinds, Kind::Driving, |trip, kinds| {
            if trip
                .iter()
                .all(|sample| sample.is_within(rules.radius_m, &trip[0]))
            {
                kinds.fill(Kind::Idle);
            }
        });
    });
    (samples, kinds)
}

fn kind_by_speed(from: &Sample, to: &Sample, rules: &Rules) -> Kind {
    let duration = to.point.time.since(from.point.time);
    if duration > rules.gap {
        Kind::Gap
    } else if from.place.distance_m(to.place) * 3.6 > rules.max_speed_kmh * duration.as_secs_f64() {
        Kind::Jump
    } else {
        Kind::Driving
    }
}

/// Visits each longest run of legs of one kind, with the samples at their ends.
fn for_each_run(
    samples: &[Sample],
    kinds: &mut [Kind],
    wanted: Kind,
    mut visit: impl FnMut(&[Sample], &mut [Kind]),
) {
    let mut start = 0;
    for run in kinds.chunk_by_mut(|a, b| a == b) {
        let end = start + run.len();
        if run[0] == wanted {
            visit(&samples[start..=end], run);
        }
        start = end;
    }
}

fn mark_still_windows(samples: &[Sample], kinds: &mut [Kind], rules: &Rules) {
    let mut marked_to = 0;
    for (start, anchor) in samples.iter().enumerate() {
        let mut near = samples[start..]
            .iter()
            .take_while(|sample| sample.is_within(rules.radius_m, anchor));
        if let Some(legs) =
            near.position(|sample| sample.point.time.since(anchor.point.time) >= rules.stop)
        {
            kinds[start.max(marked_to)..start + legs].fill(Kind::Parked);
            marked_to = start + legs;
        }
    }
}

/// A still window also covers the last metres of arriving and the first of leaving, which were driven.
fn give_back_approaches(samples: &[Sample], kinds: &mut [Kind], rules: &Rules) {
    let first = samples[0].point.time;
    let last = samples[samples.len() - 1].point.time;
    for_each_run(samples, kinds, Kind::Parked, |stop, kinds| {
        if stop[0].point.time > first {
            kinds[..approach_legs(stop.iter(), rules)].fill(Kind::Driving);
        }
        if stop[kinds.len()].point.time < last {
            let leaving = kinds.len() - approach_legs(stop.iter().rev(), rules);
            kinds[leaving..].fill(Kind::Driving);
        }
    });
}

/// How many legs from the edge of a stop each bring the vehicle closer to where it comes to rest.
fn approach_legs<'a>(inwards: impl Iterator<Item = &'a Sample> + Clone, rules: &Rules) -> usize {
    let Some(edge) = inwards.clone().next().map(|sample| sample.point.time) else {
        return 0;
    };
    let from_edge = |sample: &Sample| {
        sample
            .point
            .time
            .since(edge)
            .max(edge.since(sample.point.time))
    };
    let Some(rest) = inwards
        .clone()
        .find(|sample| from_edge(sample) >= rules.stop)
    else {
        return 0;
    };
    let closer = |(from, to): &(&Sample, &Sample)| {
        to.place.chord_squared(rest.place) < from.place.chord_squared(rest.place)
    };
    inwards
        .clone()
        .zip(inwards.skip(1))
        .take_while(|leg| from_edge(leg.1) < rules.stop / 2 && closer(leg))
        .count()
}
