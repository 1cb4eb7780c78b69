//! Uploads and readers that are large, slow or stalled keep nobody else waiting.

use std::io::{Read, Write};
use std::net::UdpSocket;

use crate::http_ingest::gzip;
use crate::support::teltonika::{Record, datagram, packet};
use crate::support::{Depot, PATIENCE, wait_until};
use crate::*;

#[test]
fn uploads_that_trickle_give_way_to_a_large_message() {
    let depot = Depot::new("connections.message_timeout = '1h'");
    let server = depot.serve();
    let large = packet(
        &(0..250)
            .map(|step| Record::at(now_ms() - step))
            .collect::<Vec<_>>(),
    );
    let stall = |number: usize| {
        let mut tracker = server.tracker(&format!("{number:015}"));
        tracker.0.write_all(&large[..9000]).unwrap();
        tracker
    };
    let mut trickling: Vec<_> = (0..100).map(stall).collect();
    std::thread::scope(|scope| {
        let sender = scope.spawn(|| server.tracker(IMEI).exchange(&large, 4));
        for byte in &large[9000..large.len() - 1] {
            if !sender.is_finished() {
                trickling
                    .iter_mut()
                    .for_each(|upload| _ = upload.0.write_all(&[*byte]));
                std::thread::sleep(std::time::Duration::from_millis(100));
            }
        }
        assert_eq!(sender.join().unwrap().unwrap(), [0, 0, 0, 250]);
    });
}

#[test]
fn a_gzipped_live_fix_and_a_gateways_batch_overtake_large_bodies() {
    let depot = Depot::new("");
    let server = depot.serve();
    let post = |body: &[u8]| {
        server
            .http(
                "ingest",
                "POST /api/v1/fixes",
                &["Content-Encoding: gzip"],
                body,
            )
            .status
    };
    let backlog = gzip(lines(&drive("old", MARCH_MS, 100_000)).as_bytes());
    let gateway: Vec<_> = (0..2000)
        .flat_map(|number| drive(&format!("van-{number}"), now_ms(), 1))
        .collect();
    std::thread::scope(|scope| {
        let uploads: Vec<_> = (0..24)
            .map(|_| scope.spawn(|| assert_eq!(post(&backlog), 200)))
            .collect();
        let finished = || uploads.iter().filter(|upload| upload.is_finished()).count();
        wait_until("the uploads are taking turns", || finished() > 0);
        for live in [&gateway[..1], &gateway] {
            assert_eq!(post(&gzip(lines(live).as_bytes())), 200);
        }
        // Had they queued, at most three would be left.
        assert!(finished() < 20);
    });
}

#[test]
fn a_gzipped_body_that_is_larger_than_it_claims_is_still_read() {
    let depot = Depot::new("");
    let server = depot.serve();
    let members = [drive("van", MARCH_MS, 30_000), drive("bus", MARCH_MS, 1)]
        .map(|fixes| gzip(lines(&fixes).as_bytes()));
    let answer = server.http(
        "ingest",
        "POST /api/v1/fixes",
        &["Content-Encoding: gzip"],
        members.concat(),
    );
    assert_eq!(answer.json()["accepted"], 30_001);
}

#[test]
fn a_phone_and_a_udp_tracker_go_from_a_backlog_to_live_fixes_and_back() {
    let depot = Depot::new("");
    let server = depot.serve();
    let mut phone = server.connect("ingest");
    let udp = UdpSocket::bind("127.0.0.1:0").unwrap();
    udp.connect(server.address("teltonika")).unwrap();
    udp.set_read_timeout(Some(PATIENCE)).unwrap();
    for time in [
        MARCH_MS,
        MARCH_MS + 1000,
        now_ms(),
        MARCH_MS + 2000,
        now_ms() + 1000,
    ] {
        write!(
            phone.0,
            "GET /?id=phone&lat=1&lon=1&timestamp={time} HTTP/1.1\r\nHost: depot\r\n\r\n"
        )
        .unwrap();
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") {
            head.extend(phone.exchange(&[], 1).unwrap());
        }
        assert!(head.starts_with(b"HTTP/1.1 200"));
        udp.send(&datagram(IMEI, 7, &[Record::at(time)])).unwrap();
        assert_eq!(udp.recv(&mut [0; 16]).unwrap(), 7);
    }
    let entered = ["live", "backfill"]
        .map(|lane| server.metric(&format!("trackyard_lane_in_total{{lane=\"{lane}\"}}")));
    assert_eq!(entered, [4.0, 6.0]);
}

