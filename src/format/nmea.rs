//! Reads NMEA 0183 logs: a fix for each RMC sentence, completed by the GGA of the same instant.

use std::io::Read;

use jiff::civil::{Date, Time};

use super::ReadError;
use super::collector::{Collector, needs_device};
use super::lines::Lines;
use super::problem::{Problem, quoted};
use crate::fix::time::{clock_digits, date_digits};
use crate::fix::{Degrees, Key, Millis, Point, SpeedUnit, Tenths, Value};

const MAX_SENTENCE_BYTES: usize = 1024;

/// Whether these bytes open a position sentence, as in `$GPRMC,`.
pub(super) fn starts_sentence(bytes: &[u8]) -> bool {
    matches!(bytes, [b'$', talker, _, kind @ .., b','] if *talker != b'P' && (kind == b"RMC" || kind == b"GGA"))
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

    /// `first` is the index of the latitude.
    fn point(&self, date: Option<Date>, first: usize, valid: bool) -> Result<Point, Problem> {
        let time = date
            .zip(clock_digits(self.field(1)))
            .and_then(|(date, time)| Millis::from_utc(date, time));
        let time = time.ok_or_else(|| {
            format!(
                "the date or the time {} is unreadable",
                quoted(self.field(1))
            )
        })?;
        let coordinate = |index| Degrees::from_minutes(self.field(index), self.field(index + 1));
        let ((lat, lat_sound), (lon, lon_sound)) = coordinate(first)
            .zip(coordinate(first + 2))
            .ok_or_else(|| "the coordinates are unreadable".to_owned())?;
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
        let (sentence, valid, point) = match (&rmc, &gga, collector.options.date.zip(time)) {
            (Some(rmc), ..) => {
                let valid = rmc.field(2) == "A" && !matches!(rmc.field(12), "N" | "E" | "M" | "S");
                let speed_kmh = rmc
                    .number(7)
                    .map_or(Tenths::UNKNOWN, |knots| SpeedUnit::Knots.to_kmh(knots));
                let heading = rmc.number(8).map_or(Tenths::UNKNOWN, Tenths::unsigned);
                (
                    rmc,
                    valid,
                    rmc.point(date_digits(rmc.field(9)), 3, valid)
                        .map(|point| Point {
                            speed_kmh,
                            heading,
                            ..point
                        }),
                )
            }
            (None, Some(gga), Some((start, time))) if !self.has_rmc => {
                let valid = matches!(gga.field(6), "1" | "2" | "3" | "4" | "5");
                (
                    gga,
                    valid,
                    gga.point(Some(self.date_by_option(start, time)), 2, valid),
                )
            }
            (None, gga, _) => {
                gga.iter().for_each(|_| collector.skip("gga_without_rmc"));
                return Ok(());
            }
        };
        // A receiver without a lock often has no position or date to give.
        if !valid && point.is_err() {
            collector.skip("no_lock");
            return Ok(());
        }
        let point = point.map(|mut point| {
            if let Some(gga) = &gga {
                point.satellites = gga.field(7).parse().ok();
                point.altitude_m = gga.number(9).map_or(Tenths::UNKNOWN, Tenths::new);
                gga.number(8).into_iter().for_each(|hdop| collector.attributes.add(Key::HDOP, Value::number(hdop)));
            }
            if valid && point.time.date_in(&jiff::tz::TimeZone::UTC).year() < 2000 {
                let remark =
                    "some dates are before 2000, as after a GPS week rollover; a file's dates are never corrected";
                collector.notes.remarks.insert(remark.to_owned());
            }
            point
        });
        collector.row(sentence.line, sentence.raw.as_bytes(), None, point)
    }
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
        let time = clock_digits(sentence.field(1));
        let is_rmc = sentence.field(0).ends_with("RMC");
        if time != log.current.time
            || if is_rmc {
                log.current.rmc.is_some()
            } else {
                log.current.gga.is_some()
            }
        {
            log.finish_instant(collector)?;
        }
        log.has_rmc |= is_rmc;
        log.current.time = time;
        *if is_rmc {
            &mut log.current.rmc
        } else {
            &mut log.current.gga
        } = Some(sentence);
    }
    log.finish_instant(collector)?;
    if !log.has_rmc && log.dated.is_none() {
        let message = "the log has no RMC sentence; if it has GGA sentences, give the day on which it begins with --date";
        return Err(ReadError::Refused(message.to_owned()));
    }
    Ok(())
}
