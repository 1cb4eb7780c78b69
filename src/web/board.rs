//! The board that all streams read: each device's position as JSON, with the edition in which it last changed.

use std::sync::Arc;

use foldhash::HashSet;

use super::positions;
use crate::fix::{Attributes, Degrees, Fix, Millis, Point};
use crate::fleet::{Catalogue, Device, Fleet, Groups, Moment, State};

/// Longer than a subscriber can stall before its connection is dropped.
const REMOVALS_KEPT_EDITIONS: u64 = 1000;

#[derive(Clone, PartialEq)]
struct Shown {
    point: Point,
    last_seen: Option<Millis>,
    state: State,
    /// The tracker's group now, and when it sent this. A reader must have both.
    groups: [Option<Arc<str>>; 2],
}

impl Shown {
    /// None if it is not on the map.
    fn of(
        device: &Device,
        moment: &Moment,
        catalogue: &Catalogue,
        names: &mut GroupNames,
    ) -> Option<Self> {
        if catalogue.vehicles.has_retired(&device.id, moment.now()) {
            return None;
        }
        let (point, last_seen, state) = device.presence(moment, |presence| {
            Some((presence.marker?.point, presence.last_seen, presence.state))
        })?;
        let group_at = |time| Some(names.shared(catalogue.group_of(device, time)?));
        Some(Self {
            groups: [moment.now(), point.time].map(group_at),
            point,
            last_seen,
            state,
        })
    }

    fn json(&self, id: &str, scratch: &mut Vec<u8>) -> Box<str> {
        let fix = Fix {
            point: self.point,
            attributes: Attributes::default(),
        };
        scratch.clear();
        scratch.push(b'{');
        positions::write_position_fields(id, fix, self.last_seen, self.state, scratch);
        scratch.push(b'}');
        str::from_utf8(scratch).expect("JSON is text").into()
    }
}

/// One copy of each name, so that a refresh allocates nothing for a device that has not changed.
#[derive(Default)]
struct GroupNames(HashSet<Arc<str>>);

impl GroupNames {
    fn shared(&mut self, name: &str) -> Arc<str> {
        if !self.0.contains(name) {
            self.0.insert(name.into());
        }
        self.0.get(name).expect("it was just added").clone()
    }
}

pub(super) struct StreamedPosition {
    pub id: Arc<str>,
    /// None once the position has been removed.
    shown: Option<Shown>,
    pub json: Box<str>,
}

impl StreamedPosition {
    pub(super) fn is_visible_to(&self, reader: &Groups) -> bool {
        let is_readers = |group: &Option<Arc<str>>| reader.include(group.as_deref());
        (self.shown.as_ref()).is_some_and(|shown| shown.groups.iter().all(is_readers))
    }
}

/// What is beside the pointer is enough to pass over one that has not changed, or is far away.
#[derive(Clone)]
pub(super) struct BoardEntry {
    /// That in which it last changed.
    pub edition: u64,
    /// Stands for the id while that is on the board. A set of these is smaller, and quicker to search.
    pub number: u32,
    /// Its latitude and longitude, until it is removed.
    pub place: Option<[Degrees; 2]>,
    pub position: Arc<StreamedPosition>,
}

impl BoardEntry {
    /// What stands for it in `edition`, in which its device is not on the map.
    fn removed(&self, edition: u64) -> Option<Self> {
        if self.position.shown.is_none() {
            return (edition - self.edition < REMOVALS_KEPT_EDITIONS).then(|| self.clone());
        }
        let position = Arc::new(StreamedPosition {
            id: self.position.id.clone(),
            shown: None,
            json: Box::default(),
        });
        Some(Self {
            edition,
            number: self.number,
            place: None,
            position,
        })
    }
}

#[derive(Default)]
pub(super) struct Board {
    pub edition: u64,
    /// In order of id.
    pub entries: Vec<BoardEntry>,
    last_number: u32,
}

impl Board {
    pub(super) fn next(&self, fleet: &Fleet) -> Self {
        let edition = self.edition + 1;
        let mut last_number = self.last_number;
        let moment = fleet.moment();
        let catalogue = fleet.catalogue.current();
        let mut names = GroupNames::default();
        let mut scratch = Vec::new();
        let mut old = self.entries.iter().peekable();
        let mut entries = Vec::with_capacity(self.entries.len());
        fleet.register.walk(|device| {
            let Some(shown) = Shown::of(device, &moment, &catalogue, &mut names) else {
                return;
            };
            let id = &device.id;
            // Comparing the pointers first spares nearly every device a read of its id.
            let is_same = |entry: &&BoardEntry| {
                Arc::ptr_eq(&entry.position.id, id) || entry.position.id == *id
            };
            while let Some(gone) = old.next_if(|entry| !is_same(entry) && entry.position.id < *id) {
                entries.extend(gone.removed(edition));
            }
            let number = match old.next_if(is_same) {
                Some(known) if known.position.shown.as_ref() == Some(&shown) => {
                    return entries.push(known.clone());
                }
                Some(known) => known.number,
                None => {
                    last_number = last_number.wrapping_add(1);
                    last_number
                }
            };
            let place = Some([shown.point.lat, shown.point.lon]);
            let position = Arc::new(StreamedPosition {
                id: id.clone(),
                json: shown.json(id, &mut scratch),
                shown: Some(shown),
            });
            entries.push(BoardEntry {
                edition,
                number,
                place,
                position,
            });
        });
        entries.extend(old.filter_map(|gone| gone.removed(edition)));
        Self {
            edition,
            entries,
            last_number,
        }
    }
}
