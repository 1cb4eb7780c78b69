//! A mail, through a relay.

use std::net::IpAddr;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use lettre::address::Envelope;
use lettre::message::Mailbox;
use lettre::message::header::ContentType;
use lettre::transport::smtp::authentication::Credentials;
use lettre::transport::smtp::client::{Certificate, Tls, TlsParameters};
use lettre::{AsyncSmtpTransport, AsyncTransport, Tokio1Executor};
use url::Url;

use super::message::Message;
use super::{credentials_of, host_of};
use crate::os::tls_client;

/// Each has a connection of its own.
const MOST_RECIPIENTS: usize = 20;

#[derive(Clone)]
pub(crate) struct Mail {
    url: Url,
    from: Mailbox,
    to: Vec<Mailbox>,
}

fn mailbox(text: &str) -> Result<Mailbox> {
    text.parse()
        .map_err(|_| anyhow::anyhow!("{text:?} is not a mail address"))
}

pub(super) fn is_refused_for_good(error: &anyhow::Error) -> bool {
    let refusal = error.downcast_ref::<lettre::transport::smtp::Error>();
    refusal.is_some_and(|refusal| refusal.is_permanent())
}

impl Mail {
    /// Without `from`, it comes from the URL's user if that is an address, or else from the first recipient's domain.
    pub(crate) fn new(url: Url, from: Option<&str>, to: &[String]) -> Result<Self> {
        let to: Vec<_> = to
            .iter()
            .map(|address| mailbox(address))
            .collect::<Result<_>>()?;
        ensure!(!to.is_empty(), "mail needs `to`, a list of addresses");
        ensure!(
            to.len() <= MOST_RECIPIENTS,
            "`to` has at most {MOST_RECIPIENTS} addresses: use a mailing list"
        );
        let user = credentials_of(&url)
            .map(|(user, _)| user)
            .filter(|user| user.contains('@'));
        let usual = user.unwrap_or_else(|| format!("trackyard@{}", to[0].email.domain()));
        let from = mailbox(from.unwrap_or(&format!("Trackyard <{usual}>")))?;
        Ok(Self { url, from, to })
    }

    pub(super) fn recipients(&self) -> usize {
        self.to.len()
    }

    /// Its header names them all, but it goes only to the one at that place in `to`.
    pub(super) async fn send(
        &self,
        message: &Message,
        recipient: usize,
        ca_file: Option<&Path>,
    ) -> Result<()> {
        let id = format!("<{}@{}>", message.fingerprint(), self.from.email.domain());
        let mut mail = lettre::Message::builder()
            .from(self.from.clone())
            .subject(message.subject())
            .message_id(Some(id))
            .header(ContentType::TEXT_PLAIN);
        for recipient in &self.to {
            mail = mail.to(recipient.clone());
        }
        let mail = mail.body(message.text())?.formatted();
        let address = &self.to[recipient].email;
        let envelope = Envelope::new(Some(self.from.email.clone()), vec![address.clone()])?;
        let outcome = self.relay(ca_file)?.send_raw(&envelope, &mail).await;
        outcome.map(drop).with_context(|| format!("for {address}"))
    }

    fn relay(&self, ca_file: Option<&Path>) -> Result<AsyncSmtpTransport<Tokio1Executor>> {
        let host = host_of(&self.url);
        let mut parameters = TlsParameters::builder(host.to_owned());
        for root in tls_client::roots(ca_file)? {
            parameters = parameters.add_root_certificate(Certificate::from_der(root.to_vec())?);
        }
        let parameters = parameters.build_rustls()?;
        let credentials = credentials_of(&self.url);
        let is_local = host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
        let (tls, usual_port) = match self.url.scheme() {
            "smtps" => (Tls::Wrapper(parameters), 465),
            // A local relay's certificate is seldom for that name, and protects nothing.
            _ if is_local && ca_file.is_none() => (Tls::None, 25),
            _ if credentials.is_some() => (Tls::Required(parameters), 587),
            _ => (Tls::Opportunistic(parameters), 25),
        };
        let mut relay = AsyncSmtpTransport::<Tokio1Executor>::builder_dangerous(host)
            .port(self.url.port().unwrap_or(usual_port))
            .tls(tls);
        if let Some((user, password)) = credentials {
            relay = relay.credentials(Credentials::new(user, password));
        }
        Ok(relay.build())
    }
}
