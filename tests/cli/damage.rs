//! Flipped bits, lost files and a full disk: what can be kept is kept, and the operator is told.

use std::fs;
use std::path::Path;

use crate::mounts::Disk;
use crate::support::{Depot, files_under, wait_until};
use crate::*;

pub(crate) fn flip_a_bit(file: &Path, at: impl Fn(usize) -> usize) {
    let mut bytes = fs::read(file).unwrap();
    let at = at(bytes.len());
    bytes[at] ^= 0x10;
    fs::write(file, bytes).unwrap();
}

/// Two days, the first with many pages of each column.
pub(crate) fn two_days() -> Depot {
    let depot = Depot::new("");
    let mut random = fastrand::Rng::with_seed(8);
    let busy = (0..40_000).map(|step| {
        fix(
            "van",
            MARCH_MS + step * 1000,
            41.0 + random.f64(),
            29.0 + random.f64(),
        )
    });
    depot.write(
        "fixes.jsonl",
        lines(
            &busy
                .chain(drive("van", MARCH_MS + DAY_MS, 10))
                .collect::<Vec<_>>(),
        ),
    );
    depot.run("import fixes.jsonl");
    depot
}

#[test]
fn a_flipped_bit_costs_only_the_page_that_it_is_in() {
    let depot = two_days();
    let server = depot.serve();
    flip_a_bit(&depot.segments()[0], |len| len / 3);
    let day = |date: &str| {
        server
            .get(&format!("/api/v1/devices/van/route?from={date}&to={date}"))
            .json()
    };
    assert_eq!(
        [
            day("2026-03-01")["complete"].take(),
            day("2026-03-02")["complete"].take()
        ],
        [false, true]
    );
    assert_eq!(
        server.get("/api/v1/reports/fleet?date=2026-03-01").json()["devices"][0]["complete"],
        false
    );
    assert_eq!(
        (
            depot.segments().len(),
            files_under(&depot.data.join("damaged")).len()
        ),
        (1, 1)
    );
    assert!(depot.fails("export", 1).contains("incomplete"));
    server.stop();

    let server = depot.serve();
    wait_until("the alarm is raised", || {
        server.has_alarm("segment_damaged")
    });
    depot.fails("verify", 1);
    let lost = depot.json("verify --repair")["repair"]["lost"][0]["fixes"]
        .as_u64()
        .unwrap();
    assert!((1..20_000).contains(&lost), "{lost}");
    assert_eq!(depot.export("").len() as u64, 40_010 - lost);
    wait_until("the alarm clears", || !server.has_alarm("segment_damaged"));
}

#[test]
fn an_export_that_meets_damage_fails_and_a_good_copy_mends_it() {
    let depot = two_days();
    let segment = depot.segments().remove(0);
    let good = fs::read(&depot.segments()[0]).unwrap();
    flip_a_bit(&segment, |len| len - 20);
    assert!(depot.fails("export", 1).contains("incomplete"));
    fs::write(segment, good).unwrap();
    assert_eq!(depot.export("").len(), 40_010);
}

#[test]
#[ignore = "needs root"]
fn a_disk_that_is_filled_to_the_last_byte_loses_nothing_and_recovers_by_itself() {
    let disk = Disk::new(200);
    let mut depot = Depot::new("");
    depot.data = disk.path().join("data");
    let server = depot.serve();
    server.store(&drive("van", MARCH_MS, 3 * 1440));
    depot.run("compact");
    let mut accepted = 0;
    let mut offer = |hour: i64| {
        let status = server
            .offer(&drive(
                "late",
                MARCH_MS + 10 * DAY_MS + hour * 20 * HOUR_MS,
                1000,
            ))
            .status;
        accepted += 1000 * usize::from(status == 200);
        status
    };
    disk.fill();
    assert!((0..50).any(|hour| offer(hour) == 503));
    wait_until("the alarm is raised", || server.has_alarm("disk_low"));
    assert_eq!(server.offer(&[fix("van", now_ms(), 5.0, 5.0)]).status, 503);
    assert_eq!(server.position("van")["lat"], 5);
    assert_eq!(
        depot.json("prune --before 2026-03-02 --yes")["fixes"],
        16 * 60
    );

    disk.free();
    wait_until("ingest works again", || offer(60) == 200);
    wait_until("the alarms clear", || {
        depot.attempt("status --check").status.success()
    });
    drop(server);
    assert!(depot.export("--device late").len() >= accepted);

    disk.fill();
    assert_eq!(
        depot.json("prune --before 2026-03-03 --yes")["fixes"],
        24 * 60
    );
}

#[test]
fn a_repair_lists_again_a_sound_segment_that_was_set_aside() {
    let depot = two_days();
    let segment = depot.segments().remove(0);
    fs::create_dir(depot.data.join("damaged")).unwrap();
    fs::rename(
        &segment,
        depot
            .data
            .join("damaged")
            .join(segment.file_name().unwrap()),
    )
    .unwrap();
    assert_eq!(
        depot.json("verify --repair")["repair"]["segments_relisted"],
        1
    );
    assert_eq!(
        (depot.segments().len(), depot.export("").len()),
        (2, 40_010)
    );
}

#[test]
fn a_stuck_clock_is_read_in_order_and_each_fix_once() {
    let depot = Depot::new("writer.backfill_head = '1MiB'");
    let wide = |step: i64| {
        let mut wide = fix(
            "van",
            MARCH_MS,
            41.0,
            29.0 + (step * 7919 % 20_000) as f64 / 1e5,
        );
        wide["attributes"] = json!({"note": format!("{step:0600}")});
        wide
    };
    depot.write(
        "stuck.jsonl",
        lines(&(0..20_000).chain(0..5000).map(wide).collect::<Vec<_>>()),
    );
    depot.run("import stuck.jsonl");
    for _ in ["in many files", "in one"] {
        let places: Vec<_> = depot
            .export("")
            .iter()
            .map(|fix| fix["lon"].as_f64().unwrap())
            .collect();
        assert!(places.len() == 20_000 && places.is_sorted());
        depot.run("compact");
    }
}
