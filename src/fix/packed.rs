//! Fixes as a lane and a head keep them. An uploaded buffer packs to about a third of its size.
//!
//! They are packed once, by the task that decoded them. From there to the head, all that is needed
//! is in the bundles' headers, so committing is a concatenation and writing only makes an index.

use std::ops::Range;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::varint::{self, unzigzag, zigzag};
use super::{Batch, Fault, Millis, Point, Receipt, Source, Span, Track, bits, packing};

const BUNDLE_ROWS: usize = bits::MAX_COUNT;
/// What may be unpacked at once. A bundle is always less.
const MAX_BATCH_BYTES: usize = 256 << 20;

/// Bundles, end to end.
#[derive(Clone, Debug, Default)]
pub(crate) struct Packed {
    bytes: Vec<u8>,
    fixes: usize,
    weight: usize,
}

/// Up to 128 fixes that one device sent together, all of one UTC day.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Bundle<'a> {
    pub device: &'a str,
    pub source: Source,
    pub rows: usize,
    /// The memory that the rows take once unpacked.
    pub weight: usize,
    pub earliest: Millis,
    pub latest: Millis,
    on_earth: bool,
    body: &'a [u8],
}

#[derive(Debug, thiserror::Error)]
#[error("its packed fixes are cut short or malformed")]
pub(crate) struct Malformed;

impl<'a> Bundle<'a> {
    #[inline(always)]
    fn take(input: &mut &'a [u8]) -> Option<Self> {
        let id_len = varint::take(input)? as usize;
        let device = str::from_utf8(input.split_off(..id_len)?).ok()?;
        let [source, on_earth, rows] = *input.split_off(..3)?.first_chunk()?;
        let weight = varint::take(input)? as u32 as usize;
        let earliest = Millis::new(unzigzag(varint::take(input)?));
        let latest = earliest.plus(varint::take(input)? as i64);
        let body_len = u32::from_le_bytes(*input.split_off(..4)?.first_chunk()?);
        let source = Source(source);
        let body = input.split_off(..body_len as usize)?;
        Some(Self {
            device,
            source,
            rows: rows.into(),
            weight,
            earliest,
            latest,
            on_earth: on_earth == 1,
            body,
        })
    }

    /// What is wrong with one of its fixes, if anything is with any.
    pub(crate) fn fault(&self, receipt: Receipt) -> Option<Fault> {
        Fault::among(self.on_earth, self.earliest, self.latest, receipt)
    }

    pub(crate) fn unpack(&self, out: &mut Track) -> Result<(), Malformed> {
        packing::unpack(self.body, self.rows, self.earliest, out).ok_or(Malformed)
    }
}

impl Packed {
    pub(crate) fn of(batch: &Batch, rows: Range<usize>) -> Self {
        let mut packed = Self::default();
        batch
            .spans_in(rows)
            .for_each(|span| packed.push(&span, batch.fixes()));
        packed
    }

