//! Records by name, which editions share until one of them is changed.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Db, Family, Write};

pub(crate) trait Record: Serialize + DeserializeOwned {
    /// Of its keys in the database.
    const PREFIX: &str;
    const PLURAL: &str;
    const LIMIT: usize;
}

pub(crate) struct Table<T>(Arc<BTreeMap<Arc<str>, Arc<T>>>);

impl<T> Clone for Table<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T: Record> Table<T> {
    pub(crate) fn open(db: &Db) -> super::Result<Self> {
        let mut records = BTreeMap::new();
        db.each(Family::Meta, T::PREFIX.as_bytes(), |key, record| {
            records.insert(String::from_utf8_lossy(key).into(), Arc::new(record));
        })?;
        Ok(Self(records.into()))
    }

    pub(crate) fn get(&self, key: &str) -> Option<&Arc<T>> {
        self.0.get(key)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn keys(&self) -> impl Iterator<Item = &Arc<str>> {
        self.0.keys()
    }

    pub(crate) fn values(&self) -> impl Iterator<Item = &Arc<T>> + Clone {
        self.0.values()
    }

    pub(crate) fn values_under(&self, prefix: String) -> impl Iterator<Item = &Arc<T>> {
        let from = (Bound::Included(prefix.as_str()), Bound::Unbounded);
        let following = self.0.range::<str, _>(from);
        following.map_while(move |(key, record)| key.starts_with(&prefix).then_some(record))
    }

    /// Says whether it is new.
    pub(crate) fn put(&mut self, key: &str, record: T) -> Result<bool, String> {
        if self.0.len() >= T::LIMIT && !self.0.contains_key(key) {
            let (limit, plural) = (T::LIMIT, T::PLURAL);
            return Err(format!("the limit of {limit} {plural} has been reached"));
        }
        let records = Arc::make_mut(&mut self.0);
        Ok(records.insert(key.into(), record.into()).is_none())
    }

    pub(crate) fn remove(&mut self, key: &str) -> Option<Arc<T>> {
        self.0.get(key)?;
        Arc::make_mut(&mut self.0).remove(key)
    }

    pub(crate) fn retain(&mut self, is_kept: impl Fn(&T) -> bool) {
        if !self.values().all(|record| is_kept(record)) {
            Arc::make_mut(&mut self.0).retain(|_, record| is_kept(record));
        }
    }

    /// Those that another edition lacks, or has in another form.
    pub(crate) fn not_in(&self, other: &Self) -> impl Iterator<Item = (&Arc<str>, &Arc<T>)> {
        let is_in_other = |name, record| {
            other
                .get(name)
                .is_some_and(|same| Arc::ptr_eq(same, record))
        };
        self.0
            .iter()
            .filter(move |(name, record)| !is_in_other(name, record))
    }

    pub(crate) fn is_shared_with(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// Stages how it differs from an earlier edition.
    pub(crate) fn stage(&self, earlier: &Self, write: &mut Write) {
        if self.is_shared_with(earlier) {
            return;
        }
        let key_of = |name: &str| format!("{}{name}", T::PREFIX);
        for (name, record) in self.not_in(earlier) {
            write.put(Family::Meta, key_of(name), &**record);
        }
        for name in earlier.keys().filter(|name| self.get(name).is_none()) {
            write.delete(Family::Meta, key_of(name));
        }
    }
}
