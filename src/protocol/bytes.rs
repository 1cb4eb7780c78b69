//! What the binary protocols share.

use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use crate::fix::Millis;

/// Big-endian fields from the front of a slice.
pub(super) struct ByteReader<'a>(pub &'a [u8]);

impl<'a> ByteReader<'a> {
    #[inline(always)]
    pub(super) fn bytes(&mut self, len: usize) -> Option<&'a [u8]> {
        self.0.split_off(..len)
    }

    #[inline(always)]
    pub(super) fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.bytes(N)?.try_into().ok()
    }

    #[inline(always)]
    pub(super) fn unsigned(&mut self, width: usize) -> Option<u64> {
        Some(match *self.bytes(width)? {
            [byte] => byte.into(),
            [high, low] => u16::from_be_bytes([high, low]).into(),
            [a, b, c, d] => u32::from_be_bytes([a, b, c, d]).into(),
            ref longer => longer
                .iter()
                .fold(0, |number, byte| number << 8 | u64::from(*byte)),
        })
    }
}

pub(super) static CRC_ARC: crc::Crc<u16, crc::Table<16>> =
    crc::Crc::<u16, crc::Table<16>>::new(&crc::CRC_16_ARC);

/// From the year less 2000, and then the month and so on down to the second.
pub(super) fn utc_time([year, rest @ ..]: [u8; 6]) -> Option<Millis> {
    let [month, day, hour, minute, second] = rest.map(|part| part as i8);
    let year = 2000 + i16::from(year);
    let time = DateTime::new(year, month, day, hour, minute, second, 0).ok()?;
    Millis::from_utc(time.date(), time.time())
}

/// The inverse of [`utc_time`].
pub(super) fn utc_parts(time: Millis) -> [u8; 6] {
    let utc = TimeZone::UTC.to_datetime(time.timestamp());
    let parts = [
        (utc.year() - 2000) as i8,
        utc.month(),
        utc.day(),
        utc.hour(),
        utc.minute(),
        utc.second(),
    ];
    parts.map(|part| part as u8)
}

/// Whether each half of each byte is a decimal digit.
pub(super) fn is_bcd(bytes: &[u8]) -> bool {
    bytes.iter().all(|byte| byte >> 4 < 10 && byte & 0xf < 10)
}

pub(super) fn from_bcd<const N: usize>(bytes: [u8; N]) -> Option<[u8; N]> {
    is_bcd(&bytes).then(|| bytes.map(|byte| (byte >> 4) * 10 + (byte & 0xf)))
}
