//! The log book and the report by day: their sums, and the files that people get.

use std::collections::BTreeMap;
use std::process::Command;

use calamine::{Data, Reader, Xlsx};

use crate::support::Depot;
use crate::*;

const TRACKERS: [&str; 3] = ["a", "b", "c"];
const WEEK: &str = "from=2026-03-01&to=2026-03-08";

/// Drives, waits, ferries and sleeps of up to two days, with drivers who come and go.
fn some_days(random: &mut fastrand::Rng, device: &str) -> Vec<Value> {
    let mut fixes = Vec::new();
    let mut time_ms = MARCH_MS;
    let mut lon = 29.0;
    while time_ms < MARCH_MS + 4 * DAY_MS {
        let step = random.choice([0.0, 0.004, 0.004, -0.007]).unwrap();
        let attributes =
            json!({"ignition": random.u8(..5) > 0, "driver": random.choice(["0", "k1", "k2"])});
        for _ in 0..random.usize(3..150) {
            time_ms += random.i64(20_000..90_000);
            lon += step + random.f64() / 1e4;
            let mut fix = fix(device, time_ms, 41.0, lon);
            fix["attributes"] = attributes.clone();
            fixes.push(fix);
        }
        let sleeps_ms = [
            0,
            0,
            0,
            0,
            0,
            0,
            HOUR_MS / 2,
            HOUR_MS / 2,
            3 * HOUR_MS,
            30 * HOUR_MS,
        ];
        time_ms += random.choice(sleeps_ms).unwrap();
        lon += random.choice([0.0, 0.005, 0.1]).unwrap();
    }
    fixes
}

fn sums(rows: &[Value], by: &str, key: &str) -> BTreeMap<String, u64> {
    let mut sums = BTreeMap::new();
    for row in rows {
        *sums
            .entry(row[by].as_str().unwrap().to_owned())
            .or_default() += row[key].as_u64().unwrap();
    }
    sums.retain(|_, sum| *sum > 0);
    sums
}

impl Server {
    fn rows(&self, target: &str, key: &str) -> Vec<Value> {
        let answer = self.get(&format!("/api/v1/{target}"));
        assert_eq!(answer.header("x-complete"), Some("true"), "{target}");
        list(&answer.json()[key]).to_vec()
    }
}

/// Sends the fixes in any order, some twice, with views and files made in between.
fn send_in_disorder(depot: &Depot, server: &Server, fixes: &[Value], random: &mut fastrand::Rng) {
    let mut sent = fixes.to_vec();
    sent.extend(random.choose_multiple(fixes, 300).into_iter().cloned());
    match random.u8(..3) {
        0 => sent.reverse(),
        1 => sent.rotate_left(random.usize(..fixes.len())),
        _ => random.shuffle(&mut sent),
    }
    for part in sent.chunks(random.usize(500..1500)) {
        depot.write("part.jsonl", lines(part));
        depot.run("import part.jsonl");
        match random.u8(..3) {
            0 => _ = depot.run("compact"),
            1 => _ = server.get(&format!("/api/v1/logbook?{WEEK}")),
            _ => _ = server.get(&format!("/api/v1/reports/fleet?{WEEK}")),
        }
    }
}

