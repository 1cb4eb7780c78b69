//! One channel's loop: take the next notices, send them until they are taken, and only then remove them.
//!
//! Each address of a mail channel has such a loop, so that one which is refused holds up no other.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use anyhow::Result;
use futures_util::future::join_all;
use tokio::time::{Instant, sleep, timeout_at};

use super::message::Message;
use super::{Address, Channel, Sender, mail};
use crate::db::Db;
use crate::events::{Batch, Events, Notice, NoticeCursor, Slot, Urgency};
use crate::fix::Millis;
use crate::query::Queries;

/// That stays under the 100 kB at which many servers refuse a body.
const NOTICES_PER_MESSAGE: usize = 100;
const NOTICES_PER_DIGEST: usize = 20_000;
/// This many mails go as their events come. After that it is one digest each interval.
const MAILS_AT_ONCE: u32 = 5;
const DIGEST_INTERVAL: Duration = Duration::from_secs(60);
const FIRST_BACKOFF: Duration = Duration::from_millis(500);
const LONGEST_BACKOFF: Duration = Duration::from_secs(30);
const FAILURES_FOR_AN_ALARM: u32 = 5;

pub(crate) struct Delivery<'a> {
    pub channel: &'a Channel,
    pub events: &'a Events,
    pub queries: &'a Queries,
    pub db: &'a Db,
    pub app_url: String,
}

/// Spaces out the mails that are not urgent.
struct Digests {
    /// When those so far would all have gone, at one each interval.
    paid_up_to: Instant,
}

impl Digests {
    /// None if one may go now.
    fn next_due(&self) -> Option<Instant> {
        let ahead = self.paid_up_to.saturating_duration_since(Instant::now());
        let wait = ahead.checked_sub(DIGEST_INTERVAL * (MAILS_AT_ONCE - 1))?;
        Some(Instant::now() + wait)
    }

    fn note_sent(&mut self) {
        self.paid_up_to = self.paid_up_to.max(Instant::now()) + DIGEST_INTERVAL;
    }
}

fn backoff_after(failures: u32) -> Duration {
    let doubled = FIRST_BACKOFF.saturating_mul(2_u32.saturating_pow(failures - 1));
    doubled
        .min(LONGEST_BACKOFF)
        .mul_f64(0.8 + 0.2 * fastrand::f64())
}

/// How far one has got since the server started.
#[derive(Default)]
struct Recipient {
    cursor: Cell<NoticeCursor>,
    /// In a row.
    failures: Cell<u32>,
    error: RefCell<Option<String>>,
}

/// The loop for one of a channel's recipients.
struct Courier<'a> {
    delivery: &'a Delivery<'a>,
    everyone: &'a [Recipient],
    recipient: &'a Recipient,
    sender: Sender<'a>,
    digests: Digests,
}

