//! Which column holds what, going by the names that people and other programs give them.

use serde::{Deserialize, Serialize};

use crate::fix::{Key, SpeedUnit};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
#[value(rename_all = "snake_case")]
pub(crate) enum Field {
    Device,
    Time,
    Date,
    Lat,
    Lon,
    SpeedKmh,
    Speed,
    Heading,
    #[value(alias = "altitude")]
    AltitudeM,
    Satellites,
    Valid,
    Attributes,
    LatHemisphere,
    LonHemisphere,
}

/// The names for each field, normalised, the most telling first. `id` is missing on purpose: it is
/// more often a row's number than a device.
const NAMES: [(Field, &[&str]); 14] = [
    (
        Field::Device,
        &[
            "device",
            "imei",
            "uniqueid",
            "deviceid",
            "vehicleid",
            "vehicle",
            "veh",
            "trackerid",
            "tracker",
            "unitid",
            "assetid",
            "userid",
        ],
    ),
    (
        Field::Time,
        &[
            "fixtime",
            "time",
            "timestamp",
            "datetime",
            "timeutc",
            "timestamputc",
            "datetimeutc",
            "utctime",
            "gpstime",
            "tst",
            "trackedat",
            "recordedat",
            "devicetime",
            "ts",
        ],
    ),
    (Field::Date, &["date", "dateutc", "utcdate"]),
    (
        Field::Lat,
        &[
            "lat",
            "latitude",
            "latdeg",
            "latitudedeg",
            "gpslat",
            "gpslatitude",
            "latitudens",
            "latns",
        ],
    ),
    (
        Field::Lon,
        &[
            "lon",
            "longitude",
            "lng",
            "long",
            "londeg",
            "longitudedeg",
            "gpslon",
            "gpslongitude",
            "longitudeew",
            "lonew",
        ],
    ),
    (Field::SpeedKmh, &["speedkmh", "speedkph", "kmh", "kph"]),
    (
        Field::Speed,
        &[
            "speedknots",
            "speedkn",
            "speedkt",
            "speedmph",
            "speedms",
            "speedmps",
            "speed",
            "spd",
            "velocity",
            "vel",
        ],
    ),
    (
        Field::Heading,
        &[
            "heading",
            "headingdeg",
            "bearing",
            "course",
            "hdg",
            "cog",
            "azimuth",
            "angle",
        ],
    ),
    (
        Field::AltitudeM,
        &[
            "altitudem",
            "elevationm",
            "altm",
            "altitude",
            "elevation",
            "alt",
            "ele",
        ],
    ),
    (Field::Satellites, &["satellites", "sats", "sat"]),
    (Field::Valid, &["valid"]),
    (Field::Attributes, &["attributes"]),
    (
        Field::LatHemisphere,
        &[
            "ns",
            "northsouth",
            "nsindicator",
            "latns",
            "latitudens",
            "lathemisphere",
            "latitudehemisphere",
            "lathem",
            "latdir",
            "latdirection",
            "latitudedirection",
            "latref",
            "latituderef",
            "gpslatituderef",
        ],
    ),
    (
        Field::LonHemisphere,
        &[
            "ew",
            "we",
            "eastwest",
            "ewindicator",
            "lonew",
            "longitudeew",
            "lonhemisphere",
            "longitudehemisphere",
            "lonhem",
            "londir",
            "longdir",
            "lngdir",
            "londirection",
            "longitudedirection",
            "lonref",
            "longituderef",
            "gpslongituderef",
        ],
    ),
];

/// `Speed (km/h)` becomes `speedkmh`.
pub(crate) fn normalise(name: &str) -> String {
    name.chars()
        .filter(|c| c.is_alphanumeric())
        .flat_map(char::to_lowercase)
        .collect()
}

#[derive(Clone, PartialEq)]
pub(super) struct Header {
    pub names: Vec<String>,
    /// For each field, its column.
    columns: [Option<usize>; NAMES.len()],
    /// For each column, its field.
    fields: Vec<Option<Field>>,
    /// For each column, the code of its key as an attribute, if that has one.
    codes: Vec<Option<u32>>,
}

impl Header {
    /// `chosen` are the columns that the user has named.
    pub(super) fn new(names: &[&str], chosen: &[(Field, String)]) -> Self {
        let normalised: Vec<_> = names.iter().map(|name| normalise(name)).collect();
        let mut columns = [None; NAMES.len()];
        for (field, name) in chosen {
            let exact = names.iter().position(|other| other == name);
            columns[*field as usize] = exact.or_else(|| {
                normalised
                    .iter()
                    .position(|other| *other == normalise(name))
            });
        }
        for (field, candidates) in NAMES
            .into_iter()
            .filter(|(field, _)| chosen.iter().all(|(taken, _)| taken != field))
        {
            let found = candidates
                .iter()
                .filter_map(|candidate| normalised.iter().position(|name| name == candidate));
            columns[field as usize] = found
                .into_iter()
                .find(|column| !columns.contains(&Some(*column)));
        }
        let name = |(index, name): (usize, &&str)| {
            if name.is_empty() {
                format!("column_{}", index + 1)
            } else {
                (*name).to_owned()
            }
        };
        if columns[Field::Time as usize].is_none() {
            columns.swap(Field::Time as usize, Field::Date as usize);
        }
        let field_of = |column| {
            let index = columns.iter().position(|found| *found == Some(column))?;
            Some(NAMES[index].0)
        };
        Self {
            names: names.iter().enumerate().map(name).collect(),
            fields: (0..names.len()).map(field_of).collect(),
            codes: names.iter().map(|name| Key::named(name).code()).collect(),
            columns,
        }
    }

    pub(super) fn column(&self, field: Field) -> Option<usize> {
        self.columns[field as usize]
    }

    pub(super) fn name(&self, field: Field) -> Option<&str> {
        self.column(field).map(|column| self.names[column].as_str())
    }

    pub(super) fn field(&self, column: usize) -> Option<Field> {
        *self.fields.get(column)?
    }

    pub(super) fn key(&self, column: usize) -> Key<'_> {
        self.codes[column].map_or(Key::Text(&self.names[column]), Key::Coded)
    }

    pub(super) fn has_column(&self, normalised: &str) -> bool {
        self.names.iter().any(|name| normalise(name) == normalised)
    }

    /// The column is then an attribute like any other.
    pub(super) fn forget(&mut self, field: Field) {
        if let Some(column) = self.columns[field as usize].take() {
            self.fields[column].take_if(|own| *own == field);
        }
    }

    /// The unit that the speed column's own name gives.
    pub(super) fn speed_unit(&self) -> Option<SpeedUnit> {
        match normalise(self.name(Field::Speed)?).strip_prefix("speed")? {
            "knots" | "kn" | "kt" => Some(SpeedUnit::Knots),
            "mph" => Some(SpeedUnit::Mph),
            "ms" | "mps" => Some(SpeedUnit::Mps),
            _ => None,
        }
    }
}
