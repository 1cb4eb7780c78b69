//! RocksDB's settings. A stall in one family blocks writes to all, so none is allowed to stall.

use rocksdb::{BlockBasedOptions, Cache, ColumnFamilyDescriptor, DBCompressionType, Env, Options};

use super::{Family, Result};
use crate::os::threads::{self, Priority};

const MIB: usize = 1 << 20;

/// The commit thread takes no backfill while this many of its memtables wait for a flush, which
/// keeps the family short of the count at which the engine slows every writer.
pub(super) const MEMTABLES_BEHIND: u64 = 2;
const MEMTABLES_AT_MOST: i32 = 6;
const BLOOM_BITS_PER_KEY: f64 = 10.0;
/// RocksDB gives three of its four background jobs to compaction, and the other to flushes.
const COMPACTION_THREADS: i32 = 3;

/// They are shared by the whole process. RocksDB's own switch gives them nice 19, at which one that holds
/// its lock could keep a commit waiting.
fn start_compaction_threads() -> Result<()> {
    threads::start_at(Priority::BelowLive, || {
        Env::new()?.set_low_priority_background_threads(COMPACTION_THREADS);
        Ok(())
    })
}

pub(super) fn database() -> Result<Options> {
    start_compaction_threads()?;
    // Preallocated logs would take tens of megabytes from a disk that may be nearly full.
    let mut options = Options::default().get_options_from_string("allow_fallocate=false")?;
    options.create_if_missing(true);
    options.create_missing_column_families(true);
    // A quiet family would otherwise pin the log for ever.
    options.set_max_total_wal_size(96 * MIB as u64);
    // A live fsync must not queue behind a whole flush's dirty pages.
    options.set_bytes_per_sync(MIB as u64);
    options.set_max_background_jobs(COMPACTION_THREADS + 1);
    options.set_max_open_files(128);
    // Each of the usual 64 shards would hold two files, and a third that fell to it would be opened for every read.
    options.set_table_cache_num_shard_bits(0);
    options.set_max_log_file_size(MIB);
    options.set_keep_log_file_num(3);
    options.set_log_level(rocksdb::LogLevel::Warn);
    options.set_stats_dump_period_sec(0);
    options.set_max_manifest_file_size(16 * MIB);
    Ok(options)
}

pub(super) fn families(
    families: impl IntoIterator<Item = Family>,
) -> Result<Vec<ColumnFamilyDescriptor>> {
    let cache = Cache::new_lru_cache(8 * MIB);
    let describe = |family: Family| {
        let mut table = BlockBasedOptions::default();
        table.set_block_cache(&cache);
        if family == Family::DeadLetters {
            // The commit thread looks up each new letter's fingerprint, which is nearly never there.
            table.set_bloom_filter(BLOOM_BITS_PER_KEY, false);
        }
        let mut options =
            Options::default().get_options_from_string("memtable_max_range_deletions=256")?;
        options.set_block_based_table_factory(&table);
        // Records are compressed before they reach the log.
        options.set_compression_type(DBCompressionType::None);
        options.set_write_buffer_size(if family == Family::Backfill {
            16 * MIB
        } else {
            4 * MIB
        });
        options.set_max_write_buffer_number(MEMTABLES_AT_MOST);
        options.set_level_zero_slowdown_writes_trigger(1 << 20);
        options.set_level_zero_stop_writes_trigger(1 << 20);
        options.set_soft_pending_compaction_bytes_limit(0);
        options.set_hard_pending_compaction_bytes_limit(0);
        Ok(ColumnFamilyDescriptor::new(family.name(), options))
    };
    families.into_iter().map(describe).collect()
}
