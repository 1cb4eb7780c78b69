//! Drives the real binary: a data folder, its commands, its server and its sockets.

pub(crate) mod frames;
pub(crate) mod http;
pub(crate) mod people;
pub(crate) mod teltonika;
pub(crate) mod tiles;
pub(crate) mod webhook;

use std::ffi::OsString;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::sync::atomic::{AtomicU16, Ordering};
use std::time::{Duration, Instant};
use std::{fs, thread};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;

/// Only a hang takes this long. Nothing here is timed.
pub(crate) const PATIENCE: Duration = Duration::from_secs(120);

pub(crate) fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < PATIENCE, "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(10));
    }
}

pub(crate) fn now_ms() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}

pub(crate) fn files_under(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    let mut files: Vec<_> = entries
        .flat_map(|path| {
            if path.is_dir() {
                files_under(&path)
            } else {
                vec![path]
            }
        })
        .collect();
    files.sort();
    files
}

pub(crate) struct Depot {
    pub data: PathBuf,
    pub environment: Vec<(&'static str, OsString)>,
    pub folder: TempDir,
}

impl Depot {
    /// `settings` are dotted keys, and replace the tests' own: free ports, UTC and a small reserve.
    pub(crate) fn new(settings: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let depot = Self {
            data: folder.path().join("data"),
            environment: Vec::new(),
            folder,
        };
        depot.configure(settings);
        depot
    }

    /// Another depot, with the same files.
    pub(crate) fn copy(&self) -> Self {
        let copy = Self::new("");
        let mut command = Command::new("cp");
        command
            .arg("--archive")
            .arg(self.folder.path().join("."))
            .arg(copy.folder.path());
        assert!(command.status().unwrap().success());
        copy
    }

    pub(crate) fn configure(&self, settings: &str) {
        let listeners = [
            "web",
            "ingest",
            "teltonika",
            "gt06",
            "wialon",
            "h02",
            "jt808",
            "queclink",
            "ruptela",
        ]
        .map(|name| format!("listen.{name} = '127.0.0.1:0'"));
        let ours = listeners
            .iter()
            .map(String::as_str)
            .chain(["time_zone = 'UTC'", "store.min_free_disk = '8MiB'"]);
        let kept: Vec<_> = ours
            .filter(|line| !settings.contains(line.split(' ').next().unwrap()))
            .collect();
        self.write("trackyard.toml", format!("{}\n{settings}", kept.join("\n")));
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.folder.path().join(name), content).unwrap();
    }

    /// The words of `line` are its arguments. Files are relative to the depot's folder.
    pub(crate) fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_trackyard"));
        command
            .current_dir(&self.folder)
            .args(["--config", "trackyard.toml", "--data-dir"])
            .arg(&self.data);
        command
            .args(line.split_whitespace())
            .envs(self.environment.clone())
            .stdin(Stdio::null());
        command
    }

    pub(crate) fn attempt(&self, line: &str) -> Output {
        self.command(line).output().unwrap()
    }

    pub(crate) fn run(&self, line: &str) -> String {
        let output = self.attempt(line);
        assert!(
            output.status.success(),
            "{line}: {}{}",
            String::from_utf8_lossy(&output.stdout),
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8(output.stdout).unwrap()
    }

    pub(crate) fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.run(&format!("{line} --json"))).unwrap()
    }

    /// Returns what it wrote to standard error.
    pub(crate) fn fails(&self, line: &str, code: i32) -> String {
        let output = self.attempt(line);
        let message = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.code(), Some(code), "{line}: {message}");
        message
    }

    pub(crate) fn export(&self, options: &str) -> Vec<Value> {
        self.run(&format!("export --format jsonl {options}"))
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    pub(crate) fn segments(&self) -> Vec<PathBuf> {
        files_under(&self.data.join("routes"))
    }

    pub(crate) fn serve(&self) -> Server {
        let mut process = self
            .command("serve --until-input-ends")
            .env("TRACKYARD_LOG", "error")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut greeting = BufReader::new(process.stdout.take().unwrap()).lines();
        assert!(
            greeting.any(|line| line.unwrap().starts_with("Ready")),
            "the server did not start"
        );
        Server {
            process,
            listen: self.json("status")["listen"].take(),
        }
    }
}

/// Dropping it is `kill -9`.
pub(crate) struct Server {
    pub process: Child,
    listen: Value,
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

impl Server {
    /// What is sent meanwhile is all there when it goes on.
    pub(crate) fn while_frozen(&self, action: impl FnOnce()) {
        kill_process(Pid::from_child(&self.process), Signal::STOP).unwrap();
        action();
        kill_process(Pid::from_child(&self.process), Signal::CONT).unwrap();
    }

