//! What a Traccar server forwards.

use crate::more_trackers::alarms;
use crate::support::Depot;
use crate::*;

/// `more` replaces members of the position.
fn body(time_ms: i64, more: Value) -> Value {
    let time = jiff::Timestamp::from_millisecond(time_ms).unwrap();
    let time = time.strftime("%Y-%m-%dT%H:%M:%S%.3f+00:00").to_string();
    let position = json!({
        "id": 0, "attributes": {}, "deviceId": 1, "protocol": "meitrack", "serverTime": time, "deviceTime": time,
        "fixTime": time, "valid": true, "latitude": 41.0, "longitude": 29.0, "altitude": 0.0, "speed": 10.0,
        "course": 90.0, "address": null, "accuracy": 0.0, "network": null, "geofenceIds": null,
    });
    json!({"position": with(position, more), "device": {"id": 1, "name": "truck", "uniqueId": IMEI}})
}

fn forward(server: &Server, body: &Value) {
    let headers = ["Content-Type: application/json"];
    let answer = server.http("ingest", "POST /traccar", &headers, body.to_string());
    assert_eq!(answer.status, 200, "{}", answer.text());
}

#[test]
fn a_position_gets_our_names_and_units_and_is_stored_once() {
    let depot = Depot::new("");
    let server = depot.serve();
    let attributes = json!({
        "sat": 9, "ignition": true, "charge": false, "odometer": 1234.0, "power": 12.604, "battery": 1023,
        "batteryLevel": 77.0, "driverUniqueId": "k7", "input": 3, "alarm": "geofenceExit,powerCut", "totalDistance": 5.5,
    });
    let message = body(
        MARCH_MS,
        json!({"attributes": attributes, "accuracy": 4.0, "fixTime": "2026-03-01T08:00:00.000+0000"}),
    );
    forward(&server, &message);
    forward(&server, &with(message, json!({"event": {"type": "alarm"}})));
    forward(
        &server,
        &json!({"event": {"type": "deviceOnline"}, "device": {"uniqueId": "other"}}),
    );
    assert_eq!(
        alarms(&depot, &server),
        json!([["power_cut", 0], ["alarm", 0]])
    );
    let attributes = json!({
        "ignition": true, "charging": false, "odometer_m": 1234, "supply_mv": 12604, "battery": 1023, "battery_percent": 77,
        "driver": "k7", "inputs": 3, "alarm": "fence_left,power_cut", "totalDistance": 5.5, "accuracy_m": 4, "protocol": "meitrack",
    });
    let [fix] = &depot.export("")[..] else {
        panic!("not one fix")
    };
    assert_eq!(fix["attributes"], attributes);
    assert_eq!(
        json!([fix["speed_kmh"], fix["satellites"], fix["altitude_m"]]),
        json!([18.5, 9, null])
    );
    assert_eq!(
        server.metric("trackyard_fixes_received_total{protocol=\"traccar\"}"),
        2.0
    );
}

#[test]
fn an_alarm_with_no_position_of_its_own_happened_when_it_was_sent() {
    let depot = Depot::new("");
    let server = depot.serve();
    let never = json!({"fixTime": "1980-01-06T00:00:00.000+00:00", "latitude": 0.0, "longitude": 0.0, "attributes": {"alarm": "tow"}});
    forward(&server, &body(MARCH_MS - 1000, never));
    let outdated =
        json!({"fixTime": "2026-03-01T08:00:00.000+00:00", "attributes": {"alarm": "sos"}});
    forward(&server, &body(MARCH_MS + HOUR_MS, outdated));
    let local =
        json!({"deviceTime": "2026-03-01T18:00:00.000+00:00", "attributes": {"alarm": "accident"}});
    forward(&server, &body(MARCH_MS + 2 * HOUR_MS, local));
    assert_eq!(
        alarms(&depot, &server),
        json!([["towed", -1], ["sos", 3600], ["crash", 7200]])
    );
}

#[test]
fn its_fixes_count_as_a_trackers() {
    let depot = Depot::new("");
    let server = depot.serve();
    depot.run("lanes pause backfill");
    for minute in 0..30 {
        forward(
            &server,
            &body(now_ms() - 2 * HOUR_MS + minute * 60_000, json!({})),
        );
    }
    assert_eq!(
        server.get(&format!("/api/v1/devices/{IMEI}")).json()["state"],
        "catching_up"
    );
    forward(&server, &body(now_ms(), json!({})));
    support::wait_until("the live fix is in its route", || {
        server.route(IMEI).len() == 1
    });
    assert_eq!(server.status()["lanes"]["backfill"]["depth"], 30);
}

#[test]
fn a_body_that_cannot_be_used_is_kept_and_uses_up_no_retry() {
    let depot = Depot::new("");
    let server = depot.serve();
    forward(&server, &body(MARCH_MS, json!({"latitude": "north"})));
    forward(
        &server,
        &with(body(MARCH_MS, json!({})), json!({"device": null})),
    );
    let letters = depot.json("dlq list");
    let messages: Vec<_> = list(&letters)
        .iter()
        .map(|letter| &letter["message"])
        .collect();
    assert_eq!(
        messages,
        [
            "latitude=north is unreadable",
            "device.uniqueId is missing, or is no id"
        ]
    );
}
