//! The register, strangers and tokens.

use base64::Engine;

use crate::support::teltonika::Record;
use crate::support::{Depot, Wire, files_under, wait_until};
use crate::*;

fn token(depot: &Depot, scope: &str) -> (String, String) {
    let made = depot.json(&format!("token create --scope {scope}"));
    (
        made["id"].as_str().unwrap().to_owned(),
        made["token"].as_str().unwrap().to_owned(),
    )
}

#[test]
fn a_missing_revoked_or_wrongly_scoped_token_reads_and_writes_nothing() {
    let depot = Depot::new("web.require_token = true");
    let (read_id, read) = token(&depot, "read");
    let (ingest_id, ingest) = token(&depot, "ingest");
    let server = depot.serve();
    let bearer = |secret: &str| format!("Authorization: Bearer {secret}");
    let routes = [
        "/api/v1/positions",
        "/api/v1/devices/van/route",
        "/api/v1/stream?bbox=x",
        "/api/v1/map/tiles/0/0/0",
        "/api/v1/status",
        "/metrics",
    ];
    let reads = |header: &str| {
        routes.map(|route| {
            server
                .http("web", &format!("GET {route}"), &[header], "")
                .status
        })
    };
    let writes = |header: &str| {
        let requests = [
            ("POST /api/v1/fixes", lines(&drive("van", MARCH_MS, 1))),
            (
                "GET /?id=van&lat=1&lon=1&timestamp=1772352001",
                String::new(),
            ),
        ];
        requests.map(|(request, body)| server.http("ingest", request, &[header], body).status)
    };
    assert_eq!((reads("X: none"), writes("X: none")), ([401; 6], [401; 2]));
    assert_eq!(
        (reads(&bearer(&ingest)), writes(&bearer(&read))),
        ([403; 6], [403; 2])
    );
    assert_eq!(depot.json("devices list")["devices"], json!([]));

    let basic = format!(
        "Authorization: Basic {}",
        base64::prelude::BASE64_STANDARD.encode(format!("phone:{ingest}"))
    );
    assert_eq!(
        (writes(&bearer(&ingest)), writes(&basic)),
        ([200; 2], [200; 2])
    );
    assert_eq!(
        server
            .http(
                "ingest",
                &format!("GET /?id=van&lat=oops&lon=1&token={ingest}"),
                &[],
                ""
            )
            .status,
        200
    );
    assert_eq!(reads(&bearer(&read)), [200, 200, 400, 404, 200, 200]);
    let mut stream = server.connect("web");
    assert_eq!(
        stream
            .exchange(
                format!("GET /api/v1/stream HTTP/1.0\r\n{}\r\n\r\n", bearer(&read)).as_bytes(),
                12
            )
            .unwrap(),
        b"HTTP/1.0 200"
    );

    [read_id, ingest_id]
        .iter()
        .for_each(|id| _ = depot.run(&format!("token revoke {id}")));
    assert_eq!(
        (
            reads(&bearer(&read)),
            writes(&bearer(&ingest)),
            writes("X: none")
        ),
        ([401; 6], [401; 2], [401; 2])
    );
    stream.rest();
    server.stop();
    let holds_secret = |bytes: Vec<u8>| memchr::memmem::find(&bytes, ingest.as_bytes()).is_some();
    assert!(
        !holds_secret(depot.run("dlq show").into())
            && !files_under(&depot.data.join("db"))
                .iter()
                .any(|file| holds_secret(std::fs::read(file).unwrap()))
    );
}

#[test]
fn on_loopback_the_host_is_checked() {
    let depot = Depot::new("");
    let server = depot.serve();
    let status = |host: &str| {
        server
            .http(
                "web",
                "GET /api/v1/positions",
                &[&format!("Host: {host}")],
                "",
            )
            .status
    };
    assert_eq!(status("localhost\r\nX-Forwarded-For: 127.0.0.2"), 403);
    assert_eq!(
        [
            "localhost:8082",
            "[::1]",
            "127.0.0.1",
            "localhost.example.com"
        ]
        .map(status),
        [200, 200, 200, 403]
    );
}

#[test]
fn off_loopback_a_token_is_demanded() {
    let depot = Depot::new("listen.web = '0.0.0.0:0'");
    let server = depot.serve();
    assert_eq!(
        ["/api/v1/positions", "/healthz", "/"].map(|target| server.get(target).status),
        [401, 200, 200]
    );
}

#[test]
fn approving_a_held_device_brings_in_all_of_its_history() {
    let depot = Depot::new("devices.unknown = 'hold'");
    let server = depot.serve();
    let mut tracker = server.tracker(IMEI);
    (0..400).for_each(|step| assert!(tracker.send(&[Record::at(MARCH_MS + step)])));
    server.store(&[drive("stranger", MARCH_MS, 5), drive(IMEI, now_ms(), 1)].concat());
    drop(server);

    let server = depot.serve();
    assert_eq!(
        (
            server.get("/api/v1/positions").json(),
            depot.export("").len()
        ),
        (json!({"positions": []}), 0)
    );
    assert_eq!(
        server.get("/api/v1/devices/stranger").json()["state"],
        "held"
    );
    assert_eq!(
        depot.json(&format!("devices approve {IMEI}")),
        json!({"approved": 1, "fixes": 401})
    );
    assert_eq!(
        (server.route(IMEI).len(), &server.position(IMEI)["lat"]),
        (401, &json!(41))
    );
    server.stop();
    assert_eq!(
        depot.json("devices approve --all"),
        json!({"approved": 1, "fixes": 5})
    );
    assert_eq!(depot.export("").len(), 406);
}

