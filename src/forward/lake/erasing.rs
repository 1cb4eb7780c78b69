//! Takes erased fixes out of a lake, with their trips and events, also on days that the depot no longer has.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::Result;

use super::Round;
use super::layout::{Part, Table};
use super::parts::PartWriter;
use super::state::Erasing;
use crate::fix::{Day, Millis, TimeRange, Track};
use crate::store::Erasure;

/// More than a depot's date can differ from UTC's, and a trip or an event reach beyond it.
const SLACK: Duration = Duration::from_secs(48 * 3600);

/// By device.
pub(super) struct Erased<'a>(BTreeMap<&'a str, Vec<TimeRange>>);

impl<'a> Erased<'a> {
    pub(super) fn of(erasures: impl IntoIterator<Item = &'a Erasure>) -> Self {
        let mut by_device = BTreeMap::<_, Vec<_>>::new();
        for Erasure { device, range, .. } in erasures {
            by_device.entry(device.as_str()).or_default().push(*range);
        }
        Self(by_device)
    }

    pub(super) fn times_of(&self, device: &str) -> &[TimeRange] {
        self.0.get(device).map_or(&[], Vec::as_slice)
    }

    fn may_touch(&self, part: Part) -> bool {
        let touches = |times: &TimeRange| times.overlap(part.times()).is_some();
        let mut by_device = self.0.iter();
        by_device.any(|(device, times)| part.has_device(device) && times.iter().any(touches))
    }

    pub(super) fn take_from(&self, device: &str, fixes: &Track) -> Track {
        let mut kept = Track::default();
        kept.extend_except(fixes, 0..fixes.len(), self.times_of(device));
        kept
    }
}

/// Removes those that any of the `others` stands for.
fn remove_replaced(erasures: &mut Vec<Erasure>, others: &[Erasure]) {
    let mut by_device = BTreeMap::<&str, Vec<&Erasure>>::new();
    for other in others {
        by_device.entry(&other.device).or_default().push(other);
    }
    erasures.retain(|erasure| {
        let mut others = by_device.get(&*erasure.device).into_iter().flatten();
        !others.any(|other| other.stands_for(erasure))
    });
}

impl Round<'_> {
    /// Each only once: a second time would take fixes that came since, which the depot may no longer have.
    pub(super) fn erase(&mut self, mut erasures: Vec<Erasure>) -> Result<()> {
        remove_replaced(&mut erasures, &self.state.erasures);
        if erasures.is_empty() {
            return Ok(());
        }
        let ids: Vec<_> = erasures.iter().map(|new| new.identity.id).collect();
        let begun = self.state.erasing.take().filter(|begun| begun.ids == ids);
        let mut days = BTreeSet::new();
        for table in [Table::Fixes, Table::Trips, Table::Events] {
            days.extend(self.days_in(table)?);
        }
        days.retain(|day| begun.as_ref().is_none_or(|begun| *day >= begun.next_day));
        for day in days {
            self.erase_on(day, &erasures)?;
            self.state.erasing = Some(Erasing {
                ids: ids.clone(),
                next_day: Day(day.0 + 1),
            });
            self.save_if_due()?;
        }
        // The trips next to what has gone may end or begin elsewhere now.
        let edges = erasures
            .iter()
            .flat_map(|new| [new.range.from, new.range.to]);
        for edge in edges.filter(|edge| ![Millis::MIN, Millis::MAX].contains(edge)) {
            self.mark_outdated(TimeRange::instant(edge));
        }
        self.erase_inherited_vehicles(&Erased::of(&erasures))?;
        self.state.erasing = None;
        remove_replaced(&mut self.state.erasures, &erasures);
        self.state.erasures.append(&mut erasures);
        self.save()
    }

    fn erase_on(&self, day: Day, erasures: &[Erasure]) -> Result<()> {
        let near = day.range().widened(SLACK);
        let is_near = |erasure: &&Erasure| erasure.range.overlap(near).is_some();
        let erased = Erased::of(erasures.iter().filter(is_near));
        if erased.0.is_empty() {
            return Ok(());
        }
        for part in self.layout.parts_on(self.storage, day)? {
            if erased.may_touch(part) {
                self.erase_in(part, &erased, erasures)?;
            }
        }
        self.erase_rows(day, &erased)
    }

    fn erase_in(&self, part: Part, erased: &Erased<'_>, erasures: &[Erasure]) -> Result<()> {
        let mut kept = PartWriter::new()?;
        let mut old_rows = 0;
        self.read_part(part, |device, fixes| {
            old_rows += fixes.len();
            kept.push(device, &erased.take_from(device, fixes))
        })?;
        match kept.rows < old_rows {
            true => self.replace_part(part, kept, erasures),
            false => Ok(()),
        }
    }
}
