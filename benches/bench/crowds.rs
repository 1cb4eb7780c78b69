//! Live acks, memory and cached reads while crowds guess passwords and shake hands.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use futures_util::future::join_all;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::{ClientConfig, RootCertStore};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpSocket, TcpStream};
use tokio_rustls::TlsConnector;

use crate::load::{Fleet, imei, with_live_devices};
use crate::reads::answers_per_second;
use crate::support::people::{Caller, JSON, PASSWORD};
use crate::support::{Depot, Server};
use crate::{Runs, seconds};

const RUNS: usize = 3;
const READING_TURNS: u32 = 15;
const GUESSES: u32 = 1000;
const HANDSHAKES: usize = 5000;
const SECOND: Duration = Duration::from_secs(1);
/// Its connections are accepted on the live event loop, so it is the harder case.
const TLS_ON_INGEST: &str =
    "tls.certificate = 'fullchain.pem'\ntls.key = 'key.pem'\ntls.listeners = ['ingest']";

fn block_on<T>(work: impl Future<Output = T>) -> T {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build();
    runtime.unwrap().block_on(work)
}

/// From a loopback address of its own, so that no limit for one address spares the server. Says
/// whether the password was checked.
async fn guess(web: SocketAddr, number: u32) -> bool {
    let socket = TcpSocket::new_v4().unwrap();
    let address = Ipv4Addr::from_bits(Ipv4Addr::new(127, 1, 0, 1).to_bits() + number);
    socket.bind((address, 0).into()).unwrap();
    let mut stream = socket.connect(web).await.unwrap();
    let body = r#"{"name": "ada", "password": "a wrong guess"}"#;
    let length = body.len();
    let request = format!(
        "POST /api/v1/session HTTP/1.0\r\n{JSON}\r\nContent-Length: {length}\r\n\r\n{body}"
    );
    stream.write_all(request.as_bytes()).await.unwrap();
    let mut answer = String::new();
    stream.read_to_string(&mut answer).await.unwrap();
    assert!(["401", "503"].contains(&&answer[9..12]), "{answer}");
    &answer[9..12] == "401"
}

/// Returns how many were checked. The others were told that the server is busy.
fn guess_at_once(server: &Server, round: u32) -> usize {
    let web = server.address("web").parse().unwrap();
    let guesses = (0..GUESSES).map(|number| guess(web, round * GUESSES + number));
    block_on(join_all(guesses))
        .into_iter()
        .filter(|checked| *checked)
        .count()
}

