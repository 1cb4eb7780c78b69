//! Files as loggers, spreadsheets and Traccar write them.

use crate::support::Depot;
use crate::*;

/// Returns the fixes, and the messages of the rows that were refused.
fn import(content: impl AsRef<[u8]>, options: &str) -> (Vec<Value>, String) {
    let depot = Depot::new("");
    depot.write("log", content);
    let summary = depot.json(&format!("import log --device x --time-zone UTC {options}"));
    (
        depot.export(""),
        format!("{}{}", summary["examples"], summary["warnings"]),
    )
}

fn columns(fixes: &[Value], pointers: &[&str]) -> Value {
    let row = |fix: &Value| {
        pointers
            .iter()
            .map(|pointer| fix.pointer(pointer).cloned())
            .collect::<Value>()
    };
    fixes.iter().map(row).collect()
}

#[test]
fn a_hemisphere_counts_wherever_it_is_written() {
    for (header, cells) in [
        ("LatRef;LonRef;lat;lon", "South;west;34,5;58,75"),
        ("lat;;lon;", "34.5;s;58.75;w"),
        ("a;lat;b;lon", "S;34.5;W;58.75"),
        ("Lat;Lat N/S;Lon;Lon E/W", "-34.5;S;58.75;W"),
        ("lat;lat_hem;lng;lng_hem", "34.5;S;58.75;W"),
        ("lat;lon;Hemisphere", "34.5;58.75;SW"),
        ("lat;lon;ns", "-34.5;-58.75;9"),
        ("lat;lon;ns;ew", "-34.5;-58.75;;"),
        ("lat;lon", "S 34.5°;058.75W"),
        ("lat;lon", "34°30'00\"S;58° 45.0' W"),
    ] {
        let (fixes, _) = import(format!("time;{header}\n1772352000;{cells}\n"), "");
        assert_eq!(
            columns(&fixes, &["/lat", "/lon"]),
            json!([[-34.5, -58.75]]),
            "{header}"
        );
    }
    let rows = ["1,N,2,E", "-1,N,2,E", "1,,2,E", "1,E,2,N", "1N,S,2,E"]
        .map(|cells| format!("1772352000,{cells}\n"));
    let (fixes, refused) = import(format!("time,lat,ns,lon,ew\n{}", rows.concat()), "");
    assert_eq!(fixes.len(), 1);
    for cause in [
        "its hemisphere N contradicts",
        "the hemisphere of lat is missing",
        "is no hemisphere for lat",
        "its hemisphere S contradicts",
    ] {
        assert!(refused.contains(cause), "{refused}");
    }
    assert!(
        import(
            "time,lat,a,lon,b\n1772352000,1,S,2,O\n1772352000,1,S,2,W\n",
            ""
        )
        .1
        .contains("is no hemisphere for lon")
    );
    assert!(
        import("time,lat,lon,ns\n1772352000,1,2,S\n", "")
            .1
            .contains("--column lat_hemisphere=NAME")
    );
    let apart = "time,lat,lon,h1,h2\n1772352000,1,2,S,W\n";
    assert!(import(apart, "").1.contains("--column lat_hemisphere=NAME"));
    let (fixes, _) = import(
        apart,
        "--column lat_hemisphere=h1 --column lon_hemisphere=h2",
    );
    assert_eq!(columns(&fixes, &["/lat", "/lon"]), json!([[-1, -2]]));
}

#[test]
fn a_loggers_words_and_units_are_read() {
    let file = "time;lat;lon;Valid;Fix;Speed (mph);Altitude;Course\n\
        1772352000;1,5;2;V;3D;10 kn;100 ft;90°\n\
        1772352001;1,5;2;3D Fix;3D;2,5m/s;30,5 m;1\n\
        1772352002;1,5;2;A;no fix;10;1;1\n\
        1772352003;1,5;2;maybe;3D;10;1;1\n\
        1772352004;1,5;2;A;3D;10 furlongs;1;1\n";
    let (fixes, refused) = import(file, "");
    let expected = json!([
        [false, 18.5, 30.5, 90],
        [true, 9, 30.5, 1],
        [false, 16.1, 1, 1]
    ]);
    assert_eq!(
        columns(&fixes, &["/valid", "/speed_kmh", "/altitude_m", "/heading"]),
        expected
    );
    assert!(
        refused.contains("maybe") && refused.contains("furlongs"),
        "{refused}"
    );
}

