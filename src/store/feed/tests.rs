//! What the simulation's single thread cannot reach: damage and repairs in the middle of a page.

use std::fs;
use std::sync::Arc;

use tempfile::TempDir;

use super::*;
use crate::db::{Db, Write};
use crate::fix::{Attributes, Batch, Degrees, Fix, LaneId, Packed, Point, Receipt, Source};
use crate::store::{Recovery, Repaired, Selection};

fn store_with_one_sealed_fix(folder: &TempDir) -> Store {
    let db = Arc::new(Db::open(folder.path()).unwrap());
    let (store, _) = Recovery::inspect(db, folder.path())
        .unwrap()
        .finish()
        .unwrap();
    let receipt = Receipt {
        at: Millis::now(),
        clock_trusted: true,
    };
    let point = Point::new(receipt.at, Degrees::new(52.0), Degrees::new(13.0));
    let mut batch = Batch::default();
    batch.push(
        "van",
        Source::IMPORT,
        Fix {
            point,
            attributes: Attributes(&[]),
        },
    );
    store
        .append(LaneId::Live, 1, &Packed::of(&batch, 0..1), receipt)
        .unwrap();
    store.freeze(LaneId::Live);
    let written = store.write_frozen(LaneId::Live).unwrap();
    store.seal(written, Write::default()).unwrap();
    store
}

/// Returns how many fixes the next page gave.
fn follow(store: &Store, cursor: &mut Cursor) -> u64 {
    let page = store.changes_after(cursor).unwrap();
    let count = |change: &Change| {
        page.snapshot
            .count(&Selection::device(&change.device, change.time))
            .unwrap()
    };
    let fixes = page.changes.iter().map(count).sum();
    *cursor = page.finish();
    fixes
}

#[test]
fn a_segment_found_damaged_by_the_follower_comes_after_its_repair() {
    let folder = TempDir::new().unwrap();
    let store = store_with_one_sealed_fix(&folder);
    let path = store.contents().segments().next().unwrap().path();
    let sound = fs::read(&path).unwrap();
    fs::write(&path, vec![0; sound.len()]).unwrap();
    let mut cursor = Cursor::default();
    assert_eq!([(); 2].map(|()| follow(&store, &mut cursor)), [0, 0]);
    fs::write(&path, sound).unwrap();
    store.repair(false, &mut Repaired::default()).unwrap();
    assert_eq!([(); 2].map(|()| follow(&store, &mut cursor)), [1, 0]);
}

#[test]
fn the_watermark_waits_for_what_a_repair_has_yet_to_list() {
    let folder = TempDir::new().unwrap();
    let store = store_with_one_sealed_fix(&folder);
    let generations = &store.files.generations;
    let mut cursor = Cursor::default();
    let unlisted = generations.during_repair(|| {
        let unlisted = generations.next();
        follow(&store, &mut cursor);
        unlisted
    });
    assert!(cursor.watermark < unlisted);
    follow(&store, &mut cursor);
    assert_eq!(cursor.watermark, unlisted);
}
