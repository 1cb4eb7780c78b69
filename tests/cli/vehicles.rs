//! Vehicles, their assignments, and the sheets that they come in.

use std::io::{Cursor, Write};

use rust_xlsxwriter::{ExcelDateTime, Format, Workbook};

use crate::support::Depot;
use crate::*;

/// The trackers 1 and 2 drive for ten minutes on each of the first three days of March.
fn depot_with_two_trackers() -> Depot {
    let depot = Depot::new("cache.ttl = '1h'");
    let days = (0..3).flat_map(|day| ["1", "2"].map(|id| drive(id, MARCH_MS + day * DAY_MS, 11)));
    depot.write("fixes.jsonl", lines(&days.flatten().collect::<Vec<_>>()));
    depot.run("import fixes.jsonl");
    depot
}

fn column(rows: &Value, key: &str) -> Value {
    list(rows).iter().map(|row| row[key].clone()).collect()
}

#[test]
fn a_vehicles_name_gives_what_its_trackers_sent_while_they_were_in_it() {
    let depot = depot_with_two_trackers();
    let server = depot.serve();
    depot.run("vehicles add Bus --group North --field plate=AB-123");
    depot.run("vehicles assign Bus --tracker 1 --from 2026-03-01");
    let devices_on_route = || column(&json!(server.route("Bus")), "device");
    assert_eq!(devices_on_route(), json!(vec!["1"; 33]));
    depot.run("vehicles assign Bus --tracker 2 --from 2026-03-03");
    let expected = json!([vec!["1"; 22], vec!["2"; 11]].concat());
    assert_eq!(devices_on_route(), expected);
    assert_eq!(
        column(&json!(depot.export("--device Bus")), "device"),
        expected
    );
    assert_eq!(depot.json("trips Bus --from 2026-03-01")["trip_count"], 3);
    assert_eq!(server.position("Bus")["device"], "2");
    let north = server.get("/api/v1/positions?group=North").json();
    assert_eq!(column(&north["positions"], "vehicle"), json!(["Bus"]));

    let rows = server.get("/api/v1/reports/fleet?month=2026-03").json()["devices"].take();
    assert_eq!(column(&rows, "vehicle"), json!(["Bus", "1", "2", "Bus"]));
    assert_eq!(column(&rows, "trips"), json!([2, 1, 2, 1]));
    let table = depot.run("report --month 2026-03 --group North");
    assert!(
        table.contains("AB-123") && table.contains("1, 2") && table.contains("25.2 km"),
        "{table}"
    );

    assert_eq!(depot.json("erase --device Bus --yes")["fixes"], 33);
    assert_eq!(
        [1, 2].map(|id| server.route(&id.to_string()).len()),
        [11, 22]
    );
}

#[test]
fn a_closed_month_outlasts_a_swap_a_sale_and_a_removal() {
    let depot = depot_with_two_trackers();
    depot.run("devices set 2 --name Spare --group South");
    depot.run("vehicles add Bus --group North");
    depot.run("vehicles add Van");
    depot.run("vehicles assign Bus --tracker 1 --from 2026-01-01");
    let march = || {
        [
            "report",
            "report --by day",
            "logbook",
            "logbook --group South",
        ]
        .map(|command| depot.run(&format!("{command} --month 2026-03 --format csv")))
    };
    let closed = march();
    assert!(closed[3].contains("Spare"));
    for change in [
        "vehicles assign Van --tracker 1 --from 2026-04-01",
        "vehicles assign Bus --tracker 2 --from 2026-04-02",
        "vehicles retire Bus --on 2026-04-10",
        "devices remove 1 --yes",
        "devices remove 2 --yes",
        "devices add 2 --name Other --group East",
    ] {
        depot.run(change);
        assert_eq!(march(), closed, "{change}");
    }
}

#[test]
fn a_retired_vehicle_leaves_the_map_until_its_tracker_moves_on() {
    let depot = depot_with_two_trackers();
    let on_the_map = || column(&depot.json("positions")["positions"], "device");
    depot.run("vehicles add Bus");
    depot.run("vehicles assign Bus --tracker 1 --from 2026-03-01");
    depot.run("vehicles retire Bus --on 2026-03-02");
    assert_eq!(on_the_map(), json!(["2"]));
    assert_eq!(
        list(&depot.json("logbook --month 2026-03 --vehicle Bus")["trips"]).len(),
        2
    );
    depot.run("vehicles add Van");
    depot.run("vehicles assign Van --tracker 1 --from 2026-03-03");
    assert_eq!(on_the_map(), json!(["1", "2"]));
}

