//! The two promises to users: what was released keeps working, and what it stored keeps opening.
//!
//! Nothing under `tests/released` may ever be changed or removed. A later release adds its own.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use crate::support::{Depot, files_under};
use crate::*;

/// Derived figures that were wrong in format 2's `expected.json`: where each is, its right value, and why.
const CORRECTED: [(&str, u64, &str); 3] = [
    (
        "/answers/report --date 2026-03-01/devices/0/trips",
        2,
        "the bus moved 1.7 km in a silence of 58 minutes, so it stopped",
    ),
    (
        "/answers/report --date 2026-03-01/devices/0/driving_seconds",
        502,
        "that stop was counted as driving",
    ),
    (
        "/answers/report --date 2026-03-01/devices/0/distance_m",
        5873,
        "the two trips are each rounded to a metre",
    ),
];

const FORMAT_3_SETTINGS: &str = "time_zone = 'Europe/Rome'\nnotify.desk.command = ['false']";

/// Copies its data folder, which was left by `kill -9` with both lanes paused. Also returns
/// `expected.json`, which is what that version itself then read from it.
fn stored_depot(folder: &str, settings: &str) -> (Depot, Value) {
    let depot = Depot::new(&format!(
        "web.require_token = true\ndevices.unknown = 'hold'\n{settings}"
    ));
    let stored = Path::new(folder).join("data");
    for file in files_under(&stored) {
        let copy = depot.data.join(file.strip_prefix(&stored).unwrap());
        fs::create_dir_all(copy.parent().unwrap()).unwrap();
        fs::copy(file, copy).unwrap();
    }
    let expected = fs::read(Path::new(folder).join("expected.json")).unwrap();
    (depot, serde_json::from_slice(&expected).unwrap())
}

fn assert_opens_whole(depot: &Depot, expected: &Value) {
    let server = depot.serve();
    let token = expected["read_token"].as_str().unwrap();
    let authorisation = format!("Authorization: Bearer {token}");
    let positions = server.http("web", "GET /api/v1/positions", &[&authorisation], "");
    assert_eq!(positions.status, 200);
    server.stop();
    for (line, answer) in expected["answers"].as_object().unwrap() {
        let found = if line == "export" {
            depot.export("").into()
        } else {
            depot.json(line)
        };
        assert!(holds(&found, answer), "{line}: {found}");
    }
}

/// `backup` is what that version's `backup` wrote, and `export.jsonl` what it then exported.
fn restored_depot(folder: &str) -> Depot {
    let depot = Depot::new("");
    let stored = fs::canonicalize(folder).unwrap();
    depot.run(&format!("restore {}/backup", stored.display()));
    assert_eq!(
        depot.run("export --format jsonl"),
        fs::read_to_string(stored.join("export.jsonl")).unwrap()
    );
    assert_eq!(depot.json("verify")["ok"], true);
    depot
}

#[test]
fn a_folder_in_format_2_opens_whole() {
    let (depot, mut expected) = stored_depot("tests/released/format-2", "");
    for (place, right, reason) in CORRECTED {
        let figure = expected.pointer_mut(place).expect(place);
        assert_ne!(*figure, right, "it needs no correction: {reason}");
        *figure = right.into();
    }
    assert_opens_whole(&depot, &expected);
}

#[test]
fn a_backup_in_format_2_is_restored_whole() {
    let depot = restored_depot("tests/released/format-2-backup");
    assert_eq!(depot.json("devices list")["devices"][1]["name"], "Blue");
}

#[test]
fn a_folder_in_format_3_opens_whole() {
    let (depot, expected) = stored_depot("tests/released/format-3", FORMAT_3_SETTINGS);
    assert_opens_whole(&depot, &expected);
    let server = depot.serve();
    assert_eq!(
        server.sign_in("sam").get(&server, "positions").json()["positions"][0]["name"],
        "Blue"
    );
    assert!(depot.json("status")["notify"]["desk"]["waiting"].as_u64() > Some(0));
}

#[test]
fn a_backup_in_format_3_is_restored_whole() {
    let depot = restored_depot("tests/released/format-3-backup");
    assert_eq!(
        depot.json("vehicles list")["vehicles"][0]["fields"]["plate"],
        "AB-123"
    );
    assert_eq!(depot.json("users list")["users"][0]["name"], "ada");
}

