//! Server-sent events of changed positions.
//!
//! One task encodes each change once, into a board that all subscribers read. A subscriber keeps only
//! its place on the board, so changes merge while it is slow, and it delays nobody.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::http::header;
use axum::response::IntoResponse;
use axum::response::sse::{Event, Sse};
use foldhash::HashSet;
use serde_json::json;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore, watch};
use tokio::time::Instant;

use super::access::Reader;
use super::error::Reply;
use super::params::{Area, AreaParams, Params};
use super::positions;
use crate::cache::Failure;
use crate::fix::{Attributes, Fix, Millis, Point};
use crate::fleet::{Fleet, Groups, State};

const REFRESH_EVERY: Duration = Duration::from_millis(400);
const TICK_EVERY: Duration = Duration::from_secs(5);
const POSITIONS_PER_EVENT: usize = 500;
const MAX_SUBSCRIBERS: usize = 512;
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
    fn is_visible_to(&self, reader: &Groups) -> bool {
        self.groups
            .iter()
            .all(|group| reader.include(group.as_deref()))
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

struct StreamedPosition {
    id: Arc<str>,
    /// The edition of the board in which it last changed.
    edition: u64,
    /// None once the position has been removed.
    shown: Option<Shown>,
    json: Box<str>,
}

#[derive(Default)]
struct Board {
    edition: u64,
    /// In order of id.
    entries: Vec<Arc<StreamedPosition>>,
}

impl Board {
    fn next(&self, fleet: &Fleet) -> Self {
        let edition = self.edition + 1;
        let moment = fleet.moment();
        let catalogue = fleet.catalogue.current();
        let mut names = GroupNames::default();
        let mut current = Vec::with_capacity(self.entries.len());
        fleet.register.walk(|device| {
            if catalogue.vehicles.has_retired(&device.id, moment.now()) {
                return;
            }
            let (point, last_seen, state) = device.presence(&moment, |presence| {
                let point = presence.marker.map(|marker| marker.point);
                (point, presence.last_seen, presence.state)
            });
            if let Some(point) = point {
                let group_at = |time| Some(names.shared(catalogue.group_of(device, time)?));
                let shown = Shown {
                    groups: [moment.now(), point.time].map(group_at),
                    point,
                    last_seen,
                    state,
                };
                current.push((device.id.clone(), shown));
            }
        });
        let mut old = self.entries.iter().peekable();
        let mut entries = Vec::with_capacity(current.len());
        let mut json = Vec::new();
        let removed = |entry: &Arc<StreamedPosition>| match entry.shown {
            Some(_) => Some(Arc::new(StreamedPosition {
                id: entry.id.clone(),
                edition,
                shown: None,
                json: Box::default(),
            })),
            None => (edition - entry.edition < REMOVALS_KEPT_EDITIONS).then(|| entry.clone()),
        };
        for (id, shown) in current {
            entries.extend(
                std::iter::from_fn(|| old.next_if(|entry| entry.id < id)).filter_map(removed),
            );
            let unchanged = old
                .next_if(|entry| entry.id == id)
                .filter(|entry| entry.shown.as_ref() == Some(&shown));
            entries.push(unchanged.cloned().unwrap_or_else(|| {
                json.clear();
                let Shown {
                    point,
                    last_seen,
                    state,
                    ..
                } = shown;
                let fix = Fix {
                    point,
                    attributes: Attributes::default(),
                };
                json.push(b'{');
                positions::write_position_fields(&id, fix, last_seen, state, &mut json);
                json.push(b'}');
                Arc::new(StreamedPosition {
                    id,
                    edition,
                    shown: Some(shown),
                    json: String::from_utf8_lossy(&json).into(),
                })
            }));
        }
        entries.extend(old.filter_map(removed));
        Self { edition, entries }
    }
}

pub(super) struct PositionBroadcast {
    board: watch::Sender<Arc<Board>>,
    places: Arc<Semaphore>,
    subscribed: Notify,
}

impl PositionBroadcast {
    pub(super) fn start(fleet: Arc<Fleet>) -> Arc<Self> {
        let broadcast = Arc::new(Self {
            board: watch::Sender::default(),
            places: Arc::new(Semaphore::new(MAX_SUBSCRIBERS)),
            subscribed: Notify::new(),
        });
        tokio::spawn(crate::os::threads::vital(broadcast.clone().refresh(fleet)));
        broadcast
    }

    async fn refresh(self: Arc<Self>, fleet: Arc<Fleet>) {
        loop {
            if self.board.receiver_count() == 0 {
                self.subscribed.notified().await;
            }
            let board = self.board.borrow().clone();
            self.board.send_replace(Arc::new(board.next(&fleet)));
            tokio::time::sleep(REFRESH_EVERY).await;
        }
    }
}

struct Subscriber {
    reader: Reader,
    board: watch::Receiver<Arc<Board>>,
    area: Option<Area>,
    /// With an area, the devices that it was last told are inside.
    inside: HashSet<Arc<str>>,
    /// For a reader who is held to groups, the devices that it has been told of.
    told: HashSet<Arc<str>>,
    /// It has every change up to this edition.
    has_edition: u64,
    /// While it is partway through the board: the edition at which it began, and the last id sent.
    pass: Option<(u64, Arc<str>)>,
    tick_due: Instant,
    _place: OwnedSemaphorePermit,
}

impl Subscriber {
    /// None once its token or session has ended, or its role or groups have changed.
    async fn next_event(&mut self) -> Option<Event> {
        loop {
            if !self.reader.is_unchanged() {
                return None;
            }
            if Instant::now() >= self.tick_due {
                self.tick_due = Instant::now() + TICK_EVERY;
                return Some(
                    Event::default()
                        .event("tick")
                        .data(json!({"now": Millis::now()}).to_string()),
                );
            }
            if self.pass.is_none() {
                self.board.changed().await.ok()?;
            } else {
                tokio::task::yield_now().await;
            }
            if let Some(event) = self.changes().filter(|_| self.reader.is_unchanged()) {
                return Some(event);
            }
        }
    }

    fn changes(&mut self) -> Option<Event> {
        let board = self.board.borrow().clone();
        let (began_at, start) = self
            .pass
            .take()
            .map_or((board.edition, 0), |(edition, last)| {
                (
                    edition,
                    board.entries.partition_point(|entry| entry.id <= last),
                )
            });
        let mut positions = Vec::new();
        let mut removed = Vec::new();
        for entry in board.entries[start..]
            .iter()
            .filter(|entry| entry.edition > self.has_edition)
        {
            let groups = self.reader.groups();
            let shown = entry
                .shown
                .as_ref()
                .filter(|shown| shown.is_visible_to(groups));
            let is_inside =
                shown.is_some_and(|shown| self.area.is_none_or(|area| area.contains(&shown.point)));
            let is_news = match self.area {
                None => true,
                Some(_) if is_inside => {
                    self.inside.contains(&entry.id) || self.inside.insert(entry.id.clone())
                }
                Some(_) => self.inside.remove(&entry.id),
            };
            match shown {
                Some(_) if is_news => {
                    positions.push(&*entry.json);
                    if !groups.is_all() {
                        self.told.insert(entry.id.clone());
                    }
                }
                // Even one that left the area earlier may still be in the subscriber's list.
                None if groups.is_all() && self.has_edition > 0 => removed.push(&*entry.id),
                None if self.told.remove(&entry.id) => removed.push(&*entry.id),
                _ => {}
            }
            if positions.len() + removed.len() == POSITIONS_PER_EVENT {
                self.pass = Some((began_at, entry.id.clone()));
                break;
            }
        }
        let is_first = self.has_edition == 0;
        if self.pass.is_none() {
            self.has_edition = began_at;
        }
        (is_first || !positions.is_empty() || !removed.is_empty()).then(|| {
            let data = format!(
                r#"{{"positions":[{}],"removed":{},"loading":{}}}"#,
                positions.join(","),
                json!(removed),
                self.has_edition == 0
            );
            Event::default().event("positions").data(data)
        })
    }
}

/// `positions` events with all that is in the area and then its changes, without attributes; and a
/// `tick` event with the time every five seconds. `loading` turns false with the event that
/// completes the area.
#[utoipa::path(
    get,
    path = "/api/v1/stream",
    params(AreaParams),
    responses((status = 200, description = "Events", body = String, content_type = "text/event-stream")),
)]
pub(super) async fn stream_positions(
    reader: Reader,
    Extension(broadcast): Extension<Arc<PositionBroadcast>>,
    params: Params<AreaParams>,
) -> Reply {
    let subscriber = Subscriber {
        area: params?.resolve()?,
        _place: broadcast
            .places
            .clone()
            .try_acquire_owned()
            .map_err(|_| Failure::Busy)?,
        reader,
        board: broadcast.board.subscribe(),
        inside: HashSet::default(),
        told: HashSet::default(),
        has_edition: 0,
        pass: None,
        tick_due: Instant::now(),
    };
    broadcast.subscribed.notify_one();
    let events = futures_util::stream::unfold(subscriber, |mut subscriber| async {
        Some((
            Ok::<_, Infallible>(subscriber.next_event().await?),
            subscriber,
        ))
    });
    // The second header asks a proxy not to hold events back.
    let headers = [
        (header::CACHE_CONTROL.as_str(), "no-store"),
        ("x-accel-buffering", "no"),
    ];
    Ok((headers, Sse::new(events)).into_response())
}