impl Courier<'_> {
    async fn run(mut self) {
        let mut additions = self.delivery.events.undelivered.additions();
        loop {
            additions.mark_unchanged();
            let next_digest = self.digests.next_due();
            let outcome = self.deliver_next().await;
            self.note_outcome(outcome.as_ref().err());
            match outcome {
                Ok(true) => {}
                Ok(false) => {
                    let until = next_digest.unwrap_or(Instant::now() + DIGEST_INTERVAL);
                    _ = timeout_at(until, additions.changed()).await;
                }
                Err(_) => sleep(backoff_after(self.recipient.failures.get())).await,
            }
        }
    }

    /// Says whether there was anything to deliver.
    async fn deliver_next(&mut self) -> Result<bool> {
        let Delivery { events, db, .. } = self.delivery;
        self.delivery.drop_the_excess()?;
        let (Batch { notices, slots }, is_digest) = self.next_batch()?;
        if notices.is_empty() {
            return Ok(false);
        }
        // Else a power cut could undo an event that has been told of, and it would never be retracted.
        // An SOS does not wait for a disk that is failing.
        _ = db.sync();
        if let Some(message) = self.delivery.message_of(notices)? {
            self.send(&message, slots[0]).await?;
            if is_digest {
                self.digests.note_sent();
            }
        }
        let cursor_before = self.recipient.cursor.get();
        self.recipient.cursor.update(|mut cursor| {
            cursor.pass(&slots);
            cursor
        });
        let is_with_everyone = |slot: &Slot| {
            self.everyone
                .iter()
                .all(|one| one.cursor.get().has_passed(*slot))
        };
        let done: Vec<_> = slots.into_iter().filter(is_with_everyone).collect();
        let Channel { name, status, .. } = self.delivery.channel;
        let removal = events.undelivered.remove(name, &done);
        removal.inspect_err(|_| self.recipient.cursor.set(cursor_before))?;
        metrics::counter!("trackyard_notices_delivered_total", "channel" => name.clone())
            .increment(done.len() as u64);
        status.lock().last_delivered = Some(Millis::now());
        Ok(true)
    }

    /// An address that is refused for good is passed over, once another shows that the relay works.
    async fn send(&mut self, message: &Message, first: Slot) -> Result<()> {
        let outcome = self.sender.send(message).await;
        let has_another_had_it = self
            .everyone
            .iter()
            .any(|one| one.cursor.get().has_passed(first));
        match outcome {
            Err(error) if has_another_had_it && mail::is_refused_for_good(&error) => {
                tracing::warn!("a mail was not taken: {error:#}");
                Ok(())
            }
            outcome => outcome,
        }
    }

    /// Also says whether it is a digest.
    fn next_batch(&self) -> Result<(Batch, bool)> {
        let Delivery {
            channel, events, ..
        } = self.delivery;
        let cursor = self.recipient.cursor.get();
        let next = |urgencies, most| {
            events
                .undelivered
                .next(&channel.name, cursor, urgencies, most)
        };
        if !matches!(channel.settings.address, Address::Mail(_)) {
            return Ok((next(&Urgency::ALL, NOTICES_PER_MESSAGE)?, false));
        }
        let urgent = next(&[Urgency::Urgent], NOTICES_PER_MESSAGE)?;
        if !urgent.notices.is_empty() || self.digests.next_due().is_some() {
            return Ok((urgent, false));
        }
        Ok((
            next(&[Urgency::Live, Urgency::Late], NOTICES_PER_DIGEST)?,
            true,
        ))
    }

    fn note_outcome(&self, error: Option<&anyhow::Error>) {
        let Channel { name, status, .. } = self.delivery.channel;
        let error = error.map(|error| format!("{error:#}"));
        let error_before = self.recipient.error.replace(error.clone());
        self.recipient
            .failures
            .update(|failures| if error.is_some() { failures + 1 } else { 0 });
        if let Some(error) = &error {
            metrics::counter!("trackyard_delivery_failures_total", "channel" => name.clone())
                .increment(1);
            if error_before.as_ref() != Some(error) {
                tracing::warn!(
                    channel = name,
                    "a message was not taken, and will be sent again: {error}"
                );
            }
        }
        let keeps_failing = |one: &Recipient| one.failures.get() >= FAILURES_FOR_AN_ALARM;
        let is_behind = self.delivery.events.undelivered.waiting_for(name) > 0;
        let mut status = status.lock();
        status.error = self
            .everyone
            .iter()
            .find_map(|one| one.error.borrow().clone());
        // Once it has failed or dropped some, it is in trouble until it has caught up.
        status.failing = self.everyone.iter().any(keeps_failing) || (status.failing && is_behind);
    }
}

impl Delivery<'_> {
    /// Until it is dropped. It blocks its thread while it reads.
    pub(crate) async fn run(self) {
        let senders = Sender::for_each_recipient(&self.channel.settings);
        let everyone: Vec<_> = senders.iter().map(|_| Recipient::default()).collect();
        let courier = |(sender, recipient)| Courier {
            delivery: &self,
            everyone: &everyone,
            recipient,
            sender,
            digests: Digests {
                paid_up_to: Instant::now(),
            },
        };
        join_all(
            senders
                .into_iter()
                .zip(&everyone)
                .map(courier)
                .map(Courier::run),
        )
        .await;
    }

    /// None if none of them is still true.
    fn message_of(&self, notices: Vec<Notice>) -> Result<Option<Message>> {
        let notices = self.events.still_true(notices)?;
        let rule_set = self.events.rule_set();
        let message = || {
            Message::of(
                &notices,
                NOTICES_PER_MESSAGE,
                self.queries,
                &rule_set,
                &self.app_url,
            )
        };
        Ok((!notices.is_empty()).then(message))
    }

    fn drop_the_excess(&self) -> Result<()> {
        let Channel {
            name,
            settings,
            status,
        } = self.channel;
        let dropped = self.events.undelivered.trim(name, settings.limit)?;
        if dropped > 0 {
            tracing::error!(
                channel = name,
                dropped,
                "notices were dropped, since too many are waiting"
            );
            metrics::counter!("trackyard_notices_dropped_total", "channel" => name.clone())
                .increment(dropped);
            let mut status = status.lock();
            status.dropped += dropped;
            status.failing = true;
        }
        Ok(())
    }
}
