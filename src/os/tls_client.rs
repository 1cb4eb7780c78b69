//! Whose certificates we trust as a client. A minimal system has none, so the usual ones are built in.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use reqwest::{Client, ClientBuilder, redirect};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};

use crate::os::crypto::provider;

/// Ours, the system's and those in `ca_file`.
pub(crate) fn roots(ca_file: Option<&Path>) -> Result<Vec<CertificateDer<'static>>> {
    // The mail library asks for it there.
    _ = provider().install_default();
    let mut roots = webpki_root_certs::TLS_SERVER_ROOT_CERTS.to_vec();
    roots.extend(rustls_native_certs::load_native_certs().certs);
    if let Some(file) = ca_file {
        let own: Vec<_> = CertificateDer::pem_file_iter(file)
            .and_then(Iterator::collect)
            .with_context(|| format!("cannot read {}", file.display()))?;
        ensure!(!own.is_empty(), "{} holds no certificate", file.display());
        roots.extend(own);
    }
    // Systems keep some that are too old to parse.
    roots.retain(|root| RootCertStore::empty().add(root.clone()).is_ok());
    Ok(roots)
}

pub(crate) fn client_config(ca_file: Option<&Path>) -> Result<ClientConfig> {
    let mut store = RootCertStore::empty();
    store.add_parsable_certificates(roots(ca_file)?);
    let builder = ClientConfig::builder_with_provider(provider().into())
        .with_safe_default_protocol_versions()?;
    Ok(builder.with_root_certificates(store).with_no_client_auth())
}

/// It has no timeout yet.
pub(crate) fn http_client(ca_file: Option<&Path>) -> Result<ClientBuilder> {
    Ok(Client::builder()
        .tls_backend_preconfigured(client_config(ca_file)?)
        // Following one would turn a POST into a GET, and a lost message would look delivered.
        .redirect(redirect::Policy::none())
        .no_proxy()
        .user_agent(concat!("trackyard/", env!("CARGO_PKG_VERSION"))))
}