#[test]
fn any_order_gives_one_log_book_and_every_sum_holds_over_any_swaps() {
    const FIGURES: [&str; 8] = [
        "fixes",
        "distance_m",
        "trips",
        "driving_seconds",
        "gap_m",
        "carried_m",
        "engine_seconds",
        "idle_seconds",
    ];
    for seed in 0..6 {
        let mut random = fastrand::Rng::with_seed(seed);
        let fixes = TRACKERS
            .map(|device| some_days(&mut random, device))
            .concat();
        let depots = [(); 2].map(|()| Depot::new("time_zone = 'Asia/Kolkata'\ncache.ttl = '1h'"));
        let [in_order, server] = depots.each_ref().map(Depot::serve);
        depots[0].write("all.jsonl", lines(&fixes));
        depots[0].run("import all.jsonl");
        send_in_disorder(&depots[1], &server, &fixes, &mut random);
        let report = |period: &str| server.rows(&format!("reports/fleet?{period}"), "devices");
        let by_tracker = report(WEEK);

        let mut swap_ms = MARCH_MS;
        let mut swaps = String::from("vehicle,tracker,from\n");
        for _ in 0..8 {
            swap_ms += random.i64(1..14 * HOUR_MS);
            let vehicle = random.choice(["Bus", "Van"]).unwrap();
            let tracker = random.choice(TRACKERS).unwrap();
            swaps += &format!(
                "{vehicle},{tracker},{}\n",
                jiff::Timestamp::from_millisecond(swap_ms).unwrap()
            );
        }
        for depot in &depots {
            depot.write("swaps.csv", &swaps);
            depot.run("vehicles import swaps.csv");
        }
        let logbook = server.rows(&format!("logbook?{WEEK}"), "trips");
        assert_eq!(
            logbook,
            in_order.rows(&format!("logbook?{WEEK}"), "trips"),
            "seed {seed}"
        );
        assert!(logbook.len() > 10 && logbook.iter().all(|trip| trip["distance_m"] != 0));

        let days = (1..=8).map(|day| format!("date=2026-03-0{day}"));
        let week = report(WEEK);
        let each_day: Vec<_> = days.clone().flat_map(|day| report(&day)).collect();
        let by_day = server.rows(&format!("reports/fleet?{WEEK}&by=day"), "days");
        for key in FIGURES {
            let case = format!("seed {seed}, {key}");
            assert_eq!(
                sums(&week, "device", key),
                sums(&by_tracker, "device", key),
                "{case}"
            );
            assert_eq!(
                sums(&week, "vehicle", key),
                sums(&each_day, "vehicle", key),
                "{case}"
            );
            assert_eq!(
                sums(&week, "vehicle", key),
                sums(&by_day, "vehicle", key),
                "{case}"
            );
        }
        let daily_logbooks: Vec<_> = days
            .flat_map(|day| server.rows(&format!("logbook?{day}"), "trips"))
            .collect();
        for trips in [&logbook, &daily_logbooks] {
            assert_eq!(
                sums(trips, "vehicle", "distance_m"),
                sums(&week, "vehicle", "distance_m")
            );
            let begun = trips
                .iter()
                .filter(|trip| trip["began_earlier"] == false)
                .count() as u64;
            assert_eq!(
                begun,
                sums(&week, "vehicle", "trips").values().sum::<u64>(),
                "seed {seed}"
            );
        }
        for (tracker, gap_m) in sums(&by_tracker, "device", "gap_m") {
            let trips = server
                .get(&format!("/api/v1/devices/{tracker}/trips?{WEEK}"))
                .json();
            assert_eq!(trips["gap_m"], gap_m, "seed {seed}, {tracker}");
        }
    }
}

#[test]
fn a_gap_is_counted_from_a_position_weeks_before_and_follows_a_late_one() {
    let depot = Depot::new("cache.ttl = '1h'");
    let server = depot.serve();
    let mut fixes = Vec::new();
    // Enough of them to be looked for together, and one that is not found that way.
    for (number, days_asleep) in (0..80).map(|number| (number, if number == 0 { 45 } else { 3 })) {
        let id = format!("{number:02}");
        fixes.push(fix(&id, MARCH_MS - days_asleep * DAY_MS, 40.0, 29.0));
        fixes.extend(drive(&id, MARCH_MS, 5));
    }
    server.store(&fixes);
    let gaps = || {
        let rows = server.rows("reports/fleet?date=2026-03-01", "devices");
        rows.iter()
            .map(|row| row["gap_m"].as_u64().unwrap())
            .collect::<Vec<_>>()
    };
    assert_eq!(gaps(), [111_195; 80]);
    server.store(&[fix("00", MARCH_MS - 20 * DAY_MS, 40.99, 29.0)]);
    assert_eq!(gaps()[..2], [1112, 111_195]);
    let trip = &server.rows("logbook?date=2026-03-01&vehicle=00", "trips")[0];
    assert_eq!(trip["from"], "40.99000, 29.00000");
    depot.run("erase --device 00 --to 2026-02-28 --yes");
    assert_eq!(gaps()[..2], [0, 111_195]);
}

