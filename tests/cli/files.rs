//! `import` and `export`, on files as people save them.

use crate::http_ingest::gzip;
use crate::support::Depot;
use crate::*;

/// What `--dry-run` makes of a file.
fn read(depot: &Depot, name: &str, content: impl AsRef<[u8]>, options: &str) -> Value {
    depot.write(name, content);
    depot.json(&format!("import {name} --dry-run {options}"))
}

#[test]
fn a_file_as_people_save_it_reads_like_a_clean_one() {
    let depot = Depot::new("");
    let clean =
        "device,time,lat,lon,speed_kmh,fuel\nşoför,2026-03-25T08:00:00Z,41.5,-29.25,52.4,0.5\n";
    let expected = json!([{"device": "şoför", "time": "2026-03-25T08:00:00Z", "lat": 41.5, "lon": -29.25, "speed_kmh": 52.4, "valid": true, "attributes": {"fuel": 0.5}}]);
    let utf16: Vec<u8> = format!("\u{feff}{}", clean.replace(',', "\t"))
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let variants: [(Vec<u8>, &str); 9] = [
        (clean.into(), ""),
        (gzip(clean.as_bytes()), ""),
        (utf16, ""),
        (clean.replace('\n', "\r").into(), ""),
        (format!("\u{feff}Fleet export, March\r\n,,,\r\n{}\r\n,,,,,\r\n", clean.replace('\n', ",,\r\n\r\n")).into(), ""),
        ("sep=;\nLongitude;LATITUDE;Date;Time;Vehicle ID;Speed (km/h);fuel\n-29,25;41,5;25.03.2026;11:00:00;şoför;52,4;0,5\n".into(), "--time-zone Europe/Istanbul"),
        ("\"IMEI\", Timestamp ,Lat,Lng,Speed,fuel\n\"şoför\",3/25/2026 8:00 AM, 41.5 ,-29.25,28.29,0.5".into(), "--time-zone UTC --speed-unit knots"),
        ("Who,When,Y,X,speed_mph,fuel\nşoför,1774425600,41.5,-29.25,32.56,0.5\n".into(), "--column device=Who --column time=When --column lat=Y --column lon=X"),
        (format!("\u{feff}[\r\n{:#}\r\n]", expected[0]).into(), ""),
    ];
    for (content, options) in variants {
        assert_eq!(
            read(&depot, "fixes.txt", &content, options)["first_fixes"],
            expected,
            "{}",
            String::from_utf8_lossy(&content)
        );
    }
    assert!(!depot.data.exists(), "a dry run stores nothing");
}

#[test]
fn files_that_were_joined_may_each_have_their_header_and_byte_order_mark() {
    let file = |time: u32| format!("\u{feff}device,time,lat,lon\r\nvan,{time},41,29\r\n");
    let joined = file(1_772_352_000) + &file(1_772_352_001);
    let summary = read(&Depot::new(""), "fixes.csv", joined, "");
    assert_eq!(summary["stored"], 2);
    assert_eq!(summary["refused"], json!({}));
}

