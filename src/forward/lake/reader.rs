//! A lake's folder, as head office reads it.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};

use super::erasing::Erased;
use super::layout::{DEPOTS, Layout, Table};
use super::{Folder, State, Storage};
use crate::fix::{Millis, Track};
use crate::fleet::check_depot_name;
use crate::forward::message::Progress;
use crate::forward::register::RegisterUpdate;
use crate::store::{Erasure, columns};

/// It holds a part's footer, whose counts, sizes and statistics change with any fix.
const FINGERPRINT_BYTES: u64 = 16 << 10;

/// What one depot has written.
pub(crate) struct DepotInLake {
    pub name: String,
    /// It has every erasure that was made before this.
    pub written: Millis,
    pub server: String,
    pub progress: Progress,
    pub erasures: Vec<Erasure>,
    pub register: Option<RegisterUpdate>,
    /// The newest first.
    pub parts: Vec<PartFile>,
    folder: Folder,
}

pub(crate) struct PartFile {
    pub path: String,
    pub fingerprint: String,
}

impl PartFile {
    fn inspect(path: &str, mut file: File) -> io::Result<Self> {
        let bytes = file.metadata()?.len();
        let mut end = Vec::new();
        file.seek(SeekFrom::Start(bytes.saturating_sub(FINGERPRINT_BYTES)))?;
        file.read_to_end(&mut end)?;
        let digest = Sha256::new()
            .chain_update(path)
            .chain_update(end)
            .finalize();
        Ok(Self {
            path: path.to_owned(),
            fingerprint: hex::encode(&digest[..16]),
        })
    }
}

impl DepotInLake {
    pub(crate) fn all_in(lake: &Path) -> Result<Vec<Self>> {
        let mut names = Folder::open(lake, "")?.list(DEPOTS)?;
        names.retain(|name| check_depot_name(name).is_ok());
        names.sort();
        ensure!(
            !names.is_empty(),
            "it is a folder, and no lake: name the one that holds `fixes` and `{DEPOTS}`, or name files"
        );
        names
            .into_iter()
            .map(|name| Self::open(lake, name))
            .collect()
    }

    fn open(lake: &Path, name: String) -> Result<Self> {
        let folder = Folder::open(lake, &name)?;
        let layout = Layout { depot: &name };
        let state = State::read(&folder, layout)?;
        let register = folder.get(&layout.register())?;
        let register = register
            .map(|text| serde_json::from_slice(&text))
            .transpose();
        let register = register.with_context(|| format!("{} is damaged", layout.register()))?;
        let mut parts = Vec::new();
        for day in layout.days_in(&folder, Table::Fixes)? {
            for part in layout.parts_on(&folder, day)? {
                let path = layout.part(part);
                let file = folder.open_file(&path);
                let inspected = file.and_then(|file| PartFile::inspect(&path, file));
                parts.push(inspected.with_context(|| format!("cannot read {path}"))?);
            }
        }
        parts.reverse();
        Ok(Self {
            name,
            written: state.written,
            server: state.server,
            progress: Progress {
                place: None,
                current_as_of: state.current_as_of,
                awaited_devices: state.awaited_devices,
            },
            erasures: state.erasures,
            register,
            parts,
            folder,
        })
    }

    /// Less the fixes that `later_erasures` cover, unless the lake has had those applied.
    pub(crate) fn read(
        &self,
        part: &PartFile,
        later_erasures: &[Erasure],
        mut visit: impl FnMut(&str, &Track) -> io::Result<()>,
    ) -> io::Result<()> {
        let is_unknown = |later: &&Erasure| {
            let mut applied = self.erasures.iter().flat_map(|own| own.identity.ids());
            !applied.any(|id| id == later.identity.id)
        };
        let erased = Erased::of(later_erasures.iter().filter(is_unknown));
        columns::read_file(self.folder.open_file(&part.path)?, |device, fixes| {
            visit(device, &erased.take_from(device, fixes))
        })
    }
}
