//! The routes that change something, and the audit log.

use crate::groups::two_groups;
use crate::support::Depot;
use crate::support::people::{Caller, PASSWORD};
use crate::*;

fn circle(name: &str, group: Option<&str>) -> Value {
    json!({"name": name, "group": group, "radius_m": 50, "geometry": {"type": "Point", "coordinates": [10, 1]}})
}

fn as_admin(settings: &str) -> (Depot, Server, Caller) {
    let depot = Depot::new(settings);
    depot.add_user("ada --role admin");
    let server = depot.serve();
    let ada = server.sign_in("ada");
    (depot, server, ada)
}

fn removal(collection: &str, name: &str, version: &Value) -> String {
    let query = form_urlencoded::Serializer::new(String::new())
        .append_pair("name", name)
        .append_pair("version", version.as_str().unwrap())
        .finish();
    format!("{collection}?{query}")
}

#[test]
fn nobody_overwrites_or_removes_what_they_have_not_seen() {
    let (depot, mut server, ada) = as_admin("");
    let sensor = json!({"name": "../x", "from": "io72", "signed": false, "scale": 1, "offset": 0});
    let user = json!({"name": "../x", "role": "viewer", "groups": [], "password": PASSWORD});
    let things = [
        ("devices", json!({"device": "x-1"}), json!({"group": "a"})),
        (
            "vehicles",
            json!({"name": "../x"}),
            json!({"fields": {"plate": "=1+1"}}),
        ),
        (
            "drivers",
            json!({"key": "../x", "name": "<b>"}),
            json!({"name": "Bo"}),
        ),
        ("sensors", sensor, json!({"scale": 0.1})),
        ("zones", circle("../x", Some("a")), json!({"group": null})),
        (
            "rules",
            json!({"name": "../x", "on": "speeding", "over": 90}),
            json!({"over": 80}),
        ),
        ("users", user, json!({"role": "admin"})),
    ];
    for (collection, thing, change) in things {
        let name = thing["device"].as_str().unwrap_or("../x");
        let first = ada.save(&server, "POST", collection, thing.clone())["version"].take();
        drop(server);
        server = depot.serve();

        let opened = with(thing.clone(), json!({"version": first}));
        let second =
            ada.save(&server, "PUT", collection, with(opened.clone(), change))["version"].take();
        let code_of = |method, path: &str, body| {
            ada.send(&server, method, path, body).json()["error"]["code"].take()
        };
        assert_eq!(code_of("POST", collection, thing.clone()), "exists");
        assert_eq!(code_of("PUT", collection, opened.clone()), "changed");
        assert_eq!(
            code_of("DELETE", &removal(collection, name, &first), Value::Null),
            "changed"
        );

        let remove = removal(collection, name, &second);
        let planned = ada.save(
            &server,
            "DELETE",
            &format!("{remove}&dry_run=true"),
            Value::Null,
        );
        assert_eq!(planned["removed"], false);
        assert_eq!(
            ada.save(&server, "DELETE", &remove, Value::Null)["removed"],
            true
        );
        assert_eq!(code_of("PUT", collection, opened), "not_found");
    }
}

#[test]
fn of_many_who_save_one_version_at_once_only_one_succeeds() {
    let (_depot, server, ada) = as_admin("");
    let van = ada.save(&server, "POST", "vehicles", json!({"name": "Van"}));
    let save = |number: u8| {
        let change = json!({"name": "Van", "group": number.to_string(), "version": van["version"]});
        ada.send(&server, "PUT", "vehicles", change).status
    };
    let mut statuses: Vec<_> = std::thread::scope(|scope| {
        let savers: Vec<_> = (0..6)
            .map(|number| scope.spawn(move || save(number)))
            .collect();
        savers
            .into_iter()
            .map(|saver| saver.join().unwrap())
            .collect()
    });
    statuses.sort();
    assert_eq!(statuses, [200, 409, 409, 409, 409, 409]);
}

