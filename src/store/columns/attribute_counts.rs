//! Which attributes are common enough to get a column of their own.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::schema::{AttributeColumns, Kind};
use crate::fix::{Key, Track};

const MAX_COLUMNS: usize = 512;
const MAX_NAME_BYTES: usize = 40;
/// Rarer than one fix in this many, a column would cost more than it saves.
const RAREST: u64 = 200;

/// About how many fixes have each attribute. It only guides the layout: a value without a fitting
/// column goes into the JSON one.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct AttributeCounts {
    fixes: u64,
    counts: BTreeMap<(String, Kind), u64>,
}

impl AttributeCounts {
    pub(crate) fn of(track: &Track) -> Self {
        let mut counts = HashMap::<(Key<'_>, Kind), u64>::default();
        let fixes = track.len() as u64;
        for (key, value) in track.iter().flat_map(|fix| fix.attributes) {
            if let Some(kind) = Kind::of_value(value) {
                *counts.entry((key, kind)).or_default() += 1;
            }
        }
        let common = counts
            .into_iter()
            .filter(|(_, count)| count * RAREST >= fixes);
        let named = common.map(|((key, kind), count)| ((key.to_string(), kind), count));
        Self {
            fixes,
            counts: named
                .filter(|((name, _), _)| suits_a_column(name))
                .collect(),
        }
    }

    pub(crate) fn add(&mut self, other: &Self) {
        self.fixes += other.fixes;
        for (attribute, count) in &other.counts {
            *self.counts.entry(attribute.clone()).or_default() += count;
        }
    }

    /// Makes it describe `fixes` of the fixes, in the same proportions.
    pub(crate) fn scale_to(&mut self, fixes: u64) {
        let share = fixes as f64 / self.fixes.max(1) as f64;
        self.counts.retain(|_, count| *count * RAREST >= self.fixes);
        self.counts
            .values_mut()
            .for_each(|count| *count = (*count as f64 * share).ceil() as u64);
        self.fixes = fixes;
    }

    /// Those that suit these fixes best.
    pub(crate) fn columns(&self) -> AttributeColumns {
        let mut by_count: Vec<_> = self
            .counts
            .iter()
            .filter(|(_, count)| *count * RAREST >= self.fixes)
            .collect();
        by_count.sort_by_key(|(_, count)| Reverse(**count));
        let mut columns = AttributeColumns::new();
        for ((name, kind), _) in by_count {
            match columns.iter_mut().find(|(chosen, _)| chosen == name) {
                // A float column holds the whole numbers too.
                Some((_, chosen @ Kind::Int)) if *kind == Kind::Float => *chosen = Kind::Float,
                Some(_) => {}
                None => columns.push((name.clone(), *kind)),
            }
        }
        columns.truncate(MAX_COLUMNS);
        columns.sort_by(|a, b| Key::named(&a.0).cmp(&Key::named(&b.0)));
        columns
    }
}

/// SQL engines fold case and need quotes around anything else.
fn suits_a_column(name: &str) -> bool {
    (1..=MAX_NAME_BYTES).contains(&name.len())
        && name
            .bytes()
            .all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'))
}
