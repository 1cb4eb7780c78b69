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

#[test]
fn simplifying_keeps_the_ends_and_the_turns() {
    let mut drive = Drive::from(30.0);
    drive.report(0.0).drive(2000).report(-900.0);
    let mut simplifier = Simplifier::new(10.0);
    let mut kept = Track::default();
    drive
        .fixes
        .iter()
        .for_each(|fix| simplifier.push(fix, &mut kept));
    simplifier.finish(&mut kept);
    assert!(kept.iter().eq([0, 20, 21].map(|row| drive.fixes.get(row))));
}
