//! Counting dead letters by group.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::letters::{LetterFilter, each_page};
use super::{Operation, Reporter, Result, Services};
use crate::fix::Millis;
use crate::fleet::{Fleet, Groups};
use crate::protocol;
use crate::queue::Letter;

const WEEK: Duration = Duration::from_secs(7 * 24 * 3600);
const MAX_GROUPS: usize = 10_000;
const MAX_MESSAGE_CHARS: usize = 300;

#[derive(Clone, Copy, Debug, Serialize, Deserialize, clap::ValueEnum, ToSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum GroupBy {
    Reason,
    Device,
    Protocol,
    Model,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct LetterSummary {
    by: GroupBy,
    /// The largest first.
    pub groups: Vec<LetterGroup>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct LetterGroup {
    key: String,
    count: u64,
    this_week: u64,
    week_before: u64,
    first_seen: Millis,
    last_seen: Millis,
    /// Why its newest letter was kept.
    #[serde(default)]
    last_message: String,
}

impl GroupBy {
    fn key_of(self, letter: &Letter, fleet: &Fleet) -> Option<String> {
        match self {
            Self::Reason => Some(letter.reason().to_owned()),
            Self::Device => letter.device().map(str::to_owned),
            Self::Protocol => Some(protocol::name_of(letter.source()).to_owned()),
            Self::Model => fleet.register.get(letter.device()?)?.profile.model.clone(),
        }
    }
}

impl LetterGroup {
    fn new(key: String, seen: Millis) -> Self {
        Self {
            key,
            count: 0,
            this_week: 0,
            week_before: 0,
            first_seen: seen,
            last_seen: seen,
            last_message: String::new(),
        }
    }

    /// Letters come oldest first.
    fn add(&mut self, letter: &Letter, now: Millis) {
        let received = letter.received;
        let age = now.since(received);
        self.count += 1;
        self.this_week += u64::from(age < WEEK);
        self.week_before += u64::from((WEEK..2 * WEEK).contains(&age));
        self.first_seen = self.first_seen.min(received);
        self.last_seen = self.last_seen.max(received);
        self.last_message = letter.message().chars().take(MAX_MESSAGE_CHARS).collect();
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct SummariseLetters {
    pub filter: LetterFilter,
    pub by: GroupBy,
    pub reader: Groups,
}

impl Operation for SummariseLetters {
    type Answer = LetterSummary;

    fn run(self, services: &Services, _: &mut Reporter<'_>) -> Result<LetterSummary> {
        let now = Millis::now();
        let mut groups = BTreeMap::<String, LetterGroup>::new();
        let catalogue = services.fleet.catalogue.current();
        let is_visible = |letter: &Letter| {
            let times = |id| services.fleet.visible_times(&catalogue, id, &self.reader);
            let is_in_any = |times: Vec<_>| times.into_iter().any(|times| letter.is_in(times));
            self.reader.is_all() || letter.device().map(times).is_some_and(is_in_any)
        };
        let matches = |id, letter: &Letter| self.filter.matches(id, letter) && is_visible(letter);
        each_page(&services.queue, matches, |page| {
            for (_, letter) in page {
                let mut key = self
                    .by
                    .key_of(&letter, &services.fleet)
                    .unwrap_or_else(|| "(unknown)".to_owned());
                if groups.len() >= MAX_GROUPS && !groups.contains_key(&key) {
                    key = "(others)".to_owned();
                }
                let group = groups
                    .entry(key.clone())
                    .or_insert_with(|| LetterGroup::new(key, letter.received));
                group.add(&letter, now);
            }
            Ok(())
        })?;
        let mut groups: Vec<_> = groups.into_values().collect();
        groups.sort_by_key(|group| std::cmp::Reverse(group.count));
        Ok(LetterSummary {
            by: self.by,
            groups,
        })
    }
}
