//! Tells systemd how the server is doing. Without systemd, it does nothing.

use std::sync::Arc;
use std::time::Duration;

use sd_notify::NotifyState;

use super::event_loops::every;
use crate::node::Node;

fn notify(state: NotifyState<'_>) {
    _ = sd_notify::notify(&[state]);
}

/// Keeps a long recovery from being taken for a hang.
pub(super) async fn keep_asking_for_time() {
    every(Duration::from_secs(5), || {
        notify(NotifyState::ExtendTimeoutUsec(15_000_000))
    })
    .await;
}

pub(super) async fn feed_watchdog(node: Arc<Node>) {
    let Some(limit) = sd_notify::watchdog_enabled() else {
        return;
    };
    let feed = || {
        if node.is_making_progress() {
            notify(NotifyState::Watchdog);
        }
    };
    every(limit / 6, feed).await;
}

pub(super) fn say_ready() {
    notify(NotifyState::Ready);
}

pub(super) fn say_stopping() {
    notify(NotifyState::Stopping);
}
