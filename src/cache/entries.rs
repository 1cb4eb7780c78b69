//! The cache's entries, within its size. Bulky ones have a share of their own, so that a few of them
//! cannot push out all the others.

use std::sync::Arc;
use std::time::Duration;

use moka::policy::EvictionPolicy;
use moka::sync::Cache;

use super::Entry;

const ENTRY_OVERHEAD_BYTES: usize = 512;
const BULKY_PART: u64 = 4;

pub(super) struct Entries<V> {
    ordinary: Cache<String, Arc<Entry<V>>>,
    bulky: Cache<String, Arc<Entry<V>>>,
}

fn weigh<V>(key: &str, entry: &Entry<V>) -> u32 {
    let bytes = key.len() + entry.bytes + ENTRY_OVERHEAD_BYTES;
    bytes.try_into().unwrap_or(u32::MAX)
}

impl<V: Send + Sync + 'static> Entries<V> {
    pub(super) fn new(bytes: u64, kept_for: Duration) -> Self {
        let share_of = |bytes| {
            Cache::builder()
                .max_capacity(bytes)
                // The default policy may refuse a new key, which would then be loaded for every reader.
                .eviction_policy(EvictionPolicy::lru())
                .weigher(|key: &String, entry: &Arc<Entry<V>>| weigh(key, entry))
                .time_to_live(kept_for)
                .build()
        };
        let bulky_bytes = bytes / BULKY_PART;
        Self {
            ordinary: share_of(bytes - bulky_bytes),
            bulky: share_of(bulky_bytes),
        }
    }

    pub(super) fn get(&self, key: &str) -> Option<Arc<Entry<V>>> {
        self.ordinary.get(key).or_else(|| self.bulky.get(key))
    }

    pub(super) fn insert(&self, key: &str, entry: Arc<Entry<V>>, is_bulky: bool) {
        let (share, other) = if is_bulky {
            (&self.bulky, &self.ordinary)
        } else {
            (&self.ordinary, &self.bulky)
        };
        share.insert(key.to_owned(), entry);
        other.invalidate(key);
        // moka would evict only after dozens more inserts, each of which may be megabytes.
        share.run_pending_tasks();
    }

    pub(super) fn clear(&self) {
        self.ordinary.invalidate_all();
        self.bulky.invalidate_all();
    }
}
