//! Channels: a webhook that misbehaves, a command, and Debian's Mosquitto and SMTP server.

use std::fs;
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

use hmac::{Hmac, KeyInit, Mac};

use crate::support::webhook::{Mood, Webhook};
use crate::support::{Depot, files_under, free_port, wait_until};
use crate::*;

const HOSTILE_NAME: &str = "Łódź/#+\"$(reboot)\";Bcc:x@example.org";

fn alarms(word: &str, seconds: std::ops::Range<i64>) -> Vec<Value> {
    seconds
        .map(|second| with(on_the_road("bus", second, 0.0), json!({"alarm": word})))
        .collect()
}

/// The bus has a hostile name, and the channels are told of an SOS and of towing.
fn depot_with(settings: &str, channels: &str) -> Depot {
    let depot = Depot::new(settings);
    depot.run(&format!("devices add bus --name {HOSTILE_NAME}"));
    for kind in ["sos", "towed"] {
        depot.run(&format!("rules add {kind} --on {kind} {channels}"));
    }
    depot
}

fn error_of(server: &Server, channel: &str) -> String {
    server.status()["notify"][channel]["error"]
        .as_str()
        .unwrap_or_default()
        .to_owned()
}

fn times(events: &[Value]) -> Vec<i64> {
    events
        .iter()
        .map(|event| seconds_of(&event["time"]).unwrap())
        .collect()
}

#[test]
fn a_webhook_gets_everything_in_the_end_and_holds_up_no_other() {
    let [hook, other] = [(); 2].map(|()| Webhook::start());
    let settings = hook.as_channel("desk")
        + &other.as_channel("other")
        + "notify.desk.timeout = '1s'\nnotify.desk.secret = 'key'";
    let depot = depot_with(&settings, "--notify desk --notify other");
    let troubles = [
        (Mood::Down, "error sending"),
        (Mood::Slow, "within 1s"),
        (Mood::Redirecting, "redirect"),
        (Mood::Failing, "500"),
    ];
    for (second, (mood, cause)) in (0..).zip(troubles) {
        hook.set_mood(mood);
        let server = depot.serve();
        server.store(&alarms("tow", second..second + 1));
        wait_until("it fails", || error_of(&server, "desk").contains(cause));
        wait_until("the other has it", || {
            times(&other.all("events")).contains(&second)
        });
        let trial = depot.fails("notify test desk", 1);
        assert!(
            trial.contains(cause) && !trial.contains("s3cret"),
            "{trial}"
        );
    }

    let server = depot.serve();
    server.store(&alarms("sos", 9..10));
    wait_until("the alarm is raised", || server.has_alarm("notify_failing"));
    hook.set_mood(Mood::Fine);
    wait_until("the alarm is cleared", || {
        !server.has_alarm("notify_failing")
    });
    assert_eq!(times(&hook.all("events")), [9, 0, 1, 2, 3]);
    let (headers, body) = &hook.requests()[0];
    let signature = Hmac::<sha2::Sha256>::new_from_slice(b"key")
        .unwrap()
        .chain_update(body)
        .finalize();
    assert_eq!(
        headers["x-trackyard-signature"],
        format!("sha256={}", hex::encode(signature.into_bytes()))
    );
    let shown = depot.run("config show");
    assert!(
        !shown.contains("s3cret") && !shown.contains("\"key\""),
        "{shown}"
    );
}

#[test]
fn past_its_limit_a_channel_drops_the_oldest_but_no_sos() {
    let hook = Webhook::start();
    hook.set_mood(Mood::Failing);
    let depot = depot_with(
        &(hook.as_channel("desk") + "notify.desk.limit = 3"),
        "--notify desk",
    );
    let server = depot.serve();
    server.store(&[alarms("sos", 0..1), alarms("tow", 1..6)].concat());
    wait_until("some are dropped", || {
        server.status()["notify"]["desk"]["dropped"] == 3
    });
    hook.set_mood(Mood::Fine);
    wait_until("the rest have come", || {
        times(&hook.all("events")) == [0, 4, 5]
    });
}

#[test]
fn a_rule_whose_channel_has_left_the_settings_is_an_alarm() {
    let depot = depot_with(
        "notify.siren.command = ['echo', 'hunter2']",
        "--notify siren",
    );
    assert!(!depot.run("config show").contains("hunter2"));
    let settings = fs::read_to_string(depot.folder.path().join("trackyard.toml")).unwrap();
    depot.write("trackyard.toml", settings.replace("siren", "horn"));
    let server = depot.serve();
    wait_until("the alarm is raised", || server.has_alarm("notify_failing"));
}

