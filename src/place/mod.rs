//! Names a place from the street map that the server already has, or else by its coordinates.
//! `docs/logbook.md` states the rule.

mod archive;
mod roads;
mod tile;

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use crate::fix::Degrees;
use archive::Archive;
use tile::Tile;

/// Side streets are named from this zoom.
const ROAD_ZOOM: u8 = 14;
/// Villages are there from this one.
const TOWN_ZOOM: u8 = 10;
const FURTHEST_ROAD_M: f64 = 150.0;
/// A town is a point with no outline, so it is taken to reach this far for the root of its population.
const REACH_M_PER_ROOT: f64 = 50.0;
const LEAST_REACH_M: f64 = 2000.0;
const MOST_REACH_M: f64 = 15_000.0;
const EQUATOR_M: f64 = 40_075_016.7;
/// Where the map's projection ends.
const HIGHEST_LATITUDE: f64 = 85.05;

pub(crate) struct Places {
    file: Option<PathBuf>,
    /// Opened for the first name, since most commands need none.
    archive: OnceLock<Option<Archive>>,
}

/// A tile, and a place in that tile's widths from its north-west corner.
struct Nearby {
    tile: Arc<Tile>,
    place: [f32; 2],
    width_m: f64,
}

impl Places {
    pub(crate) fn new(file: Option<PathBuf>) -> Self {
        Self {
            file,
            archive: OnceLock::new(),
        }
    }

    /// Blocks while it reads tiles.
    pub(crate) fn name(&self, lat: Degrees, lon: Degrees) -> String {
        let (lat, lon) = (lat.get(), lon.get());
        let from_map = self
            .archive()
            .and_then(|archive| name_in(archive, lat, lon));
        from_map.unwrap_or_else(|| format!("{lat:.5}, {lon:.5}"))
    }

    fn archive(&self) -> Option<&Archive> {
        let open = || {
            let file = self.file.as_ref()?;
            let cannot = |error: &anyhow::Error| {
                tracing::error!(
                    "places have no names, because map.tiles cannot be read: {error:#}"
                );
            };
            Archive::open(file).inspect_err(cannot).ok().flatten()
        };
        self.archive.get_or_init(open).as_ref()
    }
}

fn name_in(archive: &Archive, lat: f64, lon: f64) -> Option<String> {
    if lat.abs() > HIGHEST_LATITUDE {
        return None;
    }
    let close_up = tiles_around(archive, ROAD_ZOOM, lat, lon, FURTHEST_ROAD_M);
    let overview = tiles_around(archive, TOWN_ZOOM, lat, lon, MOST_REACH_M);
    let road = nearest_road(&close_up);
    // Beyond the edge of the street map, the nearest town that it has may be far from the nearest.
    let is_mapped = !close_up.is_empty() || archive.covers(lat, lon);
    let town = likeliest_town(overview.iter().chain(&close_up)).filter(|_| is_mapped);
    let parts: Vec<_> = road.into_iter().chain(town).collect();
    (!parts.is_empty()).then(|| parts.join(", "))
}

fn tiles_around(archive: &Archive, zoom: u8, lat: f64, lon: f64, reach_m: f64) -> Vec<Nearby> {
    let zoom = archive.nearest_zoom(zoom);
    let across = 2f64.powi(zoom.into());
    let x = (lon + 180.0) / 360.0 * across;
    let y = (1.0 - lat.to_radians().tan().asinh() / std::f64::consts::PI) / 2.0 * across;
    let width_m = EQUATOR_M * lat.to_radians().cos() / across;
    let reach = (reach_m / width_m).min(1.0);
    let span = |centre: f64| (centre - reach).floor() as i64..=(centre + reach).floor() as i64;
    let corners = span(x).flat_map(|column| span(y).map(move |row| (column, row)));
    let nearby = corners.filter_map(|(column, row)| {
        let wrapped = column.rem_euclid(across as i64);
        Some(Nearby {
            tile: archive.tile(zoom, wrapped.try_into().ok()?, row.try_into().ok()?)?,
            place: [(x - column as f64) as f32, (y - row as f64) as f32],
            width_m,
        })
    });
    nearby.collect()
}

fn nearest_road(tiles: &[Nearby]) -> Option<&str> {
    let candidates = tiles.iter().filter_map(|nearby| {
        let reach = (FURTHEST_ROAD_M / nearby.width_m) as f32;
        nearby.tile.roads.nearest(nearby.place, reach)
    });
    let nearest = candidates.min_by(|a, b| a.0.total_cmp(&b.0));
    nearest.map(|(_, name)| name)
}

/// The nearest is often wrong: a suburb of a city lies nearer to the centre of the next village.
fn likeliest_town<'a>(tiles: impl Iterator<Item = &'a Nearby>) -> Option<&'a str> {
    let candidates = tiles.flat_map(|nearby| {
        nearby.tile.towns.iter().filter_map(|town| {
            let distance_m = f64::from(town.distance_to(nearby.place)) * nearby.width_m;
            let size = town.population.sqrt();
            let reach_m = (REACH_M_PER_ROOT * size).clamp(LEAST_REACH_M, MOST_REACH_M);
            (distance_m <= reach_m).then_some((distance_m / size, &*town.name))
        })
    });
    let likeliest = candidates.min_by(|a, b| a.0.total_cmp(&b.0));
    likeliest.map(|(_, name)| name)
}
