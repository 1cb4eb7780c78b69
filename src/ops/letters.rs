//! Looking at dead letters, and purging them.

use std::ops::ControlFlow;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::{Operation, Reporter, Result, Services};
use crate::fix::{LaneId, Millis};
use crate::queue::{Letter, LetterId, Payload, Queue, Submission};
use crate::{format, protocol};

const PAGE_LETTERS: usize = 256;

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
            && self
                .reason
                .as_ref()
                .is_none_or(|reason| reason == letter.reason())
            && self
                .device
                .as_deref()
                .is_none_or(|device| letter.device() == Some(device))
            && self.since.is_none_or(|since| letter.received >= since)
    }
}

#[derive(Serialize)]
struct LetterView<'a> {
    id: LetterId,
    reason: &'a str,
    message: &'a str,
    device: Option<&'a str>,
    protocol: &'static str,
    received: Millis,
    #[serde(flatten)]
    content: Option<Content<'a>>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Content<'a> {
    Fix {
        fix: Box<RawValue>,
    },
    Bytes {
        line: Option<u64>,
        raw: Option<&'a str>,
        raw_hex: String,
    },
}

impl<'a> Content<'a> {
    fn of(letter: &'a Letter) -> Result<Self> {
        match &letter.payload {
            Payload::Refused { device, fix, .. } => {
                let mut text = Vec::new();
                fix.fixes()
                    .iter()
                    .for_each(|fix| format::json::write_fix(device, fix, &mut text));
                Ok(Self::Fix {
                    fix: serde_json::from_slice(&text)?,
                })
            }
            Payload::Unreadable(part) => {
                let is_text = protocol::of(part.source).is_none_or(|protocol| protocol.is_text);
                let raw = str::from_utf8(&part.raw).ok().filter(|_| is_text);
                Ok(Self::Bytes {
                    line: part.line,
                    raw,
                    raw_hex: hex::encode(&part.raw),
                })
            }
        }
    }
}

/// Each letter comes as an item.
#[derive(Serialize, Deserialize)]
pub(crate) struct ListLetters {
    pub filter: LetterFilter,
    pub with_content: bool,
}

impl Operation for ListLetters {
    type Answer = ();

    fn run(self, services: &Services, reporter: &mut Reporter<'_>) -> Result<()> {
        let matches = |id, letter: &Letter| self.filter.matches(id, letter);
        each_page(&services.queue, matches, |page| {
            for (id, letter) in &page {
                reporter.item(LetterView {
                    id: *id,
                    reason: letter.reason(),
                    message: letter.message(),
                    device: letter.device(),
                    protocol: protocol::name_of(letter.source()),
                    received: letter.received,
                    content: self.with_content.then(|| Content::of(letter)).transpose()?,
                })?;
            }
            Ok(())
        })?;
        Ok(())
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Purged {
    pub dead_letters: usize,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct PurgeLetters {
    pub filter: LetterFilter,
    pub dry_run: bool,
}

impl Operation for PurgeLetters {
    type Answer = Purged;

    fn run(self, services: &Services, _: &mut Reporter<'_>) -> Result<Purged> {
        let matches = |id, letter: &Letter| self.filter.matches(id, letter);
        let queue = &services.queue;
        let dead_letters = if self.dry_run {
            count(queue, matches)?
        } else {
            purge(queue, matches)?
        };
        Ok(Purged { dead_letters })
    }
}

/// Visits, a page at a time, the matching letters that exist now. Those made meanwhile are left.
/// Returns how many matched.
pub(super) fn each_page(
    queue: &Queue,
    matches: impl Fn(LetterId, &Letter) -> bool,
    mut visit: impl FnMut(Vec<(LetterId, Letter)>) -> Result<()>,
) -> Result<usize> {
    let last = queue.dead_letters.tally().last_id;
    let mut first = 0;
    let mut count = 0;
    loop {
        let mut page = Vec::new();
        queue.dead_letters.scan(first, |id, letter| {
            if id <= last && matches(id, &letter) {
                page.push((id, letter));
            }
            if id >= last || page.len() == PAGE_LETTERS {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        })?;
        let Some((id, _)) = page.last() else {
            return Ok(count);
        };
        first = id + 1;
        count += page.len();
        visit(page)?;
    }
}

pub(super) fn count(queue: &Queue, matches: impl Fn(LetterId, &Letter) -> bool) -> Result<usize> {
    each_page(queue, matches, |_| Ok(()))
}

pub(super) fn purge(queue: &Queue, matches: impl Fn(LetterId, &Letter) -> bool) -> Result<usize> {
    each_page(queue, matches, |page| {
        let retired_letters = page.iter().map(|(id, _)| *id).collect();
        queue.submit_blocking(
            LaneId::Backfill,
            Submission {
                retired_letters,
                ..Submission::default()
            },
        )?;
        Ok(())
    })
}
