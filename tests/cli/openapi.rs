//! The OpenAPI document, as other people's tools read it.

use std::fs;
use std::process::Command;

use crate::support::Depot;
use crate::*;

#[test]
fn fixes_are_described_at_the_ingest_listener() {
    let depot = Depot::new("listen.ingest = '0.0.0.0:0'");
    let server = depot.serve();
    let document = server
        .http(
            "web",
            "GET /api/v1/openapi.json",
            &["Host: localhost:9"],
            "",
        )
        .json();
    let expected = format!(
        "http://{}",
        server.address("ingest").replace("127.0.0.1", "localhost")
    );
    assert_eq!(
        document["paths"]["/api/v1/fixes"]["post"]["servers"][0]["url"],
        expected
    );
    assert_eq!(
        document["paths"]["/api/v1/positions"]["get"]["servers"],
        Value::Null
    );
}

#[test]
#[ignore = "installs Python packages"]
fn the_document_is_valid_and_a_client_generated_from_it_works() {
    let requirements = ["openapi", "--requirement", "tests/openapi/requirements.txt"];
    let installed = Command::new("packaging/venv")
        .args(requirements)
        .output()
        .unwrap();
    assert!(
        installed.status.success(),
        "{}",
        String::from_utf8_lossy(&installed.stderr)
    );
    let python = format!(
        "{}/bin/python",
        String::from_utf8(installed.stdout).unwrap().trim()
    );

    let depot = Depot::new("");
    let server = depot.serve();
    let mut client = Command::new("timeout");
    client
        .args([
            "120",
            &python,
            "tests/openapi/drive_client.py",
            &server.address("web"),
        ])
        .arg(depot.folder.path());
    assert!(client.status().unwrap().success());

    let answers: Value =
        serde_json::from_slice(&fs::read(depot.folder.path().join("answers.json")).unwrap())
            .unwrap();
    assert_eq!(list(&answers["route"]["fixes"]).len(), 10);
    assert_eq!(
        answers["trips"]["distance_m"],
        answers["report"]["devices"][0]["distance_m"]
    );
    assert_eq!(answers["positions"]["positions"][0]["lon"], 29.09);
    assert_eq!(answers["status"]["store"]["fixes"], 10);
    assert_eq!(answers["missing"]["error"]["code"], "unknown_device");
}