    pub(crate) fn joined<'a>(parts: impl Iterator<Item = &'a Self> + Clone) -> Self {
        let bytes = parts
            .clone()
            .map(|part| &part.bytes[..])
            .collect::<Vec<_>>()
            .concat();
        Self {
            bytes,
            fixes: parts.clone().map(Self::len).sum(),
            weight: parts.map(Self::weight).sum(),
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.fixes
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.fixes == 0
    }

    pub(crate) fn bytes(&self) -> usize {
        self.bytes.len()
    }

    /// The memory that the fixes take once unpacked, which may be a hundred times as much.
    pub(crate) fn weight(&self) -> usize {
        self.weight
    }

    pub(crate) fn push(&mut self, span: &Span<'_>, fixes: &Track) {
        const HEADER_BYTES: usize = 96;
        self.bytes
            .reserve(HEADER_BYTES + fixes.weight(span.rows.clone()) / 2);
        let mut rest = &fixes.points()[span.rows.clone()];
        while let Some(first) = rest.first() {
            let day = first.time.day().range();
            let start = span.rows.end - rest.len();
            let rows = 1 + rest[1..]
                .iter()
                .take(BUNDLE_ROWS - 1)
                .take_while(|point| day.contains(point.time))
                .count();
            self.push_bundle(
                &Span {
                    rows: start..start + rows,
                    ..*span
                },
                fixes,
            );
            rest = &rest[rows..];
        }
    }

    pub(crate) fn push_track(&mut self, device: &str, source: Source, fixes: &Track) {
        let rows = 0..fixes.len();
        self.push(
            &Span {
                device,
                source,
                rows,
            },
            fixes,
        );
    }

    fn push_bundle(&mut self, span: &Span<'_>, fixes: &Track) {
        let out = &mut self.bytes;
        let points = &fixes.points()[span.rows.clone()];
        let (earliest, latest) = Point::times_of(points);
        let weight = fixes.weight(span.rows.clone());
        varint::put(span.device.len() as u64, out);
        out.extend_from_slice(span.device.as_bytes());
        out.extend([
            span.source.0,
            points.iter().all(Point::on_earth).into(),
            points.len() as u8,
        ]);
        varint::put(weight as u64, out);
        varint::put(zigzag(earliest.get()), out);
        varint::put((latest.get() - earliest.get()) as u64, out);
        out.extend([0; 4]);
        let body = out.len();
        packing::pack(fixes, span.rows.clone(), earliest, out);
        let body_len = (out.len() - body) as u32;
        out[body - 4..body].copy_from_slice(&body_len.to_le_bytes());
        self.fixes += points.len();
        self.weight += weight;
    }

    /// Each with its place, by which [`Self::bundle_at`] finds it again.
    pub(crate) fn placed_bundles(&self) -> impl Iterator<Item = (usize, Bundle<'_>)> {
        let mut rest = &self.bytes[..];
        std::iter::from_fn(move || Some((self.bytes.len() - rest.len(), Bundle::take(&mut rest)?)))
    }

    pub(crate) fn bundles(&self) -> impl Iterator<Item = Bundle<'_>> {
        self.placed_bundles().map(|(_, bundle)| bundle)
    }

    pub(crate) fn bundle_at(&self, place: usize) -> Bundle<'_> {
        Bundle::take(&mut &self.bytes[place..]).expect("a bundle was found there before")
    }

    /// Each bundle by itself.
    pub(crate) fn split(&self) -> impl Iterator<Item = Self> {
        let mut rest = &self.bytes[..];
        std::iter::from_fn(move || {
            let from = rest;
            let Bundle { rows, weight, .. } = Bundle::take(&mut rest)?;
            Some(Self {
                bytes: from[..from.len() - rest.len()].to_vec(),
                fixes: rows,
                weight,
            })
        })
    }

    pub(crate) fn unpack(&self) -> Result<Batch, Malformed> {
        let mut batch = Batch::default();
        for bundle in self.bundles() {
            batch
                .push_with(bundle.device, bundle.source, |fixes| {
                    bundle.unpack(fixes).ok()
                })
                .ok_or(Malformed)?;
            if batch.weight() > MAX_BATCH_BYTES {
                return Err(Malformed);
            }
        }
        Ok(batch)
    }

    fn from_bytes(bytes: &[u8]) -> Result<Self, Malformed> {
        let mut rest = bytes;
        let mut fixes = 0;
        let mut weight = 0;
        while !rest.is_empty() {
            let bundle = Bundle::take(&mut rest).ok_or(Malformed)?;
            fixes += bundle.rows;
            weight += bundle.weight;
        }
        Ok(Self {
            bytes: bytes.to_vec(),
            fixes,
            weight,
        })
    }
}

impl Serialize for Packed {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.bytes)
    }
}

