//! A POST of JSON.

use std::path::Path;

use anyhow::{Result, ensure};
use hmac::{Hmac, KeyInit, Mac};
use reqwest::{Client, header};
use sha2::Sha256;
use url::Url;

use crate::os::tls_client;

#[derive(Clone)]
pub(crate) struct Webhook {
    pub url: Url,
    /// It signs the body.
    pub secret: Option<String>,
}

pub(super) fn client(ca_file: Option<&Path>) -> Result<Client> {
    Ok(tls_client::http_client(ca_file)?.build()?)
}

impl Webhook {
    pub(super) async fn send(&self, client: &Client, body: Vec<u8>) -> Result<()> {
        let mut request = client
            .post(self.url.clone())
            .header(header::CONTENT_TYPE, "application/json");
        if let Some(secret) = &self.secret {
            let mac = Hmac::<Sha256>::new_from_slice(secret.as_bytes())?.chain_update(&body);
            let signature = hex::encode(mac.finalize().into_bytes());
            request = request.header("X-Trackyard-Signature", format!("sha256={signature}"));
        }
        // The path of many a hook is its password.
        let response = request
            .body(body)
            .send()
            .await
            .map_err(reqwest::Error::without_url)?;
        let status = response.status();
        ensure!(
            !status.is_redirection(),
            "it answered {status}, and a redirect is not followed: set `url` to the final address"
        );
        ensure!(status.is_success(), "it answered {status}");
        Ok(())
    }
}
