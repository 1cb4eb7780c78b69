use std::fs;
use std::os::unix::fs::MetadataExt;
use std::sync::atomic::{AtomicI64, Ordering};

use crate::damage::{flip_a_bit, two_days};
use crate::support::teltonika::Record;
use crate::support::{Depot, wait_until};
use crate::*;

fn restored_from(depot: &Depot) -> Depot {
    let restored = Depot::new("");
    restored.run(&format!("restore {}/copy", depot.folder.path().display()));
    restored
}

#[test]
fn a_backup_under_load_holds_every_fix_acknowledged_before_it_began() {
    let depot = Depot::new("writer.backfill_head = '64KiB'");
    let server = depot.serve();
    let acknowledged = AtomicI64::new(0);
    let mut tracker = server.tracker(IMEI);
    let before = std::thread::scope(|scope| {
        scope.spawn(|| {
            while tracker.send(
                &(0..25)
                    .map(|step| Record::at(MARCH_MS + acknowledged.load(Ordering::SeqCst) + step))
                    .collect::<Vec<_>>(),
            ) {
                acknowledged.fetch_add(25, Ordering::SeqCst);
            }
        });
        wait_until("there are segments to merge", || {
            server.status()["store"]["segments"].as_u64() > Some(4)
        });
        let before = acknowledged.load(Ordering::SeqCst);
        let compaction = scope.spawn(|| depot.run("compact"));
        depot.run("backup copy");
        compaction.join().unwrap();
        drop(server);
        before
    });
    let restored = restored_from(&depot);
    assert_eq!(
        restored
            .export(&format!("--to {}", MARCH_MS + before))
            .len() as i64,
        before
    );
    assert_eq!(restored.json("verify")["ok"], true);
}

#[test]
fn a_later_backup_copies_only_what_is_new() {
    let depot = Depot::new("");
    let add_day = |day: i64| {
        depot.write(
            "day.jsonl",
            lines(&drive("van", MARCH_MS + day * DAY_MS, 10)),
        );
        depot.run("import day.jsonl");
        depot.run("backup copy");
    };
    let copies = || {
        support::files_under(&depot.folder.path().join("copy/routes"))
            .iter()
            .map(|file| file.metadata().unwrap().modified().unwrap())
            .collect::<Vec<_>>()
    };
    add_day(0);
    let first = copies();
    depot.run("devices set van --name Blue");
    add_day(1);
    assert_eq!((copies().len(), copies()[0]), (2, first[0]));
    assert_eq!(
        restored_from(&depot).export("--device Blue"),
        depot.export("")
    );
}

#[test]
fn what_could_lose_data_is_refused() {
    let depot = Depot::new("");
    let other = Depot::new("");
    depot.write("day.jsonl", lines(&drive("van", MARCH_MS, 10)));
    depot.run("import day.jsonl");
    depot.run("backup copy");
    let copy = depot.folder.path().join("copy");
    assert!(depot.fails("restore copy", 1).contains("is not empty"));
    assert!(
        depot
            .fails("backup .", 1)
            .contains("neither empty nor a backup")
    );
    other.run("devices add bus");
    assert!(
        other
            .fails(&format!("backup {}", copy.display()), 1)
            .contains("another data folder")
    );

    let empty = Depot::new("");
    let restore = format!("restore {}", copy.display());
    fs::write(
        &support::files_under(&copy.join("routes"))[0],
        "not the same",
    )
    .unwrap();
    assert!(empty.fails(&restore, 1).contains("fails its checksum"));
    assert!(empty.fails("serve", 1).contains("did not finish"));
    fs::remove_file(copy.join("backup.json")).unwrap();
    assert!(empty.fails(&restore, 1).contains("unfinished backup"));
}

#[test]
fn a_copy_that_has_rotted_is_copied_again() {
    let depot = two_days();
    depot.run("backup copy");
    for file in support::files_under(&depot.folder.path().join("copy/routes")) {
        flip_a_bit(&file, |len| len / 2);
    }
    depot.run("backup copy");
    assert_eq!(restored_from(&depot).export("").len(), 40_010);
}

#[test]
fn the_settings_are_kept_privately_and_the_age_is_shown() {
    let depot = Depot::new("alarms.command = ['notify', 'secret']");
    let server = depot.serve();
    assert!(server.status()["backup"]["age_seconds"].is_null());
    assert!(server.metric("trackyard_backup_age_seconds").is_nan());
    let taken = depot.json("backup copy")["taken"].take();
    let settings = depot.folder.path().join("copy/trackyard.toml");
    assert_eq!(
        fs::read(&settings).unwrap(),
        fs::read(depot.folder.path().join("trackyard.toml")).unwrap()
    );
    assert_eq!(settings.metadata().unwrap().mode() & 0o777, 0o600);
    assert!(
        !fs::read_to_string(depot.folder.path().join("copy/backup.json"))
            .unwrap()
            .contains("secret")
    );

    depot.fails("backup .", 1);
    drop(server);
    let server = depot.serve();
    assert_eq!(server.status()["backup"]["last_taken"], taken);
    assert!(server.metric("trackyard_backup_age_seconds") >= 0.0);
}

#[test]
fn a_folder_that_has_lost_data_does_not_replace_its_last_backup() {
    let depot = two_days();
    let older = depot.copy();
    depot.run("devices set van --name Blue");
    depot.run("backup copy");
    fs::remove_dir_all(depot.data.join("db")).unwrap();
    fs::rename(older.data.join("db"), depot.data.join("db")).unwrap();
    assert!(depot.fails("backup copy", 1).contains("may still hold"));
    depot.run("backup another");
    let still_lacking = Depot::new("");
    still_lacking.run(&format!(
        "restore {}/another",
        depot.folder.path().display()
    ));
    still_lacking.fails("verify", 1);
    assert_eq!(restored_from(&depot).export("--device Blue").len(), 40_010);
}

#[test]
#[ignore = "needs strace"]
fn a_first_backup_or_a_restore_that_is_killed_can_be_run_again() {
    let depot = Depot::new("");
    depot.write("day.jsonl", lines(&drive("van", MARCH_MS, 10)));
    depot.run("import day.jsonl");
    // With a server running, every sync is the command's own.
    let server = depot.serve();
    let killed = depot.attempt_with_fault("backup copy", "fsync", "signal=KILL:when=1", &[]);
    assert_eq!(killed.status.code(), None);
    depot.run("backup copy");
    drop(server);

    fs::remove_dir_all(&depot.data).unwrap();
    depot.after_each_kill("restore copy", |depot| {
        let again = depot.attempt("restore copy");
        assert!(
            again.status.success() || depot.data.join("format.json").exists(),
            "{again:?}"
        );
        assert_eq!(depot.export("").len(), 10);
    });
}
