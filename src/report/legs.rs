//! Judges each leg, the step from one fix to the next.

use std::borrow::Cow;

use super::false_positions::{self, is_jump};
use super::sample::Sample;
use super::{IGNITION_REACH, Rules, corners, crawl, hidden_stops, slow_work};

/// Many trackers have no ignition wire and always report it off, so speed has the last word.
pub(super) const FASTEST_PARKED_KMH: f64 = 5.0;
const STANDING_KMH: f64 = 1.0;
/// Any less is rounded to nothing.
const LEAST_MOVE_M: f64 = 0.5;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    Driving,
    /// Moving with the engine off.
    Carried,
    Parked,
    /// Not shown to be parked, but going nowhere.
    Lingering,
    Gap,
    Jump,
}

#[derive(Clone, Copy)]
pub(super) struct Leg<'a> {
    pub from: &'a Sample,
    pub to: &'a Sample,
    pub kind: Kind,
    pub metres: f64,
}

impl Leg<'_> {
    pub(super) fn is_standing(&self) -> bool {
        match self.kind {
            Kind::Parked | Kind::Lingering => true,
            Kind::Driving => stands(self.from, self.to),
            Kind::Carried | Kind::Gap | Kind::Jump => false,
        }
    }
}

/// Samples, with the kind and the length of the leg after each but the last.
pub(super) struct Legs<'a> {
    pub samples: Cow<'a, [Sample]>,
    kinds: Vec<Kind>,
    metres: Vec<f64>,
}

/// Some consecutive legs, and the samples at their ends.
struct Run<'a> {
    samples: &'a [Sample],
    kinds: &'a mut [Kind],
    metres: &'a mut [f64],
    is_work: &'a [bool],
}

impl<'a> Legs<'a> {
    pub(super) fn judge(samples: &'a [Sample], rules: &Rules) -> Self {
        let samples = false_positions::drop_from(samples, rules);
        let samples = hidden_stops::reveal(samples, rules);
        let legs = || samples.windows(2);
        let mut kinds: Vec<_> = legs().map(|leg| first_kind(leg, rules)).collect();
        let mut metres: Vec<_> = legs().map(|leg| leg[0].metres_to(&leg[1])).collect();
        let is_work = slow_work::find(&samples, &metres, rules);
        let mut all = Run {
            samples: &samples,
            kinds: &mut kinds,
            metres: &mut metres,
            is_work: &is_work,
        };
        all.each_run_of(Kind::Driving, |mut stretch| {
            stretch.mark_still_windows(rules);
            stretch.give_back_approaches(rules);
            stretch.mark_standing_ends(rules);
            stretch.give_back_work();
        });
        all.apply_the_ignition(rules);
        all.each_run_of(Kind::Carried, |run| run.trim(Kind::Parked, rules));
        all.each_run_of(Kind::Driving, |run| run.trim(Kind::Lingering, rules));
        if rules.corner_allowance {
            all.each_run_of(Kind::Driving, |trip| {
                corners::allow_for(trip.samples, trip.metres);
            });
        }
        Self {
            samples,
            kinds,
            metres,
        }
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = Leg<'_>> {
        (0..self.kinds.len()).map(|leg| Leg {
            from: &self.samples[leg],
            to: &self.samples[leg + 1],
            kind: self.kinds[leg],
            metres: self.metres[leg],
        })
    }
}

fn first_kind(leg: &[Sample], rules: &Rules) -> Kind {
    if leg[0].time_to(&leg[1]) > rules.gap {
        Kind::Gap
    } else if is_jump(&leg[0], &leg[1], rules) {
        Kind::Jump
    } else {
        Kind::Driving
    }
}

pub(super) fn says_it_stands(sample: &Sample) -> bool {
    sample.speed_kmh().is_some_and(|speed| speed < STANDING_KMH)
}

pub(super) fn is_switched_off(sample: &Sample) -> bool {
    sample.ignition == Some(false) && sample.speed_kmh().unwrap_or(0.0) <= FASTEST_PARKED_KMH
}

fn stands(from: &Sample, to: &Sample) -> bool {
    let fastest_kmh = if says_it_stands(from) && says_it_stands(to) {
        FASTEST_PARKED_KMH
    } else {
        STANDING_KMH
    };
    from.is_within(LEAST_MOVE_M, to) || from.pace_kmh(to) < fastest_kmh
}

