//! Looking at dead letters, replaying them and purging them.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::Node;
use super::operations::Reporter;
use crate::fix::{Fault, Millis, Parcel};
use crate::ingest::Terms;
use crate::queue::{LaneId, Letter, LetterId, Payload, Submission};
use crate::{format, protocol};

const PAGE_LETTERS: usize = 256;
const WEEK: Duration = Duration::from_secs(7 * 24 * 3600);
const MAX_GROUPS: usize = 10_000;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct LetterFilter {
    pub id: Option<LetterId>,
    pub reason: Option<String>,
    pub device: Option<String>,
    pub since: Option<Millis>,
}

impl LetterFilter {
    pub(super) fn matches(&self, id: LetterId, letter: &Letter) -> bool {
        self.id.is_none_or(|wanted| wanted == id)
            && self.reason.as_ref().is_none_or(|reason| reason == letter.reason())
            && self.device.as_deref().is_none_or(|device| letter.device() == Some(device))
            && self.since.is_none_or(|since| letter.received >= since)
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, clap::ValueEnum, ToSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum GroupBy {
    Reason,
    Device,
    Protocol,
    Model,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct LetterSummary {
    by: GroupBy,
    /// The largest first.
    groups: Vec<LetterGroup>,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct LetterGroup {
    key: String,
    count: u64,
    this_week: u64,
    week_before: u64,
    first_seen: Millis,
    last_seen: Millis,
}

impl Node {
    pub(crate) fn dead_letter_count(&self) -> u64 {
        self.queue.dead_letters.tally().count
    }

    /// Visits, a page at a time, the matching letters that exist now. Those made meanwhile are left.
    fn letter_pages(
        &self,
        matches: impl Fn(LetterId, &Letter) -> bool,
        mut visit: impl FnMut(Vec<(LetterId, Letter)>) -> Result<()>,
    ) -> Result<()> {
        let (mut first, last) = (0, self.queue.dead_letters.tally().last_id);
        loop {
            let mut page = Vec::new();
            self.queue.dead_letters.scan(first, |id, letter| {
                if id <= last && matches(id, &letter) {
                    page.push((id, letter));
                }
                if id >= last || page.len() == PAGE_LETTERS {
                    ControlFlow::Break(())
                } else {
                    ControlFlow::Continue(())
                }
            })?;
            let Some((id, _)) = page.last() else { return Ok(()) };
            first = id + 1;
            visit(page)?;
        }
    }

    pub(super) fn list_letters(
        &self,
        filter: &LetterFilter,
        with_content: bool,
        reporter: &mut Reporter<'_>,
    ) -> Result<Value> {
        let mut send = |(id, letter): (LetterId, Letter)| reporter.item(describe(id, &letter, with_content)?);
        self.letter_pages(|id, letter| filter.matches(id, letter), |page| page.into_iter().try_for_each(&mut send))?;
        Ok(Value::Null)
    }

    pub(crate) fn summarise_letters(&self, filter: &LetterFilter, by: GroupBy) -> Result<LetterSummary> {
        let (now, mut groups) = (Millis::now(), BTreeMap::<String, LetterGroup>::new());
        let mut add = |letter: &Letter| {
            let key = match by {
                GroupBy::Reason => Some(letter.reason().to_owned()),
                GroupBy::Device => letter.device().map(str::to_owned),
                GroupBy::Protocol => Some(protocol::name_of(letter.source()).to_owned()),
                GroupBy::Model => letter
                    .device()
                    .and_then(|id| self.fleet.with(id, |device| device.profile().model.clone()))
                    .flatten(),
            };
            let key = key.unwrap_or_else(|| "(unknown)".to_owned());
            let key = if groups.len() < MAX_GROUPS || groups.contains_key(&key) { key } else { "(others)".to_owned() };
            let (at, age) = (letter.received, now.since(letter.received));
            let group = groups.entry(key.clone()).or_insert(LetterGroup {
                key,
                count: 0,
                this_week: 0,
                week_before: 0,
                first_seen: at,
                last_seen: at,
            });
            group.count += 1;
            group.this_week += u64::from(age < WEEK);
            group.week_before += u64::from((WEEK..2 * WEEK).contains(&age));
            (group.first_seen, group.last_seen) = (group.first_seen.min(at), group.last_seen.max(at));
        };
        self.letter_pages(
            |id, letter| filter.matches(id, letter),
            |page| {
                page.iter().for_each(|(_, letter)| add(letter));
                Ok(())
            },
        )?;
        let mut groups: Vec<_> = groups.into_values().collect();
        groups.sort_by_key(|group| std::cmp::Reverse(group.count));
        Ok(LetterSummary { by, groups })
    }

    pub(super) fn purge_letters(&self, matches: impl Fn(LetterId, &Letter) -> bool, dry_run: bool) -> Result<usize> {
        let mut count = 0;
        self.letter_pages(matches, |page| {
            count += page.len();
            if !dry_run {
                let retired_letters = page.iter().map(|(id, _)| *id).collect();
                self.queue
                    .submit_blocking(LaneId::Backfill, Submission { retired_letters, ..Submission::default() })?;
            }
            Ok(())
        })?;
        Ok(count)
    }

    /// A letter that today's rules would refuse again stays as it is.
    pub(super) fn replay_letters(&self, filter: &LetterFilter, reporter: &mut Reporter<'_>) -> Result<Value> {
        let (mut replayed, mut kept, total) = (0, 0, self.dead_letter_count());
        let kept_aside = self.lock_kept_aside()?;
        self.letter_pages(
            |id, letter| filter.matches(id, letter),
            |page| {
                // Times in raw packets are still to be corrected; those in refused fixes have been.
                let mut rounds =
                    [true, false].map(|raw_times| (Parcel::default(), Terms { raw_times, ..Terms::operator() }));
                for (id, letter) in page {
                    let (parcel, terms) = &mut rounds[usize::from(matches!(letter.payload, Payload::Refused { .. }))];
                    let receipt = self.fleet.clock.present_at(terms.now).receipt;
                    let is_sound = |read: &Parcel| {
                        read.unreadable.is_empty()
                            && (terms.raw_times
                                || read.batch.fixes().points().iter().all(|point| Fault::of(point, receipt).is_none()))
                    };
                    match self.read_again(letter).filter(is_sound).filter(|read| self.admits_all(read)) {
                        Some(read) => {
                            parcel.batch.append(&read.batch);
                            terms.retired_letters.push(id);
                            replayed += 1;
                        }
                        None => kept += 1,
                    }
                }
                for (parcel, terms) in rounds {
                    self.submit(parcel, terms)?;
                }
                reporter.progress(replayed + kept, total)
            },
        )?;
        drop(kept_aside);
        self.drain_unless_paused(reporter)?;
        Ok(json!({"replayed": replayed, "still_refused": kept}))
    }

    fn admits_all(&self, parcel: &Parcel) -> bool {
        parcel.batch.spans().all(|span| self.fleet.admit(span.device, crate::fleet::Sender::Operator).is_ok())
    }

    fn read_again(&self, letter: Letter) -> Option<Parcel> {
        match letter.payload {
            Payload::Refused { fix, .. } => Some(Parcel { batch: fix, unreadable: Vec::new() }),
            Payload::Unreadable(row) if !row.source.is_tracker() => format::read_again(&row),
            Payload::Unreadable(packet) => {
                let speed_unit =
                    self.fleet.with(packet.device.as_ref()?, |device| device.profile().speed_unit).flatten();
                Some(protocol::decode_again(&packet, letter.received, speed_unit)).filter(|parcel| !parcel.is_empty())
            }
        }
    }
}

fn describe(id: LetterId, letter: &Letter, with_content: bool) -> Result<Value> {
    let mut shown = json!({
        "id": id, "reason": letter.reason(), "message": letter.message(), "device": letter.device(),
        "protocol": protocol::name_of(letter.source()), "received": letter.received,
    });
    match &letter.payload {
        _ if !with_content => {}
        Payload::Refused { device, fix, .. } => {
            let mut text = Vec::new();
            fix.fixes().iter().for_each(|fix| format::json::write_fix(device, fix, &mut text));
            shown["fix"] = serde_json::from_slice(&text)?;
        }
        Payload::Unreadable(part) => {
            shown["line"] = json!(part.line);
            shown["raw"] = json!(
                str::from_utf8(&part.raw)
                    .ok()
                    .filter(|_| protocol::of(part.source).is_none_or(|protocol| protocol.is_text))
            );
            shown["raw_hex"] = hex::encode(&part.raw).into();
        }
    }
    Ok(shown)
}