#[test]
fn nobody_grants_assigns_shares_or_watches_beyond_their_own_groups() {
    let (depot, server) = two_groups();
    depot.run("zones add Common --circle 1,1,100");
    depot.run("devices add north-2 --group north");
    depot.run("devices add lent --group south");
    depot.run("vehicles add Hired --group north");
    depot.run("vehicles assign Hired --tracker lent --from 2026-03-01");
    depot.add_user("nora --role admin --group north");
    depot.add_user("boss --role admin");
    let nora = server.sign_in("nora");
    let boss = server.sign_in("boss");
    // As the whole depot's admin sees it, so that only the groups stand in the way.
    let opened = |collection: &str, name: &str, change: Value| {
        let all = boss.read(&server, collection)[collection].take();
        with(
            list(&all)
                .iter()
                .find(|thing| thing["name"] == name)
                .unwrap()
                .clone(),
            change,
        )
    };
    let van = |change| opened("vehicles", "North-van", change);
    let tracker = |id: &str, change| with(boss.read(&server, &format!("devices/{id}")), change);
    let user =
        |groups| json!({"name": "new", "role": "viewer", "groups": groups, "password": PASSWORD});
    let events = boss.read(&server, "events/unacknowledged")["events"].take();
    let sos_of = |group: &str| json!({"ids": [list(&events).iter().find(|event| event["group"] == group).unwrap()["id"]]});
    let south_token = depot.json("token create --group south")["id"].take();
    let south_link = depot.json("share South-van")["id"].take();
    let revoke_token = format!("tokens?id={}", south_token.as_str().unwrap());
    let revoke_link = format!("shares?id={}", south_link.as_str().unwrap());

    let refused = [
        (403, "POST", "users", user(json!([]))),
        (403, "POST", "users", user(json!(["north", "south"]))),
        (
            403,
            "PUT",
            "users",
            opened("users", "nora", json!({"groups": []})),
        ),
        (
            403,
            "PUT",
            "users",
            json!({"name": "nora", "password": "without the old one", "version": opened("users", "nora", json!({}))["version"]}),
        ),
        (
            404,
            "PUT",
            "users",
            opened("users", "boss", json!({"password": PASSWORD})),
        ),
        (403, "POST", "tokens", json!({"scope": "read"})),
        (
            400,
            "POST",
            "tokens",
            json!({"scope": "read", "group": "north"}),
        ),
        (403, "POST", "tokens", json!({"scope": "ingest"})),
        (404, "DELETE", &revoke_token, Value::Null),
        (
            404,
            "POST",
            "shares",
            json!({"vehicle": "South-van", "expires_in": "1h"}),
        ),
        (404, "DELETE", &revoke_link, Value::Null),
        (403, "POST", "zones", circle("New", None)),
        (403, "POST", "zones", circle("New", Some("south"))),
        (
            403,
            "PUT",
            "zones",
            opened("zones", "Common", json!({"group": "north"})),
        ),
        (
            404,
            "PUT",
            "zones",
            opened("zones", "South-yard", json!({"group": "north"})),
        ),
        (403, "POST", "rules", json!({"name": "new", "on": "sos"})),
        (
            400,
            "POST",
            "rules",
            json!({"name": "new", "on": "sos", "group": "north", "zone": "South-yard"}),
        ),
        (
            403,
            "POST",
            "rules",
            json!({"name": "new", "on": "zone_left", "group": "north", "notify": ["desk"]}),
        ),
        (404, "POST", "events/acknowledge", sos_of("south")),
        (403, "POST", "vehicles", json!({"name": "New"})),
        (403, "PUT", "vehicles", van(json!({"group": "south"}))),
        (
            404,
            "PUT",
            "vehicles",
            opened("vehicles", "South-van", json!({"group": "north"})),
        ),
        (
            404,
            "PUT",
            "vehicles",
            van(json!({"assign": {"tracker": "south-1", "from": "2026-04-01T00:00:00Z"}})),
        ),
        (
            404,
            "PUT",
            "vehicles",
            van(json!({"assign": {"tracker": "yet-to-send", "from": "2026-04-01T00:00:00Z"}})),
        ),
        (
            403,
            "PUT",
            "vehicles",
            opened("vehicles", "Hired", json!({"unassign_from": "beginning"})),
        ),
        (
            400,
            "PUT",
            "vehicles",
            van(json!({"assign": {"tracker": "north-2", "since": "2026-04-01T00:00:00Z"}})),
        ),
        // It is only lent to their van.
        (
            403,
            "PUT",
            "devices",
            tracker("north-1", json!({"group": "north"})),
        ),
        (
            403,
            "PUT",
            "devices",
            tracker("north-2", json!({"group": "south"})),
        ),
        (
            404,
            "PUT",
            "devices",
            tracker("south-1", json!({"group": "north"})),
        ),
    ];
    let before = depot.json("audit");
    for (status, method, path, body) in refused {
        let answer = nora.send(&server, method, path, body.clone());
        assert_eq!(
            answer.status,
            status,
            "{method} {path} {body}: {}",
            answer.text()
        );
    }
    assert_eq!(depot.json("audit"), before);

    nora.save(&server, "POST", "users", user(json!(["north"])));
    nora.save(
        &server,
        "POST",
        "tokens",
        json!({"scope": "read", "groups": ["north"]}),
    );
    nora.save(&server, "POST", "zones", circle("New", Some("north")));
    nora.save(
        &server,
        "POST",
        "rules",
        json!({"name": "new", "on": "sos", "group": "north", "zone": "Common"}),
    );
    nora.save(&server, "POST", "events/acknowledge", sos_of("north"));
    nora.save(
        &server,
        "POST",
        "shares",
        json!({"vehicle": "North-van", "expires_in": "1h"}),
    );
    nora.save(
        &server,
        "PUT",
        "devices",
        tracker("north-2", json!({"name": "Spare"})),
    );
    nora.save(
        &server,
        "PUT",
        "vehicles",
        van(json!({"assign": {"tracker": "north-2", "from": "2026-04-01T00:00:00Z"}})),
    );
    // The tracker that has left their van is not theirs to take back.
    let take_back = van(json!({"assign": {"tracker": "north-1", "from": "2026-05-01T00:00:00Z"}}));
    assert_eq!(nora.send(&server, "PUT", "vehicles", take_back).status, 403);
}

