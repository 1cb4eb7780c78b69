//! The keys of the views' family. Dates come first, so that old days go as one range.

use jiff::civil::Date;

/// Followed by a date, the view's name, a zero byte and the device.
pub(super) const VIEW: &[u8] = b"view/";
/// Followed by a date that the worker has yet to bring up to date.
pub(super) const OUTDATED: &[u8] = b"outdated/";
/// It is lost with the views, if they are ever dropped as damaged, and the worker then begins again.
pub(super) const PROGRESS: &[u8] = b"progress";

const DATE_BYTES: usize = 4;

pub(super) fn dated(prefix: &[u8], date: Date) -> Vec<u8> {
    let [high, low] = date.year().max(0).to_be_bytes();
    [prefix, &[high, low, date.month() as u8, date.day() as u8]].concat()
}

/// Follows every key that has this prefix and date.
pub(super) fn after(prefix: &[u8], date: Date) -> Vec<u8> {
    [&dated(prefix, date)[..], &[0xff]].concat()
}

pub(super) fn parse_date(bytes: &[u8]) -> Option<Date> {
    let [high, low, month, day] = bytes.try_into().ok()?;
    Date::new(i16::from_be_bytes([high, low]), month as i8, day as i8).ok()
}

/// With an empty device, the prefix of them all.
pub(super) fn view(date: Date, name: &str, device: &str) -> Vec<u8> {
    [&dated(VIEW, date), name.as_bytes(), &[0], device.as_bytes()].concat()
}

pub(super) fn device_of_view(key: &[u8]) -> Option<&[u8]> {
    let name_and_device = key.get(VIEW.len() + DATE_BYTES..)?;
    name_and_device.splitn(2, |byte| *byte == 0).nth(1)
}
