//! Who was where, and when.

use crate::support::Depot;
use crate::*;

/// Each visit's entry and exit in seconds, and whether either is unknown.
fn visits(depot: &Depot, options: &str) -> Vec<(i64, Option<i64>, bool, bool)> {
    let found = depot.json(&format!("visits {options}"));
    assert_eq!(found["complete"], true);
    let outline = |visit: &Value| {
        let entered = seconds_of(&visit["entered"]).unwrap();
        (
            entered,
            seconds_of(&visit["left"]),
            visit["entered_unknown"] == true,
            visit["left_unknown"] == true,
        )
    };
    list(&found["visits"]).iter().map(outline).collect()
}

fn depot_with(fixes: &[Value]) -> Depot {
    let depot = Depot::new("");
    depot.write("fixes.jsonl", lines(fixes));
    depot.run("import fixes.jsonl");
    depot.run(ADD_THE_YARD);
    depot
}

fn yard_visits(stations: &[(i64, f64)]) -> Vec<(i64, Option<i64>, bool, bool)> {
    let fixes: Vec<_> = stations
        .iter()
        .map(|&(seconds, east_m)| on_the_road("bus", seconds, east_m))
        .collect();
    visits(&depot_with(&fixes), "--zone Yard --from 2026-01-01")
}

#[test]
fn a_bus_that_passes_between_two_fixes_was_there() {
    let depot = depot_with(&[
        on_the_road("bus", 0, -1000.0),
        on_the_road("bus", 100, 1000.0),
    ]);
    assert_eq!(
        visits(&depot, "--zone Yard --from 2026-03-01"),
        [(25, Some(75), false, false)]
    );
    let address = "--near 0,10 --radius 100 --from 2026-03-01T08:00:50Z";
    assert_eq!(visits(&depot, address), [(45, Some(55), false, false)]);
    assert_eq!(
        visits(
            &depot,
            "--near 0,10 --radius 100 --from 2026-03-01T08:00:56Z"
        ),
        []
    );
    assert_eq!(
        depot
            .run("visits --zone Yard --from 2026-03-01 --format csv")
            .lines()
            .nth(1),
        Some("bus,,Yard,2026-03-01 08:00:25,2026-03-01 08:01:15,0:00:50,,bus")
    );
}

#[test]
fn a_night_on_the_border_is_one_visit_that_begins_at_once() {
    let drift = (1..600).map(|minute| {
        (
            60 + 60 * minute,
            510.0 + 50.0 * (minute as f64 / 20.0).sin(),
        )
    });
    let night: Vec<_> = [(0, 1090.0), (60, 490.0)]
        .into_iter()
        .chain(drift)
        .collect();
    let morning = [(36_060, 490.0), (36_120, 1090.0)];
    assert_eq!(
        yard_visits(&[&night[..], &morning].concat()),
        [(59, Some(36_061), false, false)]
    );
}

#[test]
fn a_gap_proves_no_passage_and_a_short_sleep_is_a_stop() {
    let arrival = [(0, -1000.0), (100, 0.0), (200, 0.0)];
    let after = |last: (i64, f64)| yard_visits(&[&arrival[..], &[last]].concat());
    assert_eq!(after((10_000, 20_000.0)), [(50, Some(200), false, true)]);
    // 1 km at 30 km/h takes the last two minutes.
    assert_eq!(after((3200, 1000.0)), [(50, Some(3140), false, false)]);
    assert_eq!(after((900_000, 10.0)), [(50, None, false, false)]);
    assert_eq!(yard_visits(&[(0, -9000.0), (9000, 9000.0)]), []);
    assert_eq!(
        yard_visits(&[(0, -9000.0), (9000, 0.0)]),
        [(9000, None, true, false)]
    );
}

#[test]
fn a_wild_position_neither_ends_a_visit_nor_makes_one() {
    assert_eq!(
        yard_visits(&[(0, 0.0), (10, 50_000.0), (20, 0.0)]),
        [(0, None, true, false)]
    );
    assert_eq!(
        yard_visits(&[(0, -9000.0), (10, 9000.0), (20, -9000.0)]),
        []
    );
}