impl<'de> Deserialize<'de> for Packed {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_bytes(<&[u8]>::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}

impl Serialize for Batch {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Packed::of(self, 0..self.len()).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Batch {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Packed::deserialize(deserializer)?
            .unpack()
            .map_err(de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;
    use crate::fix::{Attributes, Degrees, Fix, Tenths};

    const NOW: Receipt = Receipt {
        at: Millis::new(1_800_000_000_000),
        clock_trusted: true,
    };

    /// One in `rarely` of its values is unlike the others.
    fn random_batch(random: &mut Rng, rarely: u32) -> Batch {
        let mut batch = Batch::default();
        let width = random.usize(..27);
        for _ in 0..random.choice([1, 2, 25, 128, 129, 300]).unwrap() {
            let mut odd = random.fork();
            let mut or_rarely = |usual: i64, odd_ones: &[i64]| {
                if odd.u32(..rarely) == 0 {
                    *odd.choice(odd_ones).unwrap()
                } else {
                    usual
                }
            };
            let time = or_rarely(
                NOW.at.get() + random.i64(..9999).max(0),
                &[i64::MIN, -1, NOW.at.get() * 2, i64::MAX],
            );
            let mut field = |bits: u32| {
                or_rarely(
                    random.i64(0..1 << bits),
                    &[-1, i32::MIN.into(), i32::MAX.into()],
                ) as i32
            };
            let point = Point {
                speed_kmh: Tenths(field(0)),
                heading: Tenths(field(12)),
                altitude_m: Tenths(field(32)),
                satellites: u8::try_from(field(8)).ok(),
                valid: field(1) == 1,
                ..Point::new(Millis::new(time), Degrees(field(20)), Degrees(field(29)))
            };
            let len = or_rarely(width as i64, &[0, 8, 19]);
            let attributes: Vec<_> = (0..len)
                .map(|at| or_rarely(at % 3 * random.i64(0..9), &[255]) as u8)
                .collect();
            let (device, source) =
                [("bus", Source::HTTP), ("Şirin", Source(6))][or_rarely(0, &[1]) as usize];
            batch.push(
                device,
                source,
                Fix {
                    point,
                    attributes: Attributes(&attributes),
                },
            );
        }
        batch
    }

    #[test]
    fn any_batch_comes_back_and_its_headers_describe_it() {
        let mut random = Rng::with_seed(6);
        for rarely in [2, 30, 3000].repeat(150) {
            let batch = random_batch(&mut random, rarely);
            let packed = Packed::from_bytes(&Packed::of(&batch, 0..batch.len()).bytes).unwrap();
            let rejoined = Packed::joined(packed.split().collect::<Vec<_>>().iter());
            assert_eq!(
                (rejoined.len(), rejoined.weight()),
                (batch.len(), batch.fixes().weight(0..batch.len()))
            );
            assert_eq!(rejoined.unpack().unwrap(), batch);
            for bundle in packed.bundles() {
                let mut fixes = Track::default();
                bundle.unpack(&mut fixes).unwrap();
                assert_eq!(
                    Point::times_of(fixes.points()),
                    (bundle.earliest, bundle.latest)
                );
                assert_eq!(
                    (bundle.earliest.day(), bundle.weight),
                    (bundle.latest.day(), fixes.weight(0..bundle.rows))
                );
                let has_fault = fixes
                    .points()
                    .iter()
                    .any(|point| Fault::of(point, NOW).is_some());
                assert_eq!(bundle.fault(NOW).is_some(), has_fault);
            }
        }
    }

    #[test]
    fn a_cut_is_noticed_and_no_damage_panics() {
        let mut random = Rng::with_seed(7);
        for rarely in [2, 30].repeat(500) {
            let batch = random_batch(&mut random, rarely);
            let mut bytes = Packed::of(&batch, 0..batch.len().min(30)).bytes;
            assert!(Packed::from_bytes(&bytes[..bytes.len() - 1]).is_err());
            let at = random.usize(..bytes.len());
            bytes[at] = random.u8(..);
            if let Ok(damaged) = Packed::from_bytes(&bytes).and_then(|packed| packed.unpack()) {
                assert_eq!(
                    damaged.spans().map(|span| span.rows.len()).sum::<usize>(),
                    damaged.fixes().iter().count()
                );
            }
        }
    }
}
