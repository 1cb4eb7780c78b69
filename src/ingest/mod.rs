//! The way in: who is admitted, which lane a fix takes, whether there is room, and how fast to reply.

mod admit;
mod commit;
mod connections;
mod conversation;
mod corrections;
mod failed_connections;
mod faulty_alarms;
mod large_messages;
mod refusal;
mod tcp;
mod troubles;
mod udp;

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use crate::db::{Db, Write};
use crate::fix::{LaneId, Millis, Parcel, Unreadable};
use crate::fleet::{Denied, Device, Fleet, MessageKind, Sender};
use crate::protocol::{self, Resending, Session};
use crate::queue::{Held, LetterId, Queue};
pub(crate) use connections::{Connections, Share};
pub(crate) use failed_connections::Attempts;
use failed_connections::FailedConnections;
pub(crate) use refusal::Refusal;
pub(crate) use tcp::serve_tcp;
pub(crate) use troubles::Peer;
pub(crate) use udp::serve_udp;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Settings {
    /// Past this much waiting backfill, its senders are slowed.
    pub soft_limit_bytes: u64,
    pub reserve_bytes: u64,
    pub idle_timeout: Duration,
    /// For a login, and for the rest of a message once it has begun.
    pub message_timeout: Duration,
    pub decoders: protocol::Options,
}

fn count_protocol_errors(protocol: &protocol::Protocol, count: u64) {
    metrics::counter!("trackyard_protocol_errors_total", "protocol" => protocol.name)
        .increment(count);
}

/// Sound messages that are known to hold no position.
pub(crate) fn count_chatter(protocol: &protocol::Protocol, count: u64) {
    if count > 0 {
        metrics::counter!("trackyard_chatter_total", "protocol" => protocol.name).increment(count);
    }
}

pub(crate) fn count_refusal(reason: &'static str) {
    metrics::counter!("trackyard_refusals_total", "reason" => reason).increment(1);
}

/// How a parcel is to be taken in.
pub(crate) struct SubmitOptions {
    pub sender: Sender,
    /// The time that its decoder gave to fixes that had none.
    pub now: Millis,
    /// For a device that never resends: commit it whatever the limits say.
    pub past_limits: bool,
    /// Whether its times are as a tracker sent them, and not yet corrected.
    pub raw_times: bool,
    /// Parts of a message. Their letter counts as no fault, since a later parcel is to retire it.
    pub unfinished: Option<Box<Unreadable>>,
    pub retired_letters: Vec<LetterId>,
    pub also: Write,
}

impl SubmitOptions {
    pub(crate) fn network(now: Millis) -> Self {
        Self {
            sender: Sender::Network,
            now,
            past_limits: false,
            raw_times: true,
            unfinished: None,
            retired_letters: Vec::new(),
            also: Write::default(),
        }
    }

    pub(crate) fn operator() -> Self {
        Self {
            sender: Sender::Operator,
            raw_times: false,
            ..Self::network(Millis::now())
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Accepted {
    pub held: usize,
    /// Devices that were not let in, each with its number of fixes.
    pub denied: Vec<(String, Denied, usize)>,
    /// From 0 to 1: how much of its longest delay the reply should wait.
    pub pressure: f64,
    /// A limit was passed, as the options allowed.
    pub over_limit: bool,
    pub unfinished_letter: Option<LetterId>,
    has_backfill: bool,
}

impl Accepted {
    /// Live if all of the parcel was.
    pub(crate) fn lane(&self) -> LaneId {
        if self.has_backfill {
            LaneId::Backfill
        } else {
            LaneId::Live
        }
    }

    pub(crate) async fn pace(&self, resending: Resending) {
        if self.pressure > 0.0 && !resending.longest_delay().is_zero() {
            metrics::counter!("trackyard_acks_delayed_total").increment(1);
            tokio::time::sleep(resending.longest_delay().mul_f64(self.pressure)).await;
        }
    }
}

pub(crate) struct Ingest {
    pub settings: Settings,
    pub fleet: Arc<Fleet>,
    pub held: Held,
    pub failed_connections: FailedConnections,
    /// Each listener's address, once the server has them.
    pub listening: OnceLock<BTreeMap<String, String>>,
    /// Kept current by whoever watches the disk.
    pub free_bytes: AtomicU64,
    /// Kept current by whoever removes. Held fixes note it, having no offset in a lane.
    pub last_tombstone: AtomicU64,
    db: Arc<Db>,
    queue: Arc<Queue>,
    /// By source. Finding a counter by its label costs more than counting.
    received: [OnceLock<metrics::Counter>; 256],
}

impl Ingest {
    pub(crate) fn new(
        settings: Settings,
        db: Arc<Db>,
        queue: Arc<Queue>,
        fleet: Arc<Fleet>,
        held: Held,
    ) -> Self {
        Self {
            settings,
            fleet,
            held,
            failed_connections: FailedConnections::default(),
            listening: OnceLock::new(),
            free_bytes: u64::MAX.into(),
            last_tombstone: 0.into(),
            db,
            queue,
            received: std::array::from_fn(|_| OnceLock::new()),
        }
    }

    fn device_of(&self, session: &Session) -> Option<Arc<Device>> {
        self.fleet.register.get(session.device.as_ref()?)
    }

    /// For a message that brought no fix.
    pub(crate) fn note_contact(&self, session: &Session) {
        if let Some(device) = self.device_of(session) {
            self.fleet
                .markers
                .note_contact(&device, MessageKind::Other, session.now);
        }
    }

    /// Succeeds once all of the parcel is on disk. On a refusal, the part that had room may be too.
    ///
    /// The parcel is packed at once, so that thousands of these futures hold little while they wait.
    pub(crate) fn submit(
        &self,
        parcel: Parcel,
        options: SubmitOptions,
    ) -> impl Future<Output = Result<Accepted, Refusal>> {
        let mut admitted = self.admit(parcel, options);
        async move {
            let outcome = match admitted {
                Ok(ref mut admitted) => self.commit(admitted).await,
                Err(refusal) => Err(refusal),
            };
            outcome.inspect_err(|refusal| count_refusal(refusal.reason()))
        }
    }

    /// For threads outside the event loops.
    pub(crate) fn submit_blocking(
        &self,
        parcel: Parcel,
        options: SubmitOptions,
    ) -> Result<Accepted, Refusal> {
        let runtime = tokio::runtime::Builder::new_current_thread().build();
        runtime
            .expect("it opens no file and starts no thread")
            .block_on(self.submit(parcel, options))
    }
}
