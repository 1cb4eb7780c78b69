//! What real trackers get wrong, and what they tell of the engine and the driver.

use super::drive::{Drive, RULES};
use crate::fix::TimeRange;
use crate::report::Rules;

fn start() -> Drive {
    let mut drive = Drive::from(30.0);
    drive.report(0.0);
    drive
}

#[test]
fn coarse_positions_add_nothing_to_a_drive() {
    let mut drive = start();
    drive.drive(2000);
    drive.accuracy_m = Some(450);
    drive.moved(100.0).report(-400.0).moved(100.0).report(500.0);
    drive.accuracy_m = Some(30);
    assert_eq!(drive.drive(2000).outline(), (4200, 1, 0, 0));
}

#[test]
fn a_frozen_position_is_driven_through() {
    // The last true one, the one before it, and where the trip began.
    for frozen_m in [2000.0, 1900.0, 0.0] {
        let mut drive = start();
        drive.speed(36.0).drive(2000);
        for step in 1..=40 {
            let true_m = 2000.0 + 100.0 * f64::from(step);
            drive.moved(100.0).report(frozen_m - true_m);
        }
        assert_eq!(drive.drive(2000).outline(), (8000, 1, 0, 0), "{frozen_m}");
    }
}

#[test]
fn a_position_that_is_renewed_only_every_few_seconds_is_not_frozen() {
    let mut drive = Drive::from(30.0);
    drive.every_seconds = 1;
    drive.speed(54.0).report(0.0);
    for _ in 0..100 {
        drive.steps(1, 45.0).steps(2, 0.0);
    }
    assert_eq!(drive.outline(), (4500, 1, 0, 0));
}

#[test]
fn wild_positions_on_either_side_of_any_silence_add_nothing() {
    for silence in [1500, 30_000] {
        for wild_fixes in [1, 2, 12] {
            for comes_first in [true, false] {
                let mut drive = start();
                drive.park(600, 5.0);
                drive.sleep(if comes_first { 0 } else { silence });
                for fix in 0..wild_fixes {
                    drive.report(15_000.0 + 40.0 * f64::from(fix));
                }
                drive.sleep(if comes_first { silence } else { 0 });
                drive.park(600, 5.0);
                let case = (silence, wild_fixes, comes_first);
                assert_eq!(drive.outline(), (0, 0, 1, 0), "{case:?}");
                assert_eq!(drive.totals().gap_m, 0, "{case:?}");
            }
        }
    }
}

#[test]
fn a_phone_that_wakes_after_pulling_away_has_stopped() {
    let mut drive = start();
    drive.drive(3000).sleep(1500).moved(900.0).drive(3000);
    let journey = drive.journey();
    let lengths: Vec<_> = journey.trips.iter().map(|trip| trip.distance_m).collect();
    assert_eq!(lengths, [3000, 3900]);
    let [stop] = &journey.stops[..] else {
        panic!("{journey:?}")
    };
    assert_eq!(stop.lon, journey.trips[0].to.lon);
    assert_eq!(stop.end.since(stop.start).as_secs(), 1510 - 120);
}

#[test]
fn one_that_fell_silent_before_arriving_stopped_where_it_woke() {
    let mut drive = start();
    drive.drive(3000).sleep(1500).moved(900.0).park(60, 0.0);
    let journey = drive.journey();
    assert_eq!(drive.outline(), (3900, 1, 1, 0));
    assert_eq!(journey.stops[0].lon, journey.trips[0].to.lon);
}

#[test]
fn a_night_asleep_is_a_stop_and_the_next_trip_is_from_there() {
    let mut drive = start();
    drive.drive(3000).sleep(40_000).moved(500.0).drive(3000);
    let journey = drive.journey();
    assert_eq!(drive.outline(), (5900, 2, 1, 0));
    assert_eq!(journey.totals.gap_m, 600);
    assert_eq!(journey.trips[1].slept_at, Some(journey.trips[0].to));
}

#[test]
fn a_tunnel_and_a_walk_with_rare_fixes_are_counted() {
    let mut tunnel = start();
    tunnel.drive(2000).sleep(600).moved(3000.0).drive(2000);
    assert_eq!(tunnel.outline(), (7000, 1, 0, 0));
    let mut walk = Drive::from(30.0);
    walk.every_seconds = 300;
    assert_eq!(walk.report(0.0).steps(10, 350.0).outline(), (3500, 1, 0, 0));
}

