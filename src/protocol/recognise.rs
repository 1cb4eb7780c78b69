//! Tells what a sender speaks from its first bytes, for one that has come to the wrong port.

use super::{Listener, Options, Protocol, Session, Step, listeners};

/// Enough for any protocol's first message.
pub(crate) const OPENING_BYTES: usize = 2048;

pub(crate) enum Speech {
    /// With the id that it gave.
    Tracker(&'static Protocol, &'static Listener, String),
    /// With the id in its query, if it has one.
    Http(Option<String>),
    Tls,
}

pub(crate) fn recognise(opening: &[u8]) -> Option<Speech> {
    if opening.starts_with(&[0x16, 0x03]) {
        return Some(Speech::Tls);
    }
    if opening.starts_with(b"GET /") || opening.starts_with(b"POST /") {
        let target = opening.split(|byte| *byte == b' ').nth(1)?;
        let query = target.splitn(2, |byte| *byte == b'?').nth(1);
        let mut pairs = form_urlencoded::parse(query.unwrap_or_default());
        let id = pairs.find(|(name, _)| name == "id" || name == "deviceid");
        return Some(Speech::Http(id.map(|(_, id)| id.into_owned())));
    }
    listeners().find_map(|(protocol, listener)| {
        let options = Options {
            ignore_wialon_checksums: true,
        };
        let mut decoder = (listener.new_decoder)(options);
        let mut session = Session::default();
        let mut input = opening;
        loop {
            match decoder.decode(input, &mut session) {
                Step::Login { device, .. } => {
                    return Some(Speech::Tracker(protocol, listener, device));
                }
                Step::Consumed(len) | Step::Passed(len) if len > 0 => input = &input[len..],
                _ => return None,
            }
        }
    })
}
