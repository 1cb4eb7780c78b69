//! No sound message vanishes, and no odd value costs a fix.

use crate::more_trackers::say;
use crate::support::Depot;
use crate::support::frames::{bytes, gt06, jt808, ruptela};
use crate::*;

const CONTENT: &str = "0102030405060708090a0b0c0d0e0f101112131415161718191a1b1c";

fn phone(server: &Server, request: &str, body: &str) {
    assert_eq!(server.http("ingest", request, &[], body).status, 200);
}

#[test]
fn in_every_protocol_an_unknown_message_is_acknowledged_counted_and_kept_and_chatter_is_only_counted()
 {
    let depot = Depot::new("");
    let server = depot.serve();
    let teltonika = bytes("00000000 00000003 070101");
    let checksum = crc::Crc::<u16>::new(&crc::CRC_16_ARC).checksum(&teltonika[8..]);
    let teltonika = [
        support::teltonika::login(IMEI),
        vec![0xff],
        teltonika,
        u32::from(checksum).to_be_bytes().to_vec(),
    ];
    let gt06_messages = [
        gt06(0x01, &format!("0{IMEI}")),
        gt06(0x94, CONTENT),
        gt06(0x77, CONTENT),
    ];
    let queclink = format!(
        "+RESP:GTPNA,060100,{IMEI},,,0001$+RESP:GTNEW,060100,{IMEI},,29.0001,41.0001,,0002$"
    );
    let conversations: [(&str, Vec<u8>, Vec<u8>); 7] = [
        ("teltonika", teltonika.concat(), vec![1, 0, 0, 0, 1]),
        (
            "gt06",
            gt06_messages.concat(),
            [gt06(0x01, ""), gt06(0x77, "")].concat(),
        ),
        (
            "wialon",
            "#L#van;NA\r\n#P#\r\n#XD#1;2;3\r\n".into(),
            "#AL#1\r\n#AP#\r\n#AXD#1\r\n".into(),
        ),
        (
            "h02",
            "*HQ,123,XT,1#*HQ,123,VP1,A,4100.0,N,02900.0,E#".into(),
            "*HQ,123,R12,".into(),
        ),
        (
            "jt808",
            [jt808(2, ""), jt808(0x0210, CONTENT)].concat(),
            [jt808(0x8001, "0000000200"), jt808(0x8001, "0000021000")].concat(),
        ),
        ("queclink", queclink.into(), "+SACK:0001$+SACK:0002$".into()),
        (
            "ruptela",
            [ruptela(IMEI, 16, ""), ruptela(IMEI, 99, CONTENT)].concat(),
            bytes("00027401862d 0002640113bc"),
        ),
    ];
    for (listener, messages, replies) in &conversations {
        assert!(
            say(&server, listener, messages).starts_with(replies),
            "{listener}"
        );
    }
    phone(&server, "GET /?id=van&batt=9", "");
    phone(
        &server,
        "GET /?id=van&latitude=41&longitude=29&token=hush",
        "",
    );
    phone(&server, "POST /?u=a&d=b", r#"{"_type":"lwt","tst":1}"#);
    phone(
        &server,
        "POST /?u=a&d=b",
        r#"{"_type":"transition","lat":41,"lon":29,"tst":1}"#,
    );

    let protocols = conversations
        .iter()
        .map(|(listener, ..)| *listener)
        .chain(["osmand", "owntracks"]);
    let letters = depot.json("dlq show");
    assert_eq!(list(&letters).len(), 9);
    for (protocol, letter) in protocols.zip(list(&letters)) {
        assert_eq!(
            [&letter["protocol"], &letter["reason"]],
            [protocol, "unsupported_message"]
        );
        for name in ["unsupported_messages", "chatter"] {
            assert_eq!(
                server.metric(&format!(
                    "trackyard_{name}_total{{protocol=\"{protocol}\"}}"
                )),
                1.0,
                "{protocol} {name}"
            );
        }
    }
    assert!(!letters.to_string().contains("hush"));
    assert_eq!(
        depot.json("dlq replay"),
        json!({"replayed": 0, "still_refused": 9})
    );
    assert_eq!(depot.json("dlq show"), letters);
}

#[test]
fn a_devices_unknown_messages_are_bounded_across_restarts_until_they_are_purged() {
    let depot = Depot::new("");
    let send = |server: &Server, device: &str, count: usize| {
        let packets = format!("#XD#{}\r\n", "1".repeat(100_000)).repeat(count);
        let replies = say(server, "wialon", format!("#L#{device};NA\r\n{packets}"));
        assert_eq!(replies.len(), 7 + 8 * count);
        list(&depot.json(&format!("dlq list --device {device}"))).len()
    };
    assert_eq!(send(&depot.serve(), "van", 8), 8);
    let server = depot.serve();
    assert_eq!(send(&server, "van", 5), 10);
    assert_eq!(server.metric("trackyard_unsupported_dropped_total"), 3.0);
    assert_eq!(send(&server, "bus", 1), 1);
    depot.run("erase --device van --yes");
    assert_eq!(send(&server, "van", 11), 10);
}

#[test]
fn unknown_messages_never_take_the_room_that_would_have_fixes_refused() {
    let depot = Depot::new("dlq.limit = '4KiB'");
    let server = depot.serve();
    let mut wire = server.connect("wialon");
    wire.exchange(b"#L#van;NA\r\n", 7).unwrap();
    for _ in 0..50 {
        wire.exchange(format!("#XD#{CONTENT}\r\n").as_bytes(), 8)
            .unwrap();
    }
    assert!((1..10).contains(&list(&depot.json("dlq list")).len()));
    assert_eq!(
        wire.exchange(b"#SD#nonsense\r\n", 8).unwrap(),
        b"#ASD#1\r\n"
    );
}

#[test]
fn a_wialon_login_with_a_version_and_no_checksum_is_its_devices_own() {
    let depot = Depot::new("");
    let server = depot.serve();
    let record = "#D#010326;080000;4100.0000;N;02900.0000;E;1;2;3;4;NA;NA;NA;NA,1.5,,NA;NA;t:2:NA,ign:3:On\r\n";
    for login in ["2.0;a;NA", "2.0;b", "1.1;c;secret"] {
        assert_eq!(
            say(&server, "wialon", format!("#L#{login}\r\n{record}")),
            b"#AL#1\r\n#AD#1\r\n"
        );
    }
    assert_eq!(say(&server, "wialon", "#L#2.0;NA;NA\r\n"), b"#AL#0\r\n");
    server.settle();
    let outline = |fix: &Value| json!([fix["device"], fix["attributes"]]);
    let stored: Vec<_> = depot.export("").iter().map(outline).collect();
    assert_eq!(
        stored,
        ["a", "b", "c"].map(|id| json!([id, {"ignition": true, "adc2": 1.5}]))
    );
}

#[test]
fn a_picture_costs_no_fix_a_word_is_a_flag_and_a_letter_quotes_its_value() {
    let depot = Depot::new("");
    let server = depot.serve();
    let location = json!({"_type": "location", "tid": "a", "lat": 41, "lon": 29, "tst": MARCH_MS / 1000, "batt": 9, "image": "A".repeat(40_000)});
    phone(&server, "POST /", &location.to_string());
    phone(
        &server,
        "GET /?id=b&lat=41&lon=29&ignition=OFF&charge=Yes",
        "",
    );
    let app = json!({"device_id": "c", "location": {"coords": {"latitude": 41, "longitude": 29}, "extras": {"ignition": "on"}}});
    phone(&server, "POST /", &app.to_string());
    server.settle();
    let stored: Vec<_> = depot
        .export("")
        .iter()
        .map(|fix| fix["attributes"].clone())
        .collect();
    let expected = [
        json!({"battery_percent": 9, "omitted": "image"}),
        json!({"ignition": false, "charging": true}),
        json!({"ignition": true}),
    ];
    assert_eq!(stored, expected);

    phone(&server, "GET /?id=b&lat=%7B48.1%7D&lon=29", "");
    phone(&server, "GET /?id=b&lat=48&lon=29&timestamp=noon", "");
    phone(
        &server,
        "POST /",
        &with(location, json!({"lon": [29], "image": ""})).to_string(),
    );
    say(
        &server,
        "wialon",
        "#L#d;NA\r\n#SD#010326;080000;41x;N;02900.0;E;1;2;3;4\r\n",
    );
    let letters = depot.json("dlq list");
    let messages: Vec<_> = list(&letters)
        .iter()
        .map(|letter| letter["message"].clone())
        .collect();
    let expected = ["lat={48.1}", "timestamp=noon", "lon=[29]", "lat=41x;N"];
    assert_eq!(
        messages,
        expected.map(|value| format!("{value} is unreadable"))
    );
}