#[test]
fn ground_covered_unseen_is_said() {
    let mut drive = start();
    drive.drive(1000).sleep(7200).moved(49_900.0).drive(1100);
    assert_eq!(drive.outline(), (2000, 2, 0, 1));
    assert_eq!(drive.totals().gap_m, 50_000);
}

#[test]
fn work_in_a_small_yard_is_a_trip() {
    let mut drive = Drive::from(30.0);
    drive.ignition(true).speed(7.2).report(0.0);
    for _ in 0..10 {
        drive.steps(4, 20.0).steps(4, -20.0);
    }
    drive.speed(0.0).park(600, 0.0);
    assert_eq!(drive.outline(), (1600, 1, 1, 0));
}

#[test]
fn drift_with_false_speeds_is_no_work_whatever_the_ignition() {
    for ignition in [None, Some(false), Some(true)] {
        for every_seconds in [1, 10, 30, 60, 300] {
            let mut drive = Drive::from(30.0);
            drive.ignition = ignition;
            drive.every_seconds = every_seconds;
            for _ in 0..8 * 3600 / every_seconds {
                drive.speed_kmh = Some(drive.random.f64() * 9.0);
                drive.north_m = drive.random.f64() * 120.0 - 60.0;
                drive.park(every_seconds, 60.0);
            }
            let case = (ignition, every_seconds);
            assert_eq!(drive.outline(), (0, 0, 1, 0), "{case:?}");
        }
    }
}

#[test]
fn a_queue_is_no_stop() {
    let mut drive = start();
    drive.drive(2000).steps(40, 8.0).drive(2000);
    assert_eq!(drive.outline(), (4320, 1, 0, 0));
}

#[test]
fn a_night_on_a_ferry_is_carried_but_an_ignition_with_no_wire_is_ignored() {
    let mut drive = Drive::from(30.0);
    drive.ignition(true).report(0.0).drive(2000);
    drive.ignition(false).park(600, 0.0);
    drive.steps(11 * 360, 100.0).park(600, 0.0);
    drive.ignition(true).drive(2000);
    assert_eq!(drive.outline(), (4000, 2, 2, 0));
    assert_eq!(drive.totals().carried_m, 396_000);

    let mut unwired = Drive::from(30.0);
    unwired.ignition(false).speed(36.0).report(0.0).drive(5000);
    assert_eq!(unwired.outline(), (5000, 1, 0, 0));
}

#[test]
fn idling_belongs_to_the_trip_that_the_engine_ran_for() {
    let mut drive = Drive::from(30.0);
    drive.ignition(true).park(310, 0.0);
    drive.drive(1000).park(60, 0.0).drive(1000).park(230, 0.0);
    drive.ignition(false).park(600, 0.0);
    drive.ignition(true).park(110, 0.0).drive(1000);
    let journey = drive.journey();
    let idling: Vec<_> = journey.trips.iter().map(|trip| trip.idle_seconds).collect();
    assert_eq!(idling, [300 + 60 + 240, 100]);
    assert_eq!(journey.totals.idle_seconds, 700);
    assert_eq!(journey.totals.engine_seconds, 700 + 300);
}

#[test]
fn a_key_holds_until_the_engine_stops_or_another_is_shown() {
    let mut drive = Drive::from(30.0);
    drive.ignition(false).park(300, 0.0);
    drive
        .key(Some("touched"))
        .report(0.0)
        .key(None)
        .park(60, 0.0);
    drive.ignition(true).drive(1000).park(600, 0.0).drive(1000);
    drive.key(Some("held")).drive(1000);
    drive.ignition(false).park(60, 0.0).key(None).park(300, 0.0);
    drive.ignition(true).drive(1000);
    let journey = drive.journey();
    let keys: Vec<_> = journey
        .trips
        .iter()
        .map(|trip| trip.driver_key.as_deref())
        .collect();
    assert_eq!(keys, [Some("touched"), Some("touched"), Some("held"), None]);
    assert_eq!(journey.totals.trips, 3);
}

#[test]
fn the_corner_allowance_adds_only_where_the_line_bends() {
    let rules = Rules {
        corner_allowance: true,
        ..RULES
    };
    let distance_m = |drive: &Drive| {
        drive
            .builder(rules, TimeRange::ALL)
            .finish()
            .totals
            .distance_m
    };
    let mut drive = Drive::from(30.0);
    drive.every_seconds = 60;
    drive.report(0.0).steps(4, 500.0);
    assert_eq!(distance_m(&drive), 2000);
    for _ in 0..4 {
        drive.north_m += 500.0;
        drive.report(0.0);
    }
    assert_eq!(distance_m(&drive), 4079);
}