fn depot_with_a_trip(settings: &str) -> Depot {
    let depot = Depot::new(&format!("time_zone = 'Europe/Rome'\n{settings}"));
    let mut fixes = drive("007", MARCH_MS + 750, 11);
    fixes[10]["attributes"] = json!({"driver": "k", "odometer_m": 2_656_224});
    depot.write(
        "fixes.jsonl",
        lines(&[fixes, drive(IMEI, MARCH_MS, 3)].concat()),
    );
    for line in [
        "import fixes.jsonl",
        "vehicles add =1+1 --group North --field plate=0123",
        "vehicles assign =1+1 --tracker 007 --from 2026-03-01",
        "drivers set k --name Şirin",
    ] {
        depot.run(line);
    }
    depot
}

#[test]
fn people_get_local_times_and_their_own_units() {
    let depot = depot_with_a_trip("units = 'miles'");
    assert_eq!(
        depot.run("logbook --month 2026-03 --group North --format csv"),
        "\u{feff}vehicle,group,plate,driver,start,end,from,to,distance_miles,driving,idle,odometer_miles,note,tracker,complete\n\
         '=1+1,North,0123,Şirin,2026-03-01 09:00:00,2026-03-01 09:10:00,\"41.00000, 29.00000\",\"41.00000, 29.10000\",\
         5.215,0:10:00,0:00:00,1650.501,,007,true\n"
    );
    for command in [
        "logbook --vehicle =1+1",
        "report --group North",
        "report --by day --vehicle 007",
        "trips =1+1",
    ] {
        let table = depot.run(&format!("{command} --from 2026-03-01 --to 2026-03-01"));
        assert!(
            table.contains("5.2 miles") && !table.contains("km"),
            "{table}"
        );
    }
    let trip = depot.json("logbook --month 2026-03 --group North")["trips"][0].take();
    assert_eq!(
        [&trip["distance_m"], &trip["odometer_m"]],
        [8392, 2_656_224]
    );
    assert!(
        depot
            .run("report --month 2026-03 --format csv")
            .contains(",8392,")
    );
    assert!(
        depot
            .fails("logbook --vehicle nobody", 1)
            .contains("nobody")
    );
}

#[test]
fn a_workbook_keeps_ids_and_names_as_text() {
    let depot = depot_with_a_trip("");
    let server = depot.serve();
    for target in ["logbook?", "reports/fleet?", "reports/fleet?by=day&"] {
        let answer = server.get(&format!("/api/v1/{target}date=2026-03-01&format=xlsx"));
        let mut workbook = Xlsx::new(std::io::Cursor::new(answer.body)).unwrap();
        let sheet = workbook.worksheet_range_at(0).unwrap().unwrap();
        let cells: Vec<_> = sheet.used_cells().map(|(.., cell)| cell).collect();
        for text in ["=1+1", "007", "0123", IMEI] {
            assert!(
                cells.contains(&&Data::String(text.to_owned())),
                "{target}: {text}"
            );
        }
        assert!(cells.contains(&&Data::Float(8.392)), "{target}");
    }
}

#[test]
fn a_log_book_says_when_fixes_are_on_their_way() {
    let depot = depot_with_a_trip("");
    let server = depot.serve();
    depot.run("lanes pause backfill");
    server.offer(&drive("007", MARCH_MS + HOUR_MS, 5));
    let answer = server.get("/api/v1/logbook?date=2026-03-01");
    assert_eq!(answer.header("x-complete"), Some("false"));
    let book = answer.json();
    let flags = [
        &book["complete"],
        &book["trips"][0]["complete"],
        &book["trips"][1]["complete"],
    ];
    assert_eq!(flags, [false, true, false]);
    assert!(
        depot
            .run("logbook --date 2026-03-01")
            .contains("incomplete")
    );
    assert!(
        depot
            .fails("logbook --date 2026-03-01 --output book.xlsx", 0)
            .contains("incomplete")
    );
}

