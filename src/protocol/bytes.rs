//! What the binary protocols share.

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
