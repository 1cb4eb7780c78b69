//! Turns rows into fixes. A column that is no field of a fix becomes an attribute.

use std::borrow::Cow;
use std::io::Read;

use clap::ValueEnum;
use jiff::tz::TimeZone;

use super::header::Header;
use super::write::unguard;
use super::{Cells, Field, Rows, normalise};
use crate::fix::{Key, Point, SpeedUnit, Tenths, Value};
use crate::format::collector::{Collector, finite, needs_device, satellites};
use crate::format::problem::{Problem, quoted};
use crate::format::{ReadError, json};

const UNKNOWN: [&str; 8] = ["", "-", "na", "n/a", "#n/a", "null", "nan", "\\n"];

struct Table {
    header: Header,
    speed_unit: Option<SpeedUnit>,
    /// As the coordinates, which have no thousands, last showed.
    decimal_comma: bool,
}

pub(in crate::format) fn read(
    input: &mut dyn Read,
    collector: &mut Collector<'_>,
) -> Result<(), ReadError> {
    let chosen = collector.options.columns.clone();
    let is_header = |names: &[&str]| {
        [Field::Lat, Field::Lon]
            .iter()
            .all(|field| Header::new(names, &chosen).column(*field).is_some())
    };
    let (mut rows, mut cells) = Rows::below_header(input, is_header)?.map_err(|seen| {
        let advice = if collector.is_import() {
            "; name them with --column lat=NAME --column lon=NAME"
        } else {
            ""
        };
        ReadError::Refused(format!(
            "no header with lat and lon columns was found ({seen}){advice}"
        ))
    })?;
    collector.header = format!("{}\n", String::from_utf8_lossy(&cells.raw));
    let names: Vec<_> = cells.get().map_err(ReadError::Refused)?.collect();
    let mut table = Table::new(Header::new(&names, &chosen), collector)?;
    while rows.next(&mut cells)? {
        if table.is_other_header(&cells, is_header) {
            return Err(ReadError::Refused(format!(
                "line {}: a second, different header; import each part as a file of its own",
                cells.line
            )));
        }
        table.read_row(&cells, collector)?;
    }
    Ok(())
}

impl Table {
    fn new(mut header: Header, collector: &mut Collector<'_>) -> Result<Self, ReadError> {
        let options = &collector.options;
        let is_import = collector.is_import();
        if let Some((_, name)) = options
            .columns
            .iter()
            .find(|(field, _)| header.column(*field).is_none() && *field != Field::Date)
        {
            return Err(ReadError::Refused(format!(
                "--column names {}, which is not among {:?}",
                quoted(name),
                header.names
            )));
        }
        if header.column(Field::Time).is_none() {
            let advice = if is_import {
                ": name it with --column time=NAME"
            } else {
                ""
            };
            return Err(ReadError::Refused(format!(
                "the header has no time column{advice}"
            )));
        }
        if header.column(Field::Device).is_none() && options.device.is_none() {
            return Err(match is_import {
                true => needs_device(
                    "no column was recognised as the device (--column device=NAME names one)",
                ),
                false => ReadError::Refused("the header has no device column".to_owned()),
            });
        }
        let speed_unit = header
            .speed_unit()
            .or(options.speed_unit)
            .filter(|_| header.column(Field::SpeedKmh).is_none());
        if let (None, Some(name)) = (speed_unit, header.name(Field::Speed)) {
            if header.column(Field::SpeedKmh).is_none() {
                collector.remark_on_speed(name);
            }
            header.forget(Field::Speed);
        }
        if header.name(Field::Time).is_some_and(|name| {
            normalise(name).contains("utc") && !name.contains(|c: char| c.is_ascii_digit())
        }) {
            collector.dates.zone.get_or_insert(TimeZone::UTC);
        }
        for (column, name) in header.names.iter().enumerate() {
            let field = header
                .field(column)
                .and_then(|field| field.to_possible_value());
            collector.notes.columns.push((
                name.clone(),
                field
                    .as_ref()
                    .map_or("attribute", |field| field.get_name())
                    .to_owned(),
            ));
        }
        Ok(Self {
            header,
            speed_unit,
            decimal_comma: false,
        })
    }

    /// The rows below it would be read in the wrong columns.
    fn is_other_header(&self, row: &Cells, is_header: impl Fn(&[&str]) -> bool) -> bool {
        let is_word = |cell: &str| cell.starts_with(char::is_alphabetic);
        row.get().is_ok_and(|cells| {
            self.header
                .column(Field::Lat)
                .and_then(|lat| cells.clone().nth(lat))
                .is_some_and(is_word)
                && is_header(&cells.collect::<Vec<_>>())
        })
    }

    fn read_row(&mut self, row: &Cells, collector: &mut Collector<'_>) -> Result<(), ReadError> {
        let cells = match row.get() {
            Ok(cells) => cells,
            Err(message) => return collector.row(row.line, &row.raw, None, Err(message.into())),
        };
        let device = self
            .header
            .column(Field::Device)
            .and_then(|column| cells.clone().nth(column))
            .map(unguard);
        let point = match device
            .filter(|_| collector.options.device.is_none())
            .map(unrounded)
        {
            Some(Err(message)) => Err(message.into()),
            _ => self.read_point(cells, collector),
        };
        collector.row(row.line, &row.raw, device, point)
    }

