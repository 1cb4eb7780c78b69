//! Reads zones from a spreadsheet: each a centre and a radius, or the `area` text of Traccar.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::{Feature, Figure, circle_or_point, parse_degrees, parse_radius};
use crate::format::sheet;
use crate::shape::{Location, Outline};

/// The names that the columns go by, normalised, the most telling first.
const COLUMNS: [&[&str]; 6] = [
    &["name", "zone", "zonename", "geofence"],
    &["group", "groupname"],
    &["lat", "latitude"],
    &["lon", "longitude", "lng", "long"],
    &["radiusm", "radius", "radiusmetres", "radiusmeters"],
    &["area"],
];

pub(super) fn read(path: &Path) -> Result<Vec<Feature>> {
    let sheet = sheet::read(sheet::SheetFile::At(path), COLUMNS)?;
    let [_, _, lat, lon, _, area] = sheet.columns;
    ensure!(
        lat.and(lon).or(area).is_some(),
        "it needs the columns lat, lon and radius, or Traccar's column area"
    );
    let feature = |row: &sheet::Row| {
        let [name, group, lat, lon, radius, area] = sheet.columns.map(|column| row.get(column));
        let figure = match (lat, lon, area) {
            (Some(lat), Some(lon), _) => read_circle(lat, lon, radius),
            (None, None, Some(area)) => read_area(area),
            _ => Err(anyhow!("it needs a latitude and a longitude, or an area")),
        };
        Feature {
            place: row.place.clone(),
            name: name.map(str::to_owned),
            group: group.map(str::to_owned),
            figure,
        }
    };
    Ok(sheet.rows.iter().map(feature).collect())
}

fn read_circle(lat: &str, lon: &str, radius: Option<&str>) -> Result<Figure> {
    let centre = Location {
        lat: parse_degrees(lat)?,
        lon: parse_degrees(lon)?,
    };
    Ok(circle_or_point(
        centre,
        radius.map(parse_radius).transpose()?,
    ))
}

/// It looks like WKT, but has the latitude first, and circles.
fn read_area(text: &str) -> Result<Figure> {
    let unreadable = "its area is neither CIRCLE (LAT LON, METRES) nor POLYGON ((LAT LON, …))";
    let (kind, rest) = text.split_once('(').context(unreadable)?;
    let inside = rest.trim_end().strip_suffix(')').context(unreadable)?;
    let outline = match kind.trim().to_uppercase().as_str() {
        "CIRCLE" => {
            let (centre, radius) = inside.split_once(',').context(unreadable)?;
            let radius_m = radius.trim().parse().ok();
            Outline::Circle {
                centre: read_corner(centre)?,
                radius_m: radius_m
                    .filter(|metres: &f64| metres.is_finite())
                    .context(unreadable)?,
            }
        }
        "POLYGON" => {
            let ring = |text: &str| {
                let (_, corners) = text.split_once('(').context(unreadable)?;
                corners.split(',').map(read_corner).collect()
            };
            let rings = inside.trim_end().split_terminator(')').map(ring);
            Outline::Polygons(vec![rings.collect::<Result<_>>()?])
        }
        "LINESTRING" => return Ok(Figure::NoArea),
        _ => bail!(unreadable),
    };
    Ok(Figure::Area(outline))
}

fn read_corner(text: &str) -> Result<Location> {
    match text.split_whitespace().collect::<Vec<_>>()[..] {
        [lat, lon] => Ok(Location {
            lat: parse_degrees(lat)?,
            lon: parse_degrees(lon)?,
        }),
        _ => bail!("{:?} is not a latitude and a longitude", text.trim()),
    }
}
