//! The sensors that need no setting up: Teltonika's, and those of history from Traccar.

use super::Sensor;

#[derive(Clone, Copy, PartialEq)]
enum Models {
    All,
    /// The FMB640 family gives some ids other meanings, and nothing on the wire says so.
    Fmb640,
    Others,
}

/// The name, the attribute, the scale, the unit and where it holds.
const STANDARD: [(&str, &str, f64, &str, Models); 22] = [
    ("temperature_1", "io72", 0.1, "°C", Models::All),
    ("temperature_1", "temp1", 1.0, "°C", Models::All),
    ("temperature_2", "io73", 0.1, "°C", Models::All),
    ("temperature_2", "temp2", 1.0, "°C", Models::All),
    ("temperature_3", "io74", 0.1, "°C", Models::All),
    ("temperature_3", "temp3", 1.0, "°C", Models::All),
    ("temperature_4", "io75", 0.1, "°C", Models::All),
    ("temperature_4", "temp4", 1.0, "°C", Models::All),
    ("coolant_temperature", "coolantTemp", 1.0, "°C", Models::All),
    ("fuel_level", "io48", 1.0, "%", Models::Others),
    ("fuel_level", "io89", 1.0, "%", Models::Others),
    ("fuel_level", "io37", 1.0, "%", Models::Fmb640),
    ("fuel_level", "io87", 1.0, "%", Models::Fmb640),
    ("fuel_level", "fuelLevel", 1.0, "%", Models::All),
    ("fuel", "io84", 0.1, "l", Models::Others),
    ("fuel", "io390", 0.1, "l", Models::Others),
    ("fuel", "io34", 1.0, "l", Models::Fmb640),
    ("fuel", "fuel", 1.0, "l", Models::All),
    ("fuel_used", "fuelUsed", 1.0, "l", Models::All),
    ("fuel_probe", "io201", 1.0, "", Models::All),
    ("engine_hours", "io102", 1.0 / 60.0, "h", Models::Others),
    ("engine_speed", "rpm", 1.0, "rpm", Models::All),
];
pub(super) const FMB640: &str = "FMB640";
const SIGNED: [&str; 5] = ["io72", "io73", "io74", "io75", "io201"];
/// What a Dallas probe reads when it is not ready, misread or not connected, in tenths of a degree.
const DALLAS_ERRORS: [f64; 5] = [850.0, 2000.0, 3000.0, 4000.0, 5000.0];

/// FMB640, FMC640, FMM640, FMB641 and their like.
pub(crate) fn is_fmb640(model: Option<&str>) -> bool {
    let model = model.unwrap_or_default().to_uppercase();
    ["FMB64", "FMC64", "FMM64"]
        .iter()
        .any(|family| model.contains(family))
}

pub(super) fn of(model: Option<&str>) -> impl Iterator<Item = Sensor> + use<> {
    let family = if is_fmb640(model) {
        Models::Fmb640
    } else {
        Models::Others
    };
    STANDARD
        .into_iter()
        .filter(move |(.., models)| [Models::All, family].contains(models))
        .map(|(name, from, scale, unit, models)| Sensor {
            name: name.to_owned(),
            from: from.to_owned(),
            signed: SIGNED.contains(&from),
            bits: None,
            scale,
            offset: 0.0,
            unit: (!unit.is_empty()).then(|| unit.to_owned()),
            model: (models == Models::Fmb640).then(|| FMB640.to_owned()),
        })
}

pub(super) fn is_error_code(attribute: &str, raw: f64) -> bool {
    match attribute {
        "io72" | "io73" | "io74" | "io75" => DALLAS_ERRORS.contains(&raw),
        "temp1" | "temp2" | "temp3" | "temp4" => DALLAS_ERRORS.contains(&(raw * 10.0)),
        _ => false,
    }
}
