//! The part of the depot that a reader may see.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Checked;
use super::catalogue::check_name;

const MOST_GROUPS: usize = 100;

/// Some groups, or the whole depot. As a list, the whole depot is an empty one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Vec<String>", into = "Vec<String>")]
pub(crate) struct Groups(Option<Arc<BTreeSet<String>>>);

impl Groups {
    pub(crate) const ALL: Self = Self(None);

    pub(crate) fn is_all(&self) -> bool {
        self.0.is_none()
    }

    /// What is in no group belongs to the whole depot alone.
    pub(crate) fn include(&self, group: Option<&str>) -> bool {
        let Some(own) = &self.0 else {
            return true;
        };
        group.is_some_and(|group| own.contains(group))
    }

    /// For zones and rules, which are common to all if they are in no group.
    pub(crate) fn include_or_share(&self, group: Option<&str>) -> bool {
        group.is_none() || self.include(group)
    }

    /// Whether they see all that `other` does.
    pub(crate) fn cover(&self, other: &Self) -> bool {
        match (&self.0, &other.0) {
            (None, _) => true,
            (Some(_), None) => false,
            (Some(own), Some(other)) => other.is_subset(own),
        }
    }

    /// None for the whole depot.
    pub(crate) fn names(&self) -> impl Iterator<Item = &String> {
        self.0.iter().flat_map(|names| names.iter())
    }

    pub(crate) fn check(&self) -> Checked {
        if self.names().count() > MOST_GROUPS {
            return Err(format!("one can be held to at most {MOST_GROUPS} groups"));
        }
        self.names()
            .try_for_each(|name| check_name("a group", name))
    }
}

impl From<Vec<String>> for Groups {
    fn from(names: Vec<String>) -> Self {
        match names.is_empty() {
            true => Self::ALL,
            false => Self(Some(Arc::new(names.into_iter().collect()))),
        }
    }
}

impl From<Groups> for Vec<String> {
    fn from(groups: Groups) -> Self {
        groups.names().cloned().collect()
    }
}

impl fmt::Display for Groups {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.is_all() {
            true => out.write_str("the whole depot"),
            false => out.write_str(&Vec::from(self.clone()).join(", ")),
        }
    }
}
