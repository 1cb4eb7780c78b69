//! Which runs a scan reads, from where, and in what order.

use std::ops::ControlFlow;
use std::sync::Arc;

use super::head::Head;
use super::index::Run;
use super::{Error, Result, Segment, Selection};

/// Once a source has had its share of this many runs, a plan leaves the later devices for the next.
const PLAN_RUNS: usize = if cfg!(test) { 16 } else { 32_768 };

#[derive(Clone)]
pub(super) enum RunSource {
    Head(Arc<Head>),
    Segment(Arc<Segment>),
}

pub(super) struct Planned {
    pub device: Arc<str>,
    pub source: usize,
    pub run: Run,
    /// Only some of its columns are read.
    pub is_projected: bool,
}

pub(super) fn slice_len(unread: &[Planned], slice_bytes: usize) -> usize {
    let mut bytes = 0;
    let filled = unread.iter().position(|planned| {
        bytes += planned.run.bytes as usize;
        bytes >= slice_bytes
    });
    filled.map_or(unread.len(), |last| last + 1)
}

/// Turns damage into `false`, having set the segment aside.
pub(super) fn unless_damaged(segment: &Segment, result: Result<()>) -> Result<bool> {
    match result {
        Err(Error::Damaged(cause)) => {
            segment.set_aside(&cause);
            Ok(false)
        }
        other => other.map(|()| true),
    }
}

impl RunSource {
    /// Visits the selected runs, in order of device.
    pub(super) fn runs(
        &self,
        selection: &Selection,
        mut visit: impl FnMut(&str, &Run) -> ControlFlow<()>,
    ) -> Result<()> {
        let visit_device = |device: &str, runs: &[Run]| {
            if !selection.reaches(device) {
                return ControlFlow::Break(());
            }
            runs.iter()
                .filter(|run| selection.time.touches(run.first, run.last))
                .try_for_each(|run| visit(device, run))
        };
        match self {
            Self::Head(head) => head.devices_from(selection, visit_device),
            Self::Segment(segment) => {
                unless_damaged(
                    segment,
                    segment.devices_from(&selection.from_device, visit_device),
                )?;
            }
        }
        Ok(())
    }
}

/// The runs to read, in order, and the device before which they stop.
pub(super) fn plan(
    sources: &[RunSource],
    mut selection: Selection,
) -> Result<(Vec<Planned>, Option<String>)> {
    let mut plan: Vec<Planned> = Vec::new();
    let share = PLAN_RUNS.div_ceil(sources.len().max(1));
    for (number, source) in sources.iter().enumerate() {
        if matches!(source, RunSource::Segment(segment) if !segment.entry.may_hold(&selection)) {
            continue;
        }
        let own = plan.len();
        let mut cut = None;
        source.runs(&selection, |device, run| {
            let device = match plan[own..].last() {
                Some(last) if *last.device == *device => last.device.clone(),
                _ if plan.len() - own < share => device.into(),
                _ => {
                    cut = Some(device.to_owned());
                    return ControlFlow::Break(());
                }
            };
            plan.push(Planned {
                device,
                source: number,
                run: *run,
                is_projected: false,
            });
            ControlFlow::Continue(())
        })?;
        selection.to_device = cut.or(selection.to_device);
    }
    plan.retain(|planned| selection.reaches(&planned.device));
    plan.sort_by(|a, b| (&a.device, a.run.first).cmp(&(&b.device, b.run.first)));
    Ok((plan, selection.to_device))
}

/// Marks the runs of segments that share no time with another source's. Their fixes need no comparing
/// with others, so any columns will do.
pub(super) fn project_those_alone(mut plan: &mut [Planned], sources: &[RunSource]) {
    while let Some(first) = plan.first() {
        let mut reach = first.run.last;
        let overlaps = |next: &&Planned| {
            let overlaps = next.device == first.device && next.run.first <= reach;
            reach = reach.max(next.run.last);
            overlaps
        };
        let overlapping = &plan[..1 + plan[1..].iter().take_while(overlaps).count()];
        let is_alone = matches!(sources[first.source], RunSource::Segment(_))
            && overlapping.iter().all(|other| other.source == first.source);
        let (overlapping, rest) = plan.split_at_mut(overlapping.len());
        overlapping
            .iter_mut()
            .for_each(|planned| planned.is_projected = is_alone);
        plan = rest;
    }
}
