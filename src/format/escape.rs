//! Keeps users' text from acting on a terminal, in formats that have an escape for any character.

use std::io::Write;

/// Control characters but the line break, and those that reorder text.
fn acts_on_a_terminal(character: char) -> bool {
    let reorders = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    reorders || (character.is_control() && character != '\n')
}

pub(crate) fn for_a_terminal(text: &str) -> String {
    let mut shown = String::new();
    for character in text.chars() {
        match acts_on_a_terminal(character) {
            true => shown.extend(character.escape_default()),
            false => shown.push(character),
        }
    }
    shown
}

/// Spells them as `\uXXXX` in the JSON that begins at `start`. They can only be in its strings.
pub(crate) fn in_json(out: &mut Vec<u8>, start: usize) {
    // JSON has escaped the lower ones already, and each of the others begins with one of these bytes.
    if memchr::memchr3(0x7f, 0xc2, 0xe2, &out[start..]).is_none() {
        return;
    }
    let json = out.split_off(start);
    for character in String::from_utf8_lossy(&json).chars() {
        let written = match acts_on_a_terminal(character) {
            true => write!(out, "\\u{:04x}", u32::from(character)),
            false => write!(out, "{character}"),
        };
        written.expect("a Vec takes any write");
    }
}

/// Text for an XML element. XML has no way at all to spell U+FFFE and U+FFFF.
pub(super) fn for_xml(text: &str) -> String {
    let mut escaped = String::new();
    for character in quick_xml::escape::escape(text).chars() {
        match character {
            '\u{fffe}' | '\u{ffff}' => escaped.push(char::REPLACEMENT_CHARACTER),
            _ if acts_on_a_terminal(character) => {
                escaped += &format!("&#x{:x};", u32::from(character))
            }
            _ => escaped.push(character),
        }
    }
    escaped
}
