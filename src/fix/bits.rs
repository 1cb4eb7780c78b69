//! Numbers of a fixed width in bits, end to end, the lowest bit first. Neither direction branches
//! on the data.

/// The most numbers that can be read at a time.
pub(super) const MAX_COUNT: usize = 128;

/// The bits that `largest` needs.
pub(super) fn width_of(largest: u32) -> usize {
    (u32::BITS - largest.leading_zeros()) as usize
}

#[inline(always)]
pub(super) fn put(numbers: impl ExactSizeIterator<Item = u32>, width: usize, out: &mut Vec<u8>) {
    if width == 0 {
        return;
    }
    let mut at = out.len();
    let end = out.len() + (numbers.len() * width).div_ceil(8);
    // Each number is written as a whole word, whose spare bytes the next one overwrites.
    out.resize(end + 8, 0);
    let room = &mut out[..];
    let mut word = 0u64;
    let mut filled = 0;
    for number in numbers {
        word |= u64::from(number) << filled;
        room[at..at + 8].copy_from_slice(&word.to_le_bytes());
        filled += width;
        at += filled / 8;
        word >>= filled & !7;
        filled %= 8;
    }
    out.truncate(end);
}

pub(super) struct Reader([u8; MAX_COUNT * 4 + 8]);

impl Reader {
    pub(super) fn new() -> Self {
        Self([0; _])
    }

    #[inline(always)]
    pub(super) fn take(
        &mut self,
        input: &mut &[u8],
        count: usize,
        width: usize,
    ) -> Option<impl Iterator<Item = u32>> {
        let bytes = input
            .split_off(..(count * width).div_ceil(8))
            .filter(|_| count <= MAX_COUNT && width <= 32)?;
        // In this copy, a whole word can be read even at the last number.
        self.0[..bytes.len()].copy_from_slice(bytes);
        let copy = &self.0;
        let mask = (1u64 << width) - 1;
        Some((0..count).map(move |index| {
            let at = index * width / 8 % (MAX_COUNT * 4);
            let shift = index * width % 8;
            let word =
                u64::from_le_bytes(*copy[at..].first_chunk().expect("eight bytes are spare"));
            (word >> shift & mask) as u32
        }))
    }
}