#[test]
fn a_mistake_is_named_and_changes_nothing() {
    let depot = depot_with_two_trackers();
    depot.run("vehicles add Bus");
    depot.run("vehicles add Van");
    depot.run("vehicles assign Bus --tracker 1 --from 2026-03-02");
    depot.run("devices add gone");
    depot.run("devices remove gone --yes");
    let before = depot.json("vehicles list");
    depot.run("vehicles unassign Bus --from 2026-03-03");
    depot.run("vehicles assign Bus --tracker 1 --from 2026-03-02");
    for (line, cause) in [
        ("add Bus", "already"),
        ("add 2", "a tracker's id"),
        ("set Van --name Bus", "already"),
        ("set Van --group G --field tracker=3", "own column"),
        ("set Lorry", "no vehicle is named"),
        ("assign Van --tracker 1 --from 2026-03-01", "overlaps"),
        ("assign Bus --tracker 2 --from 2026-03-02", "overlaps"),
        (
            "assign Van --tracker 2 --from 2026-03-05 --to 2026-03-01",
            "not after",
        ),
        (
            "assign Van --tracker 1 --from 2026-03-05 --to 2026-03-06",
            "overlaps",
        ),
        ("add gone", "a tracker's id"),
        ("retire Bus --on 2026-03-01", "cannot both"),
        ("remove Bus", "past reports"),
    ] {
        let message = depot.fails(&format!("vehicles {line}"), 1);
        assert!(message.contains(cause), "{line}: {message}");
    }
    for (rows, cause) in [
        (
            "New,,,\nNew,,,",
            "line 3: the name \"New\" is used twice, here and in line 2",
        ),
        ("New,7,,\nOther,7,,", "line 3: the assignment overlaps"),
        (
            "New,7,2026-03-01,2026-03-09\nOther,7,2026-03-05,",
            "line 2: the assignment overlaps",
        ),
        ("New,7,01/03/2026,", "--date-order"),
        ("New,7,46082,", "not a date"),
        ("New,7,,\nTotal,,,", "totals"),
        ("New,3.56307E+14,,", "rounded"),
        (",7,,", "no name"),
    ] {
        depot.write("bad.csv", format!("vehicle,tracker,from,to\n{rows}\n"));
        let message = depot.fails("vehicles import bad.csv", 1);
        assert!(message.contains(cause), "{rows}: {message}");
    }
    assert_eq!(depot.json("vehicles list"), before);

    depot.write(
        "dates.csv",
        "vehicle;tracker;from;to\nBus;1;2 Mar 2026;01.04.2026 08:30\n",
    );
    depot.run("vehicles import dates.csv --date-order dmy");
    let assignment = depot.json("vehicles list")["vehicles"][0]["assignments"][0].take();
    assert_eq!(assignment["to"], "2026-04-01T08:30:00Z");
    depot.run("vehicles unassign Bus --from beginning");
    depot.run("vehicles remove Bus");
    assert_eq!(
        column(&depot.json("vehicles list")["vehicles"], "name"),
        json!(["Van"])
    );
}

#[test]
fn an_export_is_imported_as_it_was() {
    let depot = Depot::new("time_zone = 'Europe/Rome'");
    for line in [
        "add =Bus --group Città --field plate=+39 --field note=a,\"b\"",
        "add Idle",
        "assign =Bus --tracker 007 --from beginning",
        "assign =Bus --tracker 356307042441013 --from 2026-10-25T01:30:00.250Z",
        "retire =Bus --on 2026-11-30",
    ] {
        depot.run(&format!("vehicles {line}"));
    }
    let vehicles = depot.json("vehicles list");
    for file in ["vehicles.csv", "vehicles.xlsx"] {
        let path = depot.folder.path().join(file);
        depot.run(&format!("vehicles export --output {file}"));
        let other = Depot::new("");
        assert_eq!(
            other.json(&format!("vehicles import {} --dry-run", path.display()))["added"],
            2
        );
        for added in [2, 0] {
            assert_eq!(
                other.json(&format!("vehicles import {}", path.display()))["added"],
                added
            );
            assert_eq!(other.json("vehicles list"), vehicles, "{file}");
        }
    }
}

