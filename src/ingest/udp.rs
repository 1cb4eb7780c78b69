//! Protocols over UDP: a datagram in, and once it is on disk, a datagram back.
//!
//! Live datagrams that wait in the socket together share a task and a submission, so each costs less
//! when the server is busy.

use std::net::SocketAddr;
use std::slice;
use std::sync::Arc;

use futures_util::FutureExt;
use tokio::net::UdpSocket;
use tokio::runtime::Handle;
use tokio::sync::Semaphore;

use super::troubles::trouble_of;
use super::{Ingest, Peer, SubmitOptions, corrections, count_protocol_errors, count_refusal};
use crate::fix::{Fault, Millis, Parcel, Point};
use crate::fleet::{Device, Present};
use crate::protocol::{Datagrams, Flaw, Protocol, Session};

/// UDP has no socket per device to wait in. Past this, a datagram is dropped and its device resends it.
const WAITING_KIB: usize = 16 << 10;
const MOST_TOGETHER: usize = 64;
/// The socket stands for thousands of trackers. With one connection's turn it would overflow whenever many
/// connections are busy, and with no end to its turn a flood would shut them out.
const DATAGRAMS_PER_TURN: usize = 2048;

struct Datagram {
    bytes: Vec<u8>,
    address: SocketAddr,
}

/// Of what one task answers.
#[derive(Clone, Copy)]
struct Size {
    datagrams: usize,
    bytes: usize,
}

impl Size {
    fn of(received: &[Datagram]) -> Self {
        Self {
            datagrams: received.len(),
            bytes: received.iter().map(|one| one.bytes.len()).sum(),
        }
    }

    /// With the task itself, and what is decoded.
    fn in_memory_kib(self) -> u32 {
        2 + self.bytes as u32 / 512
    }
}

struct Reply {
    device: Arc<Device>,
    datagram: Datagram,
}

struct Decoded {
    parcel: Parcel,
    reply: Reply,
}

/// Fixes, and the replies to send once they are on disk.
#[derive(Default)]
struct Unanswered {
    parcel: Parcel,
    replies: Vec<Reply>,
}

impl From<Decoded> for Unanswered {
    fn from(Decoded { parcel, reply }: Decoded) -> Self {
        let replies = vec![reply];
        Self { parcel, replies }
    }
}

/// Where datagrams of one kind are answered, with room that no other kind can take.
struct Workplace {
    event_loop: Handle,
    room_kib: Arc<Semaphore>,
}

impl Workplace {
    fn on(event_loop: Handle) -> Self {
        Self {
            event_loop,
            room_kib: Arc::new(Semaphore::new(WAITING_KIB)),
        }
    }

    fn spawn_if_room(&self, size: Size, answer: impl Future + Send + 'static) {
        let room = self.room_kib.clone();
        let Ok(place) = room.try_acquire_many_owned(size.in_memory_kib()) else {
            (0..size.datagrams).for_each(|_| count_refusal("datagrams_waiting"));
            return;
        };
        self.event_loop.spawn(answer.map(|_| drop(place)));
    }
}

struct UdpListener {
    ingest: Arc<Ingest>,
    protocol: &'static Protocol,
    datagrams: &'static Datagrams,
    socket: UdpSocket,
    live: Workplace,
    /// For datagrams that begin live, but may then be slowed like backfill.
    mixed: Workplace,
    backfill: Workplace,
}

/// Runs on the live event loop, and leaves datagrams that begin with an old fix to `backfill_loop`.
pub(crate) async fn serve_udp(
    ingest: Arc<Ingest>,
    protocol: &'static Protocol,
    datagrams: &'static Datagrams,
    socket: UdpSocket,
    backfill_loop: Handle,
) {
    let listener = Arc::new(UdpListener {
        ingest,
        protocol,
        datagrams,
        socket,
        live: Workplace::on(Handle::current()),
        mixed: Workplace::on(Handle::current()),
        backfill: Workplace::on(backfill_loop),
    });
    let mut buffer = vec![0; 1 << 16];
    let mut in_this_turn = 0;
    loop {
        if in_this_turn >= DATAGRAMS_PER_TURN {
            in_this_turn = 0;
            tokio::task::yield_now().await;
        }
        let mut received = listener.receive(&mut buffer).await;
        in_this_turn += received.len();
        let present = listener.ingest.fleet.clock.present();
        for old in received.extract_if(.., |one| !listener.begins_live(one, present)) {
            let size = Size::of(slice::from_ref(&old));
            let answer = listener.clone().answer_alone(old);
            listener.backfill.spawn_if_room(size, answer);
        }
        if !received.is_empty() {
            let size = Size::of(&received);
            let answer = listener.clone().answer_together(received);
            listener.live.spawn_if_room(size, answer);
        }
    }
}

