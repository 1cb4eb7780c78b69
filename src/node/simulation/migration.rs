//! Cuts short the first start on a released folder, at each of its steps in turn.

use std::fs;
use std::ops::ControlFlow;
use std::process::Command;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::START;
use super::checks::read_all;
use crate::config::Config;
use crate::db::Family;
use crate::fleet::Groups;
use crate::node::folder::{Claim, Folder};
use crate::node::{Node, Role, Running};
use crate::ops::letters::{LetterFilter, ListLetters, PurgeLetters};
use crate::ops::register::ApproveDevices;
use crate::ops::tokens::ListTokens;
use crate::ops::{Event, Operation, Reporter};
use crate::os::simulated::{self, PlannedFault, World};

const FORMAT_2: &str = "tests/released/format-2/data";

fn start(config: &Config) -> anyhow::Result<Running> {
    match Folder::claim(&config.data_dir, Role::Server)? {
        Claim::Ours(folder) => Node::recover(config.clone(), folder, Role::Server),
        Claim::Served(_) => unreachable!("nothing listens"),
    }
}

/// All that the folder holds, by the operations that reach it.
fn contents(node: &Node) -> Value {
    let services = &node.services;
    let silent = &mut Reporter::silent();
    let ((), segments) = services.store.pin_with(|| ());
    let files: Vec<_> = segments
        .iter()
        .map(|segment| segment.entry.path())
        .collect();
    for file in &files {
        let former = file.to_str().unwrap();
        let former = former.replace("1970-01-01", "__HIVE_DEFAULT_PARTITION__");
        let released = fs::read(std::path::Path::new(FORMAT_2).join(former)).unwrap();
        assert!(
            fs::read(node.folder.path.join(file)).unwrap() == released,
            "{file:?} was rewritten"
        );
    }
    let mut devices = Vec::new();
    let moment = services.fleet.moment();
    let catalogue = services.fleet.catalogue.current();
    services
        .fleet
        .register
        .walk(|device| devices.push(device.view(&moment, &catalogue, &Groups::ALL)));
    let approved = ApproveDevices {
        devices: Vec::new(),
    }
    .run(services, silent)
    .unwrap();
    let mut letters = Vec::new();
    let keep = |event| {
        if let Event::Item(letter) = event {
            letters.push(letter);
        }
        Ok(())
    };
    let filter = LetterFilter::default();
    ListLetters {
        filter: filter.clone(),
        with_content: true,
    }
    .run(services, &mut Reporter::new(keep))
    .unwrap();
    PurgeLetters {
        filter,
        dry_run: false,
    }
    .run(services, silent)
    .unwrap();
    let left = |key: &[u8], _: &[u8]| -> crate::db::Result<ControlFlow<()>> {
        panic!("a fingerprint has changed: {key:?}")
    };
    services
        .db
        .scan(Family::DeadLetters, &[], None, left)
        .unwrap();
    json!({
        "files": files,
        "devices": devices,
        "held": approved.fixes,
        "letters": letters,
        "tokens": ListTokens.run(services, silent).unwrap(),
        "fixes": read_all(&services.store.snapshot()).unwrap(),
        "loss": services.losses.describe(&services.queue),
    })
}

/// Each fault meets a start of its own. Returns the contents after one more, and whether the first struck.
fn open_through(faults: &[PlannedFault]) -> (Value, bool) {
    let world = Arc::new(Mutex::new(World::new(START)));
    simulated::enter(Some(world.clone()));
    let folder = TempDir::new().unwrap();
    let config = Config {
        data_dir: folder.path().join("data"),
        ..toml::from_str("").unwrap()
    };
    assert!(
        Command::new("cp")
            .arg("--recursive")
            .arg(FORMAT_2)
            .arg(&config.data_dir)
            .status()
            .unwrap()
            .success()
    );
    let mut has_struck = false;
    for fault in faults {
        world.lock().planned_fault = Some(*fault);
        let started = start(&config);
        has_struck |= world.lock().failed_at.is_some();
        world.lock().planned_fault = None;
        world.lock().crashed = true;
        drop(started);
        world.lock().crashed = false;
    }
    (contents(&start(&config).unwrap().node), has_struck)
}

#[test]
fn format_2_opens_whole_through_a_crash_or_a_failure_at_each_step() {
    let (expected, _) = open_through(&[]);
    for part in ["files", "devices", "letters", "tokens"] {
        assert!(
            !expected[part].as_array().unwrap().is_empty(),
            "the folder has no {part}"
        );
    }
    assert!(expected["held"].as_u64() > Some(0) && expected["fixes"] != json!({}));
    for steps_spared in 0.. {
        let crash = PlannedFault {
            kind: None,
            steps_spared,
            is_crash: true,
        };
        let (found, has_struck) = open_through(&[crash]);
        assert_eq!(found, expected, "{crash:?}");
        if !has_struck {
            return assert!(steps_spared > 30, "a start has only {steps_spared} steps");
        }
        let failure = PlannedFault {
            is_crash: false,
            ..crash
        };
        let second_crash = PlannedFault {
            steps_spared: steps_spared / 2,
            ..crash
        };
        assert_eq!(
            open_through(&[failure, second_crash]).0,
            expected,
            "{failure:?}, then {second_crash:?}"
        );
    }
}
