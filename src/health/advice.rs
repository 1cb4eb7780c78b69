//! What to do about each alarm, in brief. `docs/runbook.md` says more. Commands are in backticks.

pub(super) const LIVE_LAG: &str = "If no other alarm explains it, find what else is using this \
    machine's disk or processor.";
pub(super) const BACKLOG_GROWING: &str = "While vehicles are catching up, wait. Otherwise the machine \
    is too slow for the fleet, which `trackyard capacity` measures.";
pub(super) const LANE_FULL: &str = "Make room: resume a paused lane, purge dead letters, approve or \
    remove held devices, or raise the limit.";
pub(super) const LANE_PAUSED: &str = "Resume it when the work that it was paused for is done.";
pub(super) const REGISTER_FULL: &str = "Approve your own devices and run \
    `trackyard devices remove --held`, or raise `devices.limit`.";
pub(super) const DISK_LOW: &str = "Free some space on the data's disk, or remove old history with \
    `trackyard prune`.";
pub(super) const STORE_FAILING: &str = "Check the disk's space, permissions and health. Then run \
    `trackyard verify`.";
pub(super) const DEAD_LETTER_SPIKE: &str = "Find the sender with `trackyard dlq summary --by device`, \
    and check its settings.";
pub(super) const BREAKER_OPEN: &str = "It closes by itself. If it recurs, look for a slow disk, or for \
    a program that asks for many different ranges.";
pub(super) const CLOCK_SKEW: &str = "Set this machine's clock. If it is right, run \
    `trackyard trust-clock`.";
pub(super) const SEGMENT_DAMAGED: &str = "Check the disk, and keep the latest backup until the repair \
    has said what it could not save.";
pub(super) const DATA_LOST: &str = "Check the disk, and keep the latest backup: it may hold what \
    was lost.";
pub(super) const NOTIFY_FAILING: &str = "Mend the link or the receiver, and try it with \
    `trackyard notify test`. What is waiting then goes by itself.";
pub(super) const CERTIFICATE_FAILING: &str = "Replace the certificate and its key, and check them with \
    `trackyard config check`. `trackyard tls self-signed --replace` makes new ones.";
pub(super) const FORWARD_BEHIND: &str = "Mend the link or the destination, or plug the stick in. \
    What is waiting then goes by itself.";
pub(super) const FORWARD_EXPIRING: &str = "Raise `store.keep` or `store.max_size` until the \
    destination has caught up.";
pub(super) const DEVICE_CONTESTED: &str = "If the trackers have changed depots, run \
    `trackyard depots move`. Otherwise give them other ids, and run `trackyard depots discard`.";