impl UdpListener {
    /// Waits for one, and takes along those that are there already.
    async fn receive(&self, buffer: &mut [u8]) -> Vec<Datagram> {
        let mut received = Vec::new();
        let mut next = self.socket.recv_from(buffer).await;
        while let Ok((len, address)) = next {
            let bytes = buffer[..len].to_vec();
            received.push(Datagram { bytes, address });
            if received.len() == MOST_TOGETHER {
                break;
            }
            next = self.socket.try_recv_from(buffer);
        }
        received
    }

    fn begins_live(&self, datagram: &Datagram, present: Present) -> bool {
        let Some((id, sent)) = (self.datagrams.peek)(&datagram.bytes) else {
            return false;
        };
        let fleet = &self.ingest.fleet;
        let device = fleet.register.get(&id);
        let offset_seconds = device
            .as_ref()
            .map_or(0, |device| device.profile.clock_offset_seconds);
        let time = corrections::corrected(sent, offset_seconds, present.receipt);
        let live_times = fleet.live_times(device.as_deref(), self.protocol.source);
        live_times.include(time)
    }

    async fn answer_alone(self: Arc<Self>, datagram: Datagram) {
        let now = Millis::now();
        if let Some(decoded) = self.decode(datagram, now) {
            self.commit(decoded.into(), now).await;
        }
    }

    async fn answer_together(self: Arc<Self>, received: Vec<Datagram>) {
        let now = Millis::now();
        let present = self.ingest.fleet.clock.present_at(now);
        let mut together = Unanswered::default();
        for datagram in received {
            let size = Size::of(slice::from_ref(&datagram));
            let Some(decoded) = self.decode(datagram, now) else {
                continue;
            };
            if self.needs_only_the_live_lane(&decoded, present) {
                together.parcel.batch.append(&decoded.parcel.batch);
                together.replies.push(decoded.reply);
            } else {
                let commit = self.clone().commit(decoded.into(), now);
                self.mixed.spawn_if_room(size, commit);
            }
        }
        if !together.replies.is_empty() {
            self.commit(together, now).await;
        }
    }

    /// None if it is no message, or its sender is not let in.
    fn decode(&self, datagram: Datagram, now: Millis) -> Option<Decoded> {
        let Datagram { bytes, address } = datagram;
        let ingest = &self.ingest;
        let listener = self.protocol.name;
        let peer = Peer { listener, address };
        let mut session = Session::new(now, None);
        let decoded = (self.datagrams.decode)(&bytes, &mut session);
        let Some(id) = decoded.and(session.device) else {
            count_protocol_errors(self.protocol, 1);
            if !ingest.note_if_wrong_port(peer, &bytes) {
                let trouble = trouble_of(Flaw::Other("a datagram was no message"), false);
                ingest.note_failure(peer, None, trouble, &bytes);
            }
            return None;
        };
        let device = ingest
            .let_in(&id, self.protocol.source, peer, &bytes)
            .ok()?;
        let datagram = Datagram {
            bytes: session.reply,
            address,
        };
        Some(Decoded {
            parcel: session.parcel,
            reply: Reply { device, datagram },
        })
    }

    /// Any other may be slowed or refused, which must cost only itself.
    fn needs_only_the_live_lane(&self, decoded: &Decoded, present: Present) -> bool {
        let Decoded { parcel, reply } = decoded;
        let device = &reply.device;
        let receipt = present.receipt;
        // By the fleet's clock, since these very fixes may change what is believed of the device's.
        let live_times = self.ingest.fleet.live_times(None, self.protocol.source);
        let offset_seconds = device.profile.clock_offset_seconds;
        let is_sound_and_live = |sent: &Point| {
            let time = corrections::corrected(sent.time, offset_seconds, receipt);
            live_times.include(time) && Fault::of(&Point { time, ..*sent }, receipt).is_none()
        };
        let points = parcel.batch.fixes().points();
        !device.is_held && parcel.unreadable.is_empty() && points.iter().all(is_sound_and_live)
    }

    async fn commit(self: Arc<Self>, unanswered: Unanswered, now: Millis) {
        let Unanswered { parcel, replies } = unanswered;
        let options = SubmitOptions::network(now);
        let accepted = match self.ingest.submit(parcel, options).await {
            Ok(accepted) => accepted,
            Err(refusal) => {
                // The submission has counted as one.
                (1..replies.len()).for_each(|_| count_refusal(refusal.reason()));
                for reply in replies {
                    self.ingest.note_refusal(Some(&reply.device.id), &refusal);
                }
                return;
            }
        };
        accepted.pace(self.protocol.resending).await;
        for Reply { device, datagram } in replies {
            let is_denied = accepted.denied.iter().any(|(id, ..)| **id == *device.id);
            if !is_denied {
                _ = self.socket.send_to(&datagram.bytes, datagram.address).await;
            }
        }
    }
}
