//! Places for messages that are too large for thousands of connections each to hold one.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use tokio::sync::{Semaphore, SemaphorePermit};

use crate::queue::LaneId;

/// A message up to this size needs no place.
const SMALL_BYTES: usize = 8 << 10;
/// Above the largest Teltonika packet. Only Wialon's black box is larger.
const MEDIUM_BYTES: usize = 72 << 10;
const STALLED_AFTER: Duration = Duration::from_secs(2);

/// By the lane of the connection's last fixes, so that uploads cannot take a live tracker's place.
static MEDIUM: [Places; 2] = [Places::new(64), Places::new(32)];
static HUGE: Places = Places::new(16);

struct Places {
    free: Semaphore,
    waiting: AtomicUsize,
}

impl Places {
    const fn new(count: usize) -> Self {
        Self { free: Semaphore::const_new(count), waiting: AtomicUsize::new(0) }
    }
}

/// Counts its owner as waiting until it is dropped, which a timeout may do.
struct Waiting(&'static Places);

impl Drop for Waiting {
    fn drop(&mut self) {
        self.0.waiting.fetch_sub(1, Ordering::Relaxed);
    }
}

/// What one connection holds.
#[derive(Default)]
pub(super) struct Place(Option<(&'static Places, SemaphorePermit<'static>)>);

impl Place {
    /// Waits until a message that has `bytes` so far may grow.
    pub(super) async fn make_room(&mut self, bytes: usize, lane: LaneId) {
        let held = self.0.as_ref().map(|(places, _)| *places);
        let needed = match bytes {
            MEDIUM_BYTES.. if !held.is_some_and(|held| std::ptr::eq(held, &HUGE)) => &HUGE,
            SMALL_BYTES.. if held.is_none() => &MEDIUM[lane],
            _ => return,
        };
        needed.waiting.fetch_add(1, Ordering::Relaxed);
        let _waiting = Waiting(needed);
        self.0 = needed.free.acquire().await.ok().map(|permit| (needed, permit));
    }

    pub(super) fn is_held(&self) -> bool {
        self.0.is_some()
    }

    /// Race it against each read. It resolves once that has stalled while another needs the place.
    pub(super) async fn until_forfeited(&self) {
        loop {
            tokio::time::sleep(STALLED_AFTER).await;
            if self.0.as_ref().is_some_and(|(places, _)| places.waiting.load(Ordering::Relaxed) > 0) {
                return;
            }
        }
    }
}
