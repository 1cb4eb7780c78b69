//! Crashes under load, against a record of what was acknowledged.

use std::collections::HashSet;
use std::thread;
use std::time::Duration;

use rustix::process::{Pid, Signal, WaitOptions, kill_process, waitpid};

use crate::mounts::Disk;
use crate::support::teltonika::Record;
use crate::support::{Depot, Wire, wait_until};
use crate::*;

/// Small heads, so that crashes land in seals and compactions too.
const SETTINGS: &str = "writer.live_head = '64KiB'\nwriter.backfill_head = '128KiB'\nlanes.live_window = '1d'";
const TRACKERS: usize = 6;

struct Tracker {
    imei: String,
    start_ms: i64,
    per_packet: i64,
    /// Its fixes are a millisecond apart, and this many are acknowledged.
    acknowledged: i64,
}

impl Tracker {
    /// Begins with the packet whose ack never came, as a real one would.
    fn send_until_cut_off(&mut self, address: &str) {
        let Some(mut wire) = Wire::teltonika(address, &self.imei) else { return };
        while wire.send(
            &(0..self.per_packet).map(|step| Record::at(self.start_ms + self.acknowledged + step)).collect::<Vec<_>>(),
        ) {
            self.acknowledged += self.per_packet;
            thread::sleep(Duration::from_millis(2));
        }
    }
}

fn survive_twenty(depot: &Depot, crash: impl Fn(Server)) {
    let tracker = |number: usize| {
        let (start_ms, per_packet) = if number.is_multiple_of(2) { (now_ms() - HOUR_MS, 3) } else { (MARCH_MS, 25) };
        Tracker { imei: format!("{number:015}"), start_ms, per_packet, acknowledged: 0 }
    };
    let (mut trackers, mut random): (Vec<_>, _) = ((0..TRACKERS).map(tracker).collect(), fastrand::Rng::with_seed(20));
    for _ in 0..20 {
        let server = depot.serve();
        let (address, stored) =
            (server.address("teltonika"), |server: &Server| server.status()["store"]["fixes"].as_u64().unwrap());
        let enough = stored(&server) + random.u64(100..8000);
        thread::scope(|scope| {
            trackers.iter_mut().for_each(|tracker| _ = scope.spawn(|| tracker.send_until_cut_off(&address)));
            wait_until("the load is under way", || stored(&server) >= enough);
            crash(server);
        });
    }
    let (in_files, export) = (depot.json("compact")["fixes"].clone(), depot.export(""));
    let stored: HashSet<_> = export
        .iter()
        .map(|fix| {
            (
                fix["device"].as_str().unwrap(),
                fix["time"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap().as_millisecond(),
            )
        })
        .collect();
    assert_eq!((json!(stored.len()), export.len()), (in_files, stored.len()), "a fix is there twice");
    for tracker in &trackers {
        let lost = (0..tracker.acknowledged)
            .filter(|step| !stored.contains(&(&tracker.imei, tracker.start_ms + step)))
            .count();
        assert_eq!(lost, 0, "acknowledged fixes of {} are lost, out of {}", tracker.imei, tracker.acknowledged);
        assert!(tracker.acknowledged > 0);
    }
    assert_eq!(depot.json("verify")["ok"], true);
}

#[test]
fn a_marker_that_backfill_moved_survives_a_kill_sealed_or_not() {
    for seal_after in ["1h", "1ms"] {
        let depot = Depot::new(&format!("writer.seal_after = '{seal_after}'"));
        let server = depot.serve();
        (0..3).for_each(|hour| server.store(&drive("van", MARCH_MS + hour * HOUR_MS, 1)));
        drop(server);
        assert_eq!(depot.serve().position("van")["time"], "2026-03-01T10:00:00Z");
    }
}

#[test]
fn twenty_kills_lose_nothing_and_double_nothing() {
    survive_twenty(&Depot::new(SETTINGS), drop);
}

#[test]
#[ignore = "needs root"]
fn twenty_power_cuts_lose_nothing_and_double_nothing() {
    let (disk, mut depot) = (Disk::new(512), Depot::new(SETTINGS));
    depot.data = disk.path().join("data");
    survive_twenty(&depot, |server| {
        // The processor loses power with the disk. Otherwise ext4 may report success for an fsync
        // that its shutdown cut short, and the server would live to acknowledge it.
        let process = Pid::from_child(&server.process);
        kill_process(process, Signal::STOP).unwrap();
        waitpid(Some(process), WaitOptions::UNTRACED).unwrap();
        disk.cut_power(|| drop(server));
    });
}