#[test]
fn a_date_and_a_time_may_be_bare_digits() {
    for (cells, options) in [
        ("20260301,80005", ""),
        ("010326,080005.00", "--date-order dmy"),
        ("03012026,080005", "--date-order mdy"),
        ("26/03/01,08:00:05", "--date-order ymd"),
    ] {
        let (fixes, _) = import(format!("date,time,lat,lon\n{cells},1,2\n"), options);
        assert_eq!(
            columns(&fixes, &["/time"]),
            json!([["2026-03-01T08:00:05Z"]]),
            "{cells}"
        );
    }
    let depot = Depot::new("");
    depot.write("log.csv", "date,time,lat,lon\n260325,080005,1,2\n");
    assert!(
        depot
            .fails("import log.csv --device x --time-zone UTC", 1)
            .contains("--date-order ymd")
    );
}

#[test]
fn gga_sentences_take_their_dates_from_the_nearest_zda() {
    let gga = |time: &str| format!("$GNGGA,{time},4630.000,N,00854.000,E,1,08,1.0,410.0,M\n");
    let zda = |time: &str, day: u8| format!("$GNZDA,{time},{day:02},03,2026,,\n");
    // The logger is off from the 2nd to the 5th.
    let log = [
        "$GNZDA,,,,,,\n".to_owned(),
        zda("235959", 1),
        gga("235959"),
        gga("000001"),
        gga("080000"),
        zda("080001", 5),
        gga("080002"),
    ];
    let (fixes, _) = import(log.concat(), "");
    let times = ["01T23:59:59", "02T00:00:01", "05T08:00:00", "05T08:00:02"];
    assert_eq!(
        columns(&fixes, &["/time"]),
        json!(times.map(|time| [format!("2026-03-{time}Z")]))
    );
}

#[test]
fn commas_in_traccars_download_never_shift_a_value() {
    let header =
        "id,serverTime,fixTime,latitude,longitude,address,accuracy,alarm,ignition,result,rpm\n";
    let rows = [
        "Via Roma,Firenze,0.0,sos,powerCut,true,,900",
        "1, High St, Town,0.0,,true,,",
        ",0.0,,true,OK, done,900",
        "Main St,12,0.0,,true,,",
        "Main St,12,0.0,sos,true,,",
        ",0.0,sos,Bob,OK,done,900",
    ];
    let rows = (0..)
        .zip(rows)
        .map(|(second, rest)| format!("1,0,177235200{second},1,2,{rest}\n"));
    let (fixes, refused) = import(header.to_owned() + &rows.collect::<String>(), "");
    let names = ["address", "accuracy", "alarm", "ignition", "result", "rpm"]
        .map(|name| format!("/attributes/{name}"));
    let expected = json!([
        ["Via Roma,Firenze", 0, "sos,powerCut", true, null, 900],
        ["1, High St, Town", 0, null, true, null, null],
        [null, 0, null, true, "OK, done", 900],
    ]);
    assert_eq!(
        columns(&fixes, &names.each_ref().map(String::as_str)),
        expected
    );
    let (spaced, _) = import(
        "time, lat, lon, address, speed_kmh, heading\n1772352000, 1, 2, Main St, 50, 90,\n",
        "",
    );
    assert_eq!(
        columns(&spaced, &["/speed_kmh", "/heading"]),
        json!([[50, 90]])
    );
    assert!(
        refused.contains("line 5: the row has more cells"),
        "{refused}"
    );
}

#[test]
fn xml_is_read_in_the_encoding_that_it_declares() {
    let gpx = |encoding: &str, text: &[u8]| {
        let start = format!(
            "<?xml version=\"1.0\" encoding=\"{encoding}\"?>\n<gpx><trk><trkseg><trkpt lat=\"1\" lon=\"2\"><time>2026-03-01T08:00:00Z</time><name>"
        );
        [
            start.as_bytes(),
            text,
            b"</name></trkpt></trkseg></trk></gpx>",
        ]
        .concat()
    };
    let utf_16 = String::from_utf8(gpx("UTF-16", "Café".as_bytes())).unwrap();
    let utf_16 = [0xfeff]
        .into_iter()
        .chain(utf_16.encode_utf16())
        .flat_map(u16::to_be_bytes);
    for (file, name) in [
        (gpx("ISO-8859-1", b"Caf\xe9"), "Café"),
        (gpx("windows-1251", b"\xc4\xee\xec"), "Дом"),
        (gpx("utf-16", "Café".as_bytes()), "Café"),
        (utf_16.collect(), "Café"),
    ] {
        assert_eq!(import(file, "").0[0]["attributes"]["name"], name);
    }
    let depot = Depot::new("");
    depot.write("zones.kml", b"<?xml version=\"1.0\" encoding=\"latin1\"?><kml><Placemark><name>D\xe9p\xf4t</name><Point><coordinates>2,1</coordinates></Point></Placemark></kml>");
    depot.run("zones import zones.kml --radius 50");
    assert!(depot.run("zones list").contains("Dépôt"));
}

