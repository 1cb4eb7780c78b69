//! HTTPS, as curl sees it.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use crate::support::people::{JSON, PASSWORD};
use crate::support::{Depot, wait_until};
use crate::*;

const FILES: &str = "tls.certificate = 'fullchain.pem'\ntls.key = 'key.pem'";

/// Trusts `certificate` alone. None unless it got a successful answer.
fn curl(depot: &Depot, certificate: &str, url: &str, options: &[&str]) -> Option<String> {
    let output = Command::new("curl")
        .current_dir(&depot.folder)
        .args([
            "--silent",
            "--fail",
            "--max-time",
            "60",
            "--noproxy",
            "*",
            "--cacert",
            certificate,
            url,
        ])
        .args(options)
        .output()
        .unwrap();
    output
        .status
        .success()
        .then(|| String::from_utf8(output.stdout).unwrap())
}

#[test]
fn a_changed_certificate_is_served_without_a_restart_and_a_broken_one_is_not() {
    let depot = Depot::new(FILES);
    let file = |name: &str| depot.folder.path().join(name);
    assert!(
        depot
            .fails("serve", 1)
            .contains("fullchain.pem (tls.certificate)")
    );
    depot.run("tls self-signed");
    assert_eq!(
        fs::metadata(file("key.pem")).unwrap().permissions().mode() & 0o077,
        0
    );
    assert!(depot.fails("tls self-signed", 1).contains("--replace"));
    fs::copy(file("fullchain.pem"), file("first.pem")).unwrap();
    let server = depot.serve();
    let url = format!("https://{}/healthz", server.address("web"));
    let is_served = |certificate| curl(&depot, certificate, &url, &[]).is_some();
    assert!(is_served("first.pem"));
    assert!(curl(&depot, "first.pem", &url, &["--tls-max", "1.2"]).is_some());

    depot.run("tls self-signed --replace --name depot.example.org");
    fs::copy(file("fullchain.pem"), file("second.pem")).unwrap();
    wait_until("the new one is served", || is_served("second.pem"));
    assert!(!is_served("first.pem"));

    // Half of a replacement: a certificate without its key.
    fs::copy(file("first.pem"), file("fullchain.pem")).unwrap();
    let has_alarm = || {
        depot.json("status")["alarms"]
            .to_string()
            .contains("certificate_failing")
    };
    wait_until("the alarm is raised", has_alarm);
    assert!(is_served("second.pem"));
    assert!(depot.fails("config check", 1).contains("no usable key"));
    fs::copy(file("second.pem"), file("fullchain.pem")).unwrap();
    wait_until("the alarm clears", || !has_alarm());

    let key = rcgen::KeyPair::generate().unwrap();
    let mut expired = rcgen::CertificateParams::new(["localhost".to_owned()]).unwrap();
    expired.not_after = rcgen::date_time_ymd(2026, 3, 1);
    depot.write("key.pem", key.serialize_pem());
    depot.write("fullchain.pem", expired.self_signed(&key).unwrap().pem());
    wait_until("its expiry is told", || {
        depot.run("status").contains("only until 2026-03-01")
    });
}

#[test]
fn ingest_speaks_https_only_when_it_is_named_and_tells_why_a_phone_fails() {
    let depot = Depot::new(FILES);
    depot.run("tls self-signed");
    depot.add_user("ada --role admin");
    let report = "/?id=phone&lat=1&lon=2";
    let plain = |server: &Server| {
        server
            .http("ingest", &format!("GET {report}"), &[], "")
            .status
    };
    assert_eq!(plain(&depot.serve()), 200);

    depot.configure(&format!("{FILES}\ntls.listeners = ['web', 'ingest']"));
    let server = depot.serve();
    assert_eq!(plain(&server), 400);
    let failed = &depot.json("connections --failed")["failed"][0];
    assert_eq!(
        (&failed["cause"], &failed["device"]),
        (&json!("tls_failed"), &json!("phone"))
    );
    let ingest = format!("https://{}", server.address("ingest"));
    curl(&depot, "fullchain.pem", &format!("{ingest}{report}"), &[]).unwrap();
    let backlog = json!(drive("van", MARCH_MS, 500)).to_string();
    let answer = curl(
        &depot,
        "fullchain.pem",
        &format!("{ingest}/api/v1/fixes"),
        &["--json", &backlog],
    );
    assert!(answer.unwrap().contains("\"accepted\":500"));

    let session = format!("https://{}/api/v1/session", server.address("web"));
    let body = json!({"name": "ada", "password": PASSWORD}).to_string();
    let answer = curl(
        &depot,
        "fullchain.pem",
        &session,
        &["--include", "--header", JSON, "--data", &body],
    );
    assert!(answer.unwrap().contains("SameSite=Strict; Secure"));
    let page = server.http("web", "GET /", &["Host: localhost:8082"], "");
    assert_eq!(page.header("location"), Some("https://localhost:8082/"));
    assert_eq!(
        server.get("/api/v1/positions").json()["error"]["code"],
        "https_required"
    );
    assert!(depot.run("share van").starts_with("https://127.0.0.1:"));
}
