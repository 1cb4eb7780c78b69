//! Which listeners speak HTTPS, and the address at which people reach the app.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::{Config, Service};
use crate::os;

/// Browsers keep no cookie for longer.
const LONGEST_SESSION: Duration = Duration::from_secs(400 * 24 * 3600);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum HttpListener {
    Web,
    Ingest,
}

impl Config {
    pub(super) fn check_https(&self) -> Result<()> {
        let has_certificate = !self.tls.certificate.as_os_str().is_empty();
        let has_key = !self.tls.key.as_os_str().is_empty();
        ensure!(
            has_certificate == has_key,
            "[tls] needs both a certificate and a key"
        );
        ensure!(
            has_key || !self.tls.listeners.contains(&HttpListener::Ingest),
            "tls.listeners has no effect without tls.certificate and tls.key"
        );
        ensure!(
            self.web.session_lifetime.value <= LONGEST_SESSION,
            "web.session_lifetime is at most 400 days"
        );
        Ok(())
    }

    pub(crate) fn has_tls(&self, service: Service) -> bool {
        let listener = match service {
            Service::Web => HttpListener::Web,
            Service::Ingest => HttpListener::Ingest,
            Service::Trackers(..) => return false,
        };
        !self.tls.key.as_os_str().is_empty() && self.tls.listeners.contains(&listener)
    }

    pub(crate) fn tls_listeners(&self) -> impl Iterator<Item = Service> {
        let services = self.listen.addresses().map(|(service, _)| service);
        services.filter(|service| self.has_tls(*service))
    }

    pub(crate) fn scheme_of(&self, service: Service) -> &'static str {
        if self.has_tls(service) {
            "https"
        } else {
            "http"
        }
    }

    /// As the settings give it. None if that listener is off.
    pub(crate) fn web_address(&self) -> Option<SocketAddr> {
        let mut all = self.listen.addresses();
        all.find_map(|(service, address)| matches!(service, Service::Web).then_some(address))
    }

    /// `web.public_url`, or else a guess from the web listener's address.
    pub(crate) fn app_url(&self, web: Option<SocketAddr>) -> Option<String> {
        let public_url = self.web.public_url.trim_end_matches('/');
        if !public_url.is_empty() {
            return Some(public_url.to_owned());
        }
        let scheme = self.scheme_of(Service::Web);
        web.map(|address| match address.ip().is_unspecified() {
            true => format!("{scheme}://{}:{}", os::host_name(), address.port()),
            false => format!("{scheme}://{address}"),
        })
    }

    pub(crate) fn warn_of_clear_passwords(&self) -> Option<String> {
        let address = self.web_address()?;
        let is_exposed = !address.ip().to_canonical().is_loopback() && !self.has_tls(Service::Web);
        is_exposed.then(|| {
            format!(
                "the web listener on {address} has no TLS, so passwords cross the network in clear: \
                 `trackyard tls self-signed` makes a certificate"
            )
        })
    }
}
