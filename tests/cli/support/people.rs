//! Users, and requests that are made as somebody.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::process::{Output, Stdio};

use serde_json::{Value, json};

use super::http::Answer;
use super::{Depot, Server};

pub(crate) const PASSWORD: &str = "correct horse battery";
pub(crate) const JSON: &str = "Content-Type: application/json";

impl Depot {
    pub(crate) fn attempt_with_input(&self, line: &str, input: &str) -> Output {
        let mut command = self.command(line);
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut process = command.spawn().unwrap();
        _ = process.stdin.take().unwrap().write_all(input.as_bytes());
        process.wait_with_output().unwrap()
    }

    /// `words` follow `users add`.
    pub(crate) fn add_user(&self, words: &str) {
        let output =
            self.attempt_with_input(&format!("users add {words}"), &format!("{PASSWORD}\n"));
        assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
    }

    pub(crate) fn token(&self, options: &str) -> Caller {
        Caller::bearer(self.run(&format!("token create {options}")).trim())
    }

    pub(crate) fn share(&self, words: &str) -> Caller {
        let link = self.run(&format!("share {words}"));
        Caller::bearer(link.trim().split_once('#').unwrap().1)
    }
}

impl Answer {
    /// As a browser would send it back.
    pub(crate) fn cookie(&self, name: &str) -> String {
        let set = self.set_cookie(name);
        format!("Cookie: {name}={}", set.split(';').next().unwrap())
    }
}

impl Server {
    pub(crate) fn offer_password(&self, name: &str, password: &str, header: &str) -> Answer {
        let body = json!({"name": name, "password": password}).to_string();
        self.http("web", "POST /api/v1/session", &[JSON, header], body)
    }

    pub(crate) fn sign_in(&self, name: &str) -> Caller {
        let answer = self.offer_password(name, PASSWORD, &Caller::nobody().0);
        assert_eq!(answer.status, 200, "{}", answer.text());
        Caller(answer.cookie("trackyard_session"))
    }
}

/// The header that says who they are.
#[derive(Clone)]
pub(crate) struct Caller(pub String);

impl Caller {
    pub(crate) fn nobody() -> Self {
        Self("Accept: */*".to_owned())
    }

    pub(crate) fn bearer(secret: &str) -> Self {
        Self(format!("Authorization: Bearer {secret}"))
    }

    /// `path` is below `/api/v1/`.
    pub(crate) fn send(&self, server: &Server, method: &str, path: &str, body: Value) -> Answer {
        let request = format!("{method} /api/v1/{path}");
        let body = if body.is_null() {
            String::new()
        } else {
            body.to_string()
        };
        server.http("web", &request, &[&self.0, JSON], body)
    }

    pub(crate) fn get(&self, server: &Server, path: &str) -> Answer {
        self.send(server, "GET", path, Value::Null)
    }

    /// It must succeed.
    pub(crate) fn read(&self, server: &Server, path: &str) -> Value {
        self.save(server, "GET", path, Value::Null)
    }

    /// It must succeed.
    pub(crate) fn save(&self, server: &Server, method: &str, path: &str, body: Value) -> Value {
        let answer = self.send(server, method, path, body);
        assert_eq!(answer.status, 200, "{method} {path}: {}", answer.text());
        answer.json()
    }

    /// Or else the status of the refusal.
    pub(crate) fn subscribe(&self, server: &Server) -> Result<PositionStream, u16> {
        let mut wire = server.connect("web");
        let request = format!("GET /api/v1/stream HTTP/1.0\r\n{}\r\n\r\n", self.0);
        let start = wire.exchange(request.as_bytes(), 12).unwrap();
        match str::from_utf8(&start[9..]).unwrap().parse().unwrap() {
            200 => Ok(PositionStream(BufReader::new(wire.0))),
            status => Err(status),
        }
    }
}

pub(crate) struct PositionStream(BufReader<TcpStream>);

impl Iterator for PositionStream {
    type Item = Value;

    /// The next `positions` event.
    fn next(&mut self) -> Option<Value> {
        let started = std::time::Instant::now();
        (&mut self.0).lines().find_map(|line| {
            assert!(
                started.elapsed() < super::PATIENCE,
                "the stream neither ended nor changed"
            );
            let event: Value = serde_json::from_str(line.unwrap().strip_prefix("data: ")?).unwrap();
            event.get("positions").is_some().then_some(event)
        })
    }
}
