use std::fs;
use std::sync::atomic::{AtomicI64, Ordering};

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
    let (server, acknowledged) = (depot.serve(), AtomicI64::new(0));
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
        wait_until("there are segments to merge", || server.status()["store"]["segments"].as_u64() > Some(4));
        let before = acknowledged.load(Ordering::SeqCst);
        let compaction = scope.spawn(|| depot.run("compact"));
        depot.run("backup copy");
        compaction.join().unwrap();
        drop(server);
        before
    });
    let restored = restored_from(&depot);
    assert_eq!(restored.export(&format!("--to {}", MARCH_MS + before)).len() as i64, before);
    assert_eq!(restored.json("verify")["ok"], true);
}

#[test]
fn a_later_backup_copies_only_what_is_new() {
    let depot = Depot::new("");
    let add_day = |day: i64| {
        depot.write("day.jsonl", lines(&drive("van", MARCH_MS + day * DAY_MS, 10)));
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
    assert_eq!(restored_from(&depot).export("--device Blue"), depot.export(""));
}

#[test]
fn what_could_lose_data_is_refused() {
    let (depot, other) = (Depot::new(""), Depot::new(""));
    depot.write("day.jsonl", lines(&drive("van", MARCH_MS, 10)));
    depot.run("import day.jsonl");
    depot.run("backup copy");
    let copy = depot.folder.path().join("copy");
    assert!(depot.fails("restore copy", 1).contains("is not empty"));
    assert!(depot.fails("backup .", 1).contains("neither empty nor a backup"));
    other.run("devices add bus");
    assert!(other.fails(&format!("backup {}", copy.display()), 1).contains("another data folder"));

    let (empty, restore) = (Depot::new(""), format!("restore {}", copy.display()));
    fs::write(&support::files_under(&copy.join("routes"))[0], "not the same").unwrap();
    assert!(empty.fails(&restore, 1).contains("fails its checksum"));
    assert!(empty.fails("serve", 1).contains("did not finish"));
    fs::remove_file(copy.join("backup.json")).unwrap();
    assert!(empty.fails(&restore, 1).contains("unfinished backup"));
}