#[test]
fn a_sleeper_is_found_on_a_day_without_fixes_and_late_fixes_are_too() {
    const WEEK: i64 = 7 * 86_400;
    let stations = [
        (0, -1000.0),
        (100, 0.0),
        (2 * WEEK, 0.0),
        (2 * WEEK + 100, 1000.0),
    ];
    let depot = depot_with(&stations.map(|(seconds, east_m)| on_the_road("bus", seconds, east_m)));
    let noon = "--zone Yard --from 2026-03-08T12:00:00Z --to 2026-03-08T12:01:00Z";
    assert_eq!(
        visits(&depot, noon),
        [(50, Some(2 * WEEK + 50), false, false)]
    );

    depot.serve().store(&[
        on_the_road("bus", 200, 1000.0),
        on_the_road("bus", 2000, 30_000.0),
    ]);
    assert_eq!(visits(&depot, noon), []);
    depot.run("erase --device bus --yes");
    assert_eq!(visits(&depot, "--zone Yard --from 2026-01-01"), []);
}

#[test]
fn holes_and_the_antimeridian_are_crossed_on_time() {
    let depot = depot_with(&[
        fix("ship", MARCH_MS, 0.0, 179.95),
        fix("ship", MARCH_MS + 600_000, 0.0, -179.95),
    ]);
    let ring = |half: f64| {
        json!([
            [180.0 - half, -half],
            [half - 180.0, -half],
            [half - 180.0, half],
            [180.0 - half, half]
        ])
    };
    let geometry = json!({"type": "Polygon", "coordinates": [ring(0.03), ring(0.01)]});
    let atoll = json!({"type": "Feature", "properties": {"name": "Atoll"}, "geometry": geometry});
    depot.write("atoll.geojson", atoll.to_string());
    depot.run("zones import atoll.geojson");
    assert_eq!(
        visits(&depot, "--zone Atoll --from 2026-03-01"),
        [
            (120, Some(240), false, false),
            (360, Some(480), false, false)
        ]
    );
}

#[test]
fn a_visit_goes_to_the_vehicle_that_had_the_tracker() {
    let stations = [(0, -1000.0), (100, 0.0), (200_000, 0.0), (200_100, 1000.0)];
    let depot = depot_with(&stations.map(|(seconds, east_m)| on_the_road("t1", seconds, east_m)));
    for (vehicle, from) in [("Old", "2026-01-01"), ("New", "2026-03-02T08:00:00Z")] {
        depot.run(&format!("vehicles add {vehicle} --group {vehicle}s"));
        depot.run(&format!(
            "vehicles assign {vehicle} --tracker t1 --from {from}"
        ));
    }
    let of = |options| visits(&depot, &format!("--zone Yard {options}"));
    assert_eq!(
        of("--from 2026-03-01 --group Olds"),
        [(50, Some(86_400), false, true)]
    );
    assert_eq!(
        of("--from 2026-03-03 --device New"),
        [(86_400, Some(200_050), true, false)]
    );
}

#[test]
fn a_bad_question_is_refused_with_its_cause() {
    let depot = depot_with(&[on_the_road("bus", 0, 0.0)]);
    assert!(
        depot
            .fails("visits --zone Moon", 1)
            .contains("there is no zone \"Moon\"")
    );
    assert!(
        depot
            .fails("visits --near 0,10 --radius 9e9", 2)
            .contains("from 1 to 500000 m")
    );
    assert!(depot.fails("visits --near 120,10", 2).contains("swapped"));
    assert_eq!(depot.serve().get("/api/v1/visits").status, 400);
}

#[test]
fn wild_positions_before_a_long_sleep_hide_no_visit() {
    const DAY: i64 = 24 * 3600;
    let depot = Depot::new("");
    depot.run(ADD_THE_YARD);
    let parked = (0..10).map(|minute| (60 * minute, 0.0));
    let stations = parked.chain([(560, 40_000.0), (580, 40_000.0), (4 * DAY, 0.0)]);
    let fixes: Vec<_> = stations
        .map(|(seconds, east_m)| on_the_road("bus", seconds, east_m))
        .collect();
    depot.write("fixes.jsonl", lines(&fixes));
    depot.run("import fixes.jsonl");
    let found = depot.json("visits --zone Yard --from 2026-03-03 --to 2026-03-03");
    assert_eq!(list(&found["visits"]).len(), 1);
}
