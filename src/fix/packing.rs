//! How a track is stored in a lane: each fix as its difference from the one before.
//!
//! Neighbouring fixes are nearly alike, which a general compressor finds slowly and only in part.
//! A fix is eight varints, then its attributes: whole if their length has changed, and otherwise
//! a mask for each eight bytes, followed by the bytes that differ.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::varint::{self, unzigzag, zigzag};
use super::{Degrees, Millis, Point, Tenths, Track};

fn numbers(point: &Point) -> [i64; 7] {
    // Unknown is -1, and a negative measurement moves down to make room for it.
    let measured = |value: Tenths| value.raw().map_or(-1, |tenths| i64::from(tenths) - i64::from(tenths < 0));
    let flags = point.satellites.map_or(0, |count| i64::from(count) + 1) << 1 | i64::from(point.valid);
    [
        point.time.get(),
        point.lat.0.into(),
        point.lon.0.into(),
        measured(point.speed_kmh),
        measured(point.heading),
        measured(point.altitude_m),
        flags,
    ]
}

fn point([time, lat, lon, speed, heading, altitude, flags]: [i64; 7]) -> Point {
    let measured = |number: i64| Tenths::from((number != -1).then(|| (number + i64::from(number < 0)) as i32));
    Point {
        speed_kmh: measured(speed),
        heading: measured(heading),
        altitude_m: measured(altitude),
        satellites: (flags >> 1 > 0).then(|| ((flags >> 1) - 1) as u8),
        valid: flags & 1 == 1,
        ..Point::new(Millis::new(time), Degrees(lat as i32), Degrees(lon as i32))
    }
}

fn pack(track: &Track) -> Vec<u8> {
    let mut out = Vec::with_capacity(track.weight(0..track.len()) / 2);
    let (mut last_numbers, mut last_attributes) = ([0; 7], &[][..]);
    varint::put(track.len() as u64, &mut out);
    for fix in track.iter() {
        for (number, last) in numbers(&fix.point).into_iter().zip(&mut last_numbers) {
            varint::put(zigzag(number - std::mem::replace(last, number)), &mut out);
        }
        let attributes = fix.attributes.0;
        varint::put(attributes.len() as u64, &mut out);
        if attributes.len() == last_attributes.len() {
            attributes.chunks(8).zip(last_attributes.chunks(8)).for_each(|(new, old)| put_changes(new, old, &mut out));
        } else {
            out.extend_from_slice(attributes);
        }
        last_attributes = attributes;
    }
    out
}

#[inline(always)]
fn put_changes(new: &[u8], old: &[u8], out: &mut Vec<u8>) {
    // Without branches, since which bytes differ cannot be predicted.
    let (mut group, mut len, mut mask) = ([0; 16], 1, 0);
    for (bit, (new, old)) in new.iter().zip(old).enumerate() {
        group[len % 16] = *new;
        mask |= u8::from(new != old) << bit;
        len += usize::from(new != old);
    }
    group[0] = mask;
    let end = out.len() + len;
    out.extend_from_slice(&group);
    out.truncate(end);
}

fn unpack(mut input: &[u8]) -> Option<Track> {
    let (mut track, mut numbers, mut attributes) = (Track::default(), [0i64; 7], Vec::new());
    let count = varint::take(&mut input)? as usize;
    track.reserve(count.min(input.len() / 8), input.len());
    for _ in 0..count {
        for number in &mut numbers {
            *number = number.wrapping_add(unzigzag(varint::take(&mut input)?));
        }
        let len = varint::take(&mut input)? as usize;
        if len == attributes.len() {
            for group in attributes.chunks_mut(8) {
                let mut mask = *input.split_off_first()?;
                while mask != 0 {
                    *group.get_mut(mask.trailing_zeros() as usize)? = *input.split_off_first()?;
                    mask &= mask - 1;
                }
            }
        } else {
            input.split_off(..len)?.clone_into(&mut attributes);
        }
        track.push_with(point(numbers), |out| out.extend_from_slice(&attributes));
    }
    input.is_empty().then_some(track)
}

impl Serialize for Track {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&pack(self))
    }
}

impl<'de> Deserialize<'de> for Track {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        unpack(<&[u8]>::deserialize(deserializer)?)
            .ok_or_else(|| de::Error::custom("its fixes are cut short or malformed"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fix::{Attributes, Fix};

    #[test]
    fn any_track_comes_back_and_no_damage_panics() {
        let mut random = fastrand::Rng::with_seed(6);
        for _ in 0..2000 {
            let mut track = Track::default();
            for _ in 0..random.usize(..6) {
                let mut measured = || {
                    Tenths::from(random.choice([None, Some(-1), Some(0), Some(i32::MAX), Some(i32::MIN + 1)]).unwrap())
                };
                let (speed_kmh, heading, altitude_m) = (measured(), measured(), measured());
                let place =
                    Point::new(Millis::new(random.i64(..) >> 14), Degrees(random.i32(..)), Degrees(random.i32(..)));
                let satellites = random.choice([None, Some(0), Some(255)]).unwrap();
                let attributes: Vec<_> = (0..random.choice([0, 8, 19]).unwrap()).map(|_| random.u8(..2)).collect();
                track.push(Fix {
                    point: Point { speed_kmh, heading, altitude_m, satellites, valid: random.bool(), ..place },
                    attributes: Attributes(&attributes),
                });
            }
            let mut packed = pack(&track);
            assert_eq!(unpack(&packed), Some(track));
            assert_eq!(unpack(&packed[..packed.len() - 1]), None);
            let at = random.usize(..packed.len());
            packed[at] = random.u8(..);
            unpack(&packed);
        }
    }
}
