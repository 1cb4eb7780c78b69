//! Files of zones: GeoJSON, KML, KMZ, CSV and XLSX in, and GeoJSON out.
//!
//! A reader only takes a file apart. Whether a shape is sound is checked where it is saved.

mod geojson;
mod kml;
mod sheet;

use std::collections::HashMap;
use std::fs::File;
use std::io::{Cursor, Read};
use std::path::Path;

use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};

use crate::shape::{Location, Outline};
pub(crate) use geojson::{ZoneView, write};

pub(crate) const MOST_ZONES: usize = 50_000;
pub(crate) const MOST_CORNERS_IN_ALL: usize = 500_000;
/// Of a file, and of the KML in a KMZ.
const MAX_BYTES: u64 = 32 << 20;

/// A zone as it was given, before any check.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct DrawnZone {
    /// As the user would find it, such as `line 7 ("Yard")`.
    pub label: String,
    pub name: String,
    pub group: Option<String>,
    pub outline: Outline,
}

/// One thing in a file.
struct Feature {
    /// Such as "line 7".
    place: String,
    name: Option<String>,
    group: Option<String>,
    figure: Result<Figure>,
}

enum Figure {
    Area(Outline),
    /// With no radius.
    Point(Location),
    /// A line, say.
    NoArea,
}

#[derive(Default)]
pub(crate) struct ZoneFile {
    pub zones: Vec<DrawnZone>,
    /// Why each of the other features is no zone.
    pub skipped: Vec<String>,
}

/// With `radius_m`, a point that has no radius of its own is a circle too.
pub(crate) fn read(path: &Path, radius_m: Option<f64>) -> Result<ZoneFile> {
    let mut file = ZoneFile::default();
    for feature in read_features(path)? {
        file.add(feature, radius_m)?;
    }
    file.check()?;
    Ok(file)
}

fn read_features(path: &Path) -> Result<Vec<Feature>> {
    let bytes = read_within_limit(File::open(path)?)?;
    let Ok(mut archive) = zip::ZipArchive::new(Cursor::new(&bytes)) else {
        return read_unpacked(&bytes, path);
    };
    match kml::position_in(&archive) {
        Some(position) => kml::read(&read_within_limit(archive.by_index(position)?)?),
        None => sheet::read(path),
    }
}

fn read_unpacked(bytes: &[u8], path: &Path) -> Result<Vec<Feature>> {
    let mut text = Vec::new();
    super::text(bytes).read_to_end(&mut text)?;
    match text.trim_ascii_start().first() {
        Some(b'{' | b'[') => geojson::read(&text),
        Some(b'<') => kml::read(bytes),
        _ => sheet::read(path),
    }
}

fn read_within_limit(input: impl Read) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    input.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(
        bytes.len() as u64 <= MAX_BYTES,
        "a file of zones takes at most {} MiB",
        MAX_BYTES >> 20
    );
    Ok(bytes)
}

/// Metres, with a decimal point or a decimal comma.
fn parse_radius(text: &str) -> Result<f64> {
    let number = text
        .trim()
        .trim_end_matches('m')
        .trim_end()
        .replace(',', ".");
    if let Some((whole, fraction)) = number.split_once('.') {
        ensure!(
            fraction.len() != 3 || whole.len() > 3,
            "the radius {text:?} could be thousands of metres, or a few: write it without a separator"
        );
    }
    match number.parse::<f64>() {
        Ok(metres) if metres.is_finite() => Ok(metres),
        _ => bail!("the radius {text:?} is not a number of metres"),
    }
}

fn parse_degrees(text: &str) -> Result<f64> {
    match text.trim().replace(',', ".").parse::<f64>() {
        Ok(degrees) if degrees.is_finite() => Ok(degrees),
        _ => bail!("{text:?} is not a number of degrees, such as 43.7731"),
    }
}

fn circle_or_point(centre: Location, radius_m: Option<f64>) -> Figure {
    match radius_m {
        Some(radius_m) => Figure::Area(Outline::Circle { centre, radius_m }),
        None => Figure::Point(centre),
    }
}

impl ZoneFile {
    fn add(&mut self, feature: Feature, radius_m: Option<f64>) -> Result<()> {
        let trimmed = |text: Option<String>| {
            let text = text?.trim().to_owned();
            (!text.is_empty()).then_some(text)
        };
        let name = trimmed(feature.name);
        let label = match &name {
            Some(name) => format!("{} ({name:?})", feature.place),
            None => feature.place,
        };
        let figure = feature
            .figure
            .map_err(|error| error.context(label.clone()))?;
        let outline = match (figure, radius_m) {
            (Figure::Area(outline), _) => outline,
            (Figure::Point(centre), Some(radius_m)) => Outline::Circle { centre, radius_m },
            (Figure::Point(_), None) => {
                let reason = format!("{label} is a point with no radius, which --radius gives");
                self.skipped.push(reason);
                return Ok(());
            }
            (Figure::NoArea, _) => {
                self.skipped
                    .push(format!("{label} is neither a polygon nor a point"));
                return Ok(());
            }
        };
        let Some(name) = name else {
            bail!("{label} has no name");
        };
        self.zones.push(DrawnZone {
            label,
            name,
            group: trimmed(feature.group),
            outline,
        });
        Ok(())
    }

    fn check(&self) -> Result<()> {
        if self.zones.is_empty() {
            match self.skipped.first() {
                Some(reason) => bail!("it has no zones: {reason}"),
                None => bail!("it has no zones"),
            }
        }
        let corners: usize = self.zones.iter().map(|zone| zone.outline.corners()).sum();
        ensure!(
            self.zones.len() <= MOST_ZONES && corners <= MOST_CORNERS_IN_ALL,
            "it has {} zones with {corners} corners, and the limits are {MOST_ZONES} and {MOST_CORNERS_IN_ALL}",
            self.zones.len()
        );
        let mut labels = HashMap::new();
        for zone in &self.zones {
            if let Some(earlier) = labels.insert(&zone.name, &zone.label) {
                bail!("{} has the same name as {earlier}", zone.label);
            }
        }
        Ok(())
    }
}
