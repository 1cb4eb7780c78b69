//! Drawing and removing zones.

use std::collections::HashSet;
use std::ops::ControlFlow;

use serde::{Deserialize, Serialize};

use super::{Error, Operation, Reporter, Result, Services};
use crate::fleet::{Catalogue, Checked, Fleet, Zone};
use crate::format::zones::{DrawnZone, ZoneView};
use crate::shape::Location;

/// Whether a zone may take the place of another of its name.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Replacing {
    Never,
    /// It keeps that one's group if it has none.
    Shape,
    ShapeAndGroup,
}

/// All of them are saved, or none.
#[derive(Serialize, Deserialize)]
pub(crate) struct PutZones {
    pub zones: Vec<DrawnZone>,
    pub replacing: Replacing,
    pub dry_run: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct ZonesPut {
    pub added: usize,
    pub updated: usize,
    /// Those that are far from every vehicle, and would be among them with latitude and longitude swapped.
    pub seem_swapped: Vec<String>,
}

impl Operation for PutZones {
    type Answer = ZonesPut;

    fn run(self, services: &Services, _: &mut Reporter<'_>) -> Result<ZonesPut> {
        let check = |drawn: DrawnZone| {
            Zone::new(
                drawn.name,
                drawn.group,
                drawn.outline,
                services.lane_tails(),
            )
            .map_err(|problem| Error::Invalid(format!("{}: {problem}", drawn.label)))
        };
        let zones: Vec<_> = self.zones.into_iter().map(check).collect::<Result<_>>()?;
        let whereabouts = Whereabouts::of(&services.fleet);
        let seem_swapped = zones.iter().filter(|zone| whereabouts.suggest_a_swap(zone));
        let seem_swapped = seem_swapped.map(|zone| zone.name.clone()).collect();

        let count = zones.len();
        let updated = services.edit_catalogue(|catalogue| match self.dry_run {
            true => put(&mut catalogue.clone(), zones, self.replacing),
            false => put(catalogue, zones, self.replacing),
        })?;
        Ok(ZonesPut {
            added: count - updated,
            updated,
            seem_swapped,
        })
    }
}

/// Says how many took another's place.
fn put(catalogue: &mut Catalogue, mut zones: Vec<Zone>, replacing: Replacing) -> Checked<usize> {
    let mut replaced = 0;
    for zone in &mut zones {
        let Some(earlier) = catalogue.zones.get(&zone.name) else {
            continue;
        };
        if replacing == Replacing::Never {
            return Err(format!(
                "there is a zone {:?} already: give --replace to draw it anew",
                zone.name
            ));
        }
        if replacing == Replacing::Shape && zone.group.is_none() {
            zone.group.clone_from(&earlier.group);
        }
        if zone.shape == earlier.shape {
            zone.since = earlier.since;
        }
        replaced += 1;
    }
    catalogue.zones.put_all(zones)?;
    Ok(replaced)
}

/// The squares of one degree in which the fleet's markers are.
struct Whereabouts(HashSet<(i32, i32)>);

fn square_of(location: Location) -> (i32, i32) {
    (location.lat.floor() as i32, location.lon.floor() as i32)
}

impl Whereabouts {
    fn of(fleet: &Fleet) -> Self {
        let moment = fleet.moment();
        let mut squares = HashSet::new();
        fleet.register.walk_after(None, |device| {
            let point = device.presence(&moment, |presence| Some(presence.marker?.point));
            squares.extend(point.map(|point| square_of(Location::at(point.lat, point.lon))));
            ControlFlow::Continue(())
        });
        Self(squares)
    }

    fn are_within(&self, degrees: i32, location: Location) -> bool {
        let (row, column) = square_of(location);
        let has_one = |row| (-degrees..=degrees).any(|by| self.0.contains(&(row, column + by)));
        (row - degrees..=row + degrees).any(has_one)
    }

    fn suggest_a_swap(&self, zone: &Zone) -> bool {
        let corner = zone.shape.bounds()[0].south_west;
        let swapped = Location {
            lat: corner.lon,
            lon: corner.lat,
        };
        self.are_within(1, swapped) && !self.are_within(3, corner)
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct RemoveZone {
    pub name: String,
}

impl Operation for RemoveZone {
    type Answer = ZoneView;

    fn run(self, services: &Services, _: &mut Reporter<'_>) -> Result<ZoneView> {
        let removed = services.edit_catalogue(|catalogue| {
            let mut rules = catalogue.rules.iter();
            if let Some(rule) = rules.find(|rule| rule.zone.as_ref() == Some(&self.name)) {
                return Err(format!(
                    "the rule {:?} watches {:?}: remove that first",
                    rule.name, self.name
                ));
            }
            drop(rules);
            catalogue.zones.remove(&self.name)
        })?;
        Ok(removed.view())
    }
}