#[test]
fn a_command_gets_json_on_its_input() {
    let depot = depot_with(
        "notify.siren.command = ['sh', '-c', 'cat >> heard']",
        "--notify siren",
    );
    depot.run("notify test siren");
    let server = depot.serve();
    server.store(&alarms("sos", 0..150));
    server.settle_events();
    let heard = fs::read_to_string(depot.folder.path().join("heard")).unwrap();
    let messages: Vec<Value> = heard
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    assert_eq!(
        messages[0],
        json!({"events": [], "retracted": [], "test": true})
    );
    assert_eq!(messages[1]["events"][0]["vehicle"], HOSTILE_NAME);
    assert_eq!(
        messages
            .iter()
            .map(|message| list(&message["events"]).len())
            .sum::<usize>(),
        150
    );
}

#[test]
fn a_mistake_in_a_channel_is_named() {
    for (settings, cause) in [
        ("url = 'ftp://example.org'", "begins with ftp"),
        ("url = 'smtp://example.org'", "needs `to`"),
        (
            "url = 'smtp://example.org'\nto = [\"a@example.org\\nBcc: b@example.org\"]",
            "not a mail address",
        ),
        ("url = 'mqtt://example.org/fleet/#'", "no + or #"),
        ("url = 'http://example.org'\ncommand = ['true']", "either"),
    ] {
        let message = Depot::new(&format!("[notify.desk]\n{settings}")).fails("config check", 1);
        assert!(
            message.contains("[notify.desk]") && message.contains(cause),
            "{message}"
        );
    }
}

/// Another program's server. Dropping it kills it.
struct Peer(Child);