    pub(crate) fn stop(mut self) {
        kill_process(Pid::from_child(&self.process), Signal::TERM).unwrap();
        wait_until("the server stops", || {
            self.process.try_wait().unwrap().is_some()
        });
        assert!(self.process.wait().unwrap().success());
    }

    /// On loopback, whatever the listener is bound to.
    pub(crate) fn address(&self, listener: &str) -> String {
        self.listen[listener]
            .as_str()
            .unwrap()
            .replace("0.0.0.0", "127.0.0.1")
    }

    pub(crate) fn connect(&self, listener: &str) -> Wire {
        Wire::to(&self.address(listener)).unwrap()
    }

    pub(crate) fn status(&self) -> Value {
        self.get("/api/v1/status").json()
    }

    pub(crate) fn has_alarm(&self, name: &str) -> bool {
        self.status()["alarms"]
            .as_array()
            .unwrap()
            .iter()
            .any(|alarm| alarm["name"] == name)
    }

    pub(crate) fn metric(&self, name: &str) -> f64 {
        let metrics = self.get("/metrics");
        let value = metrics
            .text()
            .lines()
            .find_map(|line| line.strip_prefix(name)?.strip_prefix(' '));
        value
            .unwrap_or_else(|| panic!("there is no {name}"))
            .parse()
            .unwrap()
    }

    /// Waits until queries see all that has been acknowledged.
    pub(crate) fn settle(&self) {
        wait_until("the lanes are empty", || {
            self.status()["lanes"]
                .as_object()
                .unwrap()
                .values()
                .all(|lane| lane["depth"] == 0)
        });
    }
}

impl Server {
    /// Waits until each destination has all that has been acknowledged.
    pub(crate) fn settle_forwarding(&self) {
        self.settle();
        wait_until("the destinations are up to date", || {
            let status = self.status();
            let mut destinations = status["forward"].as_object().unwrap().values();
            destinations.all(|destination| destination["behind_seconds"] == 0)
        });
    }

    /// Waits until every event has been raised, and every channel has taken all that it can.
    pub(crate) fn settle_events(&self) {
        wait_until("the events are raised and delivered", || {
            let status = self.status();
            let mut channels = status["notify"].as_object().unwrap().values();
            status["events"] == serde_json::json!({"fixes_waiting": 0, "devices_waiting": 0})
                && channels.all(|channel| channel["waiting"] == 0 || channel["error"].is_string())
        });
    }
}

pub(crate) struct Wire(pub TcpStream);

impl Wire {
    pub(crate) fn to(address: &str) -> std::io::Result<Self> {
        let stream = TcpStream::connect(address)?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        Ok(Self(stream))
    }

    /// None if the connection ends first.
    pub(crate) fn exchange(&mut self, message: &[u8], reply_len: usize) -> Option<Vec<u8>> {
        let mut reply = vec![0; reply_len];
        self.0
            .write_all(message)
            .and_then(|()| self.0.read_exact(&mut reply))
            .ok()
            .map(|()| reply)
    }

    /// All that comes before the server closes the connection.
    pub(crate) fn rest(mut self) -> Vec<u8> {
        let mut rest = Vec::new();
        let ended = self.0.read_to_end(&mut rest);
        assert!(
            !ended.is_err_and(|error| error.kind() == std::io::ErrorKind::WouldBlock),
            "the connection stayed open"
        );
        rest
    }
}

/// Below those that the kernel gives out, so that no other test gets it while its server is down.
pub(crate) fn free_port() -> u16 {
    static NEXT: AtomicU16 = AtomicU16::new(0);
    let first = 20_000 + (std::process::id() % 10_000) as u16;
    let mut ports = std::iter::repeat_with(|| first + NEXT.fetch_add(1, Ordering::Relaxed));
    let is_free = |port: &u16| TcpListener::bind(("127.0.0.1", *port)).is_ok();
    ports.find(is_free).unwrap()
}

impl Depot {
    /// Whether the whole fleet's log book of a period says so, with which the report must agree.
    pub(crate) fn is_complete(&self, period: &str) -> bool {
        let is_complete = self.json(&format!("logbook {period}"))["complete"] == true;
        let report = self.json(&format!("report {period}"));
        let mut rows = report["devices"].as_array().unwrap().iter();
        assert!(!is_complete || rows.all(|row| row["complete"] == true));
        is_complete
    }
}
