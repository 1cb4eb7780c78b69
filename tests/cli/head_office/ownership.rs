//! Whose an id is, and what becomes of fixes that another depot sends for it.

use super::*;

#[test]
fn a_depot_changes_only_its_own_devices_until_an_admin_moves_one() {
    let office = Office::new("");
    let [north, south] = ["north", "south"].map(|name| Depot::new(&office.invite(name)));
    let head = office.depot.serve();
    head.store(&drive("own", MARCH_MS, 1));
    south.run("devices add t1 --name Listed");
    south.run("vehicles add Bus");
    let in_south = south.serve();
    send(&[], &in_south, &head);
    north.run("devices add t1 --name First");
    north.run("vehicles add Bus");
    north.run("vehicles assign Bus --tracker t1 --from 2026-03-01");
    let in_north = north.serve();
    send(&drive("t1", MARCH_MS, 2), &in_north, &head);

    let later = ["t1", "own"].map(|id| drive(id, MARCH_MS + HOUR_MS, 3));
    south.run("vehicles assign Bus --tracker t1 --from 2026-03-01T09:00:00Z");
    send(&later.concat(), &in_south, &head);
    south.run("erase --device t1 --to 2026-03-01T09:01:00Z --yes");
    south.run("devices remove own --yes");
    send(&[], &in_south, &head);
    assert_eq!(times_of(&office.depot, "t1"), [0, 1]);
    assert_eq!(times_of(&office.depot, "own"), [0]);
    assert_eq!(head.get("/api/v1/devices/t1").json()["name"], "First");
    assert_eq!(head.get("/api/v1/devices/own").status, 200);
    wait_until("the alarm is raised", || head.has_alarm("device_contested"));
    assert_eq!(
        office.depot.json("depots list")["depots"]["south"]["contested_devices"],
        json!(["own", "t1"])
    );

    drop(head);
    assert!(
        office
            .depot
            .fails("depots move t1 --to north", 1)
            .contains("no fixes")
    );
    assert_eq!(office.depot.json("depots move t1 --to south")["fixes"], 2);
    assert_eq!(
        office.depot.json("depots discard --all --from south --yes")["held_fixes"],
        3
    );
    let head = office.depot.serve();
    send(&drive("t1", MARCH_MS + 2 * HOUR_MS, 1), &in_south, &head);
    north.run("erase --device t1 --yes");
    send(&[], &in_north, &head);
    assert_eq!(times_of(&office.depot, "t1"), [0, 1, 61, 62, 120]);
    let vehicles = office.depot.json("vehicles list");
    let trackers = list(&vehicles["vehicles"])
        .iter()
        .map(|one| json!([one["name"], one["tracker"]]));
    assert_eq!(
        json!(Vec::from_iter(trackers)),
        json!([["Bus", "t1"], ["north/Bus", null]])
    );
    assert!(!head.has_alarm("device_contested"));

    drop(in_north);
    office.depot.run("depots remove north --yes");
    assert!(office.depot.is_complete(""));
}

#[test]
fn what_finds_no_room_to_be_held_comes_again_after_the_move() {
    let office = Office::new("devices.hold_limit = '1B'");
    let north = Depot::new(&office.invite("north"));
    let (depot, head) = (north.serve(), office.depot.serve());
    head.store(&drive("bus", MARCH_MS, 1));
    for hour in 1..=3 {
        send(&drive("bus", MARCH_MS + hour * HOUR_MS, 1), &depot, &head);
    }
    send(&drive("van", MARCH_MS, 1), &depot, &head);
    assert_eq!(times_of(&office.depot, "van"), [0]);
    assert_eq!(
        office.depot.json("depots move --all --to north")["fixes"],
        1
    );
    send(&drive("van", MARCH_MS, 2), &depot, &head);
    assert_eq!(times_of(&office.depot, "bus"), [0, 60, 120, 180]);
}

#[test]
fn listing_an_id_gives_a_depot_no_hold_on_head_offices_own_tracker() {
    let office = Office::new("");
    let north = Depot::new(&office.invite("north"));
    office.depot.run("devices add known --name Ours --group hq");
    for id in ["known", "later"] {
        north.run(&format!("devices add {id} --name Theirs"));
    }
    let (depot, head) = (north.serve(), office.depot.serve());
    send(&[], &depot, &head);
    assert_eq!(head.get("/api/v1/devices/known").json()["group"], "hq");
    head.store(&drive("later", MARCH_MS, 1));
    send(&drive("later", MARCH_MS + HOUR_MS, 1), &depot, &head);
    north.run("devices remove later --yes");
    send(&[], &depot, &head);
    assert_eq!(head.get("/api/v1/devices/later").status, 200);
    assert_eq!(head.status()["depots"]["north"]["contested"], 1);
    assert!(!office.depot.is_complete(MARCH));
}

#[test]
fn a_move_asks_again_for_what_was_discarded_and_names_the_erasures_that_it_missed() {
    let office = Office::new("");
    let north = Depot::new(&office.invite("north"));
    let (depot, head) = (north.serve(), office.depot.serve());
    head.store(&drive("bus", MARCH_MS, 2));
    send(&drive("bus", MARCH_MS, 4), &depot, &head);
    north.run("erase --device bus --to 2026-03-01T08:01:00Z --yes");
    send(&[], &depot, &head);
    office.depot.run("depots discard bus --from north --yes");
    assert!(office.depot.is_complete(MARCH) && !head.has_alarm("device_contested"));
    let said = office.depot.run("depots move bus --to north");
    assert!(
        said.contains("had erased \"bus\" until 2026-03-01T08:01:00Z"),
        "{said}"
    );
    send(&drive("van", MARCH_MS, 1), &depot, &head);
    assert_eq!(times_of(&office.depot, "bus"), [0, 1, 2, 3]);
}

#[test]
fn a_device_past_the_limit_holds_up_no_other() {
    let office = Office::new("devices.limit = 1");
    let north = Depot::new(&office.invite("north"));
    let (depot, head) = (north.serve(), office.depot.serve());
    send(&drive("bus", MARCH_MS, 1), &depot, &head);
    send(
        &[drive("van", MARCH_MS, 1), drive("bus", MARCH_MS, 2)].concat(),
        &depot,
        &head,
    );
    assert_eq!(times_of(&office.depot, "bus"), [0, 1]);
    assert!(
        office
            .depot
            .fails("depots move van --to north", 1)
            .contains("devices.limit")
    );
    drop(head);
    office.depot.configure("");
    office.depot.run("depots move van --to north");
    assert_eq!(times_of(&office.depot, "van"), [0]);
}

#[test]
fn a_depot_that_erases_all_of_a_device_gives_up_its_claim() {
    let office = Office::new("");
    let north = Depot::new(&office.invite("north"));
    let (depot, head) = (north.serve(), office.depot.serve());
    head.store(&drive("bus", MARCH_MS, 2));
    send(&drive("bus", MARCH_MS + HOUR_MS, 4), &depot, &head);
    assert_eq!(head.status()["depots"]["north"]["contested"], 1);
    north.run("erase --device bus --yes");
    send(&[], &depot, &head);
    assert_eq!(head.status()["depots"]["north"]["contested"], 0);
    assert_eq!(times_of(&office.depot, "bus"), [0, 1]);
}