#[test]
fn false_positions_that_recur_cost_no_true_one() {
    for every in [3, 10] {
        let mut drive = start();
        for _ in 0..20 {
            drive.steps(every - 1, 100.0).moved(100.0).report(-9000.0);
        }
        let distance_m = u64::from(every) * 2000 + 1000;
        assert_eq!(drive.drive(1000).outline(), (distance_m, 1, 0, 0));
    }
}

#[test]
fn a_position_that_is_held_through_a_tunnel_is_driven_through() {
    let mut drive = start();
    drive.speed(36.0).drive(2000).speed(0.0).park(600, 0.0);
    assert_eq!(
        drive.moved(6000.0).speed(36.0).drive(2000).outline(),
        (10_000, 1, 0, 0)
    );
}

#[test]
fn with_only_coarse_positions_a_drive_is_counted_and_hopping_is_not() {
    let mut drive = Drive::from(30.0);
    drive.accuracy_m = Some(160);
    drive
        .park(3600, 900.0)
        .speed(36.0)
        .report(0.0)
        .drive(42_000);
    assert_eq!(drive.outline(), (42_000, 1, 0, 0));
}

#[test]
fn a_trip_takes_at_most_an_hour_of_the_idling_on_each_side() {
    let mut drive = Drive::from(30.0);
    drive.ignition(true).report(0.0).drive(1000);
    let journey = drive.park(20 * 3600, 0.0).drive(1000).journey();
    assert!(
        journey
            .trips
            .iter()
            .map(|trip| trip.idle_seconds)
            .eq([3600; 2])
    );
    assert_eq!(journey.totals.idle_seconds, 20 * 3600);
}

#[test]
fn one_fix_with_the_ignition_on_is_no_wire() {
    let mut drive = Drive::from(30.0);
    drive.speed(36.0).ignition(true).report(0.0);
    assert_eq!(drive.ignition(false).drive(5000).outline(), (5000, 1, 0, 0));
}

#[test]
fn the_ignition_tells_a_jam_in_a_tunnel_from_a_stop() {
    for (is_on, trips) in [(true, 1), (false, 2)] {
        let mut drive = Drive::from(30.0);
        drive.ignition(true).report(0.0).drive(2000);
        drive.ignition(is_on).report(0.0).sleep(600).moved(1000.0);
        let (distance_m, found, ..) = drive.ignition(true).drive(2000).outline();
        assert_eq!((distance_m, found), (5000, trips));
    }
}

#[test]
fn a_sleep_is_no_idling() {
    let mut drive = Drive::from(30.0);
    drive
        .ignition(true)
        .report(0.0)
        .drive(1000)
        .sleep(3000)
        .drive(1000);
    let totals = drive.totals();
    assert_eq!((totals.engine_seconds, totals.idle_seconds), (190, 0));
}

#[test]
fn work_that_stops_and_goes_is_one_trip() {
    let mut drive = Drive::from(30.0);
    drive.ignition(true);
    for _ in 0..10 {
        drive.speed(7.2).steps(4, 20.0).speed(0.0).park(40, 0.0);
        drive.speed(7.2).steps(4, -20.0).speed(0.0).park(40, 0.0);
    }
    let (distance_m, trips, ..) = drive.outline();
    assert_eq!((distance_m, trips), (1580, 1));
}

#[test]
fn an_old_position_that_keeps_coming_back_adds_nothing() {
    let mut drive = Drive::from(30.0);
    drive.every_seconds = 60;
    drive.speed(36.0).report(0.0);
    for step in 1..=4 {
        drive
            .steps(1, 600.0)
            .moved(600.0)
            .report(-1200.0 * f64::from(step));
    }
    assert_eq!(drive.steps(2, 600.0).outline(), (6000, 1, 0, 0));

    let mut shuttle = Drive::from(30.0);
    shuttle.speed(36.0).report(0.0);
    for _ in 0..5 {
        shuttle.steps(10, 100.0).steps(10, -100.0);
    }
    assert_eq!(shuttle.outline(), (10_000, 1, 0, 0));
}

#[test]
fn a_minute_of_drift_before_a_sleep_is_part_of_the_stop() {
    let mut drive = start();
    drive
        .drive(3000)
        .park(60, 10.0)
        .sleep(7200)
        .park(60, 10.0)
        .drive(3000);
    let stop = drive.journey().stops.remove(0);
    assert_eq!(stop.end.since(stop.start).as_secs(), 7200 + 120);
}