#[test]
fn strangers_have_a_budget_of_their_own() {
    let depot = Depot::new("devices.unknown = 'hold'\ndevices.hold_limit = '100B'");
    depot.run("devices add van");
    let server = depot.serve();
    assert_eq!(
        [0, 1].map(|_| server.offer(&drive("stranger", MARCH_MS, 500)).status),
        [200, 503]
    );
    server.store(&drive("van", MARCH_MS, 500));
    assert_eq!(
        depot.json("devices remove stranger --yes")["held_fixes"],
        500
    );
    assert_eq!(server.offer(&drive("another", MARCH_MS, 1)).status, 200);
}

#[test]
fn refused_devices_and_those_past_the_cap_leave_no_trace() {
    for settings in ["devices.unknown = 'refuse'", "devices.limit = 1"] {
        let depot = Depot::new(settings);
        depot.run("devices add van");
        let server = depot.serve();
        assert!(Wire::teltonika(&server.address("teltonika"), IMEI).is_none());
        assert_eq!(
            server
                .http("ingest", "GET /?id=phone&lat=1&lon=1", &[], "")
                .status,
            403
        );
        assert_eq!(server.offer(&drive("stranger", MARCH_MS, 2)).status, 403);
        server.post("text/csv", "device,time,lat,lon\nstranger,soon,1,1\n");
        assert_eq!(
            server.status()["dead_letters"]["count"],
            u8::from(settings.contains("limit"))
        );
        let mixed = server
            .offer(&[drive("stranger", MARCH_MS, 2), drive("van", MARCH_MS, 3)].concat())
            .json();
        assert_eq!([&mixed["accepted"], &mixed["rejected"]], [3, 2]);
        assert_eq!(list(&depot.json("devices list")["devices"]).len(), 1);
    }
}

#[test]
fn the_register_is_imported_whole_or_not_at_all_and_names_find_devices() {
    let depot = Depot::new("");
    depot.write("bad.csv", "IMEI,Name\n1,One\n3.56307E+14,Two\n");
    assert!(
        depot
            .fails("devices import bad.csv", 1)
            .contains("line 3: the id \"3.56307E+14\" was rounded")
    );
    depot.write(
        "good.csv",
        "\u{feff}Our vans\r\n\r\nName;Group;IMEI;Speed unit;Clock offset\r\nŞirin;North;007;m/s;-3h\r\n",
    );
    assert_eq!(
        depot.json("devices import good.csv"),
        json!({"added": 1, "updated": 0})
    );
    let device = &depot.json("devices list")["devices"][0];
    assert_eq!(
        [
            &device["device"],
            &device["speed_unit"],
            &device["clock_offset_seconds"]
        ],
        [&json!("007"), &json!("mps"), &json!(-10_800)]
    );
    depot.write("fixes.jsonl", lines(&drive("007", MARCH_MS, 3)));
    depot.run("import fixes.jsonl");
    assert_eq!(depot.export("--device Şirin").len(), 3);
    depot.run("devices remove Şirin --yes");
    assert_eq!(
        list(&depot.json("route 007 --from 2026-03-01")["fixes"]).len(),
        3
    );
}

#[test]
fn strangers_that_fill_their_places_raise_an_alarm_and_can_be_removed_at_once() {
    let depot = Depot::new("devices.unknown = 'hold'\ndevices.limit = 5000");
    depot.run("devices add van");
    let server = depot.serve();
    server.store(
        &(0..2500)
            .flat_map(|number| drive(&format!("stranger-{number}"), MARCH_MS, 2))
            .collect::<Vec<_>>(),
    );
    assert_eq!(server.offer(&drive("new", MARCH_MS, 1)).status, 403);
    wait_until("the alarm is raised", || server.has_alarm("register_full"));
    depot.run("devices approve stranger-7");
    let removed = depot.json("devices remove --held --yes");
    assert_eq!([&removed["devices"], &removed["held_fixes"]], [2499, 4998]);
    wait_until("the alarm clears", || !server.has_alarm("register_full"));
    server.store(&drive("stranger-8", MARCH_MS + HOUR_MS, 1));
    drop(server);
    assert_eq!(
        depot.json("devices approve --all"),
        json!({"approved": 1, "fixes": 1})
    );
    assert_eq!(
        (
            depot.export("").len(),
            list(&depot.json("devices list")["devices"]).len()
        ),
        (3, 3)
    );
}

#[test]
fn a_register_that_does_not_fit_changes_nothing_and_a_full_one_says_so() {
    let depot = Depot::new("devices.limit = 3");
    depot.run("devices add 1 --name Old");
    depot.write("four.csv", "device,name\n1,New\n2,Two\n3,Three\n4,Four\n");
    assert!(
        depot
            .fails("devices import four.csv", 1)
            .contains("devices.limit is 3")
    );
    assert_eq!(
        list(&depot.json("devices list")["devices"])
            .iter()
            .map(|one| &one["name"])
            .collect::<Vec<_>>(),
        ["Old"]
    );
    depot.write("three.csv", "device,name\n1,New\n2,Two\n3,Three\n3,Drei\n");
    depot.run("devices import three.csv");
    let server = depot.serve();
    depot.run("status --check");
    assert_eq!(server.offer(&drive("4", MARCH_MS, 1)).status, 403);
    wait_until("the alarm is raised", || server.has_alarm("register_full"));
}
