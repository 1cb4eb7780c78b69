//! What this process asks of the system: named threads, the priorities that keep the processor for
//! live fixes, and open files.

use std::thread::{self, JoinHandle};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// A nice value. Linux keeps one per thread, and a thread inherits its parent's.
#[derive(Clone, Copy)]
pub(crate) enum Priority {
    /// Answering readers, and writing backfill.
    BelowLive = 5,
    /// Work that nobody is watching: compaction and long scans.
    Background = 15,
}

pub(crate) fn spawn<T: Send + 'static>(name: &str, work: impl FnOnce() -> T + Send + 'static) -> JoinHandle<T> {
    thread::Builder::new().name(name.to_owned()).spawn(work).expect("the system has a thread to spare")
}

/// Lowers the calling thread's priority, unless it is lower already.
pub(crate) fn lower(priority: Priority) {
    _ = rustix::process::setpriority_process(Some(rustix::thread::gettid()), priority as i32);
}

/// Raises the limit on open files as far as it may go, and returns it.
pub(crate) fn raise_open_files() -> u64 {
    let hard = getrlimit(Resource::Nofile).maximum;
    _ = setrlimit(Resource::Nofile, Rlimit { current: hard, maximum: hard });
    getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX)
}
