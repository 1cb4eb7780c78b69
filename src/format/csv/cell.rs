//! What people and loggers write in a cell beside a plain number.

use std::borrow::Cow;

use clap::ValueEnum;

use super::normalise;
use crate::fix::{SpeedUnit, flag_word};
use crate::format::problem::quoted;

const METRES_PER_FOOT: f64 = 0.3048;
/// What spreadsheets and databases write where they have no value.
const NO_IDS: [&str; 11] = [
    "n/a", "nan", "inf", "null", "\\n", "#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!",
];
const GROUP_MARKS: [char; 6] = [',', '.', ' ', '\u{a0}', '\u{202f}', '\''];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Axis {
    Lat,
    Lon,
}

impl Axis {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Lat => "lat",
            Self::Lon => "lon",
        }
    }

    /// The sign that `S`, `north` and the like give to a coordinate on this axis.
    pub(super) fn sign_of(self, word: &str) -> Option<f64> {
        let is_any = |words: [&str; 2]| words.iter().any(|own| word.eq_ignore_ascii_case(own));
        let (positive, negative) = match self {
            Self::Lat => (["n", "north"], ["s", "south"]),
            Self::Lon => (["e", "east"], ["w", "west"]),
        };
        match (is_any(positive), is_any(negative)) {
            (true, _) => Some(1.0),
            (_, true) => Some(-1.0),
            _ => None,
        }
    }
}

/// Splits `32.1 km/h`, or `79.3W`, after the number.
pub(super) fn split_suffix(text: &str) -> (&str, &str) {
    let end = text.rfind(|letter: char| letter.is_ascii_digit());
    let (number, suffix) = text.split_at(end.map_or(text.len(), |last| last + 1));
    (number, suffix.trim())
}

/// Reads `-34.5`, `34.5S`, `S 34.5°` and `34°30'03.6"S`. `hemisphere` is from a column of its own.
pub(super) fn coordinate(
    axis: Axis,
    text: &str,
    hemisphere: Option<&str>,
    number: impl Fn(&str) -> Result<f64, String>,
) -> Result<f64, String> {
    let name = axis.name();
    let plain = number(text);
    if hemisphere.is_none() && plain.is_ok() {
        return plain;
    }
    let without_prefix = text.trim_start_matches(char::is_alphabetic);
    let figures = without_prefix.trim_end_matches(char::is_alphabetic);
    let prefix = &text[..text.len() - without_prefix.len()];
    let suffix = &without_prefix[figures.len()..];
    let Some(size) = plain.clone().ok().or_else(|| sexagesimal(figures, number)) else {
        return plain;
    };
    let own_words = [prefix, suffix].into_iter().filter(|word| !word.is_empty());
    let may_be_a_hemisphere = |word: &str| word.len() == 1 || axis.sign_of(word).is_some();
    if !own_words.clone().all(may_be_a_hemisphere) {
        return plain;
    }
    let mut sign = size.is_sign_negative().then_some(-1.0);
    // A sign needs no word.
    let hemisphere = hemisphere.filter(|word| !word.is_empty() || sign.is_none());
    for word in own_words.chain(hemisphere) {
        let said = axis.sign_of(word).ok_or_else(|| match word {
            "" => format!("the hemisphere of {name} is missing"),
            _ => format!("{} is no hemisphere for {name}", quoted(word)),
        })?;
        if *sign.get_or_insert(said) != said {
            let text = quoted(text);
            return Err(format!(
                "{name} is {text}, which its hemisphere {word} contradicts"
            ));
        }
    }
    Ok(size.abs() * sign.unwrap_or(1.0))
}

/// Degrees, and perhaps minutes and seconds, of which only the last may have a fraction.
fn sexagesimal(text: &str, number: impl Fn(&str) -> Result<f64, String>) -> Option<f64> {
    let parts = text.split(['°', 'º', '\'', '′', '’', '"', '″', '”', ' ']);
    let parts = parts.filter(|part| !part.is_empty());
    let parts: Vec<_> = parts.map(|part| number(part).ok()).collect::<Option<_>>()?;
    let (degrees, smaller) = parts.split_first().filter(|_| parts.len() <= 3)?;
    let are_whole = parts.iter().rev().skip(1).all(|part| part.fract() == 0.0);
    let are_under_60 = smaller.iter().all(|part| (0.0..60.0).contains(part));
    let fraction = smaller.iter().rfold(0.0, |rest, part| (part + rest) / 60.0);
    (are_whole && are_under_60).then_some((degrees.abs() + fraction).copysign(*degrees))
}