#[test]
fn a_workbook_is_read_as_people_keep_it() {
    let mut workbook = Workbook::new();
    workbook.add_worksheet().write(0, 0, "Notes").unwrap();
    let sheet = workbook.add_worksheet();
    sheet.write(0, 0, "Our fleet").unwrap();
    sheet
        .write_row(2, 1, ["Name", "IMEI", "From", "Seats"])
        .unwrap();
    sheet
        .write(3, 1, 12)
        .unwrap()
        .write(3, 2, 356_307_042_441_013_u64)
        .unwrap();
    let date = ExcelDateTime::from_ymd(2026, 3, 1).unwrap();
    sheet
        .write_with_format(3, 3, &date, &Format::new().set_num_format("dd/mm/yyyy"))
        .unwrap();
    sheet.write(3, 4, 52).unwrap();
    // Far from the rest, which costs a reader that fills the rectangle gigabytes.
    sheet.write(1_000_000, 1, "Last").unwrap();
    let depot = Depot::new("time_zone = 'Europe/Rome'");
    depot.write("fleet.xlsx", workbook.save_to_buffer().unwrap());
    assert_eq!(depot.json("vehicles import fleet.xlsx")["added"], 2);
    let vehicle = depot.json("vehicles list")["vehicles"][0].take();
    assert_eq!(
        [&vehicle["name"], &vehicle["fields"]["Seats"]],
        ["12", "52"]
    );
    assert_eq!(
        vehicle["assignments"],
        json!([{"tracker": IMEI, "from": "2026-02-28T23:00:00Z", "to": null}])
    );
}

#[test]
fn a_sheet_that_cannot_be_read_or_is_too_large_says_so() {
    let mut bomb = zip::ZipWriter::new(Cursor::new(Vec::new()));
    bomb.start_file(
        "xl/sharedStrings.xml",
        zip::write::SimpleFileOptions::default(),
    )
    .unwrap();
    (0..129).for_each(|_| bomb.write_all(&[b' '; 1 << 20]).unwrap());
    let mut repeating = Workbook::new();
    let sheet = repeating.add_worksheet();
    let long_text = "x".repeat(30_000);
    sheet.write(0, 0, "vehicle").unwrap();
    (1..5000).for_each(|row| _ = sheet.write(row, 0, &long_text).unwrap());
    let repeating = repeating.save_to_buffer().unwrap();

    let depot = Depot::new("");
    for (content, cause) in [
        (bomb.finish().unwrap().into_inner(), "at most 128 MiB"),
        (
            repeating[..repeating.len() / 2].to_vec(),
            "not an XLSX workbook",
        ),
        (repeating, "at most 128 MiB"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1".to_vec(), "old XLS"),
        (
            b"plate\nAB-123\n".to_vec(),
            "no header with a vehicle column",
        ),
        (
            format!("vehicle\n{}", "a\n".repeat(200_001)).into(),
            "at most 200000 rows",
        ),
    ] {
        depot.write("fleet.xlsx", content);
        let message = depot.fails("vehicles import fleet.xlsx", 1);
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn a_devices_name_keeps_its_past_as_a_vehicles_and_after_its_removal() {
    let depot = depot_with_two_trackers();
    depot.run("devices set 1 --name Bus --group North");
    let trips = || {
        let logbook = depot.json("logbook --month 2026-03 --vehicle Bus");
        let count = depot.json("trips Bus --from 2026-03-01")["trip_count"].take();
        (column(&logbook["trips"], "device"), count)
    };
    depot.run("vehicles add Bus");
    assert_eq!(trips(), (json!(["1", "1", "1"]), json!(3)));
    depot.run("vehicles assign Bus --tracker 2 --from 2026-03-03");
    assert_eq!(trips(), (json!(["1", "1", "2"]), json!(3)));
    assert!(
        depot
            .fails("erase --device Bus --yes", 1)
            .contains("never in it")
    );
    depot.run("devices remove 1 --yes");
    assert_eq!(trips(), (json!(["1", "1", "2"]), json!(3)));
    assert_eq!(depot.fails("report --month 2026-03 --group North", 0), "");

    // Back under another name, within the period.
    depot.run("devices add 1 --name Lorry --group South");
    let rows = depot.json("report --from 2026-03-01 --group North")["devices"].take();
    assert_eq!(
        [column(&rows, "name"), column(&rows, "trips")],
        [json!(["Bus"]), json!([3])]
    );
}
