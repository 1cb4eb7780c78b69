//! Every route in the OpenAPI document, as every kind of principal, with a cold cache and a warm one.

use std::collections::BTreeSet;

use crate::groups::two_groups;
use crate::support::people::{Caller, JSON, PASSWORD};
use crate::support::{Depot, wait_until};
use crate::*;

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
enum Role {
    Viewer,
    Dispatcher,
    Admin,
}

/// Whom a route is for.
#[derive(Clone, Copy)]
enum Needs {
    Nothing,
    Reader,
    DepotReader,
    ReaderOrLink,
    Link,
    User(Role),
    DepotAdmin,
    IngestToken,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    /// With no secret, or one that has ended.
    Nobody,
    Link,
    IngestToken,
    ReadToken,
    User(Role),
}

struct Principal {
    name: String,
    kind: Kind,
    /// Held to the group "north", and so never to be told anything of the south.
    is_held: bool,
    caller: Caller,
}

impl Principal {
    /// None if it is let in.
    fn refusal(&self, needs: Needs) -> Option<u16> {
        match (needs, self.kind) {
            (Needs::Nothing, _)
            | (Needs::Link | Needs::ReaderOrLink, Kind::Link)
            | (Needs::IngestToken, Kind::IngestToken) => None,
            (Needs::IngestToken, Kind::ReadToken) => Some(403),
            (Needs::Link | Needs::IngestToken, _) | (_, Kind::Nobody | Kind::Link) => Some(401),
            (Needs::User(_) | Needs::DepotAdmin, Kind::IngestToken) => Some(401),
            (_, Kind::IngestToken) => Some(403),
            (Needs::Reader | Needs::ReaderOrLink, _) => None,
            (Needs::DepotReader, _) => self.is_held.then_some(403),
            (Needs::User(least), Kind::User(role)) => (role < least).then_some(403),
            (Needs::DepotAdmin, Kind::User(Role::Admin)) => self.is_held.then_some(403),
            (Needs::User(_) | Needs::DepotAdmin, _) => Some(403),
        }
    }
}

/// A route as the document has it, whom it is for, a query, a body, and the status once one is let in.
/// No write is one that succeeds, so that every principal meets the same depot.
type Expectation = (&'static str, Needs, &'static str, Value, u16);

