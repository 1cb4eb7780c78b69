//! Forwards to another Trackyard, a page of the feed at a time.
//!
//! A session begins with the markers, so that the map there is current at once. Whenever the feed
//! would keep live fixes waiting, they overtake it, and come again in their turn.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};

use super::link::Link;
use super::message::{self, Delivery, Message, Progress, Taken, Welcome};
use super::register::RegisterUpdate;
use super::{Destination, Forwarding};
use crate::fix::{Millis, Source, Span, Track, time};
use crate::store::{self, Cursor, Erasure, News, Page, Stamp};

/// Head office takes a depot for silent after a few of these.
const HEARTBEAT: Duration = Duration::from_secs(10);
/// A message is sized to take about this long, which is how long a live fix may wait behind it.
const MESSAGE_TIME: Duration = Duration::from_millis(1500);
const FEWEST_FIXES: u64 = if cfg!(test) { 2 } else { 256 };
const FIRST_FIXES: u64 = if cfg!(test) { 4 } else { 2048 };
const MOST_FIXES: u64 = if cfg!(test) { 8 } else { 262_144 };
/// Packed, and so well below head office's limit for a body.
const MOST_MESSAGE_BYTES: usize = 6 << 20;
/// A message may end after any of these steps.
const STEP_ROWS: usize = 128;

pub(crate) struct Office {
    session: Option<Session>,
    page_fixes: u64,
}

struct Session {
    id: u64,
    /// Head office's id.
    server: String,
    cursor: Cursor,
    /// Those that head office has.
    register_digests: Vec<u32>,
    /// That of the fleet, when they were last compared.
    register_edition: Option<(u64, u64)>,
    wants_register: bool,
    /// Since the cursor last moved.
    erasures_sent: BTreeSet<u64>,
    /// Then live fixes overtake the cursor.
    is_behind_the_heads: bool,
    /// No live record up to this one needs to any more.
    live_sent: Stamp,
    /// The devices that head office was last told are awaited. None if it takes us to be behind.
    told: Option<BTreeSet<String>>,
    last_message: Instant,
}

/// What one turn works with.
struct Sending<'a> {
    from: &'a Forwarding,
    destination: &'a Destination,
    link: &'a mut dyn Link,
    session: Session,
    page_fixes: &'a mut u64,
    /// The next message, as far as it has been filled.
    delivery: Delivery,
}

fn exchange<T: serde::de::DeserializeOwned>(
    link: &mut dyn Link,
    destination: &Destination,
    message: &Message,
) -> Result<T> {
    let body = message::encode(message);
    let bytes = body.len();
    let answer = message::decode(&link.exchange(body)?)
        .map_err(|cause| anyhow!("its answer is not a Trackyard's: {cause}"))?;
    destination.note_sent(bytes);
    Ok(answer)
}

impl Office {
    pub(crate) fn new() -> Self {
        Self {
            session: None,
            page_fixes: FIRST_FIXES,
        }
    }

    /// In a storm it sends only what is live. Says whether there is more to send at once.
    ///
    /// A failure ends the session, since nobody knows what came of its last message.
    pub(crate) fn take_turn(
        &mut self,
        from: &Forwarding,
        destination: &Destination,
        link: &mut dyn Link,
        is_storm: bool,
    ) -> Result<bool> {
        let is_new = self.session.is_none();
        let session = match self.session.take() {
            Some(session) => session,
            None => Session::begin(from, destination, link)?,
        };
        let mut sending = Sending {
            from,
            destination,
            link,
            session,
            page_fixes: &mut self.page_fixes,
            delivery: Delivery::default(),
        };
        let outcome = sending.take_turn(is_new, is_storm);
        match outcome {
            Ok(_) => self.session = Some(sending.session),
            Err(_) => self.page_fixes = (self.page_fixes / 4).clamp(FEWEST_FIXES, FIRST_FIXES),
        }
        outcome
    }
}

impl Session {
    fn begin(from: &Forwarding, destination: &Destination, link: &mut dyn Link) -> Result<Self> {
        let welcome: Welcome = exchange(link, destination, &Message::Hello)?;
        ensure!(welcome.run != from.run(), "`url` is this very server");
        let place = welcome
            .place
            .and_then(|text| serde_json::from_str(&text).ok());
        let cursor = place.and_then(|place| from.lineage.cursor_at(place));
        let cursor = cursor.unwrap_or_default();
        destination.note_cursor(&cursor);
        Ok(Self {
            id: welcome.session,
            server: welcome.server,
            cursor,
            register_digests: welcome.register_digests,
            register_edition: None,
            wants_register: false,
            erasures_sent: BTreeSet::new(),
            is_behind_the_heads: true,
            live_sent: from.store.latest_stamp(),
            told: None,
            last_message: time::monotonic(),
        })
    }
}

