//! What the database is known to have lost. It is kept outside the database, from before anything
//! is done about the loss until a repair has ended and reported it.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::os::durable;
use crate::queue::Queue;

pub(super) const FILE: &str = "losses.json";

/// The worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Loss {
    Database,
    RestOfLog,
    RecentWrites,
}

impl Loss {
    fn describe(self) -> &'static str {
        match self {
            Self::Database => {
                "the database was lost, and with it any fixes that were not yet in a segment, the dead letters, \
                 devices' names and groups, the users, and the tokens: HTTP ingest is open until there is a new one"
            }
            Self::RestOfLog => {
                "the database's log was damaged, and what had been acknowledged after the damage is lost"
            }
            Self::RecentWrites => {
                "the database lacks writes that it had acknowledged, because its log was lost or cut short, or it is \
                 an older copy: recent fixes and changes to devices, users and tokens may be gone"
            }
        }
    }
}

pub(crate) struct Losses {
    file: PathBuf,
    known: Mutex<BTreeSet<Loss>>,
}

impl Losses {
    pub(crate) fn open(root: &Path) -> io::Result<Self> {
        let file = root.join(FILE);
        // Even a file that cannot be made out says that something was lost.
        let parse = |text: Vec<u8>| {
            serde_json::from_slice(&text).unwrap_or_else(|_| [Loss::RecentWrites].into())
        };
        let known = durable::read(&file)?.map(parse).unwrap_or_default();
        Ok(Self {
            file,
            known: Mutex::new(known),
        })
    }

    pub(crate) fn worst(&self) -> Option<Loss> {
        self.known.lock().first().copied()
    }

    pub(crate) fn record(&self, loss: Loss) -> io::Result<()> {
        let mut known = self.known.lock();
        known.insert(loss);
        durable::write(&self.file, &serde_json::to_vec(&*known)?)
    }

    /// What the database is known to have lost, until a repair has reported it.
    pub(crate) fn describe(&self, queue: &Queue) -> Option<String> {
        let from_lanes: u64 = queue.lanes.iter().map(|lane| lane.lost_fixes()).sum();
        match self.worst() {
            Some(loss) => Some(loss.describe().to_owned()),
            None if from_lanes > 0 => Some(format!(
                "the database's log has a hole, which held {from_lanes} fixes"
            )),
            None => None,
        }
    }

    pub(super) fn clear(&self) -> io::Result<()> {
        let mut known = self.known.lock();
        durable::delete(&self.file)?;
        known.clear();
        Ok(())
    }
}
