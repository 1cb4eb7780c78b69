//! What happens at the edges of a range.

use super::drive::{Drive, RULES};
use crate::fix::{Day, Millis, TimeRange};
use crate::report::{Journey, JourneyBuilder, Silence, Totals};

fn minutes(from: i64, to: i64) -> TimeRange {
    let at = |minute: i64| Day(20_000).range().from.plus(minute * 60_000);
    TimeRange {
        from: at(from),
        to: at(to),
    }
}

#[test]
fn a_stop_is_cut_to_the_range_and_says_so() {
    let mut drive = Drive::from(30.0);
    drive.report(0.0).drive(6000).park(60, 3.0);
    let asleep = drive.builder(RULES, minutes(20, 30));
    drive.sleep(3 * 86_400).park(30, 3.0).drive(3000);
    let edges = |journey: Journey| {
        let [stop] = &journey.stops[..] else {
            panic!("{journey:?}")
        };
        (stop.end, stop.began_earlier, stop.continues)
    };
    let within = |range| edges(drive.builder(RULES, range).finish());
    assert_eq!(within(minutes(5, 30)), (minutes(5, 30).to, false, true));
    assert_eq!(within(minutes(20, 30)), (minutes(5, 30).to, true, true));
    let now = minutes(20, 25).to;
    assert_eq!(edges(asleep.finish_at(now)), (now, true, true));
}

fn some_days(seed: u64) -> Drive {
    let mut drive = Drive::from(30.0);
    drive.random.seed(seed);
    drive.every_seconds = 20;
    while drive.time.day() < Day(20_004) {
        let metres = drive.random.u32(..40_000);
        let seconds = drive.random.u32(..900);
        let silence = drive.random.choice([0, 0, 900, 5000, 60_000]).unwrap();
        let unseen_m = drive.random.choice([0.0, 0.0, 400.0, 9000.0]).unwrap();
        drive.ignition = drive
            .random
            .choice([None, Some(true), Some(false)])
            .unwrap();
        drive.key = drive.random.choice([None, Some("a"), Some("b")]).unwrap();
        drive.steps(metres / 150, 150.3).park(seconds, 40.0);
        drive.sleep(silence).moved(unseen_m);
    }
    drive
}

/// With no more fixes than a view is given.
fn part_of_day(drive: &Drive, day: TimeRange, part: TimeRange) -> Journey {
    let mut builder = JourneyBuilder::for_part_of(RULES, day, part);
    let mut fixes = drive.fixes.clone();
    fixes.retain(|point| RULES.sight_of(day).contains(point.time));
    builder.push(&fixes);
    builder.finish()
}

#[test]
fn days_add_up_to_the_whole_and_parts_to_their_day() {
    let mut midnight_trips = 0;
    let mut silences_out_of_sight = 0;
    for seed in 0..30 {
        let mut drive = some_days(seed);
        let mut sum = Totals::default();
        let mut last = None;
        for day in (20_000..20_006).map(|day| Day(day).range()) {
            let journey = part_of_day(&drive, day, day);
            let cut: Millis = day.from.plus(drive.random.i64(..).rem_euclid(86_400_000));
            let mut parts = part_of_day(&drive, day, TimeRange { to: cut, ..day }).totals;
            parts += part_of_day(&drive, day, TimeRange { from: cut, ..day }).totals;
            assert_eq!(parts, journey.totals, "seed {seed}");

            sum += journey.totals;
            if let Some((last, woke)) = last.zip(journey.woke) {
                sum.gap_m += Silence::between(last, woke, &RULES).gap_m;
                silences_out_of_sight += 1;
            }
            last = journey.last.or(last);
            let first = journey.trips.first();
            midnight_trips += u32::from(first.is_some_and(|trip| trip.began_earlier));
        }
        let whole = drive.totals();
        // A trip is rounded to the metre on each side of midnight.
        assert!(
            sum.distance_m.abs_diff(whole.distance_m) <= 2,
            "seed {seed}"
        );
        sum.distance_m = whole.distance_m;
        assert_eq!(sum, whole, "seed {seed}");
    }
    assert!(midnight_trips > 0 && silences_out_of_sight > 0);
}
