//! What each text format provides for writing.

use crate::fix::Track;

/// Fixes come in order of device and time.
pub(super) trait TextFormat {
    fn begin(&mut self, _only_device: Option<&str>, _out: &mut Vec<u8>) {}
    fn fixes(&mut self, device: &str, fixes: &Track, out: &mut Vec<u8>);
    fn end(&mut self, _complete: bool, _out: &mut Vec<u8>) {}
}
