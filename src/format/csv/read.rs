//! Turns rows into fixes. A column that is no field of a fix becomes an attribute.

use std::borrow::Cow;
use std::io::Read;

use clap::ValueEnum;
use jiff::tz::TimeZone;

use super::cell::{self, Axis, plain_id, without_thousands};
use super::header::Header;
use super::hemispheres::{HemisphereFinder, may_be_a_hemisphere};
use super::split::Cells;
use super::write::unguard;
use super::{Field, Rows, normalise, parallel, unquoted};
use crate::fix::{Key, Point, SpeedUnit, Tenths, Value};
use crate::format::collector::{Collector, finite, needs_device, satellites};
use crate::format::problem::{Problem, quoted};
use crate::format::{ReadError, json};

const UNKNOWN: [&str; 8] = ["", "-", "na", "n/a", "#n/a", "null", "nan", "\\n"];
/// These stay attributes, since they hold all sorts of things. But a word for no lock is believed.
const LOCK_COLUMNS: [&str; 6] = [
    "fix",
    "gpsfix",
    "fixtype",
    "fixmode",
    "gpsstatus",
    "validity",
];

#[derive(Clone, PartialEq)]
pub(super) struct Table {
    header: Header,
    speed_unit: Option<SpeedUnit>,
    /// A column of speeds that only their own cells can give a unit.
    speed_without_unit: Option<usize>,
    lock_column: Option<usize>,
    hemispheres: HemisphereFinder,
    /// The columns for [`Self::read_cell`], in the order in which to read them.
    other_columns: Vec<usize>,
    has_keys_in_order: bool,
    /// As the coordinates, which have no thousands, last showed.
    decimal_comma: bool,
}

pub(in crate::format) fn read(
    input: &mut dyn Read,
    collector: &mut Collector<'_>,
) -> Result<(), ReadError> {
    let (rows, mut table) = read_header(input, collector)?;
    match collector.is_import() {
        true => parallel::read_rows(rows, parallel::ROUND_BYTES, &mut table, collector),
        // A request's body is small, and the server's cores are for live work.
        false => read_rows(rows, &mut table, collector),
    }
}

