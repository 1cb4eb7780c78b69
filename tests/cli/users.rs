//! Users, their passwords and their sessions.

use std::io::Write;
use std::net::{Ipv4Addr, SocketAddr};

use socket2::{Domain, Socket, Type};

use crate::support::people::{Caller, JSON, PASSWORD};
use crate::support::{Depot, Wire, files_under, wait_until};
use crate::*;

fn depot_with_ada(settings: &str) -> (Depot, Server) {
    let depot = Depot::new(settings);
    depot.add_user("Ada --role admin");
    let server = depot.serve();
    (depot, server)
}

#[test]
fn a_session_is_a_guarded_cookie_that_outlives_a_crash_and_leaves_no_secret_on_disk() {
    let (depot, server) = depot_with_ada("web.require_token = true");
    let answer = server.offer_password(" ada", PASSWORD, "X: none");
    let cookie = answer.set_cookie("trackyard_session");
    assert!(
        cookie.ends_with("; Path=/; Max-Age=1209600; HttpOnly; SameSite=Strict"),
        "{cookie}"
    );
    let ada = Caller(answer.cookie("trackyard_session"));
    drop(server);

    let server = depot.serve();
    let expected =
        json!({"kind": "user", "name": "Ada", "role": "admin", "groups": [], "has_users": true});
    assert_eq!(ada.read(&server, "session"), expected);
    drop(server);
    let stored: Vec<u8> = files_under(&depot.data.join("db"))
        .iter()
        .flat_map(|file| std::fs::read(file).unwrap())
        .collect();
    let holds = |text: &str| memchr::memmem::find(&stored, text.as_bytes()).is_some();
    assert!(holds("$argon2id$"));
    assert!(!holds(PASSWORD) && !holds(ada.0.split_once('=').unwrap().1));
}

#[test]
fn a_session_and_its_stream_end_at_sign_out_removal_a_new_password_or_expiry() {
    let (depot, server) = depot_with_ada("web.require_token = true");
    let set_password =
        |line: &str| assert!(depot.attempt_with_input(line, PASSWORD).status.success());
    let own_change = json!({"current_password": PASSWORD, "new_password": PASSWORD});
    let endings: [&dyn Fn(&Caller); 4] = [
        &|ada| _ = ada.send(&server, "DELETE", "session", Value::Null),
        &|_| set_password("users set ada --password"),
        &|_| {
            _ = server
                .sign_in("ada")
                .send(&server, "PUT", "session/password", own_change.clone())
        },
        &|_| {
            depot.run("users remove ada");
            set_password("users add Ada --role admin");
        },
    ];
    for end in endings {
        let ada = server.sign_in("ada");
        let mut stream = ada.subscribe(&server).unwrap();
        assert!(stream.next().is_some());
        end(&ada);
        assert_eq!(ada.get(&server, "positions").status, 401);
        assert!(stream.next().is_none());
    }

    let ada = server.sign_in("ada");
    let stream = ada.subscribe(&server).unwrap();
    depot.run("users set ada --group north");
    stream.for_each(drop);
    assert_eq!(ada.read(&server, "session")["groups"], json!(["north"]));

    server.stop();
    depot.configure("web.require_token = true\nweb.session_lifetime = '1s'");
    let server = depot.serve();
    let ada = server.sign_in("ada");
    wait_until("the session expires", || {
        ada.get(&server, "positions").status == 401
    });
}

/// From another address of the loopback network.
fn status_from(host: u8, server: &Server, password: &str) -> String {
    let socket = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
    socket
        .bind(&SocketAddr::from((Ipv4Addr::new(127, 0, 0, host), 0)).into())
        .unwrap();
    socket
        .connect(&server.address("web").parse::<SocketAddr>().unwrap().into())
        .unwrap();
    let mut wire = Wire(socket.into());
    let body = json!({"name": "ada", "password": password}).to_string();
    let length = body.len();
    write!(
        wire.0,
        "POST /api/v1/session HTTP/1.0\r\n{JSON}\r\nContent-Length: {length}\r\n\r\n{body}"
    )
    .unwrap();
    String::from_utf8_lossy(&wire.rest()[9..12]).into_owned()
}

#[test]
fn guessing_is_slowed_and_locks_nobody_out() {
    let (_depot, server) = depot_with_ada("web.require_token = true");
    let known_browser = server
        .offer_password("ada", PASSWORD, "X: none")
        .cookie("trackyard_browser");
    let wrong = server.offer_password("ada", "wrong", "X: none");
    assert_eq!(
        wrong.text(),
        server.offer_password("nobody", PASSWORD, "X: none").text()
    );

    // A header of the guesser's own choosing gains them nothing.
    let guess = |number: u8| {
        server.offer_password(
            "ADA",
            "wrong",
            &format!("X-Forwarded-For: 192.0.2.{number}"),
        )
    };
    let refusal = (0..20)
        .map(guess)
        .find(|answer| answer.status != 401)
        .unwrap();
    assert_eq!(refusal.status, 429);
    assert!(refusal.header("retry-after").is_some());
    let forged = format!("{known_browser}00");
    assert_eq!(server.offer_password("ada", PASSWORD, &forged).status, 429);

    assert_eq!(
        server
            .offer_password("ada", PASSWORD, &known_browser)
            .status,
        200
    );
    assert_eq!(status_from(2, &server, PASSWORD), "200");
}

