//! An HTTP client over one connection, for commands and drills.

use std::os::unix::net::UnixStream;

use anyhow::{Context, Result, anyhow};
use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::client::conn::http1::{self, SendRequest};
use hyper::{Method, Request, Response, header};
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncWrite};

use crate::health::Status;
use crate::ops::{self, Event, Operation};

const CUT_SHORT: &str = "the server's answer was cut short";

pub(crate) struct Client {
    sender: SendRequest<Full<Bytes>>,
    cookie: Option<String>,
}

/// The server's own account of why it said no.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub(crate) struct Refused {
    pub status: u16,
    pub code: String,
    pub message: String,
}

impl Client {
    pub(crate) async fn over(
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    ) -> Result<Self> {
        let (sender, connection) = http1::handshake(TokioIo::new(stream)).await?;
        tokio::spawn(connection);
        Ok(Self {
            sender,
            cookie: None,
        })
    }

    pub(crate) fn with_cookie(mut self, cookie: &str) -> Self {
        self.cookie = Some(cookie.to_owned());
        self
    }

    /// Returns the session's cookie.
    pub(crate) async fn sign_in(&mut self, name: &str, password: &str) -> Result<String> {
        let body = json!({"name": name, "password": password}).to_string();
        let response = self.send(Method::POST, "/api/v1/session", body).await?;
        let first = response.headers().get(header::SET_COOKIE);
        let line = first.context("the server set no cookie")?.to_str()?;
        Ok(line.split(';').next().unwrap_or(line).to_owned())
    }

    pub(crate) async fn over_socket(stream: UnixStream) -> Result<Self> {
        stream.set_nonblocking(true)?;
        Self::over(tokio::net::UnixStream::from_std(stream)?).await
    }

    /// Any status but success is a [`Refused`].
    pub(crate) async fn send(
        &mut self,
        method: Method,
        target: &str,
        body: impl Into<Bytes>,
    ) -> Result<Response<Incoming>> {
        let mut request = Request::builder()
            .method(method)
            .uri(target)
            .header(header::HOST, "localhost")
            .header(header::CONTENT_TYPE, "application/json");
        if let Some(cookie) = &self.cookie {
            request = request.header(header::COOKIE, cookie);
        }
        self.sender
            .ready()
            .await
            .context("the server has closed the connection")?;
        let response = self
            .sender
            .send_request(request.body(Full::new(body.into()))?)
            .await
            .context("the server did not answer")?;
        if response.status().is_success() {
            return Ok(response);
        }
        let status = response.status().as_u16();
        let body = whole(response).await?;
        let error = serde_json::from_slice::<Value>(&body).unwrap_or_default()["error"].take();
        let message = error["message"].as_str().map_or_else(
            || {
                format!(
                    "the server answered {status}: {}",
                    String::from_utf8_lossy(&body)
                )
            },
            str::to_owned,
        );
        Err(Refused {
            status,
            code: error["code"].as_str().unwrap_or_default().to_owned(),
            message,
        }
        .into())
    }

    pub(crate) async fn get(&mut self, target: &str) -> Result<Response<Incoming>> {
        self.send(Method::GET, target, "").await
    }

    pub(crate) async fn json(&mut self, target: &str) -> Result<Value> {
        Ok(serde_json::from_slice(
            &whole(self.get(target).await?).await?,
        )?)
    }

    pub(crate) async fn status(&mut self) -> Result<Status> {
        Ok(serde_json::from_slice(
            &whole(self.get("/api/v1/status").await?).await?,
        )?)
    }

    /// Returns an operation's answer, having passed its items and its progress to `on_event`.
    pub(crate) async fn perform_with<O: Operation>(
        &mut self,
        operation: O,
        mut on_event: impl FnMut(Event) -> Result<()>,
    ) -> Result<O::Answer> {
        let request: ops::Request = operation.into();
        let target = target("/admin/perform", &[("by", Some(&login_name()))]);
        let response = self
            .send(Method::POST, &target, serde_json::to_vec(&request)?)
            .await?;
        let mut outcome = None;
        each_line(response, |line| {
            match serde_json::from_slice(line)? {
                Event::Done(answer) => outcome = Some(Ok(serde_json::from_value(answer)?)),
                Event::Failed(message) => outcome = Some(Err(anyhow!(message))),
                event => on_event(event)?,
            }
            Ok(())
        })
        .await?;
        outcome.context(CUT_SHORT)?
    }

    pub(crate) async fn perform<O: Operation>(&mut self, operation: O) -> Result<O::Answer> {
        self.perform_with(operation, |_| Ok(())).await
    }
}

/// Of whoever runs this command, for the audit log.
pub(crate) fn login_name() -> String {
    let mut names = ["SUDO_USER", "USER", "LOGNAME"].into_iter();
    let name = names.find_map(|name| std::env::var(name).ok().filter(|name| !name.is_empty()));
    name.unwrap_or_else(|| format!("uid {}", rustix::process::getuid().as_raw()))
}

pub(crate) fn is_complete(response: &Response<Incoming>) -> bool {
    let complete = response.headers().get("x-complete");
    complete.is_none_or(|complete| complete == "true")
}

pub(crate) async fn whole(response: Response<Incoming>) -> Result<Bytes> {
    Ok(response
        .into_body()
        .collect()
        .await
        .context(CUT_SHORT)?
        .to_bytes())
}

pub(crate) async fn each_chunk(
    mut response: Response<Incoming>,
    mut take: impl FnMut(&[u8]) -> Result<()>,
) -> Result<()> {
    while let Some(frame) = response.frame().await {
        take(&frame.context(CUT_SHORT)?.into_data().unwrap_or_default())?;
    }
    Ok(())
}

pub(crate) async fn each_line(
    response: Response<Incoming>,
    mut take: impl FnMut(&[u8]) -> Result<()>,
) -> Result<()> {
    let mut unfinished = Vec::new();
    each_chunk(response, |chunk| {
        unfinished.extend_from_slice(chunk);
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', &unfinished) {
            take(&unfinished[start..end])?;
            start = end + 1;
        }
        unfinished.drain(..start);
        Ok(())
    })
    .await
}

/// A path with a query of those parameters that have a value.
pub(crate) fn target(path: &str, parameters: &[(&str, Option<&str>)]) -> String {
    let given = parameters
        .iter()
        .filter_map(|(name, value)| Some((name, (*value)?)));
    format!(
        "{path}?{}",
        form_urlencoded::Serializer::new(String::new())
            .extend_pairs(given)
            .finish()
    )
}

pub(crate) fn device_path(device: &str, rest: &str) -> String {
    format!(
        "/api/v1/devices/{}{rest}",
        percent_encoding::utf8_percent_encode(device, percent_encoding::NON_ALPHANUMERIC)
    )
}
