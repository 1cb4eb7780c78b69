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
use crate::forward::message::{PartVersion, Progress};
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
    pub version: PartVersion,
}

fn fingerprint_of(mut file: File) -> io::Result<String> {
    let bytes = file.metadata()?.len();
    let mut end = Vec::new();
    file.seek(SeekFrom::Start(bytes.saturating_sub(FINGERPRINT_BYTES)))?;
    file.read_to_end(&mut end)?;
    Ok(hex::encode(&Sha256::digest(end)[..16]))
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
                let fingerprint = folder.open_file(&path).and_then(fingerprint_of);
                let version = PartVersion {
                    day,
                    name: part.file_name(),
                    fingerprint: fingerprint.with_context(|| format!("cannot read {path}"))?,
                };
                parts.push(PartFile { path, version });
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
        let is_unknown = |later: &&Erasure| !self.erasures.iter().any(|own| own.stands_for(later));
        let erased = Erased::of(later_erasures.iter().filter(is_unknown));
        columns::read_file(self.folder.open_file(&part.path)?, |device, fixes| {
            visit(device, &erased.take_from(device, fixes))
        })
    }
}
