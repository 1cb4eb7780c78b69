//! A device's text cannot act on the operator's terminal, or break a file.

use std::process::Command;

use crate::support::Depot;
use crate::*;

const DEVICE: &str = "van\u{202e}\u{ffff}";
const HARMFUL: [char; 3] = ['\u{9b}', '\u{202e}', '\u{7f}'];

fn depot_with_harmful_text() -> Depot {
    let depot = Depot::new("");
    let mut fixes = [
        fix(DEVICE, MARCH_MS, 1.0, 1.0),
        fix(DEVICE, MARCH_MS, 95.0, 1.0),
    ];
    fixes.iter_mut().for_each(|fix| {
        fix["attributes"] = json!({"a\u{9b}": "\u{9b}2J\u{7f}", "b": ["\u{202e}"]})
    });
    depot.write("fixes.jsonl", lines(&fixes));
    depot.run("import fixes.jsonl");
    depot
}

#[test]
fn json_and_gpx_spell_what_would_act_on_a_terminal() {
    let depot = depot_with_harmful_text();
    let exports =
        ["json", "jsonl", "geojson", "gpx"].map(|format| format!("export --format {format}"));
    let of_device =
        ["route", "trips"].map(|command| format!("{command} {DEVICE} --from 2026-03-01 --json"));
    let others = ["positions", "devices list", "dlq show", "report"]
        .map(|command| format!("{command} --json"));
    for line in exports.iter().chain(&of_device).chain(&others) {
        let output = depot.run(line);
        assert!(
            output.contains("202e") && !output.contains(HARMFUL),
            "{line}: {output}"
        );
    }
    assert!(!depot.run("export --format gpx").contains('\u{ffff}'));
}

#[test]
fn csv_is_exact_in_a_file_and_harmless_on_a_terminal() {
    let depot = depot_with_harmful_text();
    let copy = Depot::new("");
    let csv = depot.run("export");
    assert!(!csv.contains('\u{9b}'));
    copy.write("fixes.csv", csv);
    copy.run("import fixes.csv");
    assert_eq!(copy.export(""), depot.export(""));
    assert_eq!(copy.export("")[0]["device"], DEVICE);

    for command in ["export", "report --format csv"] {
        let line = format!(
            "{} --config trackyard.toml --data-dir data {command}",
            env!("CARGO_BIN_EXE_trackyard")
        );
        let mut in_a_terminal = Command::new("script");
        in_a_terminal
            .args(["--quiet", "--command", &line, "/dev/null"])
            .current_dir(&depot.folder);
        let shown = String::from_utf8(in_a_terminal.output().unwrap().stdout).unwrap();
        assert!(
            shown.contains("van\\u{202e}") && !shown.contains(HARMFUL),
            "{shown}"
        );
    }
}
