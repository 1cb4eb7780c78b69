//! A depot's token, its settings and HTTPS, and what each mistake in them says.

use super::*;
use crate::support::people::Caller;

#[test]
fn only_a_depots_token_forwards_and_it_opens_nothing_else() {
    let office = Office::new("web.require_token = true");
    assert!(
        office
            .depot
            .fails("token create --scope depot", 1)
            .contains("name")
    );
    assert!(
        office
            .depot
            .fails("token create --scope depot --name 007", 1)
            .contains("letter")
    );
    let of_depot = office.depot.token("--scope depot --name north");
    let of_phone = office.depot.token("--scope ingest");
    let head = office.depot.serve();
    let post = |path: &str, caller: &Caller, body: &[u8]| {
        head.http(
            "ingest",
            &format!("POST /api/v1/{path}"),
            &[&caller.0],
            body,
        )
        .status
    };
    assert_eq!(post("forward", &Caller::nobody(), b""), 401);
    assert_eq!(post("forward", &of_phone, b""), 403);
    assert_eq!(
        post(
            "fixes",
            &of_depot,
            lines(&drive("bus", MARCH_MS, 1)).as_bytes()
        ),
        403
    );
    assert_eq!(of_depot.get(&head, "positions").status, 403);
    let bomb = zstd::encode_all(&vec![0; 80 << 20][..], 1).unwrap();
    let deep = zstd::encode_all(
        &[&b"\x81\xa8delivery\x81\xa1x"[..], &[0x91; 100_000]].concat()[..],
        1,
    )
    .unwrap();
    for body in [&b"{}"[..], &bomb, &deep] {
        assert_eq!(post("forward", &of_depot, body), 400);
    }
}

#[test]
fn https_works_and_each_mistake_in_reaching_head_office_is_named_without_the_secret() {
    let office = Office::new(
        "tls = { certificate = 'fullchain.pem', key = 'key.pem', listeners = ['ingest'] }",
    );
    office.depot.run("tls self-signed");
    let plain = office.invite("north");
    let token = plain.split('\'').nth(3).unwrap();
    let secure = plain.replace("http:", "https:");
    let certificate = office.depot.folder.path().join("fullchain.pem");
    let trusting = format!(
        "{secure}forward.office.ca_file = '{}'\n",
        certificate.display()
    );
    let head = office.depot.serve();
    let own_port = free_port();
    let north = Depot::new("");
    let own_token = north.run("token create --scope depot --name north");
    let to_itself = format!(
        "listen.ingest = '127.0.0.1:{own_port}'\nforward.office = {{ url = 'http://127.0.0.1:{own_port}', token = '{}' }}",
        own_token.trim()
    );
    for (settings, cause) in [
        (secure.clone(), "certificate"),
        (trusting.replace(token, "tky_wrong"), "depot scope"),
        (
            plain.replace(&format!("127.0.0.1:{}", office.port), &head.address("web")),
            "ingest listener",
        ),
        (to_itself, "this very server"),
    ] {
        north.configure(&settings);
        let depot = north.serve();
        wait_until(cause, || {
            depot.status()["forward"]["office"]["error"]
                .as_str()
                .is_some_and(|error| error.contains(cause))
        });
        assert!(!depot.status().to_string().contains(token));
    }
    north.configure(&trusting);
    send(&drive("bus", MARCH_MS, 2), &north.serve(), &head);
    assert_eq!(times_of(&office.depot, "bus"), [0, 1]);
    north.run("backup copy");
    let listing = std::fs::read_to_string(north.folder.path().join("copy/backup.json")).unwrap();
    for shown in [
        north.run("config show"),
        north.run("config show --json"),
        listing,
    ] {
        assert!(!shown.contains(token), "{shown}");
    }
}

#[test]
fn a_wrong_destination_is_refused_with_its_cause() {
    for (settings, cause) in [
        ("url = 'https://office.example.org'", "`token` is missing"),
        (
            "url = 'https://ada:hunter2@office.example.org', token = 'x'",
            "no user",
        ),
        ("url = 'ftp://office.example.org'", "not with http"),
        (
            "url = 's3://fleet/lake', depot = 'north'",
            "`access_key` is missing",
        ),
        (
            "url = 'file:///media/usb', depot = '7'",
            "begins with a letter",
        ),
        ("url = 'file://usb/lake', depot = 'north'", "whole path"),
        (
            "url = 'file:///media/usb', depot = 'north', token = 'x'",
            "takes no `token`",
        ),
        (
            "url = 'http://localhost', token = 'x', bandwidth = '10B'",
            "at least",
        ),
    ] {
        let refusal =
            Depot::new(&format!("forward.far = {{ {settings} }}")).fails("config check", 1);
        assert!(
            refusal.contains(cause) && refusal.contains("[forward.far]"),
            "{refusal}"
        );
        assert!(!refusal.contains("hunter2"));
    }
}