impl Run<'_> {
    /// Visits each longest run of legs of one kind.
    fn each_run_of(&mut self, wanted: Kind, mut visit: impl FnMut(Run<'_>)) {
        let mut start = 0;
        for kinds in self.kinds.chunk_by_mut(|a, b| a == b) {
            let end = start + kinds.len();
            if kinds[0] == wanted {
                visit(Run {
                    samples: &self.samples[start..=end],
                    kinds,
                    metres: &mut self.metres[start..end],
                    is_work: &self.is_work[start..end],
                });
            }
            start = end;
        }
    }

    fn mark_still_windows(&mut self, rules: &Rules) {
        let is_crawl = crawl::find(self.samples, self.metres, rules);
        let samples = self.samples;
        let end_of_window = |start: usize| {
            let anchor = &samples[start];
            let mut needed = rules.stop;
            let mut near = (start + 1..samples.len())
                .take_while(|end| samples[*end].is_within(rules.radius_m, anchor));
            near.find(|end| {
                if is_crawl[end - 1] {
                    needed = rules.long_wait();
                }
                anchor.time_to(&samples[*end]) >= needed
            })
        };
        let mut start = 0;
        let mut marked_to = 0;
        while start < samples.len() {
            let Some(mut end) = end_of_window(start).filter(|end| *end > marked_to) else {
                start += 1;
                continue;
            };
            let unmarked = start.max(marked_to);
            // Where one window follows another without a crawl, those that begin between them add nothing.
            while let Some(further) = end_of_window(end)
                && !is_crawl[start..further].contains(&true)
            {
                start = end;
                end = further;
            }
            self.kinds[unmarked..end].fill(Kind::Parked);
            marked_to = end;
            start += 1;
        }
    }

    /// A still window also covers the last metres of arriving and the first of leaving, which were driven.
    fn give_back_approaches(&mut self, rules: &Rules) {
        let first = self.samples[0].time();
        let last = self.samples[self.kinds.len()].time();
        self.each_run_of(Kind::Parked, |Run { samples, kinds, .. }| {
            if samples[0].time() > first {
                kinds[..approach_legs(samples.iter(), rules)].fill(Kind::Driving);
            }
            if samples[kinds.len()].time() < last {
                let leaving = kinds.len() - approach_legs(samples.iter().rev(), rules);
                kinds[leaving..].fill(Kind::Driving);
            }
        });
    }

    /// A tracker may report for only a minute before it sleeps, or after it wakes.
    fn mark_standing_ends(&mut self, rules: &Rules) {
        let legs = self.kinds.len();
        let first = 0..standing_legs(self.samples.iter(), rules);
        let last = legs - standing_legs(self.samples.iter().rev(), rules)..legs;
        for leg in first.chain(last) {
            if self.kinds[leg] == Kind::Driving {
                self.kinds[leg] = Kind::Lingering;
            }
        }
    }

    fn give_back_work(&mut self) {
        for (kind, is_work) in self.kinds.iter_mut().zip(self.is_work) {
            if *is_work {
                *kind = Kind::Driving;
            }
        }
    }

    fn apply_the_ignition(&mut self, rules: &Rules) {
        let mut next_on = None;
        for (leg, kind) in self.samples.windows(2).zip(&mut *self.kinds).rev() {
            let time = leg[1].time();
            if leg[1].last_on == time {
                next_on = Some(time);
            }
            if *kind != Kind::Driving || leg.iter().any(|end| end.ignition != Some(false)) {
                continue;
            }
            let was_on = time.since(leg[1].last_on) <= IGNITION_REACH;
            let will_be_on = next_on.is_some_and(|on| on.since(time) <= rules.gap);
            if was_on || will_be_on {
                *kind = Kind::Carried;
            } else if leg.iter().all(is_switched_off) {
                *kind = Kind::Parked;
            }
        }
    }

    /// Takes the standing off both ends of a move, and all of one that gets nowhere.
    fn trim(self, trimmed: Kind, rules: &Rules) {
        let legs = 0..self.kinds.len();
        let moves = |leg: &usize| {
            self.is_work[*leg] || !stands(&self.samples[*leg], &self.samples[*leg + 1])
        };
        let start = legs.clone().find(moves).unwrap_or(legs.end);
        let end = legs.rev().find(moves).map_or(start, |last| last + 1);
        let origin = &self.samples[start];
        let mut passed = self.samples[start..=end].iter();
        let gets_away = passed.any(|sample| !sample.is_within(rules.radius_m, origin));
        let work = (start..end).filter(|leg| self.is_work[*leg]);
        if gets_away || work.map(|leg| self.metres[leg]).sum::<f64>() > rules.radius_m {
            self.kinds[..start].fill(trimmed);
            self.kinds[end..].fill(trimmed);
        } else {
            self.kinds.fill(trimmed);
        }
    }
}

/// How many legs from the end of a stretch stay close to that, if they do for long enough.
fn standing_legs<'a>(mut inwards: impl Iterator<Item = &'a Sample>, rules: &Rules) -> usize {
    let end = inwards.next().expect("a stretch has a leg");
    let is_close = |sample: &&Sample| {
        sample.is_within(rules.radius_m / 8.0, end) && end.time_to(sample) <= rules.stop
    };
    let furthest = (1..).zip(inwards.take_while(is_close)).last();
    let standing = furthest.filter(|(_, sample)| end.time_to(sample) >= rules.stop / 4);
    standing.map_or(0, |(legs, _)| legs)
}

/// How many legs from the edge of a stop each bring the vehicle closer to where it comes to rest.
fn approach_legs<'a>(inwards: impl Iterator<Item = &'a Sample> + Clone, rules: &Rules) -> usize {
    let Some(edge) = inwards.clone().next() else {
        return 0;
    };
    let Some(rest) = inwards
        .clone()
        .find(|sample| edge.time_to(sample) >= rules.stop)
    else {
        return 0;
    };
    let closer = |(from, to): &(&Sample, &Sample)| {
        to.place.chord_squared(rest.place) < from.place.chord_squared(rest.place)
    };
    inwards
        .clone()
        .zip(inwards.skip(1))
        .take_while(|leg| edge.time_to(leg.1) < rules.stop / 2 && closer(leg))
        .count()
}