#[test]
fn a_removal_says_what_depends_on_it() {
    let (depot, server) = two_groups();
    depot.add_user("ada --role admin");
    let ada = server.sign_in("ada");
    for (collection, name, dependent) in [
        ("zones", "South-yard", "a-south-sos"),
        ("vehicles", "South-van", "south-1"),
    ] {
        let version = &ada.read(&server, collection)[collection][1]["version"];
        let path = removal(collection, name, version);
        let planned = ada.save(
            &server,
            "DELETE",
            &format!("{path}&dry_run=true"),
            Value::Null,
        );
        assert!(
            planned["dependents"][0]
                .as_str()
                .unwrap()
                .contains(dependent),
            "{planned}"
        );
        let refused = ada.send(&server, "DELETE", &path, Value::Null).json();
        assert_eq!(refused["error"]["message"], planned["refusal"]);
    }
}

#[test]
fn an_import_does_what_its_preview_showed_or_nothing() {
    let (depot, server, ada) = as_admin("devices.unknown = 'hold'");
    depot.run("devices add old --name Before");
    depot.run("devices add same --name Same");
    server.offer(&drive("held", MARCH_MS, 3));
    let import = |query: &str, sheet: &[u8]| {
        server.http(
            "web",
            &format!("POST /api/v1/import?{query}"),
            &[&ada.0],
            sheet,
        )
    };
    let sheet = b"IMEI;Name;Colour\nold;After;red\nsame;Same;\nheld;New;\n";
    let preview = import("kind=devices&dry_run=true", sheet).json();
    let changes = json!([
        {"name": "held", "is_new": true, "fields": [{"field": "name", "from": null, "to": "New"}]},
        {"name": "old", "is_new": false, "fields": [{"field": "name", "from": "Before", "to": "After"}]},
    ]);
    assert_eq!(
        (&preview["changes"], &preview["unchanged"]),
        (&changes, &json!(1))
    );
    assert!(preview["warnings"][0].as_str().unwrap().contains("Colour"));

    let apply = format!(
        "kind=devices&version={}",
        preview["version"].as_str().unwrap()
    );
    depot.run("devices set same --name Changed");
    assert_eq!(import(&apply, sheet).status, 409);
    assert_eq!(import("kind=devices", sheet).status, 400);
    assert_eq!(ada.read(&server, "devices/held")["state"], "held");
    depot.run("devices set same --name Same");
    assert_eq!(import(&apply, sheet).status, 200);
    server.settle();
    assert_eq!(server.route("New").len(), 3);

    depot.run("vehicles add First");
    depot.run("vehicles assign First --tracker old --from beginning");
    let preview = import(
        "kind=vehicles&dry_run=true",
        b"vehicle,tracker,from\nSecond,old,2026-03-01\n",
    )
    .json();
    assert_eq!(
        preview["changes"][0]["fields"][0]["to"],
        "old until 2026-03-01 00:00"
    );
    assert!(
        import("kind=drivers&dry_run=true", b"key,name\n1,\n")
            .text()
            .contains("line 2")
    );
    assert_eq!(
        import("kind=drivers&dry_run=true", &vec![b'x'; 5 << 20]).status,
        413
    );
    let long_header = format!(
        "vehicle,{}
{}",
        "x".repeat(50_000),
        "v,1
"
        .repeat(2000)
    );
    assert!(
        import("kind=vehicles&dry_run=true", long_header.as_bytes())
            .text()
            .contains("32 MiB")
    );
}

