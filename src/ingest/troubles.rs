//! Notes who has come in, and what has gone wrong for whom, so that an installer can be told.

use std::net::SocketAddr;
use std::sync::Arc;

use super::{Ingest, Refusal, count_refusal};
use crate::fix::{Millis, Source, Unreadable, check_device_id};
use crate::fleet::{self, Cause, Denied, Device, MessageKind, Sender, Trouble};
use crate::protocol::{self, Flaw, Speech};

/// The HTTP listener that takes fixes.
const HTTP_LISTENER: &str = "ingest";

/// The other end of a connection, and the name of the listener that it came to.
#[derive(Clone, Copy)]
pub(crate) struct Peer {
    pub listener: &'static str,
    pub address: SocketAddr,
}

/// `is_known` says whether the sender has shown that it speaks this protocol.
pub(super) fn trouble_of(flaw: Flaw, is_known: bool) -> Trouble {
    match flaw {
        Flaw::Checksum => Trouble::new(Cause::BadChecksum),
        Flaw::NoLogin => Trouble::new(Cause::NoId),
        Flaw::Other(what) if is_known => Trouble::such_as(Cause::CorruptMessage, what),
        Flaw::Other(what) => Trouble::such_as(Cause::UnknownProtocol, what),
    }
}

impl Ingest {
    /// Lets a sender on the network in, if the settings allow it. `opening` is its first bytes.
    pub(crate) fn let_in(
        &self,
        id: &str,
        source: Source,
        peer: Peer,
        opening: &[u8],
    ) -> Result<Arc<Device>, Denied> {
        let admitted = self.fleet.register.admit(id, Sender::Network);
        let failed = &self.failed_connections;
        match &admitted {
            Ok(device) => {
                device.note_origin(source, peer.address);
                if device.is_held {
                    failed.add(peer, Some(id), fleet::held_stranger(id), opening);
                }
            }
            Err(denied) => {
                count_refusal("unknown_device");
                failed.add(
                    peer,
                    Some(id),
                    fleet::refused_stranger(id, *denied),
                    opening,
                );
            }
        }
        admitted
    }

    /// For an attempt that came to nothing. `claimed` is the id that it gave, which nothing has checked.
    pub(crate) fn note_failure(
        &self,
        peer: Peer,
        claimed: Option<&str>,
        trouble: Trouble,
        opening: &[u8],
    ) {
        let claimed = claimed.filter(|id| check_device_id(id).is_ok());
        if let Some(device) = claimed.and_then(|id| self.fleet.register.get(id)) {
            device.note_attempt_from(peer.address);
            device.note_trouble(trouble.clone(), 1, Millis::now());
        }
        self.failed_connections.add(peer, claimed, trouble, opening);
    }

    pub(super) fn note_trouble(&self, id: Option<&str>, trouble: Trouble, count: u64) {
        if let Some(device) = id.and_then(|id| self.fleet.register.get(id)) {
            device.note_trouble(trouble, count, Millis::now());
        }
    }

    pub(crate) fn note_refusal(&self, id: Option<&str>, refusal: &Refusal) {
        let trouble = Trouble::such_as(Cause::NoRoom, &refusal.to_string());
        self.note_trouble(id, trouble, 1);
    }

    /// For a packet from the network that is about to become a dead letter.
    pub(super) fn note_letter(&self, letter: &Unreadable, now: Millis) {
        let (kind, cause) = if letter.is_unsupported() {
            let name = protocol::name_of(letter.source);
            metrics::counter!("trackyard_unsupported_messages_total", "protocol" => name)
                .increment(1);
            (MessageKind::Unsupported, Cause::UnsupportedMessage)
        } else {
            (MessageKind::Unreadable, Cause::UnreadableMessage)
        };
        let id = letter.device.as_ref();
        if let Some(device) = id.and_then(|id| self.fleet.register.get(id)) {
            self.fleet.markers.note_contact(&device, kind, now);
            device.note_trouble(Trouble::such_as(cause, &letter.message), 1, now);
        }
    }

    /// Notes a failure if these first bytes belong on another listener, and says whether they do.
    pub(crate) fn note_if_wrong_port(&self, peer: Peer, opening: &[u8]) -> bool {
        let (trouble, claimed) = match protocol::recognise(opening) {
            Some(Speech::Tracker(protocol, listener, id)) if protocol.name != peer.listener => {
                let port = listener.default_port;
                (
                    self.wrong_port(peer, protocol.title, protocol.name, port),
                    Some(id),
                )
            }
            Some(Speech::Http(id)) => (self.wrong_port_for_http(peer), id),
            Some(Speech::Tls) => {
                let advice = "This looks like TLS, which this port does not speak: turn it off.";
                (
                    Trouble::explained(Cause::WrongPort, advice.to_owned()),
                    None,
                )
            }
            Some(Speech::Tracker(..)) | None => return false,
        };
        self.note_failure(peer, claimed.as_deref(), trouble, opening);
        true
    }

    pub(crate) fn wrong_port_for_http(&self, peer: Peer) -> Trouble {
        let port = protocol::DEFAULT_HTTP_PORT;
        self.wrong_port(peer, "a phone or other HTTP", HTTP_LISTENER, port)
    }

    fn wrong_port(&self, peer: Peer, title: &str, listener: &str, usual_port: u16) -> Trouble {
        let remedy = match self.port_of(listener) {
            Some(port) => format!("use port {port}"),
            None => format!("set listen.{listener} = \"0.0.0.0:{usual_port}\" and use that port"),
        };
        let wrong = self.port_of(peer.listener).unwrap_or_default();
        let advice = format!("This looks like {title}; {remedy}, not {wrong}.");
        Trouble::explained(Cause::WrongPort, advice)
    }

    /// None if it is turned off, or nothing listens yet.
    pub(crate) fn address_of(&self, listener: &str) -> Option<SocketAddr> {
        self.listening.get()?.get(listener)?.parse().ok()
    }

    pub(crate) fn port_of(&self, listener: &str) -> Option<u16> {
        self.address_of(listener).map(|address| address.port())
    }
}
