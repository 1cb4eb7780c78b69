//! Opens the database, without letting RocksDB make any damage worse.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use rocksdb::{DB, DBRecoveryMode, Options, ReadOptions};

use super::synced_sequence::SyncedSequence;
use super::{Db, Error, Family, Result, options};
use crate::os::durable;

const FOLDER: &str = "db";
const CURRENT: &str = "CURRENT";
/// Left by a read or a write that met corruption, so that the next start looks into it.
const SUSPECT: &str = "db.suspect";
/// RocksDB's default would open after damage in the log, and silently drop all that follows.
const STRICT: DBRecoveryMode = DBRecoveryMode::TolerateCorruptedTailRecords;

impl Db {
    /// `root` is the data folder. Damage in a family that can be rebuilt costs only that family.
    pub(crate) fn open(root: &Path) -> Result<Self> {
        let folder = Self::folder(root);
        if !root.join(SUSPECT).exists() {
            match Self::open_with(root, STRICT) {
                Err(error) if error.is_damage() => {}
                opened => return opened,
            }
        }
        if essential_families_are_sound(&folder) {
            drop_damaged_families(&folder)?;
        }
        durable::delete(&root.join(SUSPECT))?;
        Self::open_with(root, STRICT)
    }

    /// Opens a database whose log is damaged, keeping what comes before the damage.
    pub(crate) fn salvage(root: &Path) -> Result<Self> {
        Self::open_with(root, DBRecoveryMode::PointInTime)
    }

    pub(crate) fn folder(root: &Path) -> PathBuf {
        root.join(FOLDER)
    }

    /// `CURRENT` only names the manifest. So if there is just one, it can be written again.
    pub(crate) fn rewrite_current(root: &Path) -> io::Result<()> {
        let folder = Self::folder(root);
        let mut names = file_names(&folder)?;
        names.retain(|name| name.starts_with("MANIFEST-"));
        match &names[..] {
            [manifest] => durable::write(&folder.join(CURRENT), format!("{manifest}\n").as_bytes()),
            _ => Ok(()),
        }
    }

    fn open_with(root: &Path, recovery: DBRecoveryMode) -> Result<Self> {
        let folder = Self::folder(root);
        let has_data = file_names(&folder)?
            .iter()
            .any(|name| name.ends_with(".sst") || name.ends_with(".log"));
        // RocksDB would begin a new database, and then delete the tables of the old one as strays.
        if has_data && !folder.join(CURRENT).try_exists()? {
            return Err(Error::FileMissing(CURRENT.to_owned()));
        }
        let mut options = options::database()?;
        options.set_wal_recovery_mode(recovery);
        let engine = DB::open_cf_descriptors(&options, folder, options::families(Family::ALL)?)
            .map_err(|error| {
                let is_missing = error.as_ref().contains("No such file or directory");
                if is_missing {
                    Error::FileMissing(error.into_string())
                } else {
                    error.into()
                }
            })?;
        Ok(Self {
            has_lost_writes: engine.latest_sequence_number() < SyncedSequence::read(root)?,
            engine,
            synced_sequence: SyncedSequence::open(root),
            suspect_mark: root.join(SUSPECT),
            failing: false.into(),
            failure: None.into(),
        })
    }
}

fn file_names(folder: &Path) -> io::Result<Vec<String>> {
    let entries = durable::unless_missing(fs::read_dir(folder))?
        .into_iter()
        .flatten();
    entries
        .map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()))
        .collect()
}

/// Changes nothing on disk, and checks the log too.
fn essential_families_are_sound(folder: &Path) -> bool {
    // An older format lacks some, and this opening cannot make them.
    let existing = DB::list_cf(&Options::default(), folder).unwrap_or_default();
    let exists = |family: &Family| existing.iter().any(|name| name == family.name());
    let essential = || {
        Family::ALL
            .into_iter()
            .filter(|family| !family.is_derived())
            .filter(exists)
    };
    let open = || -> Result<DB> {
        let mut options = options::database()?;
        options.set_wal_recovery_mode(STRICT);
        Ok(DB::open_cf_descriptors_read_only(
            &options,
            folder,
            options::families(essential())?,
            false,
        )?)
    };
    folder.join(CURRENT).exists()
        && open().is_ok_and(|engine| essential().all(|family| reads_whole(&engine, family)))
}

/// The next opening makes them anew, and they fill again as they are needed.
fn drop_damaged_families(folder: &Path) -> Result<()> {
    let mut options = options::database()?;
    // Otherwise a table whose footer is damaged would stop this opening too.
    options.set_paranoid_checks(false);
    let mut engine = DB::open_cf_descriptors(&options, folder, options::families(Family::ALL)?)?;
    let derived = || Family::ALL.into_iter().filter(|family| family.is_derived());
    let mut damaged: Vec<_> = derived()
        .filter(|family| !reads_whole(&engine, *family))
        .collect();
    // A read passes over deleted blocks, which a compaction would still stumble on.
    if damaged.is_empty() {
        damaged.extend(derived());
    }
    for family in damaged {
        tracing::warn!(
            "the database's {} are damaged, and will be rebuilt",
            family.name()
        );
        engine.drop_cf(family.name())?;
    }
    Ok(())
}

fn reads_whole(engine: &DB, family: Family) -> bool {
    let mut options = ReadOptions::default();
    options.fill_cache(false);
    let mut records = engine.raw_iterator_cf_opt(
        engine.cf_handle(family.name()).expect("it was opened"),
        options,
    );
    records.seek_to_first();
    while records.valid() {
        records.next();
    }
    records.status().is_ok()
}
