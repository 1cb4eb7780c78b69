//! The `[listen]` table: an address for each of the two HTTP listeners, and for each protocol.

use std::collections::HashMap;
use std::net::SocketAddr;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::values::{Spelled, spelled};
use crate::protocol::{self, Listener, Protocol};

type Address = Spelled<Option<SocketAddr>>;

/// What is served at an address.
#[derive(Clone, Copy)]
pub(crate) enum Service {
    Web,
    Ingest,
    Trackers(&'static Protocol, &'static Listener),
}

impl Service {
    pub(crate) fn all() -> impl Iterator<Item = Self> {
        let trackers =
            protocol::listeners().map(|(protocol, listener)| Self::Trackers(protocol, listener));
        [Self::Web, Self::Ingest].into_iter().chain(trackers)
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Web => "web",
            Self::Ingest => "ingest",
            Self::Trackers(protocol, _) => protocol.name,
        }
    }

    fn on_loopback(self) -> Address {
        let port = match self {
            Self::Web => 8082,
            Self::Ingest => protocol::DEFAULT_HTTP_PORT,
            Self::Trackers(_, listener) => listener.default_port,
        };
        spelled(&format!("127.0.0.1:{port}"))
    }
}

/// Checked as it is read, so that the error can name its line.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct ServiceName(&'static str);

impl<'de> Deserialize<'de> for ServiceName {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let given = String::deserialize(deserializer)?;
        let names: Vec<_> = Service::all().map(Service::name).collect();
        match names.iter().find(|name| **name == given) {
            Some(name) => Ok(Self(name)),
            None => Err(de::Error::custom(format!(
                "unknown field `{given}`, expected one of `{}`",
                names.join("`, `")
            ))),
        }
    }
}

/// The addresses that the file gives.
#[derive(Clone, Debug, Default, Deserialize)]
pub(crate) struct Listen(HashMap<ServiceName, Address>);

impl Listen {
    /// For when there is no settings file.
    pub(super) fn all_on_loopback() -> Self {
        let on_loopback = |service: Service| (ServiceName(service.name()), service.on_loopback());
        Self(Service::all().map(on_loopback).collect())
    }

    fn address_of(&self, service: Service) -> Address {
        match (self.0.get(&ServiceName(service.name())), service) {
            (Some(given), _) => given.clone(),
            (None, Service::Trackers(_, listener)) if !listener.is_on_unless_named => spelled(""),
            (None, _) => service.on_loopback(),
        }
    }

    /// The services that are not turned off.
    pub(crate) fn addresses(&self) -> impl Iterator<Item = (Service, SocketAddr)> {
        Service::all().filter_map(|service| Some((service, self.address_of(service).value?)))
    }
}

impl Serialize for Listen {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer
            .collect_map(Service::all().map(|service| (service.name(), self.address_of(service))))
    }
}
