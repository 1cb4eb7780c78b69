//! `[forward.NAME]`: where all that is stored is sent on to.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::{Deserialize, Serialize};
use url::Url;

use super::channels::{check_name, hidden};
use super::values::Spelled;
use crate::fleet::check_depot_name;
use crate::forward::lake::BucketAddress;
use crate::forward::{self, Address};

pub(super) const MOST_DESTINATIONS: usize = 8;
const LEAST_BYTES_PER_SECOND: u64 = 1024;
const MINUTE: Duration = Duration::from_secs(60);

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Destination {
    url: String,
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "hidden")]
    token: Option<String>,
    depot: Option<String>,
    endpoint: Option<String>,
    region: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "hidden")]
    access_key: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "hidden")]
    secret_key: Option<String>,
    pub(super) ca_file: Option<PathBuf>,
    every: Option<Spelled<Duration>>,
    alarm_after: Option<Spelled<Duration>>,
    /// In a second.
    bandwidth: Option<Spelled<Option<u64>>>,
}

impl std::fmt::Debug for Destination {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        serde_json::json!(self).fmt(f)
    }
}

/// The error does not quote it, since it may hold a secret.
fn plain_url(key: &str, text: &str) -> Result<Url> {
    let url = Url::parse(text).with_context(|| format!("`{key}` is not a URL"))?;
    ensure!(
        !url.authority().contains('@') && url.query().is_none() && url.fragment().is_none(),
        "`{key}` takes no user, password or query: secrets have keys of their own"
    );
    Ok(url)
}

fn required(key: &str, value: &Option<String>) -> Result<String> {
    let value = value
        .as_deref()
        .map(str::trim)
        .filter(|text| !text.is_empty());
    let value = value.with_context(|| format!("`{key}` is missing"))?;
    ensure!(
        value.chars().all(|letter| letter.is_ascii_graphic()),
        "`{key}` has a space or a character that is not ASCII"
    );
    Ok(value.to_owned())
}

impl Destination {
    pub(super) fn settings(&self, name: &str) -> Result<forward::Settings> {
        check_name("a destination", name)?;
        let address = self.address()?;
        let (every, patience) = match address {
            Address::Office { .. } => (Duration::from_secs(1), 15 * MINUTE),
            Address::Bucket { .. } => (15 * MINUTE, 60 * MINUTE),
            Address::Folder { .. } => (15 * MINUTE, 7 * 24 * 60 * MINUTE),
        };
        let or = |given: &Option<Spelled<Duration>>, usual| {
            given.as_ref().map_or(usual, |own| own.value)
        };
        let every = or(&self.every, every);
        let bytes_per_second = self.bandwidth.as_ref().and_then(|size| size.value);
        ensure!(
            bytes_per_second.is_none_or(|bytes| bytes >= LEAST_BYTES_PER_SECOND),
            "`bandwidth` is at least 1KiB, in a second"
        );
        Ok(forward::Settings {
            address,
            every,
            alarm_after: or(&self.alarm_after, every + patience),
            bytes_per_second,
            ca_file: self.ca_file.clone(),
        })
    }

    fn address(&self) -> Result<Address> {
        let url = plain_url("url", &self.url)?;
        match url.scheme() {
            "http" | "https" => {
                self.check_has_only("another Trackyard", &["token", "ca_file", "bandwidth"])?;
                let token = required("token", &self.token)?;
                Ok(Address::Office { url, token })
            }
            "s3" => {
                let keys = [
                    "depot",
                    "endpoint",
                    "region",
                    "access_key",
                    "secret_key",
                    "ca_file",
                    "bandwidth",
                ];
                self.check_has_only("a bucket", &keys)?;
                Ok(Address::Bucket {
                    depot: self.depot()?,
                    bucket: self.bucket(&url)?,
                })
            }
            "file" => {
                self.check_has_only("a folder", &["depot"])?;
                let not_whole =
                    |()| anyhow!("`url` needs a whole path, as in file:///media/usb/lake");
                Ok(Address::Folder {
                    depot: self.depot()?,
                    path: url.to_file_path().map_err(not_whole)?,
                })
            }
            other => bail!("`url` begins with {other}, and not with http, https, s3 or file"),
        }
    }

    fn depot(&self) -> Result<String> {
        let name = required("depot", &self.depot)?;
        check_depot_name(&name).map_err(anyhow::Error::msg)?;
        Ok(name)
    }

    fn bucket(&self, url: &Url) -> Result<BucketAddress> {
        if let Some(endpoint) = &self.endpoint {
            let is_http = plain_url("endpoint", endpoint)?
                .scheme()
                .starts_with("http");
            ensure!(is_http, "`endpoint` begins with http or https");
        }
        let prefix = percent_encoding::percent_decode_str(url.path()).decode_utf8()?;
        let region = self.region.clone().or(Some("us-east-1".to_owned()));
        Ok(BucketAddress {
            name: url.host_str().context("`url` names no bucket")?.to_owned(),
            prefix: prefix.trim_matches('/').to_owned(),
            endpoint: self.endpoint.clone(),
            region: required("region", &region)?,
            access_key: required("access_key", &self.access_key)?,
            secret_key: required("secret_key", &self.secret_key)?,
        })
    }

    fn check_has_only(&self, kind: &str, keys: &[&str]) -> Result<()> {
        for (key, is_given) in [
            ("token", self.token.is_some()),
            ("depot", self.depot.is_some()),
            ("endpoint", self.endpoint.is_some()),
            ("region", self.region.is_some()),
            ("access_key", self.access_key.is_some()),
            ("secret_key", self.secret_key.is_some()),
            ("ca_file", self.ca_file.is_some()),
            ("bandwidth", self.bandwidth.is_some()),
        ] {
            ensure!(!is_given || keys.contains(&key), "{kind} takes no `{key}`");
        }
        Ok(())
    }
}