#[test]
fn the_audit_log_has_each_change_and_erasure_and_no_secret() {
    let (mut depot, server, ada) = as_admin("");
    depot.environment.push(("SUDO_USER", "olive".into()));
    server.store(&drive("van", MARCH_MS, 3));
    let token = ada.save(
        &server,
        "POST",
        "tokens",
        json!({"scope": "read", "name": "wall"}),
    )["token"]
        .take();
    let link = ada.save(
        &server,
        "POST",
        "shares",
        json!({"vehicle": "van", "expires_in": "1h"}),
    )["path"]
        .take();
    let change = json!({"current_password": PASSWORD, "new_password": "another fine secret"});
    assert_eq!(
        ada.send(&server, "PUT", "session/password", change).status,
        204
    );
    depot.fails(&format!("token revoke {}", token.as_str().unwrap()), 1);
    depot.run("erase --device van --dry-run");
    depot.fails("erase --device nothing --yes", 1);
    drop(server);
    depot.run("erase --device van --yes");
    assert!(depot.fails("prune --before 30d", 2).contains("give a date"));
    depot.run("prune --before 2026-01-01 --yes");

    let log = depot.json("audit --since 1h");
    let entries = list(&log["entries"]).iter().take(5);
    let summaries: Vec<_> = entries
        .map(|entry| {
            ["who", "via", "action", "subject", "outcome"]
                .map(|key| entry[key].as_str().unwrap())
                .join("|")
        })
        .collect();
    let expected = [
        "olive|command|prune|the days before 2026-01-01|done",
        "olive|command|erase|van|done",
        "ada|browser|users set|ada|done",
        "ada|browser|share|van|done",
        "ada|browser|token create|wall|done",
    ];
    assert_eq!(summaries, expected);
    let link_secret = link.as_str().unwrap().split_once('#').unwrap().1;
    for secret in [
        PASSWORD,
        "fine secret",
        "argon2",
        token.as_str().unwrap(),
        link_secret,
    ] {
        assert!(!log.to_string().contains(secret), "{secret}");
    }
    assert_eq!(depot.json("audit --limit 2")["has_more"], true);
}

#[test]
fn one_user_cannot_flood_the_audit_log_or_hold_up_another() {
    let (depot, server, ada) = as_admin("");
    depot.add_user("bo --role admin");
    let add = |user: &Caller, number: u32| {
        let zone = circle(&format!("zone {number}"), None);
        user.send(&server, "POST", "zones", zone)
    };
    let mut answers = (0..1000).map(|number| (number, add(&ada, number)));
    let (made, refusal) = answers.find(|(_, answer)| answer.status != 200).unwrap();
    assert!(made >= 300);
    assert_eq!(refusal.status, 429);
    assert!(refusal.header("retry-after").is_some());
    assert_eq!(add(&server.sign_in("bo"), 1000).status, 200);
}
