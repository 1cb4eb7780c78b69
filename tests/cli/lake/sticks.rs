//! A lake on a stick, and importing it at head office.

use super::*;

/// Once the depot has finished with it.
fn unplug(server: Server, port: &Path, to: &Path) {
    server.settle_forwarding();
    server.stop();
    fs::rename(port, to).unwrap();
}

/// Plugs in the stick of that name at head office's desk, or an empty one, and brings it back there.
fn carry(stick: &str, fixes: &[Value], (from, port): &(Depot, PathBuf), to: &Depot) -> Value {
    let desk = to.folder.path().join(stick);
    fs::rename(&desk, port)
        .or_else(|_| fs::create_dir(port))
        .unwrap();
    let server = from.serve();
    if !fixes.is_empty() {
        server.store(fixes);
    }
    unplug(server, port, &desk);
    to.json(&format!("import {stick}"))
}

#[test]
fn each_stick_keeps_its_place_and_carries_erasures_and_import_takes_only_what_is_new() {
    let (north, port) = depot_with_a_port("");
    let office = Depot::new("devices.unknown = 'hold'");
    let [red, blue] = ["red", "blue"].map(|name| office.folder.path().join(name));
    north.run("devices add bus --name Old --group vans");
    fs::create_dir(&port).unwrap();
    let depot = north.serve();
    depot.store(
        &[
            drive("bus", MARCH_MS, 90),
            drive("van", MARCH_MS + DAY_MS, 10),
        ]
        .concat(),
    );
    unplug(depot, &port, &red);
    assert_eq!(office.json("import red --dry-run")["stored"], 100);
    assert_eq!(office.json("import red")["stored"], 100);
    let again = office.json("import red");
    assert_eq!(
        [&again["stored"], &again["skipped"]["files_imported_before"]],
        [0, 3]
    );

    north.run("erase --device bus --from 2026-03-01T09:10:00Z --yes");
    north.run("devices set bus --name New");
    fs::create_dir(&port).unwrap();
    let depot = north.serve();
    depot.store(&drive("van", MARCH_MS + 2 * DAY_MS, 5));
    unplug(depot, &port, &blue);
    let other_office = Depot::new("");
    for stick in [&blue, &red] {
        for office in [&office, &other_office] {
            office.run(&format!("import {}", stick.display()));
            assert_eq!(office.export(""), north.export(""));
            let bus = &office.json("devices list")["devices"][0];
            assert_eq!([&bus["name"], &bus["group"]], ["New", "north/vans"]);
        }
    }
    assert!(office.is_complete("--month 2026-03"));
    assert!(!office.is_complete(""));

    fs::rename(&red, &port).unwrap();
    let untouched = port.join("fixes/depot=north/date=2026-03-02/08h-1-of-1.parquet");
    let written = || fs::metadata(&untouched).unwrap().modified().unwrap();
    let before = written();
    north.serve().settle_forwarding();
    assert_eq!(written(), before);
    assert_eq!(imported(&port), north.export(""));
}

#[test]
fn a_damaged_file_on_a_stick_costs_only_itself_and_a_plain_folder_is_no_lake() {
    let (north, port) = depot_with_a_port("");
    let office = Depot::new("");
    let stick = office.folder.path().join("stick");
    fs::create_dir(&port).unwrap();
    let depot = north.serve();
    depot.store(&drive("bus", MARCH_MS, 90));
    unplug(depot, &port, &stick);
    let part = stick.join("fixes/depot=north/date=2026-03-01/09h-1-of-1.parquet");
    let sound = fs::read(&part).unwrap();
    fs::write(&part, &sound[..sound.len() / 2]).unwrap();
    assert!(
        office
            .fails("import stick", 1)
            .contains("09h-1-of-1.parquet")
    );
    assert!(!office.is_complete("--month 2026-03"));
    fs::write(&part, sound).unwrap();
    assert_eq!(office.json("import stick")["stored"], 30);
    assert_eq!(office.export(""), north.export(""));
    assert!(office.fails("import stick/fixes", 1).contains("no lake"));
}

#[test]
fn fixes_that_were_erased_and_sent_again_are_new_to_head_office_on_any_stick() {
    let (north, port) = depot_with_a_port("");
    let office = Depot::new("");
    north.run("devices add bus");
    for stick in ["first", "second"] {
        north.run("erase --device bus --yes");
        fs::create_dir(&port).unwrap();
        let depot = north.serve();
        depot.store(&drive("bus", MARCH_MS, 10));
        unplug(depot, &port, &office.folder.path().join(stick));
        office.run(&format!("import {stick}"));
        assert_eq!(office.export("").len(), 10);
    }
}

#[test]
fn days_that_head_office_has_pruned_are_imported_again_only_on_request() {
    let north = depot_with_a_port("");
    let office = Depot::new("");
    let day = |day: i64| drive("bus", MARCH_MS + day * DAY_MS, 10);
    assert_eq!(
        carry("red", &[day(0), day(1)].concat(), &north, &office)["stored"],
        20
    );
    office.run("prune --before 2099-01-01 --yes");
    let again = carry("red", &day(2), &north, &office);
    assert_eq!(again["stored"], 10);
    assert_eq!(
        again["skipped"],
        json!({"files_imported_before": 1, "files_of_pruned_days": 1})
    );
    office.run("depots resend north");
    office.run("import red");
    assert_eq!(office.export(""), north.0.export(""));
}

#[test]
fn sticks_that_take_turns_bring_nothing_twice_however_many_erasures_lie_between() {
    let north = depot_with_a_port("");
    let office = Depot::new("");
    north.0.run("devices add rental");
    north.0.run("erase --device rental --yes");
    carry("red", &drive("bus", MARCH_MS, 10), &north, &office);
    let server = north.0.serve();
    for _ in 0..70 {
        north.0.run("erase --device rental --yes");
    }
    server.stop();
    carry(
        "blue",
        &drive("rental", MARCH_MS + DAY_MS, 10),
        &north,
        &office,
    );
    for stick in ["red", "blue"] {
        assert_eq!(office.json(&format!("import {stick}"))["stored"], 0);
        assert_eq!(office.export(""), north.0.export(""));
    }
}

#[test]
fn an_older_stick_revives_nothing_of_an_erasure_that_was_slow_to_reach_its_writer() {
    let north = depot_with_a_port("");
    let region = depot_with_a_port("");
    region.0.configure(&lake_at(&region.1, "region"));
    let office = Depot::new("");
    carry("local", &drive("bus", MARCH_MS, 10), &north, &region.0);
    north
        .0
        .run("erase --device bus --from 2026-03-01T08:05:00Z --yes");
    let elsewhere = Depot::new("");
    carry("red", &[], &region, &elsewhere);
    carry("local", &[], &north, &region.0);
    carry("blue", &[], &region, &office);
    office.run(&format!("import {}/red", elsewhere.folder.path().display()));
    assert_eq!(office.export(""), north.0.export(""));
}
