//! HTTPS: the certificate, which is read again when its files change, and the handshake.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use axum::Router;
use parking_lot::RwLock;
use rustls::client::verify_server_cert_signed_by_trust_anchor;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, UnixTime};
use rustls::server::{ClientHello, ParsedCertificate, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use rustls::{CertificateError, RootCertStore, ServerConfig};
use tokio::net::TcpStream;
use tokio::runtime::Handle;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;

use super::event_loops::EventLoops;
use crate::config::{Config, Service};
use crate::fleet::{Cause, Trouble};
use crate::ingest::{Ingest, Peer};
use crate::node::Node;
use crate::os::{crypto, threads};
use crate::web;

const RELOAD_EVERY: Duration = Duration::from_secs(1);
/// Two files are not replaced at once, so a pair may disagree for a moment.
const FAILURES_BEFORE_ALARM: u32 = 3;
const WARN_BEFORE_EXPIRY: Duration = Duration::from_secs(14 * 24 * 3600);
const HANDSHAKE_RECORD: u8 = 22;

pub(super) fn may_begin(opening: &[u8]) -> bool {
    opening.first() == Some(&HANDSHAKE_RECORD)
}

#[derive(Debug)]
pub(crate) struct Certificate {
    chain_file: PathBuf,
    key_file: PathBuf,
    current: RwLock<Arc<CertifiedKey>>,
}

fn read_pair(chain_file: &Path, key_file: &Path) -> Result<CertifiedKey> {
    let chain_name = format!("{} (tls.certificate)", chain_file.display());
    let key_name = format!("{} (tls.key)", key_file.display());
    let chain = fs::read(chain_file).with_context(|| format!("cannot read {chain_name}"))?;
    let key = fs::read(key_file).with_context(|| format!("cannot read {key_name}"))?;
    let chain: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(&chain).collect();
    let chain = chain.with_context(|| format!("{chain_name} is not PEM"))?;
    ensure!(
        !chain.is_empty(),
        "{chain_name} holds no certificate in PEM"
    );
    // The parser's own error might quote the key.
    let key = PrivateKeyDer::from_pem_slice(&key).ok();
    let key = key.with_context(|| {
        format!("{key_name} holds no private key in PEM, or one with a passphrase")
    })?;
    CertifiedKey::from_der(chain, key, &crypto::provider())
        .with_context(|| format!("{key_name} is no usable key for {chain_name}"))
}

impl Certificate {
    /// None if no listener speaks HTTPS.
    pub(crate) fn load(config: &Config) -> Result<Option<Self>> {
        if config.tls_listeners().next().is_none() {
            return Ok(None);
        }
        let pair = read_pair(&config.tls.certificate, &config.tls.key)?;
        Ok(Some(Self {
            chain_file: config.tls.certificate.clone(),
            key_file: config.tls.key.clone(),
            current: Arc::new(pair).into(),
        }))
    }

    /// After an error, the last good pair stays in use.
    fn reload(&self) -> Result<()> {
        let pair = read_pair(&self.chain_file, &self.key_file)?;
        if pair.cert != self.current.read().cert {
            *self.current.write() = Arc::new(pair);
            tracing::info!("the new certificate is in use");
        }
        Ok(())
    }

    fn check_expiry(&self) -> Result<()> {
        let pair = self.current.read().clone();
        let certificate = ParsedCertificate::try_from(pair.end_entity_cert()?)?;
        let soon = Duration::from_secs(UnixTime::now().as_secs()) + WARN_BEFORE_EXPIRY;
        let no_roots = RootCertStore::empty();
        // Its dates are judged before its issuer is looked for.
        let verdict = verify_server_cert_signed_by_trust_anchor(
            &certificate,
            &no_roots,
            &[],
            UnixTime::since_unix_epoch(soon),
            &[],
        );
        if let Err(rustls::Error::InvalidCertificate(CertificateError::ExpiredContext {
            not_after,
            ..
        })) = verdict
        {
            let end = jiff::Timestamp::from_second(not_after.as_secs() as i64)?;
            bail!(
                "the certificate in {} is valid only until {end}",
                self.chain_file.display()
            );
        }
        Ok(())
    }

    async fn keep_current(self: Arc<Self>, node: Arc<Node>) {
        let mut failures = 0_u32;
        loop {
            tokio::time::sleep(RELOAD_EVERY).await;
            let certificate = self.clone();
            let Ok(outcome) = tokio::task::spawn_blocking(move || {
                certificate
                    .reload()
                    .and_then(|()| certificate.check_expiry())
            })
            .await
            else {
                continue;
            };
            failures = if outcome.is_ok() {
                0
            } else {
                failures.saturating_add(1)
            };
            let lasting = outcome.err().filter(|_| failures >= FAILURES_BEFORE_ALARM);
            node.note_certificate_failure(lasting.map(|error| format!("{error:#}")));
        }
    }
}

impl ResolvesServerCert for Certificate {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        Some(self.current.read().clone())
    }
}

#[derive(Clone)]
pub(super) struct Https {
    acceptor: TlsAcceptor,
    handshakes: Handle,
    ingest: Arc<Ingest>,
    for_plain_requests: Router,
}

impl Https {
    pub(super) fn start(
        certificate: Certificate,
        node: &Arc<Node>,
        loops: &EventLoops,
    ) -> Result<Self> {
        let certificate = Arc::new(certificate);
        let handshakes = loops.handshakes.as_ref().context("TLS has no event loop")?;
        handshakes.spawn(threads::vital(
            certificate.clone().keep_current(node.clone()),
        ));
        let mut settings = ServerConfig::builder_with_provider(crypto::provider().into())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_cert_resolver(certificate);
        settings.alpn_protocols = vec![b"http/1.1".to_vec(), b"http/1.0".to_vec()];
        let ingest = node.services.ingest.clone();
        Ok(Self {
            acceptor: Arc::new(settings).into(),
            handshakes: handshakes.handle().clone(),
            for_plain_requests: web::plain_http_router(ingest.clone()),
            ingest,
        })
    }

    pub(super) fn for_plain_requests(self) -> Router {
        self.for_plain_requests
    }

    /// Does the handshake on an event loop of its own, since its signature takes far longer than a fix.
    pub(super) async fn accept(
        &self,
        stream: TcpStream,
        peer: Peer,
    ) -> Option<TlsStream<TcpStream>> {
        let acceptor = self.acceptor.clone();
        let timeout = self.ingest.settings.message_timeout;
        let handshake =
            async move { tokio::time::timeout(timeout, acceptor.accept(stream)).await? };
        let outcome = self.handshakes.spawn(handshake).await.ok()?;
        let label = if outcome.is_ok() { "done" } else { "failed" };
        metrics::counter!("trackyard_tls_handshakes_total", "outcome" => label).increment(1);
        // A browser says for itself why it gave up. A phone does not.
        if let Err(error) = &outcome
            && peer.listener == Service::Ingest.name()
        {
            let trouble = Trouble::such_as(Cause::TlsFailed, &error.to_string());
            self.ingest.note_failure(peer, None, trouble, &[]);
        }
        outcome.ok()
    }
}