/// Objects may have gained members.
fn holds(found: &Value, expected: &Value) -> bool {
    match (found, expected) {
        (_, Value::Object(members)) => members
            .iter()
            .all(|(key, expected)| holds(&found[key], expected)),
        (Value::Array(found), Value::Array(expected)) => {
            found.len() == expected.len()
                && found
                    .iter()
                    .zip(expected)
                    .all(|(found, expected)| holds(found, expected))
        }
        _ => found == expected,
    }
}

fn commands(depot: &Depot, command: &str, names: &mut BTreeSet<String>) {
    let mut section = "";
    for line in depot.run(&format!("{command} -h")).lines() {
        let mut words = line.split_whitespace();
        match words.next() {
            Some(heading) if !line.starts_with(' ') => {
                section = if heading == "Commands:" {
                    "commands"
                } else {
                    "flags"
                }
            }
            Some(name) if section == "commands" && !line.starts_with("   ") && name != "help" => {
                commands(depot, format!("{command} {name}").trim(), names)
            }
            Some(first) if first.starts_with('-') && !line.starts_with("       ") => {
                names.extend(
                    [first]
                        .into_iter()
                        .chain(words.next())
                        .find(|word| word.starts_with("--"))
                        .map(|flag| format!("command {command} {flag}").replace("  ", " ")),
                );
            }
            _ => {}
        }
    }
}

fn fields(prefix: &str, value: &Value, names: &mut BTreeSet<String>) {
    names.insert(prefix.to_owned());
    value
        .as_object()
        .into_iter()
        .flatten()
        .for_each(|(key, value)| fields(&format!("{prefix}.{key}"), value, names));
    value
        .as_array()
        .into_iter()
        .flatten()
        .for_each(|item| fields(prefix, item, names));
}

#[test]
fn every_released_name_is_still_there() {
    let depot = Depot::new("");
    let mut names = BTreeSet::new();
    let server = depot.serve();
    commands(&depot, "", &mut names);
    fields("setting", &depot.json("config show"), &mut names);
    let mut fixes = [
        drive("van", MARCH_MS, 10),
        drive("van", MARCH_MS + 600_000, 1),
        drive("van", MARCH_MS + 1_200_000, 1),
        drive("van", MARCH_MS + 3 * HOUR_MS, 9).split_off(8),
    ]
    .concat();
    fixes.push(fix("van", MARCH_MS, 95.0, 1.0));
    server.store(&fixes);
    server.http("ingest", "POST /api/v1/fixes", &[], "{}");
    server.connect("teltonika").exchange(b"nonsense", 1);
    for (path, operations) in server.get("/api/v1/openapi.json").json()["paths"]
        .as_object()
        .unwrap()
    {
        for (method, operation) in operations.as_object().unwrap() {
            names.insert(format!("route {method} {path}"));
            names.extend(
                operation["parameters"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .map(|parameter| {
                        format!(
                            "route {method} {path} {}",
                            parameter["name"].as_str().unwrap()
                        )
                    }),
            );
        }
        if operations["get"]["responses"]["200"]["content"]["application/json"].is_object() {
            fields(
                &format!("field {path} "),
                &server
                    .get(&format!(
                        "{}?from=2026-03-01&to=2026-03-01",
                        path.replace("{id}", "van")
                    ))
                    .json(),
                &mut names,
            );
        }
    }
    names.extend(
        server
            .get("/metrics")
            .text()
            .lines()
            .filter_map(|line| Some(format!("metric {}", line.strip_prefix("# TYPE ")?))),
    );
    let current = Path::new(env!("CARGO_TARGET_TMPDIR")).join("names.txt");
    fs::write(
        &current,
        names
            .iter()
            .map(|name| format!("{name}\n"))
            .collect::<String>(),
    )
    .unwrap();
    let released = ["names.txt", "names-format-3.txt"]
        .map(|file| fs::read_to_string(Path::new("tests/released").join(file)).unwrap())
        .concat();
    let missing: Vec<_> = released
        .lines()
        .filter(|name| !names.contains(*name))
        .collect();
    assert!(
        missing.is_empty() && released.lines().count() > 100,
        "gone: {missing:#?}\nAll that there is now is in {}",
        current.display()
    );
}
