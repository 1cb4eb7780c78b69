//! The way to another Trackyard.

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};
use reqwest::{Client, Response};
use serde_json::Value;
use url::Url;

use super::{Waiter, message};
use crate::os::tls_client;

/// A link that drops everything is given up this soon, so that its return is noticed within seconds.
const DEAD_AFTER: Duration = Duration::from_secs(5);
const PROBE_EVERY: Duration = Duration::from_secs(2);
/// For a request that is making progress. Head office waits as long.
const LONGEST_REQUEST: Duration = Duration::from_secs(600);
const MOST_ANSWER_BYTES: usize = 1 << 20;
const WRONG_ADDRESS: &str = "`url` must be the ingest listener of a Trackyard that takes depots";

/// The link works, and what is at its end has said no.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Refused(String);

pub(crate) trait Link {
    /// Sends a message, and returns its answer.
    fn exchange(&mut self, message: Vec<u8>) -> Result<Vec<u8>>;
}

pub(super) fn client(ca_file: Option<&Path>, longest_request: Duration) -> Result<Client> {
    let builder = tls_client::http_client(ca_file)?
        .connect_timeout(DEAD_AFTER)
        .tcp_user_timeout(DEAD_AFTER)
        .tcp_keepalive(PROBE_EVERY)
        .tcp_keepalive_interval(PROBE_EVERY)
        .pool_idle_timeout(Duration::from_secs(20))
        .timeout(longest_request);
    Ok(builder.build()?)
}

pub(crate) struct HttpLink<'a> {
    client: Client,
    url: Url,
    token: String,
    waiter: &'a Waiter,
}

impl<'a> HttpLink<'a> {
    pub(crate) fn new(
        url: &Url,
        token: &str,
        ca_file: Option<&Path>,
        waiter: &'a Waiter,
    ) -> Result<Self> {
        // A proxy may have put it under a path.
        let base = url.as_str().trim_end_matches('/');
        Ok(Self {
            client: client(ca_file, LONGEST_REQUEST)?,
            url: format!("{base}{}", message::PATH).parse()?,
            token: token.to_owned(),
            waiter,
        })
    }
}

impl Link for HttpLink<'_> {
    fn exchange(&mut self, message: Vec<u8>) -> Result<Vec<u8>> {
        let bytes = message.len();
        let request = self.client.post(self.url.clone()).bearer_auth(&self.token);
        self.waiter.transfer(async {
            let response = request.body(message).send().await.map_err(|error| {
                let error = anyhow::Error::from(error);
                anyhow!(
                    "cannot reach {}: {}",
                    self.url.authority(),
                    error.root_cause()
                )
            })?;
            Ok((read_answer(response).await?, bytes))
        })
    }
}

async fn read_answer(mut response: Response) -> Result<Vec<u8>> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        body.extend(chunk);
        ensure!(body.len() <= MOST_ANSWER_BYTES, "its answer is too long");
    }
    let status = response.status();
    if status.is_success() {
        return Ok(body);
    }
    let refusal: Value = serde_json::from_slice(&body).unwrap_or_default();
    let cause = match (status.as_u16(), refusal["error"]["message"].as_str()) {
        (502..=504, None) => bail!("a proxy answered {status}"),
        (404 | 405, _) | (_, None) => WRONG_ADDRESS,
        (_, Some(_)) if refusal["error"]["code"] == "bad_host" => WRONG_ADDRESS,
        (_, Some(cause)) => cause,
    };
    bail!(Refused(format!("it answered {status}: {cause}")))
}
