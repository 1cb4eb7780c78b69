//! The rules, on drives along the equator.

mod drive;
mod mileage;
mod ranges;

use super::*;
use crate::fix::Track;
use drive::{Drive, RULES};

#[test]
fn a_stop_splits_trips_and_takes_none_of_their_distance() {
    assert_eq!(
        Drive::from(30.0)
            .report(0.0)
            .drive(5000)
            .park(600, 0.0)
            .drive(5000)
            .outline(),
        (10_000, 2, 1, 0)
    );
    assert_eq!(
        Drive::from(30.0)
            .report(0.0)
            .drive(5000)
            .park(60, 0.0)
            .drive(5000)
            .outline(),
        (10_000, 1, 0, 0)
    );
}

#[test]
fn parked_drift_adds_nothing() {
    assert_eq!(
        Drive::from(30.0).park(8 * 3600, 80.0).outline(),
        (0, 0, 1, 0)
    );
}

#[test]
fn a_spike_adds_nothing_and_splits_nothing() {
    assert_eq!(
        Drive::from(30.0)
            .report(0.0)
            .drive(1000)
            .report(90_000.0)
            .drive(1000)
            .outline(),
        (2000, 1, 0, 0)
    );
}

#[test]
fn the_journey_names_the_fixes_and_the_steps_that_it_leaves_out() {
    let mut drive = Drive::from(30.0);
    drive.report(0.0).drive(49_800);
    let first_spike = drive.fixes.len();
    drive.report(90_000.0).report(90_000.0).drive(60_000);
    let after_jump = drive.fixes.len();
    drive.moved(50_000.0).drive(30_000);
    let time_of = |row| drive.fixes.get(row).point.time;
    let journey = drive.journey();
    let spikes = Period {
        start: time_of(first_spike),
        end: time_of(first_spike + 1),
    };
    assert_eq!(journey.left_out, [spikes]);
    let jumps: Vec<_> = journey
        .jumps
        .iter()
        .map(|jump| (jump.start, jump.end))
        .collect();
    assert_eq!(jumps, [(time_of(after_jump - 1), time_of(after_jump))]);
}

#[test]
fn a_long_silence_is_a_gap_unless_the_vehicle_stayed() {
    for (moved_m, expected) in [(9000.0, (2000, 2, 0, 1)), (0.0, (2000, 2, 1, 0))] {
        let mut drive = Drive::from(30.0);
        drive.report(0.0).drive(1000);
        drive.time = drive.time + 2 * RULES.gap;
        drive.east_m += moved_m;
        assert_eq!(drive.report(0.0).drive(1000).outline(), expected);
    }
}

#[test]
fn switching_off_is_a_stop_however_short() {
    let mut drive = Drive::from(30.0);
    drive.report(0.0).drive(1000).ignition = Some(false);
    drive.park(60, 0.0).ignition = Some(true);
    assert_eq!(drive.drive(1000).outline(), (2000, 2, 1, 0));
}

#[test]
fn the_antimeridian_is_no_obstacle() {
    assert_eq!(
        Drive::from(179.99).report(0.0).drive(3000).outline(),
        (3000, 1, 0, 0)
    );
}

/// The rows that are kept within 10 m.
fn simplified(drive: &Drive, keep_every: Option<Duration>) -> Vec<usize> {
    let mut simplifier = Simplifier::new(Tolerance {
        metres: 10.0,
        keep_every,
    });
    let mut kept = Track::default();
    drive
        .fixes
        .iter()
        .for_each(|fix| simplifier.push(fix, &mut kept));
    simplifier.finish(&mut kept);
    let row_of = |wanted| drive.fixes.iter().position(|fix| fix == wanted).unwrap();
    kept.iter().map(row_of).collect()
}

#[test]
fn simplifying_keeps_the_ends_and_the_turns() {
    let mut drive = Drive::from(30.0);
    drive.report(0.0).drive(2000).report(-900.0);
    assert_eq!(simplified(&drive, None), [0, 20, 21]);
}

#[test]
fn simplifying_keeps_a_stop_on_a_straight_road() {
    let mut drive = Drive::from(30.0);
    drive.report(0.0).drive(2000).park(1500, 0.0).drive(2000);
    assert_eq!(simplified(&drive, None), [0, 20, 170, 190]);
    let ten_minutes = Some(Duration::from_secs(600));
    assert_eq!(simplified(&drive, ten_minutes), [0, 20, 80, 140, 170, 190]);
}