#[test]
fn an_id_that_a_spreadsheet_took_for_a_number_is_read_as_meant_and_a_total_is_no_device() {
    let depot = Depot::new("");
    let ids = [
        "356307042441013.0",
        "\"356,307,042,441,013\"",
        "356 307 042 441 013",
        "\"356.307.042.441.013,00\"",
        "192.168.100.200",
    ];
    depot.write(
        "register.csv",
        format!(
            "imei,model\n{}",
            ids.map(|id| format!("{id},FMB920\n")).concat()
        ),
    );
    depot.run("devices import register.csv");
    depot.write(
        "fixes.csv",
        format!("imei,time,lat,lon\n{},1772352000,1,2\n", ids[0]),
    );
    depot.run("import fixes.csv");
    for (rows, cause) in [
        (
            "(15 digits),(text)\n1,a",
            "line 2: this looks like a row of units",
        ),
        ("1,a\n#N/A,b", "line 3: \"#N/A\" stands for a missing value"),
        ("３５６,a", "not in the digits 0 to 9"),
        (
            "15 digits,text\n1,a",
            "line 2: this looks like a row of units",
        ),
        ("1,a\nTotal devices,1", "looks like a row of totals"),
        ("-,\n1,a", "line 2: this looks like a row of units"),
        (
            "1,a\nTOTAL:,1",
            "line 3: \"TOTAL:\" looks like a row of totals",
        ),
    ] {
        depot.write("register.csv", format!("imei,name\n{rows}\n"));
        assert!(
            depot
                .fails("devices import register.csv", 1)
                .contains(cause),
            "{rows}"
        );
    }
    assert_eq!(
        columns(list(&depot.json("devices list")["devices"]), &["/device"]),
        json!([["192.168.100.200"], [IMEI]])
    );
}

#[test]
fn an_import_past_the_limit_on_devices_says_what_to_do() {
    let depot = Depot::new("devices.limit = 1");
    depot.write(
        "fixes.jsonl",
        lines(&[fix("a", MARCH_MS, 1.0, 1.0), fix("b", MARCH_MS, 1.0, 1.0)]),
    );
    let said = String::from_utf8(depot.attempt("import fixes.jsonl").stdout).unwrap();
    assert!(
        said.contains("raise devices.limit") && !said.contains("dlq"),
        "{said}"
    );
}

#[test]
#[ignore = "reads ../shared"]
fn the_files_from_the_field_are_read_right() {
    let read = |name: &str, options: &str, pointers: &[&str]| {
        let file = std::fs::read(shared(&format!("field/{name}"))).unwrap();
        columns(&import(file, options).0, pointers)
    };
    assert_eq!(
        read("11-hemisphere-columns.csv", "", &["/lat", "/lon"]),
        json!([[-34.501, -58.702], [-34.502, -58.702]])
    );
    assert_eq!(
        read(
            "12-logger-words-and-units.csv",
            "",
            &["/valid", "/speed_kmh"]
        ),
        json!([[false, 0], [true, 32.1], [true, 32.4]])
    );
    assert_eq!(
        read(
            "13-hemisphere-suffix.csv",
            "--date-order ymd",
            &["/time", "/lat", "/lon"]
        ),
        json!([
            ["2026-03-10T08:00:00Z", 44.1, -79.3],
            ["2026-03-10T08:00:01Z", 44.100075, -79.3]
        ])
    );
    assert_eq!(
        read("14-nmea-date-in-zda.nmea", "", &["/time"]),
        json!([
            ["2026-03-10T23:59:58Z"],
            ["2026-03-10T23:59:59Z"],
            ["2026-03-11T00:00:00Z"]
        ])
    );
    assert_eq!(
        read(
            "15-traccar-csv-address.csv",
            "--speed-unit knots",
            &["/attributes/ignition", "/attributes/totalDistance"]
        ),
        json!([[true, 5000], [true, 5556], [true, 6112]])
    );
}
