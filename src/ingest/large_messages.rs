//! Places for messages that are too large for thousands of connections each to hold one.

use crate::fix::LaneId;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, sleep, sleep_until};

/// A message up to this size needs no place.
const SMALL_BYTES: usize = 8 << 10;
/// Above the largest Teltonika packet. Only Wialon's black box is larger.
const MEDIUM_BYTES: usize = 72 << 10;
/// A quarter of what the slowest GPRS link carries in the time.
const LEAST_PROGRESS_BYTES: usize = 512;
const STALLED_AFTER: Duration = Duration::from_secs(2);
const RECHECK: Duration = Duration::from_millis(100);

/// By the lane of the connection's last fixes, so that uploads cannot take a live tracker's place.
static MEDIUM: [Places; 2] = [Places::new(64), Places::new(32)];
static HUGE: Places = Places::new(16);

struct Places {
    free: Semaphore,
    waiting: AtomicUsize,
}

impl Places {
    const fn new(count: usize) -> Self {
        Self {
            free: Semaphore::const_new(count),
            waiting: AtomicUsize::new(0),
        }
    }
}

/// Counts its owner as waiting until it is dropped, which a timeout may do.
struct Waiting(&'static Places);

impl Drop for Waiting {
    fn drop(&mut self) {
        self.0.waiting.fetch_sub(1, Ordering::Relaxed);
    }
}

struct Held {
    places: &'static Places,
    _permit: SemaphorePermit<'static>,
    /// The size that the message must reach, and by when, not to count as stalled.
    due: (usize, Instant),
}

fn due_after(bytes: usize) -> (usize, Instant) {
    (bytes + LEAST_PROGRESS_BYTES, Instant::now() + STALLED_AFTER)
}

/// What one connection holds.
#[derive(Default)]
pub(super) struct Place(Option<Box<Held>>);

impl Place {
    /// Waits until a message that has `bytes` so far may grow.
    pub(super) async fn make_room(&mut self, bytes: usize, lane: LaneId) {
        if let Some(held) = self.0.as_mut().filter(|held| bytes >= held.due.0) {
            held.due = due_after(bytes);
        }
        let places = match bytes {
            MEDIUM_BYTES..
                if !self
                    .0
                    .as_ref()
                    .is_some_and(|held| std::ptr::eq(held.places, &HUGE)) =>
            {
                &HUGE
            }
            SMALL_BYTES.. if !self.is_held() => &MEDIUM[lane],
            _ => return,
        };
        places.waiting.fetch_add(1, Ordering::Relaxed);
        let _waiting = Waiting(places);
        let _permit = places.free.acquire().await.expect("it is never closed");
        self.0 = Some(Box::new(Held {
            places,
            _permit,
            due: due_after(bytes),
        }));
    }

    pub(super) fn is_held(&self) -> bool {
        self.0.is_some()
    }

    /// Race it against each read. It resolves once the message has stalled while another needs the place.
    pub(super) async fn until_forfeited(&self) {
        let Some(held) = &self.0 else {
            return std::future::pending().await;
        };
        sleep_until(held.due.1).await;
        while held.places.waiting.load(Ordering::Relaxed) == 0 {
            sleep(RECHECK).await;
        }
    }
}
