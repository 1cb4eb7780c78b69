//! The body of a bundle: its fixes column by column, each column as what changes from row to row.
//!
//! Neighbouring fixes are nearly alike, which a general compressor finds slowly and only in part.
//!
//! - Each of a point's seven fields is its first value, its first step, a width in bits, and then
//!   how each step differs from the first.
//! - Consecutive attributes of one length make a table of bytes, stored as its first row and the
//!   columns in which any other row differs.

use std::ops::Range;

use super::varint::{self, unzigzag, zigzag};
use super::{Degrees, Millis, Point, Tenths, Track, attributes, bits};

/// Tables are compared a word at a time, and narrower ones are stored as they are.
const WORD: usize = 8;
/// Correcting a clock can take attributes a little past their limit.
pub(super) const WIDEST: u64 = 2 * attributes::MAX_BYTES as u64;

/// No time in `rows` is before `earliest`, or more than a day after it.
pub(super) fn pack(fixes: &Track, rows: Range<usize>, earliest: Millis, out: &mut Vec<u8>) {
    let points = &fixes.points[rows.clone()];
    put_field(points, out, |point| {
        (point.time.get() - earliest.get()) as i32
    });
    put_field(points, out, |point| point.lat.0);
    put_field(points, out, |point| point.lon.0);
    put_field(points, out, |point| point.speed_kmh.0);
    put_field(points, out, |point| point.heading.0);
    put_field(points, out, |point| point.altitude_m.0);
    put_field(points, out, |point| {
        point.satellites.map_or(-1, i32::from) << 1 | i32::from(point.valid)
    });
    let mut start = fixes.attribute_bytes(rows.clone()).start;
    let mut ends = &fixes.attribute_ends[rows];
    while let Some(first_end) = ends.first() {
        let width = *first_end as usize - start;
        let height = 1 + ends
            .windows(2)
            .take_while(|pair| (pair[1] - pair[0]) as usize == width)
            .count();
        varint::put(height as u64, out);
        varint::put(width as u64, out);
        put_table(&fixes.attributes[start..start + height * width], width, out);
        start += height * width;
        ends = &ends[height..];
    }
}

/// Appends `rows` fixes. After a failure, `out` is fit only to be dropped.
pub(super) fn unpack(
    mut body: &[u8],
    rows: usize,
    earliest: Millis,
    out: &mut Track,
) -> Option<()> {
    let input = &mut body;
    let bits = &mut bits::Reader::new();
    let end = out.len() + rows;
    out.points
        .resize(end, Point::new(earliest, Degrees(0), Degrees(0)));
    let points = &mut out.points[end - rows..];
    take_field(input, bits, points, |point, ms| {
        point.time = Millis::new(earliest.get() + i64::from(ms))
    })?;
    take_field(input, bits, points, |point, lat| point.lat = Degrees(lat))?;
    take_field(input, bits, points, |point, lon| point.lon = Degrees(lon))?;
    take_field(input, bits, points, |point, speed| {
        point.speed_kmh = Tenths(speed)
    })?;
    take_field(input, bits, points, |point, heading| {
        point.heading = Tenths(heading)
    })?;
    take_field(input, bits, points, |point, altitude| {
        point.altitude_m = Tenths(altitude)
    })?;
    take_field(input, bits, points, |point, flags| {
        point.satellites = (flags >= 0).then_some((flags >> 1) as u8);
        point.valid = flags & 1 == 1;
    })?;
    while out.attribute_ends.len() < end {
        let height = varint::take(input)
            .filter(|height| (1..=end - out.attribute_ends.len()).contains(&(*height as usize)))?;
        let width = varint::take(input).filter(|width| *width <= WIDEST)?;
        let start = out.attributes.len();
        take_table(input, height as usize, width as usize, &mut out.attributes)?;
        out.attribute_ends
            .extend((1..height as usize + 1).map(|row| (start + row * width as usize) as u32));
    }
    input.is_empty().then_some(())
}

#[inline(always)]
fn put_field(points: &[Point], out: &mut Vec<u8>, field: impl Fn(&Point) -> i32) {
    varint::put(zigzag(field(&points[0]).into()), out);
    if points.len() > 1 {
        let usual = field(&points[1]).wrapping_sub(field(&points[0]));
        let surprise = |(from, to)| {
            zigzag(
                field(to)
                    .wrapping_sub(field(from))
                    .wrapping_sub(usual)
                    .into(),
            ) as u32
        };
        let surprises = || points.iter().zip(&points[1..]).map(surprise);
        let width = bits::width_of(surprises().fold(0, |all, surprise| all | surprise));
        varint::put(zigzag(usual.into()), out);
        out.push(width as u8);
        bits::put(surprises(), width, out);
    }
}

#[inline(always)]
fn take_field(
    input: &mut &[u8],
    bits: &mut bits::Reader,
    points: &mut [Point],
    set: impl Fn(&mut Point, i32),
) -> Option<()> {
    let mut value = unzigzag(varint::take(input)?) as i32;
    let (first, rest) = points.split_first_mut()?;
    set(first, value);
    if !rest.is_empty() {
        let usual = unzigzag(varint::take(input)?) as i32;
        let width = *input.split_off_first()?;
        for (surprise, point) in bits.take(input, rest.len(), width.into())?.zip(rest) {
            value = value
                .wrapping_add(usual)
                .wrapping_add(unzigzag(surprise.into()) as i32);
            set(point, value);
        }
    }
    Some(())
}

/// After the first row, each word of its width has a mask of the columns that vary, and then those.
fn put_table(table: &[u8], width: usize, out: &mut Vec<u8>) {
    if width < WORD || table.len() == width {
        return out.extend_from_slice(table);
    }
    let (first, rest) = table.split_at(width);
    out.extend_from_slice(first);
    for start in (0..width).step_by(WORD) {
        // The last word is moved back to fit in the row, and what it then repeats is shifted out.
        let from = start.min(width - WORD);
        let word = |row: &[u8]| {
            u64::from_le_bytes(*row[from..].first_chunk().expect("it was moved to fit"))
        };
        let changes = rest
            .chunks_exact(width)
            .fold(0, |changes, row| changes | (word(row) ^ word(first)));
        let changes = (changes >> (8 * (start - from))).to_le_bytes();
        let mask = changes
            .iter()
            .rev()
            .fold(0, |mask, changed| mask << 1 | u8::from(*changed != 0));
        out.push(mask);
        for column in columns(start, mask) {
            out.extend(rest.chunks_exact(width).map(|row| row[column]));
        }
    }
}

fn take_table(input: &mut &[u8], height: usize, width: usize, out: &mut Vec<u8>) -> Option<()> {
    if width < WORD || height == 1 {
        out.extend_from_slice(input.split_off(..height * width)?);
        return Some(());
    }
    let table = out.len();
    let end = out.len() + height * width;
    out.extend_from_slice(input.split_off(..width)?);
    while out.len() < end {
        out.extend_from_within(table..out.len().min(table + end - out.len()));
    }
    for start in (0..width).step_by(WORD) {
        for column in columns(start, *input.split_off_first()?) {
            let bytes = input.split_off(..height - 1).filter(|_| column < width)?;
            out[table + width..]
                .chunks_exact_mut(width)
                .zip(bytes)
                .for_each(|(row, byte)| row[column] = *byte);
        }
    }
    Some(())
}

fn columns(start: usize, mask: u8) -> impl Iterator<Item = usize> {
    let masks = std::iter::successors(Some(mask), |mask| Some(mask & mask.wrapping_sub(1)));
    masks
        .take_while(|mask| *mask != 0)
        .map(move |mask| start + mask.trailing_zeros() as usize)
}