#[rustfmt::skip]
fn expectations() -> Vec<Expectation> {
    use Needs::*;
    use Role::*;

    const DAY: &str = "from=2026-03-01&to=2026-03-01";
    let read = |route, query| (route, Reader, query, Value::Null, 200);
    let get = |route, needs| (route, needs, "", Value::Null, 200);
    let stale = |thing: &Value| with(thing.clone(), json!({"version": "stale"}));
    let device = json!({"device": "north-1"});
    let vehicle = json!({"name": "North-van"});
    let driver = json!({"key": "7", "name": "x"});
    let sensor = json!({"name": "fridge", "from": "io72", "signed": false, "scale": 1, "offset": 0});
    let zone = json!({"name": "North-yard", "radius_m": 50, "geometry": {"type": "Point", "coordinates": [0, 0]}});
    let rule = json!({"name": "north-crossings", "on": "sos"});
    let user = json!({"name": "north-viewer", "role": "viewer", "groups": ["north"], "password": PASSWORD});
    vec![
        read("GET /api/v1/status", ""),
        read("GET /api/v1/positions", ""),
        read("GET /api/v1/positions", "near=0,10&limit=10"),
        read("GET /api/v1/stream", ""),
        read("GET /api/v1/devices", ""),
        read("GET /api/v1/devices/{id}", ""),
        read("GET /api/v1/devices/{id}/diagnosis", ""),
        read("GET /api/v1/devices/{id}/position", ""),
        read("GET /api/v1/devices/{id}/route", DAY),
        read("GET /api/v1/devices/{id}/route", "from=2026-03-01&format=gpx"),
        read("GET /api/v1/devices/{id}/trips", DAY),
        read("GET /api/v1/diagnoses", ""),
        read("GET /api/v1/reports/fleet", DAY),
        read("GET /api/v1/reports/fleet", "date=2026-03-01&format=csv"),
        read("GET /api/v1/reports/fleet", "date=2026-03-01&format=table"),
        read("GET /api/v1/reports/fleet", "date=2026-03-01&by=day"),
        read("GET /api/v1/reports/fleet", "date=2026-03-01&group=south"),
        read("GET /api/v1/logbook", DAY),
        read("GET /api/v1/logbook", "date=2026-03-01&format=csv"),
        read("GET /api/v1/revision", ""),
        read("GET /api/v1/visits", "near=0,10&radius=5000&from=2026-03-01&to=2026-03-01"),
        read("GET /api/v1/events", DAY),
        read("GET /api/v1/events/unacknowledged", ""),
        read("GET /api/v1/vehicles", ""),
        read("GET /api/v1/sensors", ""),
        read("GET /api/v1/zones", ""),
        read("GET /api/v1/rules", ""),
        read("GET /api/v1/groups", ""),
        read("GET /api/v1/place", "lat=0&lon=10"),
        read("GET /api/v1/dead-letters/summary", "by=device"),
        read("GET /api/v1/session", ""),
        get("GET /api/v1/status/history", DepotReader),
        get("GET /api/v1/connections", DepotReader),
        get("GET /api/v1/drivers", DepotReader),
        get("GET /metrics", DepotReader),
        get("GET /healthz", Nothing),
        get("GET /api/v1/map", ReaderOrLink),
        get("GET /api/v1/shared", Link),
        get("GET /api/v1/channels", User(Dispatcher)),
        get("GET /api/v1/shares", User(Dispatcher)),
        get("GET /api/v1/users", User(Admin)),
        get("GET /api/v1/tokens", User(Admin)),
        get("GET /api/v1/audit", DepotAdmin),
        get("GET /api/v1/openapi.json", Reader),
        ("GET /api/v1/map/tiles/{z}/{x}/{y}", ReaderOrLink, "", Value::Null, 404),
        ("POST /api/v1/fixes", IngestToken, "", json!([]), 200),
        ("PUT /api/v1/devices", User(Admin), "", stale(&device), 409),
        ("POST /api/v1/devices", DepotAdmin, "", device, 409),
        ("DELETE /api/v1/devices", DepotAdmin, "name=north-1&version=stale", Value::Null, 409),
        ("PUT /api/v1/vehicles", User(Admin), "", stale(&vehicle), 409),
        ("POST /api/v1/vehicles", User(Admin), "", vehicle, 409),
        ("DELETE /api/v1/vehicles", User(Admin), "name=North-van&version=stale", Value::Null, 409),
        ("PUT /api/v1/drivers", DepotAdmin, "", stale(&driver), 409),
        ("POST /api/v1/drivers", DepotAdmin, "", driver, 409),
        ("DELETE /api/v1/drivers", DepotAdmin, "name=7&version=stale", Value::Null, 409),
        ("PUT /api/v1/sensors", DepotAdmin, "", stale(&sensor), 409),
        ("POST /api/v1/sensors", DepotAdmin, "", sensor, 409),
        ("DELETE /api/v1/sensors", DepotAdmin, "name=fridge&version=stale", Value::Null, 409),
        ("POST /api/v1/import", DepotAdmin, "kind=devices&dry_run=true", json!("no sheet"), 400),
        ("PUT /api/v1/zones", User(Dispatcher), "", stale(&zone), 409),
        ("POST /api/v1/zones", User(Dispatcher), "", zone, 409),
        ("DELETE /api/v1/zones", User(Dispatcher), "name=North-yard&version=stale", Value::Null, 409),
        ("PUT /api/v1/rules", User(Dispatcher), "", stale(&rule), 409),
        ("POST /api/v1/rules", User(Dispatcher), "", rule, 409),
        ("DELETE /api/v1/rules", User(Dispatcher), "name=north-crossings&version=stale", Value::Null, 409),
        ("POST /api/v1/events/acknowledge", User(Dispatcher), "", json!({"ids": []}), 400),
        ("POST /api/v1/shares", User(Dispatcher), "", json!({"vehicle": "North-van", "expires_in": "1y"}), 400),
        ("DELETE /api/v1/shares", User(Dispatcher), "id=0", Value::Null, 404),
        ("PUT /api/v1/users", User(Admin), "", stale(&user), 409),
        ("POST /api/v1/users", User(Admin), "", user, 409),
        ("DELETE /api/v1/users", User(Admin), "name=north-viewer&version=stale", Value::Null, 409),
        ("POST /api/v1/tokens", User(Admin), "", json!({"scope": "read", "groups": ["north"], "expires_in": "0s"}), 400),
        ("DELETE /api/v1/tokens", User(Admin), "id=0", Value::Null, 404),
        ("PUT /api/v1/session/password", User(Viewer), "", json!({"current_password": PASSWORD, "new_password": "short"}), 400),
        ("POST /api/v1/session", Nothing, "", json!({}), 400),
        ("DELETE /api/v1/session", Nothing, "", Value::Null, 204),
    ]
}

fn routes_in(document: &Value) -> BTreeSet<String> {
    let mut routes = BTreeSet::new();
    for (path, methods) in document["paths"].as_object().unwrap() {
        for method in methods.as_object().unwrap().keys() {
            routes.insert(format!("{} {path}", method.to_uppercase()));
        }
    }
    routes
}

