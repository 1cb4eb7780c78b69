//! When a vehicle enters and leaves areas. `docs/zones.md` states the rules.
//!
//! An entry counts at once. An exit counts once the vehicle is clear of the border, and is then dated
//! back to its crossing. One that comes back before that has never left.

use std::ops::Range;
use std::time::Duration;

use super::steps::{Step, StepKind, Stepper};
use super::{Rules, Tracer, Waypoint};
use crate::fix::{Fix, Millis, TimeRange};
use crate::shape::{Bounds, Shape, ShapeIndex};

/// Outside for this long, it has left, however near it is. That outlasts a night on the border.
pub(super) const LONGEST_LINGER: Duration = Duration::from_secs(12 * 3600);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Crossing {
    pub at: Waypoint,
    /// It happened during a silence of over `gap`, or before the first fix.
    pub is_time_unknown: bool,
    /// The time of the last position before it.
    pub(super) after: Millis,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Visit {
    pub entered: Crossing,
    /// None while it is inside.
    pub left: Option<Crossing>,
}

impl Visit {
    /// Both of its ends are included.
    pub(crate) fn times(&self) -> TimeRange {
        TimeRange {
            from: self.entered.at.time,
            to: self.left.map_or(Millis::MAX, |left| left.at.time.plus(1)),
        }
    }
}

pub(super) enum Change {
    Entered(Crossing),
    Left(Visit, Crossing),
}

struct OpenVisit {
    area: usize,
    /// If it has left, it is not clear of the border yet.
    visit: Visit,
    /// Earlier fixes might show that it had entered before.
    may_be_older: bool,
}

/// One vehicle's visits that are under way.
#[derive(Default)]
pub(super) struct Visits {
    open: Vec<OpenVisit>,
    /// The areas on whose borders it has lingered from the start, and so may never have left.
    undecided: Vec<usize>,
    began: Millis,
}

impl Rules {
    /// A parked receiver drifts up to this far.
    pub(crate) fn drift_m(&self) -> f64 {
        self.radius_m / 2.0
    }

    /// How far outside an area a vehicle must be to have left it.
    fn clearance_m(&self, step: &Step) -> f64 {
        match step.says_it_moves() {
            true => self.drift_m() / 4.0,
            false => self.drift_m(),
        }
    }
}

/// One step, as one area sees it.
struct Passage<'a, Report> {
    area: usize,
    shape: &'a Shape,
    step: &'a Step,
    clearance_m: f64,
    may_be_older: bool,
    open: Option<OpenVisit>,
    report: &'a mut Report,
}

impl<Report: FnMut(usize, Change)> Passage<'_, Report> {
    fn follow(&mut self) {
        if !self.step.is_seen() {
            return self.follow_unseen();
        }
        let mut outside_from = 0.0;
        for inside in self.parts_inside() {
            if outside_from < inside.start {
                self.go_outside(outside_from..inside.start);
            }
            self.enter(self.crossing_at(inside.start));
            outside_from = inside.end;
        }
        if outside_from < 1.0 {
            self.go_outside(outside_from..1.0);
        }
    }

    fn parts_inside(&self) -> Vec<Range<f64>> {
        let (from, to) = (self.step.from.location(), self.step.to.location());
        let mut parts = self.shape.parts_inside(from, to);
        if self.step.kind == StepKind::Sleep {
            // So long a silence proves no passage, of the area or of a hole in it.
            parts.retain(|part| part.start == 0.0 || part.end == 1.0);
            if let [first, last] = &mut parts[..] {
                first.end = last.end;
                parts.pop();
            }
        }
        parts
    }

    fn follow_unseen(&mut self) {
        let Step { from, to, kind, .. } = *self.step;
        let crossing = |at| Crossing {
            at,
            is_time_unknown: true,
            after: match kind {
                StepKind::First => Millis::MIN,
                _ => from.time,
            },
        };
        let is_inside = self.shape.contains(to.location());
        if let Some(open) = self.open.as_mut().filter(|_| !is_inside) {
            open.visit.left.get_or_insert(crossing(from));
        }
        self.close_if_left();
        if is_inside {
            self.enter(crossing(to));
        }
    }

    fn crossing_at(&self, share: f64) -> Crossing {
        Crossing {
            at: self.step.at(share),
            is_time_unknown: self.step.kind == StepKind::Sleep,
            after: self.step.from.time,
        }
    }

    fn enter(&mut self, entered: Crossing) {
        if let Some(open) = &mut self.open {
            open.visit.left = None;
            return;
        }
        (self.report)(self.area, Change::Entered(entered));
        self.open = Some(OpenVisit {
            area: self.area,
            visit: Visit {
                entered,
                left: None,
            },
            may_be_older: self.may_be_older,
        });
    }

    fn go_outside(&mut self, part: Range<f64>) {
        let Some(open) = &self.open else {
            return;
        };
        let left = open
            .visit
            .left
            .unwrap_or_else(|| self.crossing_at(part.start));
        let is_clear_at = |share| {
            let location = self.step.at(share).location();
            !self.shape.is_within(self.clearance_m, location)
        };
        let has_lingered = part.end == 1.0 && self.step.to.time > left.at.time + LONGEST_LINGER;
        let has_left =
            has_lingered || is_clear_at(part.end) || is_clear_at(part.start.midpoint(part.end));
        if let Some(open) = &mut self.open {
            open.visit.left = Some(left);
        }
        if has_left {
            self.close_if_left();
        }
    }

    fn close_if_left(&mut self) {
        if let Some(OpenVisit { visit, .. }) = self.open
            && let Some(left) = visit.left
        {
            self.open = None;
            (self.report)(self.area, Change::Left(visit, left));
        }
    }
}

