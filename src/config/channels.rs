//! `[notify.NAME]`: where events are sent.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize, Serializer};
use url::Url;

use super::values::{Spelled, Within, spelled};
use crate::notify::{self, Address, Mail, Mqtt, Webhook};

const MAX_NAME_BYTES: usize = 64;
pub(super) const MOST_CHANNELS: usize = 32;
const HIDDEN: &str = "(hidden)";

#[derive(Clone, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Channel {
    #[serde(
        skip_serializing_if = "Option::is_none",
        serialize_with = "without_secrets"
    )]
    url: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "hidden")]
    secret: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    from: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    to: Vec<String>,
    #[serde(
        skip_serializing_if = "Vec::is_empty",
        serialize_with = "without_arguments"
    )]
    command: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) ca_file: Option<PathBuf>,
    timeout: Spelled<Duration>,
    limit: Within<1, 100_000_000>,
}

impl Default for Channel {
    fn default() -> Self {
        Self {
            url: None,
            secret: None,
            from: None,
            to: Vec::new(),
            command: Vec::new(),
            ca_file: None,
            timeout: spelled("15s"),
            limit: Within(notify::USUAL_LIMIT),
        }
    }
}

impl std::fmt::Debug for Channel {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        serde_json::json!(self).fmt(f)
    }
}

pub(super) fn hidden<S: Serializer>(_: &Option<String>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(HIDDEN)
}

fn without_arguments<S: Serializer>(command: &[String], serializer: S) -> Result<S::Ok, S::Error> {
    let arguments = (command.len() > 1).then_some(HIDDEN);
    serializer.collect_seq([command[0].as_str()].into_iter().chain(arguments))
}

/// Any part but the server may be one: the path of many a hook is its password.
fn without_secrets<S: Serializer>(url: &Option<String>, serializer: S) -> Result<S::Ok, S::Error> {
    let Some(url) = url.as_deref().and_then(|url| Url::parse(url).ok()) else {
        return serializer.serialize_str(HIDDEN);
    };
    let server = &url[url::Position::BeforeHost..url::Position::AfterPort];
    let has_more = url.authority() != server || url[url::Position::BeforePath..].len() > 1;
    let rest = if has_more {
        format!(" {HIDDEN}")
    } else {
        String::new()
    };
    serializer.serialize_str(&format!("{}://{server}{rest}", url.scheme()))
}

pub(super) fn check_name(what: &str, name: &str) -> Result<()> {
    let is_plain = |letter: char| letter.is_alphanumeric() || "-_".contains(letter);
    ensure!(
        (1..=MAX_NAME_BYTES).contains(&name.len()) && name.chars().all(is_plain),
        "{what}'s name is up to {MAX_NAME_BYTES} letters, digits, - and _"
    );
    Ok(())
}

impl Channel {
    pub(super) fn settings(&self, name: &str) -> Result<notify::Settings> {
        check_name("a channel", name)?;
        let address = self.address()?;
        let is_mail = matches!(address, Address::Mail(_));
        ensure!(
            is_mail || (self.to.is_empty() && self.from.is_none()),
            "only mail takes `to` and `from`"
        );
        ensure!(
            self.secret.is_none() || matches!(address, Address::Webhook(_)),
            "only a webhook takes `secret`: a user and a password go in the URL"
        );
        Ok(notify::Settings {
            address,
            timeout: self.timeout.value,
            limit: self.limit.0.into(),
            ca_file: self.ca_file.clone(),
        })
    }

    fn address(&self) -> Result<Address> {
        let url = match (&self.url, self.command.is_empty()) {
            (None, false) => return Ok(Address::Command(self.command.clone())),
            (Some(url), true) => Url::parse(url).context("`url` is not a URL")?,
            _ => bail!("give either `url` or `command`"),
        };
        ensure!(url.has_host(), "`url` names no server");
        Ok(match url.scheme() {
            "http" | "https" => Address::Webhook(Webhook {
                url,
                secret: self.secret.clone(),
            }),
            "smtp" | "smtps" => Address::Mail(Mail::new(url, self.from.as_deref(), &self.to)?),
            "mqtt" | "mqtts" => Address::Mqtt(Mqtt::new(url)?),
            other => bail!(
                "`url` begins with {other}, and not with http, https, smtp, smtps, mqtt or mqtts"
            ),
        })
    }
}
