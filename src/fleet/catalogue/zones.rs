//! The depot's named areas, and which of them a place is in.

use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use super::{Checked, check_name};
use crate::db::{self, Db, Record, Table};
use crate::fix::LaneTails;
use crate::fleet::Groups;
use crate::format::zones::{MOST_CORNERS_IN_ALL, MOST_ZONES, ZoneView};
use crate::shape::{Bounds, Location, Outline, Shape, ShapeIndex};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Zone {
    pub name: String,
    pub group: Option<String>,
    pub shape: Shape,
    /// When it got this shape. Only later fixes notify of it.
    pub since: LaneTails,
}

impl Record for Zone {
    const PREFIX: &str = "zone/";
    const PLURAL: &str = "zones";
    const LIMIT: usize = MOST_ZONES;
}

impl Zone {
    pub(crate) fn new(
        name: String,
        group: Option<String>,
        outline: Outline,
        since: LaneTails,
    ) -> Checked<Self> {
        check_name("a zone's name", &name)?;
        if let Some(group) = &group {
            check_name("a group", group)?;
        }
        let shape = outline.check()?;
        Ok(Self {
            name,
            group,
            shape,
            since,
        })
    }

    pub(crate) fn unknown(name: &str) -> String {
        format!("there is no zone {name:?}: `trackyard zones list` shows them")
    }

    pub(crate) fn view(&self) -> ZoneView {
        ZoneView::new(&self.name, self.group.as_deref(), &self.shape)
    }
}

struct Index {
    /// In the order of their shapes.
    smallest_first: Vec<Arc<Zone>>,
    shapes: ShapeIndex,
}

#[derive(Clone)]
pub(crate) struct Zones {
    pub(super) by_name: Table<Zone>,
    /// Made for the first question after an edit.
    index: Arc<OnceLock<Index>>,
}

impl Zones {
    pub(super) fn open(db: &Db) -> db::Result<Self> {
        Ok(Self {
            by_name: Table::open(db)?,
            index: Arc::default(),
        })
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Arc<Zone>> + Clone {
        self.by_name.values()
    }

    pub(crate) fn get(&self, name: &str) -> Option<&Arc<Zone>> {
        self.by_name.get(name)
    }

    pub(crate) fn named(&self, name: &str) -> Checked<&Arc<Zone>> {
        self.get(name).ok_or_else(|| Zone::unknown(name))
    }

    /// Of those that hold the place and that the reader may see. Among equals, it is the first by name.
    pub(crate) fn smallest_at(&self, location: Location, reader: &Groups) -> Option<&Zone> {
        let index = self.index.get_or_init(|| self.build_index());
        let near = index.shapes.near(Bounds::of_line(location, location));
        let holding = near.filter(|number| index.shapes.shape(*number).contains(location));
        let zone = |number: usize| &*index.smallest_first[number];
        let visible =
            holding.filter(|number| reader.include_or_share(zone(*number).group.as_deref()));
        visible.min().map(zone)
    }

    /// Each replaces any of its name. After an error, the caller must drop this edition.
    pub(crate) fn put_all(&mut self, zones: Vec<Zone>) -> Checked {
        self.index = Arc::default();
        for zone in zones {
            self.by_name.put(&zone.name.clone(), zone)?;
        }
        let corners: usize = self.iter().map(|zone| zone.shape.corners()).sum();
        if corners > MOST_CORNERS_IN_ALL {
            return Err(format!(
                "the zones would have {corners} corners in all, and the limit is {MOST_CORNERS_IN_ALL}"
            ));
        }
        Ok(())
    }

    pub(crate) fn remove(&mut self, name: &str) -> Checked<Arc<Zone>> {
        let zone = self.named(name)?.clone();
        self.index = Arc::default();
        self.by_name.remove(name);
        Ok(zone)
    }

    fn build_index(&self) -> Index {
        let mut smallest_first: Vec<_> = self.iter().cloned().collect();
        smallest_first.sort_by_cached_key(|zone| zone.shape.area_m2() as u64);
        let shapes = smallest_first.iter().map(|zone| zone.shape.clone());
        Index {
            shapes: ShapeIndex::new(shapes.collect()),
            smallest_first,
        }
    }
}
