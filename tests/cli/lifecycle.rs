//! Starting, stopping, settings, and commands with the server stopped.

use std::fs;
use std::os::unix::fs::{MetadataExt, chown};

use crate::support::{Depot, files_under};
use crate::*;

fn assert_one_line(message: &str, expected: &str) {
    assert!(
        message.lines().count() == 1 && message.contains(expected),
        "{message}"
    );
}

#[test]
fn what_stops_a_start_gets_one_clear_line() {
    let depot = Depot::new("");
    let server = depot.serve();
    assert_one_line(
        &depot.fails("serve", 1),
        "another server is already running",
    );
    let other = Depot::new(&format!("listen.web = '{}'", server.address("web")));
    assert_one_line(
        &other.fails("serve", 1),
        "(listen.web): Address already in use",
    );

    let mut blocked = Depot::new("");
    blocked.data = blocked.folder.path().join("trackyard.toml/data");
    assert_one_line(&blocked.fails("serve", 1), "as the data folder");
    for (setting, expected) in [
        ("limt = '1GiB'", "line 3: unknown field `limt`"),
        ("limit = 'lots'", "line 3: \"lots\" is not a size"),
    ] {
        depot.write(
            "trackyard.toml",
            format!("\u{feff}# Saved by Notepad\r\n[dlq]\r\n{setting}\r\n"),
        );
        assert_one_line(&depot.fails("serve", 1), expected);
    }
}

#[test]
fn a_heading_that_is_pasted_twice_is_named() {
    let depot = Depot::new("");
    depot.write("trackyard.toml", "[tls]\n[cache]\n[tls]\n");
    let said = depot.fails("config check", 1);
    assert!(
        said.contains("line 3: `tls` is in the file twice"),
        "{said}"
    );
}

#[test]
fn the_packaged_settings_show_every_default() {
    let depot = Depot::new("");
    let packaged = include_str!("../../packaging/trackyard.toml");
    depot.write("trackyard.toml", packaged);
    let as_packaged = depot.run("config show");
    for key in as_packaged
        .lines()
        .filter_map(|line| line.split_once(" = "))
    {
        assert!(
            packaged.contains(&format!("{} = ", key.0)),
            "{} is not explained",
            key.0
        );
    }
    let is_default = |line: &&str| {
        line.split_once(" = ")
            .is_some_and(|(key, value)| !key.contains(' ') && value != "...")
    };
    let uncommented: Vec<_> = packaged
        .lines()
        .map(|line| line.strip_prefix("# ").filter(is_default).unwrap_or(line))
        .collect();
    depot.write("trackyard.toml", uncommented.join("\n"));
    assert_eq!(depot.run("config show"), as_packaged);
}

#[test]
fn commands_give_the_same_with_the_server_running_killed_or_stopped() {
    let depot = Depot::new("");
    let server = depot.serve();
    server.store(
        &[
            drive("van", MARCH_MS, 30),
            drive("bus", now_ms() - HOUR_MS, 59),
        ]
        .concat(),
    );
    let answers = || {
        [
            "positions",
            "export",
            "route van --from 2026-03-01",
            "trips van --from 2026-03-01",
            "report --month 2026-03",
            "dlq list",
        ]
        .map(|line| depot.run(line))
    };
    let running = answers();
    assert_eq!(running[1].lines().count(), 90);
    drop(server);
    assert_eq!(answers(), running);
    depot.serve().stop();
    assert_eq!(answers(), running);
    assert_one_line(&depot.fails("status", 1), "no server is running");
}

#[test]
fn another_format_is_refused_untouched() {
    let depot = Depot::new("");
    fs::create_dir(&depot.data).unwrap();
    for (version, message) in [
        (99, "format 99, which is newer"),
        (1, "format 1, which no release reads"),
    ] {
        fs::write(
            depot.data.join("format.json"),
            json!({"version": version}).to_string(),
        )
        .unwrap();
        for line in ["serve", "export", "verify --repair"] {
            assert_one_line(&depot.fails(line, 1), message);
        }
    }
    assert_eq!(files_under(&depot.data).len(), 1);
}

#[test]
fn output_that_nobody_reads_is_no_error() {
    let depot = Depot::new("");
    depot.write("fixes.jsonl", lines(&drive("van", MARCH_MS, 5000)));
    depot.run("import fixes.jsonl");
    let mut export = depot
        .command("export")
        .stdout(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    export.stdout.take();
    assert!(export.wait().unwrap().success());
}

#[test]
#[ignore = "needs root"]
fn root_leaves_no_file_that_the_owner_cannot_open() {
    use std::os::unix::fs::PermissionsExt;

    let depot = Depot::new("");
    fs::set_permissions(&depot.folder, fs::Permissions::from_mode(0o755)).unwrap();
    fs::create_dir(&depot.data).unwrap();
    chown(&depot.data, Some(65_534), Some(65_534)).unwrap();
    depot.write("fixes.jsonl", lines(&drive("van", MARCH_MS, 5)));
    for line in [
        "import fixes.jsonl",
        "compact",
        "export --output fixes.csv",
        "backup copy",
    ] {
        depot.run(line);
    }
    assert_eq!(depot.segments().len(), 1);
    assert!(
        files_under(&depot.data)
            .iter()
            .all(|file| file.metadata().unwrap().uid() == 65_534)
    );
}
