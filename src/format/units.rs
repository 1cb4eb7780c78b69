//! The units that people read. JSON and the released CSV columns are always metric.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Units {
    #[default]
    #[serde(alias = "kilometers", alias = "km")]
    Kilometres,
    Miles,
}

impl Units {
    pub(crate) fn distance(self, metres: f64) -> f64 {
        match self {
            Self::Kilometres => metres / 1000.0,
            Self::Miles => metres / 1609.344,
        }
    }

    pub(crate) fn speed(self, kmh: f64) -> f64 {
        self.distance(kmh * 1000.0)
    }

    pub(crate) fn distance_name(self) -> &'static str {
        match self {
            Self::Kilometres => "km",
            Self::Miles => "miles",
        }
    }

    pub(crate) fn speed_name(self) -> &'static str {
        match self {
            Self::Kilometres => "km/h",
            Self::Miles => "mph",
        }
    }
}
