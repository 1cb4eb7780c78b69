//! The data folder: its format version, its lock, its owner and its admin socket.

use std::fs::{self, File, Permissions, TryLockError};
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use rustix::process::{Gid, Uid, geteuid};
use serde::{Deserialize, Serialize};

use super::Role;
use crate::backup::RESTORING;
use crate::db::FORMAT_FILE;
use crate::os::durable;

const FORMAT_VERSION: u32 = 3;
/// Its number is raised here, and its database is then migrated.
const OLDEST_VERSION: u32 = 2;
const SOCKET: &str = "admin.sock";
/// A command may be using the folder, or a server may be starting or stopping.
const LOCK_PATIENCE: Duration = Duration::from_secs(20);

#[derive(Serialize, Deserialize)]
struct Format {
    version: u32,
    /// Tells one depot's backups from another's.
    #[serde(default)]
    id: String,
}

/// Held by the one process that may write to the folder.
pub(crate) struct Folder {
    pub path: PathBuf,
    pub id: String,
    locked: File,
}

pub(crate) enum Claim {
    Ours(Folder),
    /// A connection to the server that has it.
    Served(UnixStream),
}

/// A socket's path may be only 107 bytes long, so it is named through its open folder.
fn socket_in(folder: &File) -> String {
    format!("/proc/self/fd/{}/{SOCKET}", folder.as_raw_fd())
}

/// None if no server is listening there.
pub(crate) fn connect(path: &Path) -> Result<Option<UnixStream>> {
    match File::open(path).and_then(|folder| UnixStream::connect(socket_in(&folder))) {
        Ok(stream) => Ok(Some(stream)),
        Err(error)
            if matches!(
                error.kind(),
                ErrorKind::NotFound | ErrorKind::ConnectionRefused | ErrorKind::NotADirectory
            ) =>
        {
            Ok(None)
        }
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            bail!(
                "no permission to use {}: run this as root, or as a member of the group that owns it",
                path.display()
            )
        }
        Err(error) => Err(error).with_context(|| {
            format!(
                "cannot reach the server through {}",
                path.join(SOCKET).display()
            )
        }),
    }
}

/// When run as root, makes this thread, and all that it starts, act as the folder's owner. So no
/// file is left that the service's user cannot open.
pub(crate) fn act_as_owner(path: &Path) -> Result<()> {
    if let Some(owner) = fs::metadata(path)
        .ok()
        .filter(|folder| geteuid().is_root() && folder.uid() != 0)
    {
        rustix::thread::set_thread_groups(&[])
            .and_then(|()| rustix::thread::set_thread_gid(Gid::from_raw(owner.gid())))
            .and_then(|()| rustix::thread::set_thread_uid(Uid::from_raw(owner.uid())))
            .with_context(|| format!("cannot act as the owner of {}", path.display()))?;
    }
    Ok(())
}

/// Makes the folder if need be, and takes its lock. None if another process has it.
pub(crate) fn lock(path: &Path) -> Result<Option<File>> {
    let cannot = || format!("cannot use {} as the data folder", path.display());
    fs::DirBuilder::new()
        .recursive(true)
        .mode(0o750)
        .create(path)
        .with_context(cannot)?;
    rustix::fs::access(path, rustix::fs::Access::WRITE_OK)
        .map_err(io::Error::from)
        .with_context(cannot)?;
    let folder = File::open(path).with_context(cannot)?;
    match folder.try_lock() {
        Ok(()) => Ok(Some(folder)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(error).with_context(cannot),
    }
}

impl Folder {
    pub(crate) fn claim(path: &Path, role: Role) -> Result<Claim> {
        let started = Instant::now();
        loop {
            if let Some(server) = connect(path)? {
                return Ok(Claim::Served(server));
            } else if let Some(locked) = lock(path)? {
                return Ok(Claim::Ours(Self {
                    path: path.to_owned(),
                    id: check_format(path, role)?,
                    locked,
                }));
            } else if started.elapsed() > LOCK_PATIENCE {
                bail!("{} is in use by another trackyard process", path.display());
            }
            std::thread::sleep(Duration::from_millis(50));
        }
    }

    pub(super) fn renew_id(&mut self) -> Result<()> {
        self.id = write_format(&self.path, new_id()?)?.id;
        Ok(())
    }

    /// The owner and the group may connect.
    pub(crate) fn listen(&self) -> Result<UnixListener> {
        let socket = socket_in(&self.locked);
        _ = fs::remove_file(&socket);
        let listener = UnixListener::bind(&socket).and_then(|listener| {
            fs::set_permissions(&socket, Permissions::from_mode(0o660)).map(|()| listener)
        });
        listener.with_context(|| format!("cannot make {}", self.path.join(SOCKET).display()))
    }
}

fn new_id() -> Result<String> {
    Ok(format!("{:016x}", getrandom::u64()?))
}

fn write_format(path: &Path, id: String) -> Result<Format> {
    let format = Format {
        version: FORMAT_VERSION,
        id,
    };
    durable::write(&path.join(FORMAT_FILE), &serde_json::to_vec(&format)?)
        .with_context(|| format!("cannot write to the data folder {}", path.display()))?;
    Ok(format)
}

/// Returns the folder's id. A folder in a format that this version cannot read is left untouched.
fn check_format(path: &Path, role: Role) -> Result<String> {
    if path.join(RESTORING).exists() {
        bail!(
            "a restore into {} did not finish: run `trackyard restore` again",
            path.display()
        );
    }
    let file = path.join(FORMAT_FILE);
    let text = durable::read(&file).with_context(|| format!("cannot read {}", file.display()))?;
    let format = match text.map(|text| serde_json::from_slice(&text)) {
        Some(Ok(format)) => format,
        Some(Err(error)) if role != Role::Repair => {
            bail!(
                "{} is unreadable ({error}): `trackyard verify --repair` writes it anew",
                file.display()
            )
        }
        _ => write_format(path, new_id()?)?,
    };
    if format.version > FORMAT_VERSION {
        bail!(
            "{} is in format {}, which is newer than this version's {FORMAT_VERSION}: upgrade trackyard",
            path.display(),
            format.version
        );
    }
    if format.version < OLDEST_VERSION {
        bail!(
            "{} is in format {}, which no release reads: run `export --format jsonl` with the build that wrote it, \
             and import that into a new folder",
            path.display(),
            format.version
        );
    }
    if format.version < FORMAT_VERSION {
        // Before anything else is written, so that an older release never opens it half migrated.
        crate::os::disk::Disk::open(path);
        return Ok(write_format(path, format.id)?.id);
    }
    Ok(format.id)
}
