//! Our own Parquet: the types of its columns, the undated folder, and importing an export.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Write;

use parquet::file::reader::{FileReader, SerializedFileReader};

use crate::support::Depot;
use crate::*;

/// Each attribute's column, with each type that some file gives it.
fn column_types(depot: &Depot) -> Vec<String> {
    let mut types = BTreeSet::new();
    for path in depot.segments() {
        let file = SerializedFileReader::new(File::open(path).unwrap()).unwrap();
        let columns = file
            .metadata()
            .file_metadata()
            .schema_descr()
            .columns()
            .iter();
        types.extend(
            columns
                .skip(10)
                .map(|column| format!("{} {}", column.name(), column.physical_type())),
        );
    }
    types.into_iter().collect()
}

fn import_a_day(depot: &Depot, day: i64, attributes: Value) {
    let fix = fix("bus", MARCH_MS + day * DAY_MS, 41.0, 29.0);
    depot.write(
        "day.jsonl",
        lines(&[with(fix, json!({"attributes": attributes}))]),
    );
    depot.run("import day.jsonl");
}

#[test]
fn a_column_has_one_type_in_all_files_and_compact_widens_one_that_is_outgrown() {
    let depot = Depot::new("");
    import_a_day(&depot, 0, json!({"temp": 5, "io72": 5, "door": true}));
    import_a_day(&depot, 1, json!({"temp": 4.7, "io72": 4.7, "door": "ajar"}));
    let fixes = depot.export("");
    assert_eq!(
        fixes[1]["attributes"],
        json!({"io72": 4.7, "door": "ajar", "temp": 4.7})
    );
    assert_eq!(
        column_types(&depot),
        ["attr_door BOOLEAN", "attr_io72 INT64", "attr_temp DOUBLE"]
    );
    depot.run("compact");
    assert_eq!(
        column_types(&depot),
        ["attr_door BOOLEAN", "attr_io72 DOUBLE", "attr_temp DOUBLE"]
    );
    assert_eq!(depot.export(""), fixes);
}

#[test]
fn compact_mends_files_that_were_written_with_different_types() {
    let [depot, other] = [(); 2].map(|()| Depot::new(""));
    import_a_day(&depot, 0, json!({"io72": 5}));
    for day in 1..=3 {
        import_a_day(&other, day, json!({"io72": 4.7}));
    }
    other.run("compact");
    let foreign = other.segments().pop().unwrap();
    let copy = depot.data.join(foreign.strip_prefix(&other.data).unwrap());
    fs::create_dir(copy.with_file_name("")).unwrap();
    fs::copy(foreign, copy).unwrap();
    depot.attempt("verify --repair");
    assert_eq!(
        column_types(&depot),
        ["attr_io72 DOUBLE", "attr_io72 INT64"]
    );
    let fixes = depot.export("");
    depot.run("compact");
    assert_eq!(column_types(&depot), ["attr_io72 DOUBLE"]);
    assert_eq!((fixes.len(), &fixes), (2, &depot.export("")));
}

#[test]
fn the_undated_folder_has_a_real_date_and_its_former_name_is_still_read() {
    let depot = Depot::new("");
    let scattered = (1..=100).map(|day| fix("van", MARCH_MS - day * DAY_MS, 41.0, 29.0));
    depot.write("scattered.jsonl", lines(&Vec::from_iter(scattered)));
    depot.run("import scattered.jsonl");
    let segments = depot.segments();
    let [undated, former] = ["1970-01-01", "__HIVE_DEFAULT_PARTITION__"]
        .map(|date| depot.data.join(format!("routes/date={date}")));
    fs::rename(undated, &former).unwrap();
    assert_eq!(depot.export("").len(), 100);
    assert_eq!(depot.segments(), segments);
    assert!(!former.exists());
    depot.run("verify");
}

#[test]
fn an_export_imports_unchanged_and_any_damage_to_it_gets_a_message() {
    let depot = Depot::new("");
    let sensors = json!({"speed_kmh": 12.5, "valid": false, "attributes": {"temp": 4.7, "ignition": true, "Note": "Şirin", "cells": [1]}});
    let fixes = [
        drive("bus", MARCH_MS, 40_000),
        vec![with(fix("van", MARCH_MS, -41.0, -29.0), sensors); 1],
    ];
    depot.write("all.jsonl", lines(&fixes.concat()));
    depot.run("import all.jsonl");
    let exported = depot.attempt("export --format parquet").stdout;
    let mut gzipped = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzipped.write_all(&exported).unwrap();
    for (name, content) in [
        ("all.parquet", exported),
        ("nameless.gz", gzipped.finish().unwrap()),
    ] {
        let office = Depot::new("");
        office.write(name, content);
        assert_eq!(office.json(&format!("import {name}"))["stored"], 40_001);
        assert_eq!(office.export(""), depot.export(""));
    }

    let small = depot.attempt("export --format parquet --device van").stdout;
    let mut random = fastrand::Rng::with_seed(19);
    for _ in 0..100 {
        let mut damaged = small.clone();
        damaged[random.usize(4..small.len())] ^= 1 << random.u8(..8);
        depot.write("damaged.parquet", damaged);
        let output = depot.attempt("import damaged.parquet --dry-run");
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.success() || said.contains("not a sound Parquet file"),
            "{said}"
        );
    }
}

#[test]
fn hundreds_of_sensors_each_get_a_column_and_come_back_whole() {
    let depot = Depot::new("");
    let sensors = (0..600).map(|number| (format!("io{}", 1000 + number), json!(number)));
    let sensors = Value::from_iter(sensors);
    import_a_day(&depot, 0, sensors.clone());
    depot.run("compact");
    let file = std::fs::File::open(&depot.segments()[0]).unwrap();
    let reader = SerializedFileReader::new(file).unwrap();
    assert_eq!(reader.metadata().row_group(0).num_columns(), 10 + 512);
    assert!(
        depot
            .export("")
            .iter()
            .all(|fix| fix["attributes"] == sensors)
    );
}
