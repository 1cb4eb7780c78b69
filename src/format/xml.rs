//! XML in the encoding that it declares.

use std::io::BufRead;

use quick_xml::encoding::DecodingReader;
use quick_xml::events::Event;

/// Watches a document's events for its declaration.
#[derive(Default)]
pub(super) struct Declaration {
    /// The library panics if it is given an encoding after the first `>`.
    is_too_late: bool,
}

impl Declaration {
    pub(super) fn apply(&mut self, event: &Event<'_>, input: &mut DecodingReader<impl BufRead>) {
        if let Event::Decl(declaration) = event
            && !self.is_too_late
            && !declaration.contains('>')
            && let Some(encoding) = declaration.encoder()
            // Programs declare UTF-16 and write UTF-8. The real thing has been seen by its bytes.
            && encoding.is_ascii_compatible()
        {
            input.set_encoding(encoding);
        }
        self.is_too_late |= !matches!(event, Event::Text(text) if text.trim().is_empty());
    }
}
