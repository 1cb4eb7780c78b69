//! A small ext4 disk of a test's own, which can be filled or lose its power. It needs root.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

/// `EXT4_IOC_SHUTDOWN` with `NOLOGFLUSH`: from this instant, nothing more reaches the disk.
const CUT_POWER: &str = "import fcntl, os, struct, sys; fcntl.ioctl(os.open(sys.argv[1], os.O_RDONLY), 0x8004587D, struct.pack('I', 2))";

pub(crate) struct Disk(TempDir);

impl Disk {
    pub(crate) fn new(mebibytes: u64) -> Self {
        let disk = Self(TempDir::new().unwrap());
        File::create(disk.0.path().join("image"))
            .unwrap()
            .set_len(mebibytes << 20)
            .unwrap();
        fs::create_dir(disk.path()).unwrap();
        disk.run("mkfs.ext4", &["-q", "-m", "0", "-b", "4096", "image"]);
        disk.mount();
        disk
    }

    pub(crate) fn path(&self) -> PathBuf {
        self.0.path().join("mounted")
    }

    fn run(&self, program: &str, arguments: &[&str]) {
        assert!(
            Command::new(program)
                .args(arguments)
                .current_dir(&self.0)
                .status()
                .unwrap()
                .success(),
            "{program} failed"
        );
    }

    fn mount(&self) {
        self.run("mount", &["-o", "loop", "image", "mounted"]);
    }

    pub(crate) fn cut_power(&self, kill: impl FnOnce()) {
        self.run("python3", &["-c", CUT_POWER, "mounted"]);
        kill();
        self.run("umount", &["mounted"]);
        self.mount();
    }

    /// Takes the last byte, as another program might.
    pub(crate) fn fill(&self) {
        let mut filler = File::options()
            .create(true)
            .append(true)
            .open(self.path().join("filler"))
            .unwrap();
        for size in [1 << 20, 4096, 1] {
            while filler.write_all(&vec![0; size]).is_ok() {}
            _ = filler.sync_all();
        }
    }

    pub(crate) fn free(&self) {
        fs::remove_file(self.path().join("filler")).unwrap();
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        _ = Command::new("umount")
            .arg("--lazy")
            .arg(self.path())
            .status();
    }
}
