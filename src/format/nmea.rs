//! Reads NMEA 0183 logs: a fix for each RMC sentence, completed by the GGA of the same instant.
//! In a log with no RMC, each GGA is a fix, dated by the ZDA sentences or by an option.

use std::io::Read;

use jiff::civil::{Date, Time};
use jiff::tz::TimeZone;

use super::collector::{Collector, needs_device};
use super::lines::Lines;
use super::problem::{Problem, quoted};
use super::{ReadError, nmea_dates};
use crate::fix::time::{clock_digits, date_digits};
use crate::fix::{Degrees, Key, Millis, Point, SpeedUnit, Tenths, Value};

const MAX_SENTENCE_BYTES: usize = 1024;
/// How many GGA sentences may wait for a ZDA: over a day's, at one a second.
const MAX_UNDATED: usize = 100_000;

/// Whether these bytes open a sentence that is read, as in `$GPRMC,`.
pub(super) fn starts_sentence(bytes: &[u8]) -> bool {
    matches!(bytes, [b'$', talker, _, kind @ .., b','] if *talker != b'P' && matches!(kind, b"RMC" | b"GGA" | b"ZDA"))
}

struct Sentence {
    line: u64,
    raw: String,
}

impl Sentence {
    fn field(&self, index: usize) -> &str {
        self.raw
            .split('*')
            .next()
            .and_then(|body| body.split(',').nth(index))
            .unwrap_or_default()
    }

    fn number(&self, index: usize) -> Option<f64> {
        self.field(index)
            .parse()
            .ok()
            .filter(|number: &f64| number.is_finite())
    }

    fn checksum_holds(&self) -> bool {
        let Some((body, checksum)) = self.raw[1..].split_once('*') else {
            return true;
        };
        checksum
            .get(..2)
            .and_then(|hex| u8::from_str_radix(hex, 16).ok())
            == Some(body.bytes().fold(0, |sum, byte| sum ^ byte))
    }

    fn time_on(&self, date: Option<Date>) -> Option<Millis> {
        Millis::from_utc(date?, clock_digits(self.field(1))?)
    }

    /// Of a ZDA.
    fn stated_time(&self) -> Option<Millis> {
        let day = self.field(2).parse().ok()?;
        let month = self.field(3).parse().ok()?;
        let year = self
            .field(4)
            .parse()
            .ok()
            .filter(|year| (1980..2100).contains(year))?;
        self.time_on(Date::new(year, month, day).ok())
    }

    /// `first` is the index of the latitude.
    fn point(&self, time: Option<Millis>, first: usize, valid: bool) -> Result<Point, Problem> {
        let time = time.ok_or_else(|| {
            format!(
                "the date or the time {} is unreadable",
                quoted(self.field(1))
            )
        })?;
        let coordinate = |index: usize| {
            let [number, hemisphere] = [index, index + 1].map(|index| self.field(index));
            Degrees::from_minutes(number, hemisphere).ok_or_else(|| {
                let text = quoted(&format!("{number},{hemisphere}"));
                format!("the coordinate {text} is unreadable")
            })
        };
        let (lat, lat_sound) = coordinate(first)?;
        let (lon, lon_sound) = coordinate(first + 2)?;
        Ok(Point {
            valid: valid && lat_sound && lon_sound,
            ..Point::new(time, lat, lon)
        })
    }
}

/// The sentences of one time of day.
#[derive(Default)]
struct Instant {
    time: Option<Time>,
    rmc: Option<Sentence>,
    gga: Option<Sentence>,
}

#[derive(Default)]
struct Log {
    current: Instant,
    has_rmc: bool,
    /// The last GGA that was dated from `--date`.
    dated: Option<(Date, Time)>,
    /// The latest instant that a ZDA has settled.
    settled: Option<Millis>,
    /// The GGA sentences since then.
    undated: Vec<(Time, Sentence)>,
}

impl Log {
    fn date_by_option(&mut self, start: Date, time: Time) -> Date {
        let date = match self.dated {
            Some((date, last)) if last.duration_since(time).as_hours() >= 12 => {
                date.tomorrow().unwrap_or(date)
            }
            Some((date, _)) => date,
            None => start,
        };
        self.dated.insert((date, time)).0
    }

    fn finish_instant(&mut self, collector: &mut Collector<'_>) -> Result<(), ReadError> {
        let Instant { time, rmc, gga } = std::mem::take(&mut self.current);
        match (rmc, gga, time, collector.options.date) {
            (Some(rmc), gga, ..) => {
                let undated = self.undated.drain(..);
                undated.for_each(|_| collector.skip("gga_without_rmc"));
                add_rmc(&rmc, gga.as_ref(), collector)
            }
            (None, None, ..) => Ok(()),
            (None, Some(gga), Some(time), Some(start)) if !self.has_rmc => {
                let date = self.date_by_option(start, time);
                add_gga(&gga, gga.time_on(Some(date)), collector)
            }
            (None, Some(gga), Some(time), None) if !self.has_rmc => {
                if self.undated.len() == MAX_UNDATED {
                    self.settle(None, collector)?;
                }
                self.undated.push((time, gga));
                Ok(())
            }
            (None, Some(_), ..) => {
                collector.skip("gga_without_rmc");
                Ok(())
            }
        }
    }

