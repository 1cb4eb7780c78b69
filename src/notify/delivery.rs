//! One channel's loop: take the next notices, send them until they are taken, and only then remove them.

use std::time::Duration;

use anyhow::Result;
use tokio::time::{Instant, sleep, timeout_at};

use super::message::Message;
use super::{Address, Channel, Sender};
use crate::db::Db;
use crate::events::{Batch, Events, Notice, Urgency};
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

impl Delivery<'_> {
    /// Until it is dropped. It blocks its thread while it reads.
    pub(crate) async fn run(self) {
        let mut sender = Sender::new(&self.channel.settings);
        let mut additions = self.events.undelivered.additions();
        let mut digests = Digests {
            paid_up_to: Instant::now(),
        };
        let mut failures = 0;
        loop {
            additions.mark_unchanged();
            let next_digest = digests.next_due();
            let outcome = self.deliver_next(&mut sender, &mut digests).await;
            failures = if outcome.is_ok() { 0 } else { failures + 1 };
            self.note_outcome(
                outcome.as_ref().err().map(|error| format!("{error:#}")),
                failures,
            );
            match outcome {
                Ok(true) => {}
                Ok(false) => {
                    let until = next_digest.unwrap_or(Instant::now() + DIGEST_INTERVAL);
                    _ = timeout_at(until, additions.changed()).await;
                }
                Err(_) => sleep(backoff_after(failures)).await,
            }
        }
    }

    /// Says whether there was anything to deliver.
    async fn deliver_next(&self, sender: &mut Sender<'_>, digests: &mut Digests) -> Result<bool> {
        let name = &self.channel.name;
        self.drop_the_excess()?;
        let (batch, is_digest) = self.next_batch(digests)?;
        if batch.notices.is_empty() {
            return Ok(false);
        }
        // Else a power cut could undo an event that has been told of, and it would never be retracted.
        // An SOS does not wait for a disk that is failing.
        _ = self.db.sync();
        let notices = self.events.still_true(&batch.notices)?;
        if !notices.is_empty() {
            sender.send(&self.message_of(&notices)).await?;
            if is_digest {
                digests.note_sent();
            }
        }
        self.events.undelivered.remove(name, &batch)?;
        metrics::counter!("trackyard_notices_delivered_total", "channel" => name.clone())
            .increment(notices.len() as u64);
        self.channel.status.lock().last_delivered = Some(Millis::now());
        Ok(true)
    }

    /// Also says whether it is a digest.
    fn next_batch(&self, digests: &Digests) -> Result<(Batch, bool)> {
        let next = |urgencies, most| {
            self.events
                .undelivered
                .next(&self.channel.name, urgencies, most)
        };
        if !matches!(self.channel.settings.address, Address::Mail(_)) {
            return Ok((next(&Urgency::ALL, NOTICES_PER_MESSAGE)?, false));
        }
        let urgent = next(&[Urgency::Urgent], NOTICES_PER_MESSAGE)?;
        if !urgent.notices.is_empty() || digests.next_due().is_some() {
            return Ok((urgent, false));
        }
        Ok((
            next(&[Urgency::Live, Urgency::Late], NOTICES_PER_DIGEST)?,
            true,
        ))
    }

    fn message_of(&self, notices: &[Notice]) -> Message {
        let rule_set = self.events.rule_set();
        Message::of(
            notices,
            NOTICES_PER_MESSAGE,
            self.queries,
            &rule_set,
            &self.app_url,
        )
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
            status.lock().dropped += dropped;
        }
        Ok(())
    }

    fn note_outcome(&self, error: Option<String>, failures: u32) {
        let name = &self.channel.name;
        let mut status = self.channel.status.lock();
        if let Some(error) = &error {
            metrics::counter!("trackyard_delivery_failures_total", "channel" => name.clone())
                .increment(1);
            if status.error.as_ref() != Some(error) {
                tracing::warn!(
                    channel = name,
                    "a message was not taken, and will be sent again: {error}"
                );
            }
        }
        status.error = error;
        status.failing = failures >= FAILURES_FOR_AN_ALARM;
    }
}
