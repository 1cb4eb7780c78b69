//! Server-sent events of changed positions.
//!
//! One task encodes each change once, into a board that all subscribers read. A subscriber keeps only
//! its place on the board, so changes merge while it is slow, and it delays nobody.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::body::Body;
use axum::http::header;
use axum::response::IntoResponse;
use foldhash::HashSet;
use serde_json::json;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore, watch};
use tokio::time::Instant;

use super::access::Reader;
use super::board::{Board, BoardEntry, StreamedPosition};
use super::error::Reply;
use super::params::{Area, AreaParams, Params};
use crate::cache::Failure;
use crate::fix::Millis;
use crate::fleet::Fleet;

const REFRESH_EVERY: Duration = Duration::from_millis(400);
/// A refresh looks at every device, so a very large fleet's come less often.
const REST_PER_DEVICE: Duration = Duration::from_micros(10);
const TICK_EVERY: Duration = Duration::from_secs(5);
const POSITIONS_PER_EVENT: usize = 500;
const MAX_SUBSCRIBERS: usize = 512;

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
            let rest = REST_PER_DEVICE * fleet.register.len() as u32;
            drop(board);
            tokio::time::sleep(rest.max(REFRESH_EVERY)).await;
        }
    }
}

enum News {
    Position,
    Removal,
}

struct Subscriber {
    reader: Reader,
    board: watch::Receiver<Arc<Board>>,
    area: Option<Area>,
    /// With an area, the numbers of the devices that it was last told are inside.
    inside: HashSet<u32>,
    /// For a reader who is held to groups, those of the devices that it has been told of.
    told: HashSet<u32>,
    /// It has every change up to this edition.
    has_edition: u64,
    /// While it is partway through the board: the edition at which it began, and the last id sent.
    pass: Option<(u64, Arc<str>)>,
    tick_due: Instant,
    _place: OwnedSemaphorePermit,
}

impl Subscriber {
    /// None once its token or session has ended, or its role or groups have changed.
    async fn next_event(&mut self) -> Option<String> {
        loop {
            if !self.reader.is_unchanged() {
                return None;
            }
            if Instant::now() >= self.tick_due {
                self.tick_due = Instant::now() + TICK_EVERY;
                let tick = json!({"now": Millis::now()});
                return Some(format!("event: tick\ndata: {tick}\n\n"));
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

    /// What to tell of an entry that has changed.
    fn news_of(&mut self, entry: &BoardEntry) -> Option<News> {
        let groups = self.reader.groups();
        let sees_all = groups.is_all();
        let was_told = !sees_all && self.told.contains(&entry.number);
        let is_in_area = |place| self.area.is_none_or(|area| area.contains_place(place));
        let is_inside = entry.place.is_some_and(is_in_area);
        let was_inside = self.inside.contains(&entry.number);
        if entry.place.is_some() && !is_inside && !was_inside && !was_told {
            return None;
        }
        let is_shown = match sees_all {
            true => entry.place.is_some(),
            false => entry.position.is_visible_to(groups),
        };
        let stays_inside = is_shown && is_inside && self.area.is_some();
        if stays_inside {
            self.inside.insert(entry.number);
        } else if was_inside {
            self.inside.remove(&entry.number);
        }
        if !is_shown {
            // Even one that left the area earlier may still be in the subscriber's list.
            let may_be_listed = match sees_all {
                true => self.has_edition > 0,
                false => self.told.remove(&entry.number),
            };
            return may_be_listed.then_some(News::Removal);
        }
        let is_news = is_inside || was_inside;
        if is_news && !sees_all {
            self.told.insert(entry.number);
        }
        is_news.then_some(News::Position)
    }

    fn changes(&mut self) -> Option<String> {
        let board = self.board.borrow().clone();
        let (began_at, start) = self
            .pass
            .take()
            .map_or((board.edition, 0), |(edition, last)| {
                (
                    edition,
                    board
                        .entries
                        .partition_point(|entry| entry.position.id <= last),
                )
            });
        let mut positions = Vec::new();
        let mut removed = Vec::new();
        let has_edition = self.has_edition;
        let rest = board.entries[start..].iter();
        for entry in rest.filter(|entry| entry.edition > has_edition) {
            let position = &*entry.position;
            match self.news_of(entry) {
                Some(News::Position) => positions.push(position),
                Some(News::Removal) => removed.push(&*position.id),
                None => continue,
            }
            if positions.len() + removed.len() == POSITIONS_PER_EVENT {
                self.pass = Some((began_at, position.id.clone()));
                break;
            }
        }
        let is_first = self.has_edition == 0;
        if self.pass.is_none() {
            self.has_edition = began_at;
        }
        let has_news = is_first || !positions.is_empty() || !removed.is_empty();
        has_news.then(|| positions_event(&positions, &removed, self.has_edition == 0))
    }
}

/// Each position is copied once, which is most of what a stream costs. JSON has no line breaks to escape.
fn positions_event(positions: &[&StreamedPosition], removed: &[&str], is_loading: bool) -> String {
    const START: &str = "event: positions\ndata: {\"positions\":[";
    let removed = json!(removed);
    let end = format!("],\"removed\":{removed},\"loading\":{is_loading}}}\n\n");
    let lengths = positions.iter().map(|position| position.json.len() + 1);
    let mut event = String::with_capacity(START.len() + lengths.sum::<usize>() + end.len());
    event.push_str(START);
    for (number, position) in positions.iter().enumerate() {
        if number > 0 {
            event.push(',');
        }
        event.push_str(&position.json);
    }
    event + &end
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
    // The last header asks a proxy not to hold events back.
    let headers = [
        (header::CONTENT_TYPE.as_str(), "text/event-stream"),
        (header::CACHE_CONTROL.as_str(), "no-store"),
        ("x-accel-buffering", "no"),
    ];
    Ok((headers, Body::from_stream(events)).into_response())
}