pub(super) fn read_header<'a>(
    input: &'a mut dyn Read,
    collector: &mut Collector<'_>,
) -> Result<(Rows<'a>, Table), ReadError> {
    let chosen = collector.options.columns.clone();
    let is_header = |names: &[&str]| is_header(names, &chosen);
    let (rows, cells) = Rows::below_header(input, is_header)?.map_err(|seen| {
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
    let table = Table::new(Header::new(&names, &chosen), collector)?;
    Ok((rows, table))
}

pub(super) fn read_rows(
    mut rows: Rows<'_>,
    table: &mut Table,
    collector: &mut Collector<'_>,
) -> Result<(), ReadError> {
    let mut cells = Cells::default();
    while rows.next(&mut cells)? {
        table.read_row(&cells, collector)?;
    }
    Ok(())
}

/// `chosen` are the columns that the user has named.
fn is_header(names: &[&str], chosen: &[(Field, String)]) -> bool {
    let header = Header::new(names, chosen);
    header.column(Field::Lat).is_some() && header.column(Field::Lon).is_some()
}

/// Fields first, and then attributes by key, which spares sorting those of each row.
fn other_columns(header: &Header) -> Vec<usize> {
    use Field::{Attributes, Date, Device, Lat, Lon, Time};
    let is_other = |column: &usize| {
        !matches!(
            header.field(*column),
            Some(Device | Date | Time | Lat | Lon)
        )
    };
    let mut columns = Vec::from_iter((0..header.names.len()).filter(is_other));
    // An object may repeat a column's key, and repeats are numbered from the left.
    if header.column(Attributes).is_none() {
        columns.sort_by_key(|&column| header.field(column).is_none().then(|| header.key(column)));
    }
    columns
}

/// Whether reading `columns` gives each attribute once, in order of key.
fn has_keys_in_order(header: &Header, columns: &[usize]) -> bool {
    let fields_with_attributes = [
        Field::Attributes,
        Field::LatHemisphere,
        Field::LonHemisphere,
    ];
    let is_absent = |field| header.column(field).is_none();
    let attributes = columns
        .iter()
        .filter(|column| header.field(**column).is_none());
    let keys = attributes.map(|column| header.key(*column));
    fields_with_attributes.into_iter().all(is_absent) && keys.is_sorted_by(|a, b| a < b)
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
        let mut speed_without_unit = None;
        if speed_unit.is_none() {
            let is_only_speed = header.column(Field::SpeedKmh).is_none();
            speed_without_unit = header.column(Field::Speed).filter(|_| is_only_speed);
            header.forget(Field::Speed);
        }
        let is_lock = |name: &String| LOCK_COLUMNS.contains(&&*normalise(name));
        let lock_column = header.names.iter().position(is_lock);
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
        let other_columns = other_columns(&header);
        Ok(Self {
            hemispheres: HemisphereFinder::new(&header),
            has_keys_in_order: has_keys_in_order(&header, &other_columns),
            other_columns,
            header,
            speed_unit,
            speed_without_unit,
            lock_column,
            decimal_comma: false,
        })
    }

    /// The rows below it would be read in the wrong columns.
    fn is_other_header(&self, cells: &[&str], chosen: &[(Field, String)]) -> bool {
        let lat = self.cell(Field::Lat, cells);
        lat.is_some_and(|cell| cell.starts_with(char::is_alphabetic)) && is_header(cells, chosen)
    }

    pub(super) fn read_row(
        &mut self,
        row: &Cells,
        collector: &mut Collector<'_>,
    ) -> Result<(), ReadError> {
        let cells = match row.get() {
            Ok(cells) => Vec::from_iter(cells),
            Err(message) => return collector.row(row.line, &row.raw, None, Err(message.into())),
        };
        if self.is_other_header(&cells, &collector.options.columns) {
            return Err(ReadError::Refused(format!(
                "line {}: a second, different header; import each part as a file of its own",
                row.line
            )));
        }
        let cells = self.align(cells, &row.raw);
        let (Ok(known) | Err(known)) = &cells;
        let device = self.header.column(Field::Device);
        let device = device
            .and_then(|column| known.get(column))
            .map(|id| unguard(id));
        let id = device
            .filter(|_| collector.options.device.is_none())
            .map(plain_id);
        let point = match (&id, &cells) {
            (Some(Err(message)), _) => Err(message.clone().into()),
            (_, Ok(cells)) => self.read_point(cells, collector),
            (_, Err(_)) => {
                let width = self.header.names.len();
                Err(format!("the row has more cells than the header's {width}").into())
            }
        };
        let id = id.and_then(Result::ok);
        collector.row(row.line, &row.raw, id.as_deref().or(device), point)
    }

    /// Fails with the cells as they are, if some may be under the wrong column.
    fn align<'a>(&self, cells: Vec<&'a str>, raw: &'a [u8]) -> Result<Vec<&'a str>, Vec<&'a str>> {
        let surplus = cells.get(self.header.names.len()..).unwrap_or_default();
        if surplus.is_empty() {
            return Ok(cells);
        }
        let is_by_commas = memchr::memchr_iter(b',', raw).count() + 1 == cells.len();
        match str::from_utf8(raw) {
            // Its last cells are often empty, so even an empty surplus is a shift.
            Ok(row) if is_by_commas && unquoted::is_traccars(&self.header) => {
                unquoted::rejoin(row, &self.header).ok_or(cells)
            }
            // Other programs end a row with a delimiter.
            _ if surplus.iter().all(|extra| extra.is_empty()) => Ok(cells),
            _ => Err(cells),
        }
    }

    fn cell<'a>(&self, field: Field, cells: &[&'a str]) -> Option<&'a str> {
        let column = self.header.column(field)?;
        Some(cells.get(column).copied().unwrap_or_default())
    }

    fn read_point(
        &mut self,
        cells: &[&str],
        collector: &mut Collector<'_>,
    ) -> Result<Point, Problem> {
        let cell = |field| self.cell(field, cells).unwrap_or_default();
        let lat = cell(Field::Lat);
        let lon = cell(Field::Lon);
        let date = cell(Field::Date);
        let time = cell(Field::Time);
        let mut marks = lat.chars().chain(lon.chars());
        if let Some(separator) = marks.find(|c| matches!(c, '.' | ',')) {
            self.decimal_comma = separator == ',';
        }
        let mut named_cells = self.header.names.iter().zip(cells);
        let is_a_bare_alarm = lat.is_empty()
            && lon.is_empty()
            && named_cells.any(|(name, text)| {
                Key::named(name) == Key::ALARM && Value::Text(text).is_an_alarm()
            });
        let coordinates = match is_a_bare_alarm {
            true => None,
            false => Some(self.read_coordinates([lat, lon], cells, collector)?),
        };
        let time = match self.decimal_comma {
            true => self.with_decimal_point(time).unwrap_or(time.into()),
            false => time.into(),
        };
        let time = collector.dates.read_apart(date, &time)?;
        let mut point = match coordinates {
            Some((lat, lon)) => collector.point(time, lat, lon),
            None => Point::without_position(time),
        };
        for &column in &self.other_columns {
            let text = cells.get(column).copied().unwrap_or_default();
            self.read_cell(column, text, &mut point, collector)?;
        }
        Ok(point)
    }

    fn read_coordinates(
        &self,
        [lat, lon]: [&str; 2],
        cells: &[&str],
        collector: &mut Collector<'_>,
    ) -> Result<(f64, f64), String> {
        let hemispheres = self.hemispheres.find(&self.header, cells);
        if hemispheres.is_doubtful {
            let remark = "a column may hold a hemisphere that was not read: if so, give --column \
                lat_hemisphere=NAME --column lon_hemisphere=NAME";
            collector.notes.remarks.insert(remark.to_owned());
        }
        let [north, east] = hemispheres.words;
        let read = |axis: Axis, text: &str, hemisphere: Option<&str>| {
            cell::coordinate(axis, text, hemisphere, |text| {
                self.number(axis.name(), text)
            })
        };
        Ok((read(Axis::Lat, lat, north)?, read(Axis::Lon, lon, east)?))
    }

    /// Any but the device, the time and the place.
    fn read_cell(
        &self,
        column: usize,
        text: &str,
        point: &mut Point,
        collector: &mut Collector<'_>,
    ) -> Result<(), Problem> {
        let field = self.header.field(column);
        let is_unknown = || {
            let is_word = |unknown: &&str| text.eq_ignore_ascii_case(unknown);
            !text.ends_with(|last: char| last.is_ascii_digit()) && UNKNOWN.iter().any(is_word)
        };
        if text.is_empty() || (field.is_some() && is_unknown()) {
            return Ok(());
        }
        let name = &self.header.names[column];
        let speed_in =
            |unit: SpeedUnit, text: &str| self.number(name, text).map(|speed| unit.to_kmh(speed));
        let speed_in_own_unit = || {
            let (figures, suffix) = cell::split_suffix(text);
            Some(speed_in(cell::speed_unit(suffix)?, figures))
        };
        match field {
            Some(Field::SpeedKmh | Field::Speed) => {
                // With a column in km/h, no other is the speed.
                let unit = self.speed_unit.unwrap_or(SpeedUnit::Kmh);
                point.speed_kmh = speed_in_own_unit().unwrap_or_else(|| speed_in(unit, text))?;
            }
            Some(Field::Heading) => {
                let (figures, suffix) = cell::split_suffix(text);
                let degrees = if matches!(suffix, "°" | "º" | "deg") {
                    figures
                } else {
                    text
                };
                point.heading = Tenths::unsigned(self.number(name, degrees)?);
            }
            Some(Field::AltitudeM) => {
                let (figures, suffix) = cell::split_suffix(text);
                let (figures, scale) =
                    cell::metres_per(suffix).map_or((text, 1.0), |scale| (figures, scale));
                point.altitude_m = Tenths::new(self.number(name, figures)? * scale);
            }
            Some(Field::Satellites) => point.satellites = satellites(self.number(name, text)?)?,
            Some(Field::Valid) => {
                let unreadable = || format!("valid is neither true nor false: {}", quoted(text));
                point.valid &= cell::has_lock(text).ok_or_else(unreadable)?;
            }
            Some(Field::Attributes) => json::read_attributes(text, &mut collector.attributes)?,
            Some(Field::LatHemisphere | Field::LonHemisphere) if !may_be_a_hemisphere(text) => {
                self.add_attribute(column, text, collector);
            }
            Some(_) => {}
            None if self.speed_without_unit == Some(column) => match speed_in_own_unit() {
                Some(Ok(speed_kmh)) => {
                    point.speed_kmh = speed_kmh;
                    collector.note_column(column, "speed");
                }
                _ => {
                    collector.remark_on_speed(name);
                    self.add_attribute(column, text, collector);
                }
            },
            None => {
                point.valid &= self.lock_column != Some(column) || !cell::denies_lock(text);
                self.add_attribute(column, text, collector);
            }
        }
        Ok(())
    }

    fn add_attribute(&self, column: usize, text: &str, collector: &mut Collector<'_>) {
        let key = self.header.key(column);
        // Without that, a comma makes it text anyway.
        let numeric = match self.decimal_comma {
            true => self.with_decimal_point(text).unwrap_or_default(),
            false => text.into(),
        };
        let value = match Value::from_text(&numeric) {
            Value::Text(_) => Value::Text(unguard(text)),
            value => value,
        };
        match self.has_keys_in_order {
            true => collector.attributes.add_in_order(key, value),
            false => collector.attributes.add(key, value),
        }
    }

    /// None if the text has the other separator, which could mark thousands.
    fn with_decimal_point<'a>(&self, text: &'a str) -> Option<Cow<'a, str>> {
        match self.decimal_comma {
            false => (!text.bytes().any(|byte| byte == b',')).then_some(text.into()),
            true if !text.contains(['.', ',']) => Some(text.into()),
            true => (!text.contains(['.', ':', ' '])).then(|| text.replace(',', ".").into()),
        }
    }

    fn number(&self, name: &str, text: &str) -> Result<f64, String> {
        // Most are whole, which is several times quicker to read.
        if let Ok(whole) = text.parse::<u32>() {
            return Ok(whole.into());
        }
        let plain = text.parse().ok().filter(|number: &f64| number.is_finite());
        if let Some(number) = plain.filter(|_| !self.decimal_comma) {
            return Ok(number);
        }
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