impl Peer {
    fn start(depot: &Depot, line: &str, port: u16) -> Self {
        let mut words = line.split(' ');
        let mut command = Command::new(words.next().unwrap());
        let child = command
            .args(words)
            .current_dir(&depot.folder)
            .stderr(Stdio::null())
            .spawn();
        let peer = Self(child.unwrap());
        wait_until("it listens", || {
            TcpStream::connect(("127.0.0.1", port)).is_ok()
        });
        peer
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

fn shell(depot: &Depot, script: &str) -> String {
    let output = Command::new("sh")
        .args(["-ec", script])
        .current_dir(&depot.folder)
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

const MAKE_A_CERTIFICATE: &str = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem \
    -subj /CN=localhost -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";

#[test]
#[ignore = "needs Mosquitto"]
fn mosquitto_gets_what_waited_for_it_and_a_refusal_is_no_delivery() {
    let [port, tls_port] = [free_port(), free_port()];
    let settings = format!(
        "notify.broker.url = 'mqtt://127.0.0.1:{port}/fleet/events'\n\
         notify.barred.url = 'mqtt://127.0.0.1:{port}/private'\n\
         notify.stranger.url = 'mqtts://127.0.0.1:{tls_port}/fleet/trial'\n\
         notify.secure = {{ url = 'mqtts://127.0.0.1:{tls_port}/fleet/trial', ca_file = 'cert.pem' }}"
    );
    let depot = depot_with(&settings, "--notify broker");
    shell(&depot, MAKE_A_CERTIFICATE);
    depot.write("acl", "topic readwrite fleet/#\n");
    let user = shell(&depot, "id -un");
    depot.write(
        "broker.conf",
        format!(
            "user {user}allow_anonymous true\nacl_file acl\nlistener {port} 127.0.0.1\n\
             listener {tls_port} 127.0.0.1\ncertfile cert.pem\nkeyfile key.pem\n"
        ),
    );
    let server = depot.serve();
    server.store(&alarms("sos", 0..100));
    wait_until("it fails", || !error_of(&server, "broker").is_empty());
    drop(server);

    let _broker = Peer::start(&depot, "/usr/sbin/mosquitto -c broker.conf", tls_port);
    // The broker keeps what comes for this session while it is away.
    let subscriber =
        format!("mosquitto_sub -h 127.0.0.1 -p {port} -c -i desk -q 1 -t fleet/events");
    shell(&depot, &format!("{subscriber} -E"));
    let server = depot.serve();
    server.settle_events();
    let message: Value =
        serde_json::from_str(&shell(&depot, &format!("{subscriber} -C 1 -W 60"))).unwrap();
    assert_eq!(times(list(&message["events"])), Vec::from_iter(0..100));
    assert_eq!(message["events"][0]["vehicle"], HOSTILE_NAME);

    assert!(
        depot
            .fails("notify test barred", 1)
            .contains("NotAuthorized")
    );
    assert!(
        depot
            .fails("notify test stranger", 1)
            .contains("certificate")
    );
    depot.run("notify test secure");
}

/// Each one's recipient, subject and text, as Python reads them.
fn mails(depot: &Depot) -> Vec<[String; 3]> {
    let script = "import email, email.policy, glob, json
mails = [email.message_from_file(open(path), policy=email.policy.default) for path in glob.glob('mail/new/*')]
print(json.dumps([[mail['X-RcptTo'], mail['Subject'], mail.get_content()] for mail in mails]))";
    depot.write("read.py", script);
    serde_json::from_str(&shell(depot, "/usr/bin/python3 read.py")).unwrap()
}

#[test]
#[ignore = "needs an SMTP server"]
fn a_storm_is_a_digest_and_an_sos_does_not_wait_for_it() {
    let port = free_port();
    let settings = format!(
        "notify.mail = {{ url = 'smtp://127.0.0.1:{port}', to = ['desk@example.org'], ca_file = 'cert.pem' }}"
    );
    let depot = depot_with(&settings, "--notify mail");
    shell(&depot, MAKE_A_CERTIFICATE);
    let server = depot.serve();
    server.store(&alarms("tow", 0..10_000));
    server.settle_events();
    drop(server);

    // With a certificate, it takes no mail before STARTTLS.
    let relay = format!(
        "/usr/bin/python3 -m aiosmtpd -n -l 127.0.0.1:{port} --tlscert cert.pem --tlskey key.pem -c aiosmtpd.handlers.Mailbox mail"
    );
    let _relay = Peer::start(&depot, &relay, port);
    let server = depot.serve();
    server.settle_events();
    let [[recipient, subject, text]] = &mails(&depot)[..] else {
        panic!("{:?}", mails(&depot));
    };
    assert_eq!(recipient, "desk@example.org");
    assert_eq!(
        *subject,
        format!("{HOSTILE_NAME}: Towed (late), and 9999 more")
    );
    for part in [
        "2026-03-01 08:00:00 UTC, 0.00000, 10.00000",
        "/#/map?vehicle=bus&time=",
        "9900 towed",
    ] {
        assert!(text.contains(part), "{text}");
    }

    // Four more go at once, and the next waits for its digest.
    let count = || files_under(&depot.folder.path().join("mail/new")).len();
    for number in 2..=6 {
        server.store(&alarms("tow", 20_000 + number..20_001 + number));
        wait_until("the mail has come", || count() >= number.min(5) as usize);
    }
    server.store(&alarms("sos", 30_000..30_001));
    wait_until("the SOS has come", || {
        mails(&depot)
            .iter()
            .any(|[_, subject, _]| subject.ends_with("SOS (late)"))
    });
    wait_until("only the towing waits", || {
        server.status()["notify"]["mail"]["waiting"] == 1
    });
}

#[test]
#[ignore = "needs an SMTP server"]
fn an_address_that_is_refused_holds_up_no_other_and_a_subject_stays_text() {
    const HANDLER: &str = "import os, aiosmtpd.handlers
class Choosy(aiosmtpd.handlers.Mailbox):
    async def handle_RCPT(self, server, session, envelope, address, options):
        if address.startswith('gone'): return '550 no such user'
        if address.startswith('full') and not os.path.exists('emptied'): return '452 mailbox full'
        envelope.rcpt_tos.append(address)
        return '250 OK'";
    let port = free_port();
    let to = "['gone@example.org', 'full@example.org', 'desk@example.org']";
    let settings = format!("notify.mail = {{ url = 'smtp://127.0.0.1:{port}', to = {to} }}");
    let depot = depot_with(&settings, "--notify mail");
    depot.run("rules add other --on alarm --notify mail");
    depot.write("choosy.py", HANDLER);
    let relay =
        format!("/usr/bin/python3 -m aiosmtpd -n -l 127.0.0.1:{port} -c choosy.Choosy mail");
    let _relay = Peer::start(&depot, &relay, port);
    let subjects = |name: &str| {
        let own = mails(&depot)
            .into_iter()
            .filter(|[recipient, ..]| recipient.starts_with(name));
        Vec::from_iter(own.map(|[_, subject, _]| subject))
    };

    let server = depot.serve();
    server.store(&alarms("sos", 0..1));
    wait_until("the desk has the SOS", || !subjects("desk").is_empty());
    server.store(&alarms("=?utf-8?q?a=0D=0Ab?=", 1..2));
    let has_both = |name| {
        subjects(name)
            .iter()
            .any(|subject| subject.contains("a=0D=0Ab"))
    };
    wait_until("the desk has both", || has_both("desk"));
    wait_until("the alarm is raised", || server.has_alarm("notify_failing"));
    assert!(error_of(&server, "mail").contains("@example.org"));

    depot.write("emptied", "");
    wait_until("none waits", || {
        server.status()["notify"]["mail"]["waiting"] == 0
    });
    assert!(has_both("full"));
    assert_eq!([subjects("desk").len(), subjects("full").len()], [2, 2]);
}
