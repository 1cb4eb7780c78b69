//! Zones are drawn and removed. An import is saved whole or not at all, and the index follows.

use std::collections::BTreeMap;

use super::Simulation;
use crate::fleet::Groups;
use crate::format::zones::DrawnZone;
use crate::ops::zones::{PutZones, RemoveZone, Replacing};
use crate::shape::{Location, Outline};

const NAMES: [&str; 3] = ["Depot", "Market", "Yard"];
/// Of every zone.
const CENTRE: Location = Location {
    lat: 41.0,
    lon: 29.0,
};

/// Each zone's, in metres.
pub(super) type Radii = BTreeMap<String, u32>;

fn circle((name, radius_m): (&String, &u32)) -> DrawnZone {
    DrawnZone {
        label: name.clone(),
        name: name.clone(),
        group: None,
        outline: Outline::Circle {
            centre: CENTRE,
            radius_m: f64::from(*radius_m),
        },
    }
}

impl Simulation {
    fn radii(&self) -> Radii {
        let catalogue = self.node().services.fleet.catalogue.current();
        let views = catalogue.zones.iter().map(|zone| zone.view());
        views
            .map(|zone| (zone.name, zone.radius_m.unwrap() as u32))
            .collect()
    }

    pub(super) fn edit_zones(&mut self) {
        let mut after = self.model.zones.clone();
        let name = self.random.choice(NAMES).unwrap().to_owned();
        let succeeded = if after.remove(&name).is_some() {
            self.tell("remove a zone", &name);
            self.attempt_operation(RemoveZone { name }).is_some()
        } else {
            let other = self.random.choice(NAMES).unwrap().to_owned();
            let drawn = Radii::from([name, other].map(|name| (name, self.random.u32(10..1000))));
            self.tell("draw zones", &drawn);
            let operation = PutZones {
                zones: drawn.iter().map(circle).collect(),
                replacing: Replacing::Shape,
                dry_run: false,
            };
            after.extend(drawn);
            self.attempt_operation(operation).is_some()
        };
        if !succeeded {
            // The write may be in the log, which is why a server starts again after such a failure.
            self.restart();
        }
        if succeeded || self.radii() == after {
            self.model.zones = after;
        }
    }

    pub(super) fn check_zones(&self) {
        assert_eq!(self.radii(), self.model.zones);
        let catalogue = self.node().services.fleet.catalogue.current();
        let smallest = self.model.zones.iter().min_by_key(|(_, radius)| **radius);
        assert_eq!(
            catalogue
                .zones
                .smallest_at(CENTRE, &Groups::ALL)
                .map(|zone| &zone.name),
            smallest.map(|(name, _)| name)
        );
    }
}