#[test]
fn behind_a_proxy_guesses_count_against_the_address_that_it_adds() {
    let (_depot, server) =
        depot_with_ada("web.require_token = true\nweb.trust_forwarded_for = true");
    let guess = |number: u8| {
        let header = format!("X-Forwarded-For: 198.51.100.{number}, 192.0.2.1");
        server.offer_password("ada", "wrong", &header).status
    };
    assert!((0..20).map(guess).any(|status| status == 429));
    assert_eq!(
        server
            .offer_password("ada", PASSWORD, "X-Forwarded-For: 192.0.2.2")
            .status,
        200
    );
}

#[test]
fn a_write_needs_a_user_on_loopback_too_and_refuses_another_origin() {
    let (depot, server) = depot_with_ada("web.public_url = 'https://fleet.example.org/'");
    assert_eq!(Caller::nobody().read(&server, "session")["kind"], "local");
    let ada = server.sign_in("ada");
    let mut number = 0;
    let mut add_vehicle = |headers: &[&str]| {
        number += 1;
        let headers = [headers, &["Host: localhost:8082"]].concat();
        let body = json!({"name": format!("Van {number}")}).to_string();
        server
            .http("web", "POST /api/v1/vehicles", &headers, body)
            .status
    };
    assert_eq!(add_vehicle(&[JSON]), 401);
    assert_eq!(add_vehicle(&[&ada.0, "Content-Type: text/plain"]), 415);
    for foreign in [
        "Origin: http://localhost:8083",
        "Origin: http://localhost:8082.example.org",
        "Origin: https://fleet.example.org.example.net",
        "Origin: null",
        "Sec-Fetch-Site: same-site",
        "Sec-Fetch-Site: cross-site",
    ] {
        assert_eq!(add_vehicle(&[&ada.0, JSON, foreign]), 403, "{foreign}");
        assert_eq!(
            server.offer_password("ada", PASSWORD, foreign).status,
            403,
            "{foreign}"
        );
    }
    assert_eq!(depot.json("vehicles list")["vehicles"], json!([]));
    for own in [
        "Origin: http://localhost:8082",
        "Origin: https://fleet.example.org",
    ] {
        assert_eq!(add_vehicle(&[&ada.0, JSON, own]), 200, "{own}");
    }
    let behind_a_proxy =
        server.offer_password("ada", PASSWORD, "Origin: https://fleet.example.org");
    assert!(
        behind_a_proxy
            .set_cookie("trackyard_session")
            .ends_with("; Secure")
    );
}

#[test]
fn the_commands_refuse_a_weak_password_and_warn_of_a_clear_network() {
    let depot = Depot::new("listen.web = '0.0.0.0:0'");
    let said = |line: &str, input: &str| {
        let output = depot.attempt_with_input(line, input);
        (
            output.status.success(),
            String::from_utf8(output.stderr).unwrap(),
        )
    };
    for (input, cause) in [
        ("", "standard input"),
        ("short\n", "8 to 256"),
        ("with a\ttab\n", "control"),
    ] {
        let (succeeded, message) = said("users add ada --role admin", input);
        assert!(!succeeded && message.contains(cause), "{message}");
    }
    let (succeeded, message) = said(
        "users add ada --role admin --group nort",
        &format!("{PASSWORD}\r\n"),
    );
    assert!(
        succeeded && message.contains("in clear") && message.contains("\"nort\""),
        "{message}"
    );
    assert!(
        said("users add ADA --role viewer", PASSWORD)
            .1
            .contains("already")
    );
    depot.run("users set ada --all-groups --role dispatcher");
    let users = depot.json("users list");
    assert_eq!(
        (&users["users"][0]["role"], &users["users"][0]["groups"]),
        (&json!("dispatcher"), &json!([]))
    );
    depot.fails("users set ada", 2);
}

#[test]
fn a_restore_revives_no_session() {
    let (mut depot, server) = depot_with_ada("web.require_token = true");
    let ada = server.sign_in("ada");
    depot.run("backup saved");
    drop(server);
    depot.data.set_file_name("second");
    depot.run("restore saved");
    let server = depot.serve();
    assert_eq!(ada.get(&server, "session").status, 401);
    let ada = server.sign_in("ada");
    drop(server);
    assert_eq!(
        ada.read(&depot.serve(), "audit")["entries"][0]["action"],
        "restore"
    );
}