    fn read_point<'a>(
        &mut self,
        cells: impl Iterator<Item = &'a str> + Clone,
        collector: &mut Collector<'_>,
    ) -> Result<Point, Problem> {
        if cells
            .clone()
            .skip(self.header.names.len())
            .any(|extra| !extra.is_empty())
        {
            return Err(format!(
                "the row has more cells than the header's {}",
                self.header.names.len()
            )
            .into());
        }
        let cell = |field| {
            self.header
                .column(field)
                .and_then(|column| cells.clone().nth(column))
                .unwrap_or_default()
        };
        let lat = cell(Field::Lat);
        let lon = cell(Field::Lon);
        let date = cell(Field::Date);
        let time = cell(Field::Time);
        if let Some(separator) = lat
            .chars()
            .chain(lon.chars())
            .find(|c| matches!(c, '.' | ','))
        {
            self.decimal_comma = separator == ',';
        }
        let mut named_cells = self.header.names.iter().zip(cells.clone());
        let is_a_bare_alarm = lat.is_empty()
            && lon.is_empty()
            && named_cells.any(|(name, text)| {
                Key::named(name) == Key::ALARM && Value::Text(text).is_an_alarm()
            });
        let coordinates = match is_a_bare_alarm {
            true => None,
            false => Some((self.number("lat", lat)?, self.number("lon", lon)?)),
        };
        let is_time_of_day = !date.is_empty() && time.find(':').is_some_and(|colon| colon <= 2);
        let time = match is_time_of_day {
            true => collector.dates.read(&format!("{date} {time}"))?,
            false => collector
                .dates
                .read(&self.with_decimal_point(time).unwrap_or(time.into()))?,
        };
        let mut point = match coordinates {
            Some((lat, lon)) => collector.point(time, lat, lon),
            None => Point::without_position(time),
        };
        for (column, (name, text)) in self.header.names.iter().zip(cells).enumerate() {
            let field = self.header.field(column);
            if text.is_empty()
                || field.is_some()
                    && UNKNOWN
                        .iter()
                        .any(|unknown| text.eq_ignore_ascii_case(unknown))
            {
                continue;
            }
            let number = || self.number(name, text);
            match (field, self.speed_unit) {
                (Some(Field::SpeedKmh), _) => point.speed_kmh = Tenths::unsigned(number()?),
                (Some(Field::Speed), Some(unit)) => point.speed_kmh = unit.to_kmh(number()?),
                (Some(Field::Heading), _) => point.heading = Tenths::unsigned(number()?),
                (Some(Field::AltitudeM), _) => point.altitude_m = Tenths::new(number()?),
                (Some(Field::Satellites), _) => point.satellites = satellites(number()?)?,
                (Some(Field::Valid), _) => point.valid = flag(text)?,
                (Some(Field::Attributes), _) => {
                    json::read_attributes(text, &mut collector.attributes)?
                }
                (Some(_), _) => {}
                (None, _) => {
                    let numeric = self.with_decimal_point(text);
                    let value = numeric
                        .as_deref()
                        .map(Value::from_text)
                        .filter(|value| !matches!(value, Value::Text(_)));
                    collector.attributes.add(
                        Key::named(name),
                        value.unwrap_or(Value::Text(unguard(text))),
                    );
                }
            }
        }
        Ok(point)
    }

    /// None if the text has the other separator, which could mark thousands.
    fn with_decimal_point<'a>(&self, text: &'a str) -> Option<Cow<'a, str>> {
        match self.decimal_comma {
            _ if !text.contains(['.', ',']) => Some(text.into()),
            true => (!text.contains(['.', ':', ' '])).then(|| text.replace(',', ".").into()),
            false => (!text.contains(',')).then_some(text.into()),
        }
    }

    fn number(&self, name: &str, text: &str) -> Result<f64, String> {
        if text.is_empty() {
            return Err(format!("{name} is missing"));
        }
        let number = without_thousands(text)
            .map(Cow::from)
            .or_else(|| self.with_decimal_point(text))
            .ok_or_else(|| {
                format!(
                    "{name} is ambiguous, as its decimal mark is not that of the coordinates: {}",
                    quoted(text)
                )
            })?;
        number
            .parse()
            .ok()
            .filter(|number: &f64| number.is_finite())
            .map_or_else(|| finite(name, &number.replace('−', "-")), Ok)
    }
}

/// For `1,040.5`, `1.040,5` and `1 040,5`, in which the last mark can only be the decimal one.
fn without_thousands(text: &str) -> Option<String> {
    let (whole, fraction) = text
        .rsplit_once(['.', ','])
        .filter(|(whole, _)| whole.len() > 4)?;
    let groups: Vec<_> = whole
        .split([
            if text[whole.len()..].starts_with('.') {
                ','
            } else {
                '.'
            },
            ' ',
            '\u{a0}',
            '\u{202f}',
        ])
        .collect();
    (groups.len() > 1 && groups[1..].iter().all(|group| group.len() == 3))
        .then(|| format!("{}.{fraction}", groups.concat()))
}

/// A spreadsheet shows an IMEI as 3.56307E+14, and saves it so.
pub(crate) fn unrounded(id: &str) -> Result<&str, String> {
    if id.contains("E+") && id.replace(',', ".").parse::<f64>().is_ok() {
        return Err(format!(
            "the device id {} was rounded by a spreadsheet: format its column as text",
            quoted(id)
        ));
    }
    Ok(id)
}

fn flag(text: &str) -> Result<bool, String> {
    let is_any = |words: &[&str]| words.iter().any(|word| text.eq_ignore_ascii_case(word));
    match (
        is_any(&["true", "t", "1", "yes"]),
        is_any(&["false", "f", "0", "no"]),
    ) {
        (false, false) => Err(format!("valid is neither true nor false: {}", quoted(text))),
        (valid, _) => Ok(valid),
    }
}