    /// Dates the waiting sentences. `next` is what the ZDA after them says.
    fn settle(
        &mut self,
        next: Option<Millis>,
        collector: &mut Collector<'_>,
    ) -> Result<(), ReadError> {
        if self.settled.or(next).is_none() {
            let message = "no RMC or ZDA sentence dates the log; if it has GGA sentences, give the day on which it begins with --date";
            return Err(ReadError::Refused(message.to_owned()));
        }
        let (times, sentences): (Vec<_>, Vec<_>) = self.undated.drain(..).unzip();
        let instants = nmea_dates::between(self.settled, &times, next);
        self.settled = next.or(instants.last().copied()).or(self.settled);
        let mut dated = sentences.iter().zip(instants);
        dated.try_for_each(|(gga, instant)| add_gga(gga, Some(instant), collector))
    }

    fn add(&mut self, sentence: Sentence, collector: &mut Collector<'_>) -> Result<(), ReadError> {
        let time = clock_digits(sentence.field(1));
        if sentence.field(0).ends_with("ZDA") {
            let is_needed = !self.has_rmc && collector.options.date.is_none();
            let Some(stated) = sentence.stated_time().filter(|_| is_needed) else {
                return Ok(());
            };
            if time != self.current.time {
                self.finish_instant(collector)?;
            }
            return self.settle(Some(stated), collector);
        }
        let is_rmc = sentence.field(0).ends_with("RMC");
        if time != self.current.time || self.current.place_of(is_rmc).is_some() {
            self.finish_instant(collector)?;
        }
        self.has_rmc |= is_rmc;
        self.current.time = time;
        *self.current.place_of(is_rmc) = Some(sentence);
        Ok(())
    }
}

impl Instant {
    fn place_of(&mut self, is_rmc: bool) -> &mut Option<Sentence> {
        if is_rmc { &mut self.rmc } else { &mut self.gga }
    }
}

fn add_rmc(
    rmc: &Sentence,
    gga: Option<&Sentence>,
    collector: &mut Collector<'_>,
) -> Result<(), ReadError> {
    let valid = rmc.field(2) == "A" && !matches!(rmc.field(12), "N" | "E" | "M" | "S");
    let speed_kmh = rmc.number(7).map(|knots| SpeedUnit::Knots.to_kmh(knots));
    let time = rmc.time_on(date_digits(rmc.field(9)));
    let point = rmc.point(time, 3, valid).map(|point| Point {
        speed_kmh: speed_kmh.unwrap_or(Tenths::UNKNOWN),
        heading: rmc.number(8).map_or(Tenths::UNKNOWN, Tenths::unsigned),
        ..point
    });
    add_fix(rmc, valid, point, gga, collector)
}

fn add_gga(
    gga: &Sentence,
    time: Option<Millis>,
    collector: &mut Collector<'_>,
) -> Result<(), ReadError> {
    let valid = matches!(gga.field(6), "1" | "2" | "3" | "4" | "5");
    add_fix(gga, valid, gga.point(time, 2, valid), Some(gga), collector)
}

fn add_fix(
    sentence: &Sentence,
    has_lock: bool,
    mut point: Result<Point, Problem>,
    gga: Option<&Sentence>,
    collector: &mut Collector<'_>,
) -> Result<(), ReadError> {
    // A receiver without a lock often has no position or date to give.
    if !has_lock && point.is_err() {
        collector.skip("no_lock");
        return Ok(());
    }
    if let (Ok(point), Some(gga)) = (&mut point, gga) {
        point.satellites = gga.field(7).parse().ok();
        point.altitude_m = gga.number(9).map_or(Tenths::UNKNOWN, Tenths::new);
        if let Some(hdop) = gga.number(8) {
            collector.attributes.add(Key::HDOP, Value::number(hdop));
        }
    }
    let is_before_2000 = |point: &Point| point.time.date_in(&TimeZone::UTC).year() < 2000;
    if has_lock && point.as_ref().is_ok_and(is_before_2000) {
        let remark = "some dates are before 2000, as after a GPS week rollover; a file's dates are never corrected";
        collector.notes.remarks.insert(remark.to_owned());
    }
    collector.row(sentence.line, sentence.raw.as_bytes(), None, point)
}

pub(super) fn read(input: &mut dyn Read, collector: &mut Collector<'_>) -> Result<(), ReadError> {
    if collector.options.device.is_none() {
        return Err(needs_device("an NMEA log names no device"));
    }
    let mut lines = Lines::new(input);
    let mut line = Vec::new();
    let mut log = Log::default();
    while let Some(number) = lines.next(&mut line)? {
        let Some(start) = line
            .windows(7)
            .position(starts_sentence)
            .filter(|_| !line.starts_with(b"#"))
        else {
            continue;
        };
        let sentence = Sentence {
            line: number,
            raw: String::from_utf8_lossy(line[start..].trim_ascii_end()).into_owned(),
        };
        if sentence.raw.len() > MAX_SENTENCE_BYTES || !sentence.checksum_holds() {
            // It holds no fix to lose.
            if sentence.field(0).ends_with("ZDA") {
                continue;
            }
            let message =
                format!("the sentence fails its checksum or is over {MAX_SENTENCE_BYTES} bytes");
            collector.row(
                number,
                &line,
                None,
                Err(Problem::Row("bad_checksum", message)),
            )?;
            continue;
        }
        log.add(sentence, collector)?;
    }
    log.finish_instant(collector)?;
    if !log.has_rmc && log.dated.is_none() {
        log.settle(None, collector)?;
    }
    Ok(())
}
