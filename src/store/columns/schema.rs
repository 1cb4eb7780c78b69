//! The columns: ten that every file has, then one for each of its common attributes.

use std::sync::Arc;

use parquet::basic::{LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::errors::Result;
use parquet::schema::types::{Type, TypePtr};
use serde::{Deserialize, Serialize};

use crate::fix::Value;

pub(super) const DEVICE: usize = 0;
pub(super) const TIME: usize = 1;
pub(super) const LAT: usize = 2;
pub(super) const LON: usize = 3;
pub(super) const SPEED: usize = 4;
pub(super) const HEADING: usize = 5;
pub(super) const ALTITUDE: usize = 6;
pub(super) const SATELLITES: usize = 7;
pub(super) const VALID: usize = 8;
/// A JSON object of the attributes that have no column, or null.
pub(super) const OTHER_ATTRIBUTES: usize = 9;
pub(super) const FIRST_ATTRIBUTE: usize = 10;

pub(super) const OTHER_ATTRIBUTES_NAME: &str = "attributes";
pub(super) const ATTRIBUTE_PREFIX: &str = "attr_";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) enum Kind {
    Bool,
    Int,
    Float,
    Text,
}

/// In key order, so that a row's are read back without sorting.
pub(crate) type AttributeColumns = Vec<(String, Kind)>;

impl Kind {
    pub(super) fn of_value(value: Value<'_>) -> Option<Self> {
        match value {
            Value::Bool(_) => Some(Self::Bool),
            Value::Int(_) => Some(Self::Int),
            Value::Float(_) => Some(Self::Float),
            Value::Text(_) => Some(Self::Text),
            Value::Json(_) => None,
        }
    }

    pub(super) fn of_field(field: &Type) -> Self {
        match field.get_physical_type() {
            Physical::BOOLEAN => Self::Bool,
            Physical::INT64 => Self::Int,
            Physical::DOUBLE => Self::Float,
            _ => Self::Text,
        }
    }
}

fn column(
    name: &str,
    kind: Kind,
    repetition: Repetition,
    logical: Option<LogicalType>,
) -> Result<TypePtr> {
    let physical = match kind {
        Kind::Bool => Physical::BOOLEAN,
        Kind::Int => Physical::INT64,
        Kind::Float => Physical::DOUBLE,
        Kind::Text => Physical::BYTE_ARRAY,
    };
    let mut builder = Type::primitive_type_builder(name, physical).with_repetition(repetition);
    if let Some(LogicalType::Decimal(decimal)) = &logical {
        builder = builder
            .with_scale(decimal.scale)
            .with_precision(decimal.precision);
    }
    let logical = logical.or((kind == Kind::Text).then_some(LogicalType::String));
    builder.with_logical_type(logical).build().map(Arc::new)
}

pub(super) fn group(fields: Vec<TypePtr>) -> Result<TypePtr> {
    Type::group_type_builder("fix")
        .with_fields(fields)
        .build()
        .map(Arc::new)
}

pub(super) fn fields(attributes: &[(String, Kind)]) -> Result<Vec<TypePtr>> {
    // Decimals are integers on disk, which delta encoding needs, and degrees to other engines.
    let decimal = |places| Some(LogicalType::decimal(places, 10));
    let fixed = [
        column("device", Kind::Text, Repetition::REQUIRED, None),
        column(
            "time",
            Kind::Int,
            Repetition::REQUIRED,
            Some(LogicalType::timestamp(true, TimeUnit::MILLIS)),
        ),
        column("lat", Kind::Int, Repetition::REQUIRED, decimal(7)),
        column("lon", Kind::Int, Repetition::REQUIRED, decimal(7)),
        column("speed_kmh", Kind::Int, Repetition::OPTIONAL, decimal(1)),
        column("heading", Kind::Int, Repetition::OPTIONAL, decimal(1)),
        column("altitude_m", Kind::Int, Repetition::OPTIONAL, decimal(1)),
        column("satellites", Kind::Int, Repetition::OPTIONAL, None),
        column("valid", Kind::Bool, Repetition::REQUIRED, None),
        column(
            OTHER_ATTRIBUTES_NAME,
            Kind::Text,
            Repetition::OPTIONAL,
            None,
        ),
    ];
    let typed = attributes.iter().map(|(name, kind)| {
        column(
            &format!("{ATTRIBUTE_PREFIX}{name}"),
            *kind,
            Repetition::OPTIONAL,
            None,
        )
    });
    fixed.into_iter().chain(typed).collect()
}
