//! On a clock that the test moves, a second at a time.

use super::*;

struct Server {
    monitor: Monitor,
    reading: Reading,
    changes: Vec<String>,
}

impl Server {
    fn new() -> Self {
        let settings = AlarmSettings {
            live_age: Duration::from_secs(5),
            trend_window: Duration::from_secs(300),
            dead_letter_spike: 100,
        };
        let lanes = [LaneReading {
            limit_bytes: 1000,
            ..LaneReading::default()
        }; 2];
        let reading = Reading {
            lanes,
            free_bytes: 10_000,
            reserve_bytes: 1000,
            ..Reading::default()
        };
        Self {
            monitor: Monitor::new(settings),
            reading,
            changes: Vec::new(),
        }
    }

    fn run(&mut self, seconds: u64, mut each_second: impl FnMut(&mut Reading)) -> &mut Self {
        for _ in 0..seconds {
            self.reading.uptime += Duration::from_secs(1);
            each_second(&mut self.reading);
            let changes = self.monitor.observe(&self.reading);
            self.changes.extend(
                changes
                    .iter()
                    .map(|change| format!("{} {}", change.alarm.name, change.state)),
            );
        }
        self
    }

    fn flow(&mut self, seconds: u64, inflow: u64, outflow: u64) -> &mut Self {
        self.run(seconds, |reading| {
            let lane = &mut reading.lanes[LaneId::Backfill];
            lane.entered += inflow;
            lane.left = lane.entered.min(lane.left + outflow);
        })
    }

    fn status(&self) -> Status {
        self.monitor.status(
            &self.reading,
            BTreeMap::new(),
            String::new(),
            Default::default(),
        )
    }
}

#[test]
fn a_slowly_widening_gap_raises_the_alarm_while_it_is_small() {
    let mut server = Server::new();
    assert_eq!(
        server.flow(310, 7700, 7690).changes,
        ["backlog_growing raised"]
    );
    assert!(server.status().lanes.backfill.depth < 50_000);
    assert_eq!(
        server.flow(130, 7700, 7750).changes[1..],
        ["backlog_growing cleared"]
    );
}

#[test]
fn the_last_cleared_alarms_are_remembered() {
    let mut server = Server::new();
    server.run(100, |reading| {
        reading.now = reading.now.plus(1000);
        reading.lanes[LaneId::Live].paused ^= true;
    });
    let cleared = server.status().cleared_alarms;
    assert_eq!(cleared.len(), 20);
    assert_eq!(
        (&*cleared[0].name, cleared[0].since, cleared[0].until),
        ("lane_paused", Millis::new(99_000), Millis::new(100_000))
    );
}

#[test]
fn a_deep_backlog_that_drains_raises_nothing() {
    assert_eq!(
        Server::new()
            .flow(400, 0, 0)
            .flow(20, 600_000, 5000)
            .flow(1200, 1000, 5000)
            .changes,
        [""; 0]
    );
}

#[test]
fn fixes_that_are_passing_through_raise_nothing() {
    let mut random = fastrand::Rng::with_seed(5);
    let mut server = Server::new();
    server.run(20_000, |reading| {
        reading.lanes[LaneId::Live].entered += 7700;
        reading.lanes[LaneId::Live].left = reading.lanes[LaneId::Live].entered - random.u64(..2000);
    });
    assert_eq!(server.changes, [""; 0]);
}

#[test]
fn live_lag_does_not_flap() {
    let mut server = Server::new();
    server.run(60, |reading| {
        reading.lanes[LaneId::Live].age =
            Duration::from_secs([6, 4, 0][reading.uptime.as_secs() as usize % 3])
    });
    assert_eq!(server.changes, ["live_lag raised"]);
    assert_eq!(
        server
            .run(6, |reading| reading.lanes[LaneId::Live].age =
                Duration::ZERO)
            .changes[1..],
        ["live_lag cleared"]
    );
}

#[test]
fn a_spike_is_measured_against_the_usual() {
    let mut server = Server::new();
    server
        .run(3000, |reading| reading.dead_letters_ever += 1)
        .changes
        .clear();
    assert_eq!(
        server
            .run(600, |reading| reading.dead_letters_ever += 2)
            .changes,
        [""; 0]
    );
    assert_eq!(
        server
            .run(100, |reading| reading.dead_letters_ever += 30)
            .changes,
        ["dead_letter_spike raised"]
    );
}

#[test]
fn the_forecast_follows_the_slower_of_uploads_and_writer() {
    let mut server = Server::new();
    assert_eq!(
        server.flow(60, 0, 0).status().history.complete_in_seconds,
        Some(0)
    );
    server.reading.still_to_send = 100_000;
    assert_eq!(server.status().history.complete_in_seconds, None);
    assert_eq!(
        server
            .flow(5, 1000, 1000)
            .status()
            .history
            .complete_in_seconds,
        Some(100)
    );
    assert_eq!(
        server
            .flow(20, 1000, 500)
            .status()
            .history
            .complete_in_seconds,
        Some(220)
    );
}