#[test]
fn stalled_readers_lose_their_answers_to_one_who_reads() {
    let depot = Depot::new("breaker.latency = '1h'");
    let wide = |step: i64| {
        let mut wide = fix("van", MARCH_MS + step * 1000, 41.0, 29.0);
        wide["attributes"] = json!({"note": format!("{step:0400}")});
        wide
    };
    depot.write(
        "fixes.jsonl",
        lines(&(0..30_000).map(wide).collect::<Vec<_>>()),
    );
    depot.run("import fixes.jsonl");
    let server = depot.serve();
    let target = |number: i64| format!("/api/v1/devices/van/route?from={}", MARCH_MS - number);
    let stall = |number: i64| {
        let mut reader = server.connect("web");
        reader
            .exchange(
                format!("GET {} HTTP/1.0\r\n\r\n", target(number)).as_bytes(),
                12,
            )
            .unwrap();
        reader
    };
    let mut stalled: Vec<_> = (1..=3).map(stall).collect();
    let whole = server.get(&target(0));
    assert_eq!(list(&whole.json()["fixes"]).len(), 30_000);
    wait_until("an answer is taken away", || {
        std::thread::sleep(std::time::Duration::from_secs(1));
        server.get(&target(0)).status == 200
            && server.metric("trackyard_answers_broken_off_total") > 0.0
    });
    let mut part = Vec::new();
    _ = stalled[0].0.read_to_end(&mut part);
    assert!(part.len() < whole.body.len());
}

#[test]
fn stalled_readers_of_a_long_list_keep_no_other_waiting() {
    const DEVICES: usize = 30_000;
    let depot = Depot::new("");
    let server = depot.serve();
    let rows = (0..DEVICES).map(|number| format!("{number:015},Van {number}\n"));
    depot.write(
        "fleet.csv",
        format!("device,name\n{}", String::from_iter(rows)),
    );
    depot.run("devices import fleet.csv");
    let stall = |_| {
        let mut reader = server.connect("web");
        let request = b"GET /api/v1/devices HTTP/1.1\r\nHost: localhost\r\n\r\n";
        assert_eq!(reader.exchange(request, 12).unwrap(), b"HTTP/1.1 200");
        reader
    };
    let _stalled = Vec::from_iter((0..3).map(stall));
    let listed = server.get("/api/v1/devices").json();
    assert_eq!(list(&listed["devices"]).len(), DEVICES);
    // Nearly all of this list's chunks are empty.
    assert!(server.tracker(IMEI).send(&[Record::at(now_ms())]));
    let shown = server.get("/api/v1/positions").json();
    assert_eq!(list(&shown["positions"]).len(), 1);
}

#[test]
fn stalled_small_bodies_do_not_shut_out_a_live_batch() {
    let depot = Depot::new("");
    let server = depot.serve();
    let stall = |_| {
        let mut upload = server.connect("ingest");
        write!(
            upload.0,
            "POST /api/v1/fixes HTTP/1.0\r\nContent-Length: 260000\r\n\r\n{}",
            " ".repeat(255_000)
        )
        .unwrap();
        upload
    };
    let _stalled: Vec<_> = (0..80).map(stall).collect();
    server.store(
        &(0..3000)
            .flat_map(|number| drive(&format!("van-{number}"), now_ms(), 1))
            .collect::<Vec<_>>(),
    );
}