fn principals(depot: &Depot, server: &Server) -> Vec<Principal> {
    let mut all = Vec::new();
    let mut add = |name: &str, kind, caller| {
        all.push(Principal {
            is_held: name.starts_with("north"),
            name: name.to_owned(),
            kind,
            caller,
        });
    };
    add("none", Kind::Nobody, Caller::nobody());
    add("expired token", Kind::Nobody, depot.token("--expires 1s"));
    let expired_link = depot.share("North-van --for 1s");
    add("expired link", Kind::Nobody, expired_link.clone());
    let revoked = depot.json("token create");
    depot.run(&format!("token revoke {}", revoked["id"].as_str().unwrap()));
    add(
        "revoked token",
        Kind::Nobody,
        Caller::bearer(revoked["token"].as_str().unwrap()),
    );
    depot.add_user("leaver --role admin");
    add("removed user", Kind::Nobody, server.sign_in("leaver"));
    depot.run("users remove leaver");
    add("north link", Kind::Link, depot.share("North-van"));
    add(
        "ingest token",
        Kind::IngestToken,
        depot.token("--scope ingest"),
    );
    add("north token", Kind::ReadToken, depot.token("--group north"));
    add("depot token", Kind::ReadToken, depot.token("--scope read"));
    for role in [Role::Viewer, Role::Dispatcher, Role::Admin] {
        let word = format!("{role:?}").to_lowercase();
        for (whose, groups) in [("north", "--group north"), ("depot", "")] {
            let name = format!("{whose}-{word}");
            depot.add_user(&format!("{name} --role {word} {groups}"));
            add(&name, Kind::User(role), server.sign_in(&name));
        }
    }
    wait_until("the link expires", || {
        expired_link.get(server, "shared").status == 401
    });
    all
}

/// Returns the routes that told of the south, and those that came from the cache.
fn walk(server: &Server, principal: &Principal, signs_out: bool) -> [BTreeSet<&'static str>; 2] {
    let mut telling = BTreeSet::new();
    let mut cached = BTreeSet::new();
    for (route, needs, query, body, granted) in expectations() {
        let (status, text) = match route {
            "DELETE /api/v1/session" if !signs_out => continue,
            "GET /api/v1/stream" => match principal.caller.subscribe(server) {
                Ok(mut stream) => (200, stream.next().unwrap().to_string()),
                Err(status) => (status, String::new()),
            },
            _ => {
                let request = route
                    .replace("{id}", "North-van")
                    .replace("{z}/{x}/{y}", "0/0/0");
                let listener = if matches!(needs, Needs::IngestToken) {
                    "ingest"
                } else {
                    "web"
                };
                let body = if body.is_null() {
                    String::new()
                } else {
                    body.to_string()
                };
                let headers = [&*principal.caller.0, JSON];
                let answer = server.http(listener, &format!("{request}?{query}"), &headers, body);
                if answer.header("x-cache") == Some("hit") {
                    cached.insert(route);
                }
                (answer.status, answer.text().to_owned())
            }
        };
        let context = format!("{route}?{query} as {}: {text}", principal.name);
        let refusal = principal.refusal(needs);
        assert_eq!(status, refusal.unwrap_or(granted), "{context}");
        // The document itself speaks of the points of the compass.
        if text.to_lowercase().contains("south") && !route.ends_with("openapi.json") {
            assert!(!principal.is_held && refusal.is_none(), "{context}");
            telling.insert(route);
        }
    }
    [telling, cached]
}

#[test]
fn each_route_admits_whom_it_is_for_and_shows_them_only_their_own() {
    let (depot, mut server) = two_groups();
    depot.add_user("south-admin --role admin --group south");
    depot.token("--group south");
    depot.share("South-van");
    let all = principals(&depot, &server);
    let admin = all.last().unwrap();
    let expected: BTreeSet<_> = expectations().iter().map(|one| one.0.to_owned()).collect();
    assert_eq!(
        routes_in(&admin.caller.read(&server, "openapi.json")),
        expected
    );

    for principal in &all {
        server.stop();
        server = depot.serve();
        let [_, cached] = walk(&server, principal, false);
        assert!(
            cached.iter().all(|route| route.ends_with("fleet")),
            "{cached:?} were not cold"
        );
        // This leaves the whole depot's answers in the cache, and shows that there is something to leak.
        let [telling, _] = walk(&server, admin, false);
        assert!(telling.len() >= 20, "only {telling:?} tell of the south");
        let [_, cached] = walk(&server, principal, true);
        if principal.refusal(Needs::Reader).is_none() {
            assert_eq!(cached.len(), 4, "only {cached:?} were warm");
        }
    }
}