#[test]
#[ignore = "needs LibreOffice"]
fn libreoffice_shows_ids_and_times_intact() {
    let depot = depot_with_a_trip("");
    depot.run("logbook --month 2026-03 --output book.xlsx");
    let folder = depot.folder.path();
    let converted = Command::new("soffice")
        .arg(format!(
            "-env:UserInstallation=file://{}/profile",
            folder.display()
        ))
        // Commas, double quotes, UTF-8, and each cell as it is shown.
        .args([
            "--headless",
            "--convert-to",
            "csv:Text - txt - csv (StarCalc):44,34,76,1,,0,false,true,true",
            "book.xlsx",
        ])
        .current_dir(folder)
        .output()
        .unwrap();
    assert!(converted.status.success(), "{converted:?}");
    let shown = std::fs::read_to_string(folder.join("book.csv")).unwrap();
    let rows: Vec<_> = shown.lines().collect();
    assert!(rows[1].starts_with(IMEI), "{shown}");
    assert_eq!(
        rows[2],
        "=1+1,North,0123,Şirin,2026-03-01 09:00:00,2026-03-01 09:10:00,\"41.00000, 29.00000\",\"41.00000, 29.10000\",\
         8.4,00:10:00,00:00:00,2656.2,,007,TRUE"
    );
}

#[test]
fn a_trip_has_its_idling_from_before_midnight_and_no_place_from_another_vehicle() {
    let depot = Depot::new("");
    let start_ms = MARCH_MS + 16 * HOUR_MS + 300_000;
    let warming_up = (1..=35).map(|minutes| fix("a", start_ms - minutes * 60_000, 41.0, 29.0));
    let mut fixes: Vec<_> = warming_up.chain(drive("a", start_ms, 5)).collect();
    fixes
        .iter_mut()
        .for_each(|fix| fix["attributes"] = json!({"ignition": true}));
    fixes.push(fix("b", MARCH_MS, 41.01, 29.0));
    fixes.extend(drive("b", MARCH_MS + DAY_MS, 5));
    depot.write("fixes.jsonl", lines(&fixes));
    depot.run("import fixes.jsonl");
    let trip = |vehicle: &str| {
        depot.json(&format!("logbook --month 2026-03 --vehicle {vehicle}"))["trips"][0].take()
    };
    assert_eq!(trip("a")["idle_seconds"], 35 * 60);
    assert_eq!(trip("b")["from"], "41.01000, 29.00000");
    depot.run("vehicles add Bus");
    depot.run("vehicles assign Bus --tracker b --from 2026-03-02");
    assert_eq!(trip("Bus")["from"], "41.00000, 29.00000");
}

#[test]
fn earlier_damage_counts_only_if_it_may_hide_where_a_tracker_slept() {
    let depot = Depot::new("");
    let days = [("a", -9), ("a", 0), ("b", -9), ("b", -5), ("b", 0)];
    depot.write(
        "fixes.jsonl",
        lines(
            &days
                .map(|(id, day)| drive(id, MARCH_MS + day * DAY_MS, 5))
                .concat(),
        ),
    );
    depot.run("import fixes.jsonl");
    std::fs::remove_file(&depot.segments()[0]).unwrap();
    let server = depot.serve();
    for (vehicle, complete) in [("a", "false"), ("b", "true"), ("", "false")] {
        let answer = server.get(&format!(
            "/api/v1/logbook?month=2026-03&vehicle={vehicle}&format=csv"
        ));
        assert_eq!(answer.header("x-complete"), Some(complete), "{vehicle}");
        assert!(answer.text().lines().nth(1).unwrap().ends_with(complete));
    }
}
