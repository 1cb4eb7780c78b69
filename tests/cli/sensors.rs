//! Sensors and drivers, which are applied when reading.

use crate::support::Depot;
use crate::support::teltonika::{RECORD_BYTES, Record, frame, packet};
use crate::*;

/// A record with a driver's key, two temperatures and a fuel level, and no other IO value.
fn fridge_van(time_ms: i64, lon_e7: i32, key: u64) -> Vec<u8> {
    let record = Record {
        lon_e7,
        ..Record::at(time_ms)
    };
    let parts: [&[u8]; 8] = [
        &packet(&[record])[8..10 + RECORD_BYTES - 21],
        &[0, 4, 1, 89, 55, 0, 2, 72],
        &(-180_i32).to_be_bytes(),
        &[73],
        &3000_i32.to_be_bytes(),
        &[1, 78],
        &key.to_be_bytes(),
        &[1],
    ];
    frame(&parts.concat())
}

#[test]
fn a_teltonika_and_history_from_traccar_need_no_setting_up() {
    let depot = Depot::new("");
    let server = depot.serve();
    let mut tracker = server.tracker(IMEI);
    for (minute, key) in (0..).zip([0x01a2_b3c4_d5e6_f708, 0, 0]) {
        let message = fridge_van(
            MARCH_MS + minute * 60_000,
            290_000_000 + minute as i32 * 100_000,
            key,
        );
        assert_eq!(tracker.exchange(&message, 4).unwrap(), [0, 0, 0, 1]);
    }
    let mut from_traccar = drive("old", MARCH_MS, 3);
    from_traccar[2]["attributes"] = json!({"temp1": -18.5, "temp2": 300.0, "fuel": 40.5, "driverUniqueId": "08F7E6D5C4B3A201", "odometer": 5000.0});
    server.store(&from_traccar);

    assert_eq!(
        server.position(IMEI)["sensors"],
        json!({"temperature_1": -18, "fuel_level": 55})
    );
    assert_eq!(
        server.route(IMEI)[0]["sensors"]["driver"],
        "01a2b3c4d5e6f708"
    );
    depot.write("drivers.csv", "Name,Identifier\nKey 7,08F7E6D5C4B3A201\n");
    depot.run("drivers import drivers.csv");
    assert_eq!(
        server.position("old")["sensors"],
        json!({"temperature_1": -18.5, "fuel": 40.5, "driver": "Key 7"})
    );
    let trips = depot.json("logbook --date 2026-03-01")["trips"].take();
    assert_eq!([&trips[0]["driver"], &trips[1]["driver"]], ["Key 7"; 2]);
    assert_eq!(trips[1]["odometer_m"], 5000);

    depot.write(
        "twice.csv",
        "key,name\n01a2b3c4d5e6f708,A\n08F7E6D5C4B3A201,B\n",
    );
    assert!(
        depot
            .fails("drivers import twice.csv", 1)
            .contains("used twice")
    );
    depot.run("drivers remove 01A2B3C4D5E6F708");
    assert_eq!(depot.json("drivers list")["drivers"], json!([]));
}

#[test]
fn a_sensor_reaches_back_into_history_and_changes_no_fix() {
    let depot = Depot::new("cache.ttl = '1h'");
    let server = depot.serve();
    let mut sent = fix("van", MARCH_MS, 41.0, 29.0);
    sent["attributes"] = json!({"io25": 65_356, "io26": 200, "io48": 7});
    server.store(&[sent]);
    let stored = depot.export("");
    let sensors = || server.route("van")[0]["sensors"].take();
    assert_eq!(sensors(), json!({"fuel_level": 7}));
    depot.run("sensors set fridge --from io25 --signed --scale 0.1 --unit °C");
    depot.run("sensors set fridge --from io26 --signed --bits 8 --offset -0.5 --model fmb640");
    assert_eq!(sensors(), json!({"fridge": -18, "fuel_level": 7}));
    depot.run("devices set van --model FMB640");
    assert_eq!(sensors(), json!({"fridge": -56.5}));
    depot.run("sensors remove fridge --model FMB640");
    assert_eq!(sensors(), json!({"fridge": -18}));
    assert!(
        depot
            .run("route van --from 2026-03-01")
            .contains("fridge=-18")
    );

    depot.write(
        "route.jsonl",
        depot.run("route van --from 2026-03-01 --format jsonl"),
    );
    depot.run("import route.jsonl");
    assert_eq!(depot.export(""), stored);
    assert!(
        depot
            .fails("sensors set x --from io1 --scale 0", 1)
            .contains("not 0")
    );
    assert!(
        depot
            .fails("sensors remove fuel_level", 1)
            .contains("no sensor")
    );
}