pub(super) fn speed_unit(suffix: &str) -> Option<SpeedUnit> {
    if suffix.is_empty() {
        return None;
    }
    match &*normalise(suffix) {
        "kts" | "knot" => Some(SpeedUnit::Knots),
        "kmhr" => Some(SpeedUnit::Kmh),
        "mih" => Some(SpeedUnit::Mph),
        name => SpeedUnit::from_str(name, true).ok(),
    }
}

/// The metres in an altitude's unit.
pub(super) fn metres_per(suffix: &str) -> Option<f64> {
    if suffix.is_empty() {
        return Some(1.0);
    }
    match &*suffix.to_lowercase() {
        "m" | "metres" | "meters" => Some(1.0),
        "ft" | "feet" => Some(METRES_PER_FOOT),
        _ => None,
    }
}

/// Whether a logger's word says that it had a lock.
pub(super) fn has_lock(word: &str) -> Option<bool> {
    flag_word(word).or_else(|| match &*normalise(word) {
        "a" | "valid" | "ok" | "fix" | "gps" | "sps" | "dgps" | "pps" | "rtk" | "frtk"
        | "floatrtk" | "2d" | "3d" | "2dfix" | "3dfix" | "gpsfix" | "dgpsfix" => Some(true),
        "v" | "invalid" | "void" | "none" | "nofix" | "nolock" | "estimated" | "estimatedmode"
        | "deadreckoning" | "manual" | "manualinputmode" | "simulator" | "simulatormode" => {
            Some(false)
        }
        _ => None,
    })
}

/// For a column in which a number may mean anything.
pub(super) fn denies_lock(word: &str) -> bool {
    word != "0" && has_lock(word) == Some(false)
}

/// For `1,040.5`, `1.040,5` and `1 040,5`, in which the last mark can only be the decimal one.
pub(super) fn without_thousands(text: &str) -> Option<String> {
    let (whole, fraction) = text
        .rsplit_once(['.', ','])
        .filter(|(whole, _)| whole.len() > 4)?;
    let other_mark = if text[whole.len()..].starts_with('.') {
        ','
    } else {
        '.'
    };
    let groups: Vec<_> = whole
        .split([other_mark, ' ', '\u{a0}', '\u{202f}'])
        .collect();
    (groups.len() > 1 && groups[1..].iter().all(|group| group.len() == 3))
        .then(|| format!("{}.{fraction}", groups.concat()))
}

/// A spreadsheet takes an IMEI for a number. It saves it with decimals or grouped, which can be
/// undone, or as 3.56307E+14, which cannot.
pub(crate) fn plain_id(id: &str) -> Result<Cow<'_, str>, String> {
    if id.bytes().all(|byte| byte.is_ascii_digit()) {
        return Ok(id.into());
    }
    // Every row that has one would be the same device.
    if NO_IDS.iter().any(|word| id.eq_ignore_ascii_case(word)) {
        return Err(format!(
            "{} stands for a missing value, and is no id",
            quoted(id)
        ));
    }
    if !id.is_ascii() && id.chars().all(char::is_numeric) {
        return Err(format!(
            "the id {} is not in the digits 0 to 9, which a tracker sends",
            quoted(id)
        ));
    }
    if !id.contains(GROUP_MARKS) && !id.contains('+') {
        return Ok(id.into());
    }
    if (id.contains("E+") || id.contains("e+")) && id.replace(',', ".").parse::<f64>().is_ok() {
        return Err(format!(
            "the id {} was rounded by a spreadsheet: format its column as text",
            quoted(id)
        ));
    }
    let decimals = [".0", ".00", ",0", ",00"].into_iter();
    let whole = { decimals }.find_map(|zeros| id.strip_suffix(zeros));
    let groups: Vec<_> = whole.unwrap_or(id).split(GROUP_MARKS).collect();
    let digits = groups.concat();
    // A short one may be meant as it is. With points or spaces, a middling one may be a network address or a phone number.
    let least_digits = if groups.len() == 1 || id.contains(',') {
        7
    } else {
        13
    };
    let is_grouped = groups.len() == 1
        || ((1..=3).contains(&groups[0].len()) && groups[1..].iter().all(|group| group.len() == 3));
    let is_a_number = is_grouped
        && digits.len() >= least_digits
        && !digits.starts_with('0')
        && digits.bytes().all(|byte| byte.is_ascii_digit());
    Ok(if is_a_number {
        digits.into()
    } else {
        id.into()
    })
}
