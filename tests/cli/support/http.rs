//! HTTP/1.0, in which an answer simply ends with its connection.

use std::io::Write;

use serde_json::Value;

use super::Server;

pub(crate) struct Answer {
    pub status: u16,
    head: String,
    pub body: Vec<u8>,
}

impl Answer {
    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.head
            .lines()
            .find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    }

    /// Its value and its attributes.
    pub(crate) fn set_cookie(&self, name: &str) -> &str {
        let start = format!("set-cookie: {name}=");
        let mut lines = self.head.lines();
        lines.find_map(|line| line.strip_prefix(&start)).unwrap()
    }

    pub(crate) fn text(&self) -> &str {
        str::from_utf8(&self.body).unwrap()
    }

    pub(crate) fn json(&self) -> Value {
        serde_json::from_slice(&self.body)
            .unwrap_or_else(|_| panic!("{}\n{}", self.head, self.text()))
    }
}

impl Server {
    /// `request` is a method and a target.
    pub(crate) fn http(
        &self,
        listener: &str,
        request: &str,
        headers: &[&str],
        body: impl AsRef<[u8]>,
    ) -> Answer {
        let mut wire = self.connect(listener);
        let body = body.as_ref();
        let headers: String = headers
            .iter()
            .map(|header| format!("{header}\r\n"))
            .collect();
        // The server may refuse a body before it has all been sent.
        _ = wire.0.write_all(
            &[
                format!(
                    "{request} HTTP/1.0\r\n{headers}Content-Length: {}\r\n\r\n",
                    body.len()
                )
                .as_bytes(),
                body,
            ]
            .concat(),
        );
        let mut whole = wire.rest();
        let body =
            whole.split_off(memchr::memmem::find(&whole, b"\r\n\r\n").expect("an HTTP answer") + 4);
        let head = String::from_utf8(whole).unwrap();
        Answer {
            status: head[9..12].parse().unwrap(),
            head,
            body,
        }
    }

    pub(crate) fn get(&self, target: &str) -> Answer {
        self.http("web", &format!("GET {target}"), &[], "")
    }

    pub(crate) fn post(&self, content_type: &str, body: impl AsRef<[u8]>) -> Answer {
        self.http(
            "ingest",
            "POST /api/v1/fixes",
            &[&format!("Content-Type: {content_type}")],
            body,
        )
    }
}