#[expect(deprecated, reason = "it is the server's own provider")]
fn connector(depot: &Depot) -> TlsConnector {
    let mut roots = RootCertStore::empty();
    let certificate = CertificateDer::from_pem_file(depot.folder.path().join("fullchain.pem"));
    roots.add(certificate.unwrap()).unwrap();
    let mut settings =
        ClientConfig::builder_with_provider(rustls::crypto::ring::default_provider().into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_root_certificates(roots)
            .with_no_client_auth();
    settings.resumption = rustls::client::Resumption::disabled();
    Arc::new(settings).into()
}

/// Each sends a fix, and stays connected until all have their answers.
fn shake_hands_at_once(server: &Server, connector: &TlsConnector) {
    let ingest = &server.address("ingest");
    let phone = |number: usize| async move {
        let stream = TcpStream::connect(ingest).await.unwrap();
        let name = ServerName::try_from("localhost").unwrap();
        let mut stream = connector.connect(name, stream).await.unwrap();
        let request =
            format!("GET /?id=phone-{number}&lat=41&lon=29 HTTP/1.1\r\nHost: localhost\r\n\r\n");
        stream.write_all(request.as_bytes()).await.unwrap();
        stream.flush().await.unwrap();
        let mut status = [0; 12];
        stream.read_exact(&mut status).await.unwrap();
        assert_eq!(&status, b"HTTP/1.1 200");
        stream
    };
    block_on(async { drop(join_all((0..HANDSHAKES).map(phone)).await) });
}

fn both_crowds() -> [f64; 6] {
    let depot = Depot::new(TLS_ON_INGEST);
    depot.run("tls self-signed");
    depot.add_user("ada --role admin");
    let connector = connector(&depot);
    let server = &depot.serve();
    let known_browser = server
        .offer_password("ada", PASSWORD, "X: none")
        .cookie("trackyard_browser");
    let ((checked, handshakes, sign_in), acks) =
        with_live_devices(&server.address("teltonika"), || {
            thread::scope(|scope| {
                let guessers = scope.spawn(|| guess_at_once(server, 0));
                let phones = scope.spawn(|| seconds(|| shake_hands_at_once(server, &connector)));
                thread::sleep(SECOND / 2);
                let sign_in = seconds(|| {
                    assert_eq!(
                        server
                            .offer_password("ada", PASSWORD, &known_browser)
                            .status,
                        200
                    )
                });
                (guessers.join().unwrap(), phones.join().unwrap(), sign_in)
            })
        });
    [
        acks.quantile(0.99),
        acks.quantile(1.0),
        server.peak_mib(),
        checked as f64,
        handshakes,
        sign_in,
    ]
}

/// A new crowd comes as soon as the last has had its answers.
fn while_guessing<T>(server: &Server, first_round: u32, work: impl FnOnce() -> T) -> T {
    let done = AtomicBool::new(false);
    thread::scope(|scope| {
        scope.spawn(|| {
            let rounds = (first_round..).take_while(|_| !done.load(Ordering::Relaxed));
            rounds.for_each(|round| _ = guess_at_once(server, round));
        });
        let result = work();
        done.store(true, Ordering::Relaxed);
        result
    })
}

fn cached_reads() {
    let depot = Depot::new("");
    depot.run(&format!("devices add {} --group north", imei(0)));
    depot.add_user("ada --role viewer --group north");
    let token = depot.token("--scope read");
    let fleet = Fleet::new(1, 40, 250, 60);
    let server = depot.serve();
    fleet.send(&server.address("teltonika"), &[0]);
    server.settle();
    let start = fleet.start_ms;
    let trips = format!(
        "/api/v1/devices/{}/trips?from={start}&to={}",
        imei(0),
        start + 7_200_000
    );
    let rate_of = |caller: &Caller| answers_per_second(&server.address("web"), &trips, caller);
    let user = server.sign_in("ada");
    let labels = [
        "with no secret",
        "with a token",
        "as a group's user",
        "the same, amid guesses",
    ];
    let mut rates = labels.map(|_| Runs::default());
    for run in 0..READING_TURNS {
        rates[0].0.push(rate_of(&Caller::nobody()));
        rates[1].0.push(rate_of(&token));
        rates[2].0.push(rate_of(&user));
        rates[3]
            .0
            .push(while_guessing(&server, 100 * run, || rate_of(&user)));
    }
    for (label, runs) in labels.iter().zip(&rates) {
        // Within each turn, since the machine's own speed drifts between them.
        let pairs = runs.0.iter().zip(&rates[0].0);
        let ratios = Runs(pairs.map(|(rate, bare)| rate / bare).collect());
        println!("  cached reads/s {label:<23}{runs}; ratio {ratios:.2}");
    }
}

pub(crate) fn run() {
    let labels = [
        "live ack p99, ms",
        "slowest live ack, ms",
        "peak memory, MiB",
        "guesses that were checked",
        "seconds for the handshakes",
        "seconds for a user's sign-in",
    ];
    let results: Vec<_> = (0..RUNS).map(|_| both_crowds()).collect();
    for (index, label) in labels.iter().enumerate() {
        let runs = Runs(results.iter().map(|result| result[index]).collect());
        println!("  {label:<38}{runs:.1}");
    }
    cached_reads();
}
