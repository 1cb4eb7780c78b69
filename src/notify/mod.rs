//! Delivers each channel's notices: at least once, and on a thread of its own, so that none holds up another.
//!
//! Channels come from the settings alone, and nothing that a user or a tracker has written chooses an
//! address, a topic or an argument.

mod delivery;
mod mail;
mod message;
mod mqtt;
mod webhook;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use parking_lot::Mutex;

use crate::events::Events;
use crate::health::ChannelStatus;
use crate::os::{command, threads};
pub(crate) use delivery::Delivery;
pub(crate) use mail::Mail;
use message::Message;
pub(crate) use mqtt::Mqtt;
pub(crate) use webhook::Webhook;

/// Of the notices that wait for one channel.
pub(crate) const USUAL_LIMIT: u32 = 500_000;

#[derive(Clone)]
pub(crate) enum Address {
    Webhook(Webhook),
    Mail(Mail),
    Mqtt(Mqtt),
    Command(Vec<String>),
}

#[derive(Clone)]
pub(crate) struct Settings {
    pub address: Address,
    /// For one message.
    pub timeout: Duration,
    /// How many notices may wait.
    pub limit: u64,
    /// Certificates to trust beside the usual ones.
    pub ca_file: Option<PathBuf>,
}

pub(crate) struct Channel {
    pub name: String,
    settings: Settings,
    status: Mutex<ChannelStatus>,
}

pub(crate) struct Channels(BTreeMap<String, Channel>);

impl Channels {
    pub(crate) fn new(settings: BTreeMap<String, Settings>) -> Self {
        let channel = |(name, settings): (String, _)| {
            let channel = Channel {
                name: name.clone(),
                settings,
                status: Mutex::default(),
            };
            (name, channel)
        };
        Self(settings.into_iter().map(channel).collect())
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Channel> {
        self.0.values()
    }

    pub(crate) fn named(&self, name: &str) -> Result<&Channel, String> {
        self.0.get(name).ok_or_else(|| {
            format!("the settings have no channel {name:?}: add [notify.{name}] to them, and restart the server")
        })
    }

    /// Of each channel that is in the settings, that a rule names, or that has notices waiting.
    pub(crate) fn statuses(&self, events: &Events) -> BTreeMap<String, ChannelStatus> {
        let mut waiting = events.undelivered.waiting();
        for name in events.channels_of_rules() {
            waiting.entry(name).or_default();
        }
        let current = |channel: &Channel| (channel.name.clone(), channel.status.lock().clone());
        let mut statuses: BTreeMap<_, _> = self.iter().map(current).collect();
        for (name, count) in waiting {
            let missing = ChannelStatus {
                error: self.named(&name).err(),
                failing: true,
                ..ChannelStatus::default()
            };
            statuses.entry(name).or_insert(missing).waiting = count;
        }
        statuses
    }
}

impl Channel {
    /// Blocks until the other side has taken it.
    pub(crate) fn send_a_trial(&self) -> Result<()> {
        for mut sender in Sender::for_each_recipient(&self.settings) {
            threads::block_on(sender.send(&Message::trial()))??;
        }
        Ok(())
    }
}

/// A channel's means of sending, with what is worth keeping between two messages.
struct Sender<'a> {
    settings: &'a Settings,
    /// Its place in a mail's `to`.
    recipient: usize,
    http: Option<reqwest::Client>,
}

impl<'a> Sender<'a> {
    /// Only mail has more than one.
    fn for_each_recipient(settings: &'a Settings) -> Vec<Self> {
        let count = match &settings.address {
            Address::Mail(mail) => mail.recipients(),
            _ => 1,
        };
        let sender = |recipient| Self {
            settings,
            recipient,
            http: None,
        };
        (0..count).map(sender).collect()
    }

    /// Succeeds once the other side has taken it. An error holds no secret.
    async fn send(&mut self, message: &Message) -> Result<()> {
        let Settings {
            address,
            timeout,
            ca_file,
            ..
        } = self.settings;
        let ca_file = ca_file.as_deref();
        let sending = async {
            match address {
                Address::Webhook(webhook) => {
                    let client = self
                        .http
                        .take()
                        .map_or_else(|| webhook::client(ca_file), Ok)?;
                    webhook
                        .send(self.http.insert(client), message.to_json())
                        .await
                }
                Address::Mail(mail) => mail.send(message, self.recipient, ca_file).await,
                Address::Mqtt(mqtt) => mqtt.send(message.to_json(), ca_file).await,
                Address::Command(command) => {
                    command::run(command, &message.to_json(), *timeout).await
                }
            }
        };
        let no_answer = || {
            format!(
                "no answer came within {}",
                humantime::format_duration(*timeout)
            )
        };
        tokio::time::timeout(*timeout, sending)
            .await
            .ok()
            .with_context(no_answer)?
    }
}

/// The user and the password that a URL holds, if it names a user.
fn credentials_of(url: &url::Url) -> Option<(String, String)> {
    let decoded = |text| {
        percent_encoding::percent_decode_str(text)
            .decode_utf8_lossy()
            .into_owned()
    };
    let user = Some(url.username()).filter(|user| !user.is_empty())?;
    Some((decoded(user), decoded(url.password().unwrap_or_default())))
}

/// Without the brackets of an IPv6 address.
fn host_of(url: &url::Url) -> &str {
    url.host_str().unwrap_or_default().trim_matches(['[', ']'])
}