impl Visits {
    /// Reports each change with its area's number.
    pub(super) fn follow(
        &mut self,
        step: &Step,
        areas: &ShapeIndex,
        rules: &Rules,
        mut report: impl FnMut(usize, Change),
    ) {
        let end = step.to.location();
        let start = if step.is_seen() {
            step.from.location()
        } else {
            end
        };
        let open_areas = self.open.iter().map(|open| open.area);
        let mut touched: Vec<_> = areas
            .near(Bounds::of_line(start, end))
            .chain(open_areas)
            .collect();
        touched.sort_unstable();
        touched.dedup();
        for area in touched {
            let place = self.open.iter().position(|open| open.area == area);
            let mut passage = Passage {
                area,
                shape: areas.shape(area),
                step,
                clearance_m: rules.clearance_m(step),
                may_be_older: step.is_early || self.undecided.contains(&area),
                open: place.map(|place| self.open.swap_remove(place)),
                report: &mut report,
            };
            passage.follow();
            self.open.extend(passage.open);
        }
        self.note_what_is_undecided(step, areas, rules);
    }

    fn note_what_is_undecided(&mut self, step: &Step, areas: &ShapeIndex, rules: &Rules) {
        let end = step.to.location();
        if step.is_early {
            let surroundings = Bounds::of_line(end, end).widened(rules.drift_m());
            self.undecided = areas.near(surroundings).collect();
            self.began = step.to.time;
        } else if step.to.time > self.began + LONGEST_LINGER {
            self.undecided.clear();
        }
        self.undecided.retain(|area| {
            let shape = areas.shape(*area);
            shape.is_within(rules.clearance_m(step), end) && !shape.contains(end)
        });
    }

    /// Whether it knows which areas the vehicle is visiting, if not since when.
    pub(super) fn is_settled(&self) -> bool {
        self.undecided.is_empty()
    }

    /// Whether a visit may yet turn out to have ended before `end`.
    pub(super) fn may_have_left_before(&self, end: Millis) -> bool {
        let mut exits = self.open.iter().filter_map(|open| open.visit.left);
        exits.any(|left| left.at.time < end)
    }
}

/// Finds whole visits to one area.
pub(crate) struct VisitFinder<'a> {
    area: &'a ShapeIndex,
    rules: Rules,
    stepper: Stepper,
    visits: Visits,
    ended: Vec<Visit>,
}

impl<'a> VisitFinder<'a> {
    pub(crate) fn new(area: &'a ShapeIndex, rules: Rules) -> Self {
        Self {
            area,
            rules,
            stepper: Stepper::default(),
            visits: Visits::default(),
            ended: Vec::new(),
        }
    }

    /// In order. The last has left if the last position is outside.
    pub(crate) fn finish(mut self) -> Vec<Visit> {
        self.ended
            .extend(self.visits.open.iter().map(|open| open.visit));
        self.ended
    }
}

impl Tracer for VisitFinder<'_> {
    fn add(&mut self, fix: Fix<'_>) {
        let Some(step) = self.stepper.take(fix, &self.rules) else {
            return;
        };
        self.visits
            .follow(&step, self.area, &self.rules, |_, change| {
                if let Change::Left(visit, _) = change {
                    self.ended.push(visit);
                }
            });
    }

    fn is_settled(&self) -> bool {
        let knows_the_entries = self.visits.open.iter().all(|open| !open.may_be_older);
        self.stepper.is_settled() && self.visits.is_settled() && knows_the_entries
    }

    fn needs_more(&self, TimeRange { to: end, .. }: TimeRange) -> bool {
        let began_before = |open: &OpenVisit| open.visit.entered.at.time < end;
        self.stepper.last().is_some_and(|last| last.time < end)
            || self.visits.open.iter().any(began_before)
    }
}
