//! What this process asks of the system: named threads, the priorities that keep the processor for
//! live fixes, and open files.

use std::iter;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::{self, JoinHandle};

use futures_util::FutureExt;
use rustix::process::{
    Resource, Rlimit, getpriority_process, getrlimit, setpriority_process, setrlimit,
};
use rustix::thread::{CpuSet, sched_getcpu, sched_setaffinity};

/// A nice value. Linux keeps one per thread, and a thread inherits its parent's.
///
/// Five steps leave a third of the weight. A storm with open maps keeps a dozen threads busy, which
/// together must weigh no more than one of live work.
#[derive(Clone, Copy)]
pub(crate) enum Priority {
    /// A seal that is late fills the next head.
    Sealing = 5,
    /// Answering readers, and whatever else takes locks that live work needs.
    BelowLive = 10,
    /// Taking in old fixes.
    Backfill = 15,
    /// Work that nobody is watching: compaction and long scans.
    Background = 19,
}

pub(crate) fn spawn<T: Send + 'static>(
    name: &str,
    work: impl FnOnce() -> T + Send + 'static,
) -> JoinHandle<T> {
    #[cfg(test)]
    let work = {
        let world = crate::os::simulated::current();
        move || {
            crate::os::simulated::enter(world);
            work()
        }
    };
    thread::Builder::new()
        .name(name.to_owned())
        .spawn(work)
        .expect("the system has a thread to spare")
}

/// For a thread that the server cannot do without.
pub(crate) fn spawn_vital(name: &str, work: impl FnOnce() + Send + 'static) -> JoinHandle<()> {
    spawn(name, || {
        catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| abort_for_restart())
    })
}

/// Maps the items in order, with the help of a few threads that have this one's priority.
pub(crate) fn map_in_parallel<T: Sync, R: Send>(
    items: &[T],
    work: impl Fn(&T) -> R + Sync,
) -> Vec<R> {
    // The simulation is repeatable only on one thread.
    const MOST_THREADS: usize = if cfg!(test) { 1 } else { 4 };
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let next = AtomicUsize::new(0);
    let take_turns = || {
        let numbers = iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        let own = numbers.map_while(|number| Some((number, work(items.get(number)?))));
        Vec::from_iter(own)
    };
    let mut numbered = thread::scope(|scope| {
        let helpers = 1..cores.min(MOST_THREADS).min(items.len());
        let helpers: Vec<_> = helpers.map(|_| scope.spawn(take_turns)).collect();
        let mut numbered = take_turns();
        for helper in helpers {
            numbered.extend(helper.join().unwrap_or_else(|panic| resume_unwind(panic)));
        }
        numbered
    });
    numbered.sort_unstable_by_key(|(number, _)| *number);
    numbered.into_iter().map(|(_, outcome)| outcome).collect()
}

/// Runs a future to its end on this thread, which must be in no event loop. A name that is still being
/// looked up by then is not waited for.
pub(crate) fn block_on<T>(work: impl Future<Output = T>) -> std::io::Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let outcome = runtime.block_on(work);
    runtime.shutdown_background();
    Ok(outcome)
}

/// The same as [`spawn_vital`] for a task, such as a listener's.
pub(crate) async fn vital(task: impl Future<Output = ()>) {
    AssertUnwindSafe(task)
        .catch_unwind()
        .await
        .unwrap_or_else(|_| abort_for_restart());
}

/// Half a server would look healthy. A crash loses nothing acknowledged, and systemd starts a whole one.
fn abort_for_restart() {
    tracing::error!("stopping, because a part that the server cannot do without has panicked");
    std::process::abort();
}

/// Lowers the calling thread's priority, unless it is lower already.
pub(crate) fn lower(priority: Priority) {
    let thread = Some(rustix::thread::gettid());
    // Root would be allowed to raise it.
    if getpriority_process(thread).is_ok_and(|nice| nice < priority as i32) {
        _ = setpriority_process(thread, priority as i32);
    }
}

/// Threads and processes that `start` starts have this priority, since they inherit it.
pub(crate) fn start_at<T: Send>(priority: Priority, start: impl FnOnce() -> T + Send) -> T {
    let lowered = || {
        lower(priority);
        start()
    };
    let outcome = thread::scope(|scope| scope.spawn(lowered).join());
    outcome.unwrap_or_else(|panic| resume_unwind(panic))
}

/// Keeps the calling thread to the core that it is on.
pub(crate) fn keep_to_one_core() {
    let mut cores = CpuSet::new();
    cores.set(sched_getcpu());
    _ = sched_setaffinity(None, &cores);
}

/// Raises the limit on open files as far as it may go, and returns it.
pub(crate) fn raise_open_files() -> u64 {
    let hard = getrlimit(Resource::Nofile).maximum;
    _ = setrlimit(
        Resource::Nofile,
        Rlimit {
            current: hard,
            maximum: hard,
        },
    );
    getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX)
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;
    use std::process::Command;

    use super::*;

    #[test]
    fn lowering_never_raises_a_priority() {
        let nice = spawn("lowered", || {
            lower(Priority::Background);
            lower(Priority::BelowLive);
            getpriority_process(Some(rustix::thread::gettid())).unwrap()
        });
        assert!(nice.join().unwrap() >= Priority::Background as i32);
    }

    /// Runs itself again in a process of its own, with the part that is to panic in `PANIC_IN`.
    #[test]
    fn a_vital_part_that_panics_takes_the_process_with_it() {
        setrlimit(
            Resource::Core,
            Rlimit {
                current: Some(0),
                maximum: Some(0),
            },
        )
        .unwrap();
        match std::env::var("PANIC_IN").as_deref() {
            Ok("thread") => return drop(spawn_vital("doomed", || panic!()).join()),
            Ok(_) => return vital(async { panic!() }).now_or_never().unwrap_or_default(),
            Err(_) => {}
        }
        for part in ["thread", "task"] {
            let mut again = Command::new(std::env::current_exe().unwrap());
            let status = again
                .arg("a_vital_part_that_panics")
                .env("PANIC_IN", part)
                .output()
                .unwrap()
                .status;
            assert_eq!(
                status.signal(),
                Some(rustix::process::Signal::ABORT.as_raw()),
                "{part}"
            );
        }
    }
}