impl Sending<'_> {
    fn take_turn(&mut self, is_new: bool, is_storm: bool) -> Result<bool> {
        if is_new {
            self.send_markers()?;
        } else if is_storm || self.session.is_behind_the_heads {
            let live = self.take_live_news();
            // They were made before these fixes came, and must not take them.
            self.send_erasures(&self.from.store.erasures_after(&self.session.cursor)?)?;
            self.add_news(&live, None)?;
        }
        if is_storm {
            return self.finish(Progress::behind()).map(|()| false);
        }
        match self.send_a_page() {
            // A removal came meanwhile. The page comes again, with that.
            Err(error) if matches!(error.downcast_ref(), Some(store::Error::Superseded)) => {
                self.send(Progress::behind()).map(|()| true)
            }
            outcome => outcome,
        }
    }

    /// Those that may have moved since head office last had everything.
    fn send_markers(&mut self) -> Result<()> {
        let fleet = &self.from.fleet;
        let unsent_since = self.unsent_since();
        let moment = fleet.moment();
        let mut outcome = Ok(());
        let mut marker = Track::default();
        fleet.register.walk(|device| {
            marker.clear();
            device.presence(&moment, |presence| {
                let moved = presence
                    .marker
                    .filter(|_| presence.last_seen >= unsent_since);
                moved.into_iter().for_each(|moved| marker.push(moved.fix()));
            });
            if outcome.is_ok() && !marker.is_empty() && self.note_relays(&device.id) {
                let positions = &mut self.delivery.positions;
                positions.push_track(&device.id, Source::DEPOT, &marker);
                if positions.len() as u64 >= (*self.page_fixes).max(FIRST_FIXES) {
                    outcome = self.send(Progress::behind());
                }
            }
        });
        outcome?;
        match self.delivery.positions.is_empty() {
            true => Ok(()),
            false => self.send(Progress::behind()),
        }
    }

    fn unsent_since(&self) -> Option<Millis> {
        let has_anything = self.session.cursor != Cursor::default();
        has_anything
            .then(|| self.destination.current_as_of() - self.from.fleet.settings.live_window)
    }

    fn take_live_news(&mut self) -> News {
        let sent = &mut self.session.live_sent;
        let (news, last) = self.from.store.live_news_after(*sent, *self.page_fixes);
        *sent = last;
        news
    }

    fn send_a_page(&mut self) -> Result<bool> {
        let Forwarding { store, queries, .. } = self.from;
        // All before the page, which then has everything that these speak of.
        let began = Millis::now();
        let version = self.from.version();
        let awaited = queries.awaited_devices(message::MOST_AWAITED_DEVICES);
        let page = store.changes_within(&self.session.cursor, *self.page_fixes)?;
        self.session.is_behind_the_heads = page.heads_have_more;
        if !page.heads_have_more {
            self.session.live_sent = page.snapshot.stamp;
        }

        self.send_erasures(&page.erasures)?;
        self.add_register(!page.has_more);
        self.add_news(&page.news, Some(&page))?;
        let (cursor, place, has_more) = self.end_of(page)?;
        let is_current = !has_more && !cursor.awaits_a_repair();
        let awaited = awaited.filter(|_| is_current);
        self.finish(Progress {
            place: Some(place),
            current_as_of: awaited.is_some().then_some(began),
            awaited_devices: awaited.unwrap_or_default(),
        })?;
        self.destination.note_cursor(&cursor);
        self.session.cursor = cursor;
        self.session.erasures_sent.clear();
        let has_more = has_more || self.session.wants_register;
        if is_current && !has_more {
            self.destination.note_current(version, began);
        }
        Ok(has_more)
    }

    /// The cursor after a page that has been read, its place, and whether there is more.
    fn end_of(&self, page: Page) -> Result<(Cursor, String, bool)> {
        let lineage = &self.from.lineage;
        let is_only_a_tail = page.is_only_a_tail();
        let has_more = page.has_more || page.has_met_damage();
        let cursor = page.finish();
        let place = match is_only_a_tail {
            true => lineage.place_with_last_mark(cursor.clone())?,
            false => lineage.place_with_new_mark(cursor.clone())?,
        };
        Ok((cursor, serde_json::to_string(&place)?, has_more))
    }

    fn send_erasures(&mut self, erasures: &[Erasure]) -> Result<()> {
        let mut unsent = erasures.to_vec();
        unsent.retain(|erasure| !self.session.erasures_sent.contains(&erasure.identity.id));
        // Head office erases first, and these were read before.
        if !unsent.is_empty() && !self.delivery.fixes.is_empty() {
            self.send(Progress::behind())?;
        }
        for some in unsent.chunks(message::MOST_ERASURES) {
            self.delivery.erasures = some.to_vec();
            self.send(Progress::behind())?;
            let ids = some.iter().map(|erasure| erasure.identity.id);
            self.session.erasures_sent.extend(ids);
        }
        Ok(())
    }

    /// While history flows, head office may ask for it after every page. That waits for the last.
    fn add_register(&mut self, is_last_page: bool) {
        let session = &mut self.session;
        let edition = Some(self.from.fleet.edition());
        let is_asked_for = session.wants_register && is_last_page;
        if session.register_edition == edition && !is_asked_for {
            return;
        }
        if std::mem::take(&mut session.wants_register) {
            session.register_digests.clear();
        }
        session.register_edition = edition;
        let whole = RegisterUpdate::whole(&self.from.fleet, Some(&session.server));
        if let Some(update) = whole.unless_known(&session.register_digests) {
            session.register_digests.clone_from(&update.digests);
            self.delivery.register = Some(update);
        }
    }

    /// False if the device has come through head office, so that sending it would close a circle.
    fn note_relays(&mut self, device: &str) -> bool {
        let catalogue = self.from.fleet.catalogue.current();
        let via = catalogue.owners.via(device);
        if via.contains(&self.session.server) {
            return false;
        }
        if !via.is_empty() {
            self.delivery
                .relayed
                .insert(device.to_owned(), via.to_vec());
        }
        true
    }

    /// A `page` may be a device's whole day, and so many messages. Each of them takes the live fixes along.
    fn add_news(&mut self, news: &News, page: Option<&Page>) -> Result<()> {
        let store = &self.from.store;
        store.read_news(news, |device, fixes| {
            for start in (0..fixes.len()).step_by(STEP_ROWS) {
                let span = Span {
                    device,
                    source: Source::DEPOT,
                    rows: start..fixes.len().min(start + STEP_ROWS),
                };
                if self.add_fixes(&span, fixes)?
                    && let Some(page) = page
                {
                    let live = self.take_live_news();
                    // They must not get ahead of an erasure.
                    page.snapshot.check_current()?;
                    self.add_news(&live, None)?;
                }
            }
            Ok(())
        })
    }

    /// Says whether that filled a message, which has then been sent.
    fn add_fixes(&mut self, span: &Span<'_>, fixes: &Track) -> Result<bool> {
        if !self.note_relays(span.device) {
            return Ok(false);
        }
        let packed = &mut self.delivery.fixes;
        packed.push(span, fixes);
        let is_full =
            packed.len() as u64 >= 2 * *self.page_fixes || packed.bytes() >= MOST_MESSAGE_BYTES;
        if is_full {
            self.send(Progress::behind())?;
        }
        Ok(is_full)
    }

    /// Sends the last message of a turn, unless it would say nothing and no heartbeat is due.
    fn finish(&mut self, progress: Progress) -> Result<()> {
        let awaited = progress.current_as_of.map(|_| &progress.awaited_devices);
        let is_needless = self.delivery.fixes.is_empty()
            && self.delivery.register.is_none()
            && self.session.told.as_ref() == awaited
            && time::monotonic() - self.session.last_message < HEARTBEAT;
        if is_needless {
            Ok(())
        } else {
            self.send(progress)
        }
    }

    fn send(&mut self, progress: Progress) -> Result<()> {
        let session = &mut self.session;
        session.told = progress
            .current_as_of
            .map(|_| progress.awaited_devices.clone());
        let delivery = Delivery {
            server: self.from.server_id.clone(),
            session: session.id,
            progress,
            ..std::mem::take(&mut self.delivery)
        };
        let fixes = delivery.fixes.len() as u64;
        let started = time::monotonic();
        let message = Message::Delivery(delivery.into());
        let taken: Taken = exchange(self.link, self.destination, &message)?;
        session.wants_register |= taken.wants_register;
        session.last_message = time::monotonic();
        if fixes >= *self.page_fixes / 2 {
            let took = session.last_message - started;
            let scale = MESSAGE_TIME.div_duration_f64(took).min(4.0);
            *self.page_fixes = ((fixes as f64 * scale) as u64).clamp(FEWEST_FIXES, MOST_FIXES);
        }
        Ok(())
    }
}