#[test]
fn attributes_are_stored_in_one_order_whatever_the_columns() {
    let depot = Depot::new("");
    let fuels = r#"{"hdop":0.5,"io7":7,"fuel":40,"fuel_2":41}"#;
    for (names, cells, expected) in [
        ("fuel_2,io7,fuel,hdop", "41,7,40,0.5", fuels),
        ("fuel,io7,fuel,hdop", "40,7,41,0.5", fuels),
        (
            "attributes,fuel,hdop",
            r#""{""io7"":7,""fuel"":40}",41,0.5"#,
            fuels,
        ),
        ("zone,ns,fuel", "A,9,40", r#"{"fuel":40,"ns":9,"zone":"A"}"#),
    ] {
        let file = format!("device,time,lat,lon,{names}\nvan,1772352000,41,29,{cells}\n");
        let fix = &read(&depot, "fix.csv", file, "")["first_fixes"][0];
        assert_eq!(fix["attributes"].to_string(), expected, "{names}");
    }
}

#[test]
fn what_would_take_a_guess_names_its_flag() {
    let depot = Depot::new("");
    for (content, options, flag) in [
        (
            "device,time,lat,lon\nvan,2026-03-01 08:00,1,1\n",
            "",
            "--time-zone",
        ),
        (
            "device,time,lat,lon\nvan,01/02/2026 08:00,1,1\n",
            "--time-zone UTC",
            "--date-order",
        ),
        (
            "id,time,lat,lon\n1,2026-03-01T08:00:00Z,1,1\n",
            "",
            "--device",
        ),
        (
            "device,time,y,x\nvan,2026-03-01T08:00:00Z,1,1\n",
            "",
            "--column lat=",
        ),
        (
            "$GPGGA,080000,4807.038,N,01131.000,E,1,08,0.9,545.4,M,46.9,M,,\n",
            "--device van",
            "--date",
        ),
    ] {
        depot.write("fixes.txt", content);
        assert!(
            depot
                .fails(&format!("import fixes.txt {options}"), 1)
                .contains(flag),
            "{flag}"
        );
    }
    assert_eq!(depot.export("").len(), 0);
    depot.write(
        "joined.csv",
        "device,time,lat,lon\ndevice,time,lon,lat\nvan,1772352000,1,2\n",
    );
    assert!(
        depot
            .fails("import joined.csv", 1)
            .contains("line 2: a second, different header")
    );
    let local = "device,Time (UTC+3),lat,lon,alt\nvan,2026-03-01 11:00,1.5,1.5,\"1,040.5\"\n";
    let fix = read(
        &depot,
        "local.csv",
        local,
        "--column time=timeutc3 --time-zone +03:00",
    )["first_fixes"][0]
        .take();
    assert_eq!(
        [&fix["time"], &fix["altitude_m"]],
        [&json!("2026-03-01T08:00:00Z"), &json!(1040.5)]
    );
    let summary = read(
        &depot,
        "fixes.csv",
        "device,time,lat,lon,speed\nvan,2026-03-01T08:00:00Z,1,1,13.9\n",
        "",
    );
    assert_eq!(
        summary["first_fixes"][0]["attributes"],
        json!({"speed": 13.9})
    );
    assert!(
        summary["warnings"][0]
            .as_str()
            .unwrap()
            .contains("--speed-unit")
    );
}

#[test]
fn a_bad_row_costs_only_itself_and_a_second_import_changes_nothing() {
    let depot = Depot::new("");
    let rows: [&[u8]; 8] = [
        b"device,time,lat,lon,note",
        b"van,1772352001,41.1,29.1,\"two\nlines\"",
        b"van,1772352002,41.2,29.2,\"never closed",
        b"van,1772352003,41.3,29.3,\"fine\"",
        b"van,1772352004,41,4,29,4,x",
        b"v\xe4n,1772352005,41.5,29.5,",
        b"van,1772352006,91.5,29.6,",
        b"van,1772352007,41.7,29.7,",
    ];
    depot.write("fixes.csv", rows.join(&b'\n'));
    for _ in 0..2 {
        let summary = depot.json("import fixes.csv");
        assert_eq!(
            [&summary["stored"], &summary["refused"]],
            [
                &json!(3),
                &json!({"bad_coordinates": 1, "unreadable_row": 3})
            ]
        );
        assert_eq!(
            (depot.export("").len(), list(&depot.json("dlq list")).len()),
            (3, 4)
        );
    }
    assert_eq!(depot.export("")[0]["attributes"]["note"], "two\nlines");
}

#[test]
fn a_large_file_keeps_its_line_numbers_and_what_its_first_row_showed() {
    const ROWS: usize = 60_000;
    let depot = Depot::new("");
    let mut file = "device,time,lat,lon,note\nvan,25/01/2026 08:00,41,29,\n".to_owned();
    for row in 0..ROWS {
        let time = format!("{}:{:02}:{:02}", row / 3600, row / 60 % 60, row % 60);
        file += &format!("van,01/02/2026 {time},41,29,\"row {row},\nin two lines\"\n");
    }
    file += "van,03/25/2026 08:00,41,29,\n";
    depot.write("fixes.csv", file);

    let summary = depot.json("import fixes.csv --time-zone UTC");
    let example = summary["examples"][0].as_str().unwrap();
    let place = format!("fixes.csv, line {}: ", 3 + 2 * ROWS);
    assert!(example.starts_with(&place), "{example}");
    assert_eq!(summary["refused"], json!({"unreadable_row": 1}));
    let february = depot.export("--from 2026-02-01");
    assert_eq!(february.len(), ROWS);
    for (row, fix) in february.iter().enumerate() {
        let note = format!("row {row},\nin two lines");
        assert_eq!(fix["attributes"]["note"], note);
    }
}

#[test]
fn fixes_that_pack_to_almost_nothing_still_fill_a_head() {
    let depot = Depot::new("writer.backfill_head = '1MiB'");
    let mut fixes = drive("van", MARCH_MS, 900);
    fixes
        .iter_mut()
        .for_each(|fix| fix["attributes"] = json!({"note": "x".repeat(1000)}));
    let server = depot.serve();
    server.store(&fixes);
    crate::support::wait_until("the head is sealed", || {
        server.status()["store"]["segments"] != 0
    });
    assert_eq!(depot.export("").len(), 900);
}

#[test]
fn nmea_sentences_of_one_instant_make_one_fix() {
    let log = "# a log\r\n$GNGGA,235959.50,4100.5000,S,02930.000,W,1,12,0.8,740.7,M,,M,,\r\n$GNRMC,235959.5,A,4100.5000,S,02930.000,W,10.0,60.26,280226,,,A\r\n\
        $GPRMC,000000,V,,,,,,,010326,,,N\r\n$GPRMC,000001,A,4100.5,S,02930.0,W,0,0,010326,,,A*00\r\n";
    let summary = read(&Depot::new(""), "log.txt", log, "--device boat");
    let expected = json!({
        "device": "boat", "time": "2026-02-28T23:59:59.500Z", "lat": -41.0083333, "lon": -29.5, "speed_kmh": 18.5, "heading": 60.3,
        "altitude_m": 740.7, "satellites": 12, "valid": true, "attributes": {"hdop": 0.8},
    });
    assert_eq!(
        [
            &summary["first_fixes"],
            &summary["skipped"],
            &summary["refused"]
        ],
        [
            &json!([expected]),
            &json!({"no_lock": 1}),
            &json!({"bad_checksum": 1})
        ]
    );
}

#[test]
fn export_then_import_gives_the_same_fixes() {
    let depot = Depot::new("");
    let mut fixes: Vec<_> = ["=1+1", "'=guarded", "007", " padded ", "a,\"b\";c", "-5"]
        .iter()
        .flat_map(|device| drive(device, MARCH_MS + 7, 2))
        .collect();
    fixes[0]["attributes"] = json!({"text": "007", "number": 7, "formula": "=A1\n", "nested": {"b": [1, null], "a": 0.1}});
    fixes[1]["valid"] = json!(false);
    fixes[2]["altitude_m"] = json!(-0.1);
    fixes[3]["speed_kmh"] = json!(0);
    depot.write("fixes.jsonl", lines(&fixes));
    depot.run("import fixes.jsonl");
    let places = |fixes: Vec<Value>| {
        fixes
            .iter()
            .map(|fix| ["device", "time", "lat", "lon", "valid"].map(|key| fix[key].clone()))
            .collect::<Vec<_>>()
    };
    for format in ["csv", "jsonl", "gpx"] {
        let again = Depot::new("");
        depot.run(&format!("export --output out.{format}"));
        again.run(&format!(
            "import {}/out.{format}",
            depot.folder.path().display()
        ));
        assert_eq!(
            places(again.export("")),
            places(depot.export("")),
            "{format}"
        );
        assert!(
            format == "gpx" || again.export("") == depot.export(""),
            "{format}"
        );
    }
    assert!(depot.run("export").lines().all(|row| {
        !row.trim_start_matches('"')
            .starts_with(['=', '-', '+', '@'])
    }));
    let geojson: Value =
        serde_json::from_str(&depot.run("export --format geojson --device 007")).unwrap();
    assert_eq!(
        geojson["features"][0]["geometry"],
        json!({"type": "LineString", "coordinates": [[29, 41], [29.01, 41]]})
    );
    depot.run("export --output out.parquet");
    let parquet = parquet::file::metadata::ParquetMetaDataReader::new()
        .parse_and_finish(&std::fs::File::open(depot.folder.path().join("out.parquet")).unwrap());
    assert_eq!(parquet.unwrap().file_metadata().num_rows(), 12);
}
