//! Protocols over UDP: a datagram in, and once it is on disk, a datagram back.

use std::net::SocketAddr;
use std::sync::Arc;

use tokio::net::UdpSocket;
use tokio::runtime::Handle;
use tokio::sync::Semaphore;

use super::{Ingest, SubmitOptions, corrections, count_protocol_error, count_refusal};
use crate::fix::{LaneId, Millis, Source};
use crate::fleet::{Fleet, Sender};
use crate::protocol::{Datagrams, Protocol, Session};

/// UDP has no socket per device to wait in. Past this, a datagram is dropped and its device resends it.
const WAITING_KIB: usize = 16 << 10;

/// Runs on the live event loop, and leaves datagrams that begin with an old fix to `backfill_loop`.
pub(crate) async fn serve_udp(
    ingest: Arc<Ingest>,
    protocol: &'static Protocol,
    datagrams: &'static Datagrams,
    socket: UdpSocket,
    backfill_loop: Handle,
) {
    let socket = Arc::new(socket);
    let mut buffer = vec![0; 1 << 16];
    let waiting = LaneId::BOTH.map(|_| Arc::new(Semaphore::new(WAITING_KIB)));
    let event_loops = [Handle::current(), backfill_loop];
    loop {
        let Ok((len, peer)) = socket.recv_from(&mut buffer).await else {
            continue;
        };
        let first_fix = (datagrams.peek)(&buffer[..len]);
        let is_live = first_fix
            .is_some_and(|(device, sent)| is_live(&ingest.fleet, protocol.source, &device, sent));
        let lane = if is_live {
            LaneId::Live
        } else {
            LaneId::Backfill
        };
        let Ok(place) = waiting[lane]
            .clone()
            .try_acquire_many_owned(2 + len as u32 / 512)
        else {
            count_refusal("datagrams_waiting");
            continue;
        };
        let ingest = ingest.clone();
        let socket = socket.clone();
        let datagram = buffer[..len].to_vec();
        event_loops[lane].spawn(async move {
            answer(&ingest, protocol, datagrams, datagram, &socket, peer).await;
            drop(place);
        });
    }
}

fn is_live(fleet: &Fleet, source: Source, id: &str, sent: Millis) -> bool {
    let device = fleet.register.get(id);
    let offset_seconds = device
        .as_ref()
        .map_or(0, |device| device.profile.clock_offset_seconds);
    let time = corrections::corrected(sent, offset_seconds, fleet.clock.present().receipt);
    fleet.live_times(device.as_deref(), source).include(time)
}

async fn answer(
    ingest: &Ingest,
    protocol: &Protocol,
    datagrams: &Datagrams,
    datagram: Vec<u8>,
    socket: &UdpSocket,
    peer: SocketAddr,
) {
    let mut session = Session::new(Millis::now(), None);
    if (datagrams.decode)(&datagram, &mut session).is_none() {
        return count_protocol_error(protocol);
    }
    drop(datagram);
    // An unreadable packet is checked here, having no fix by which to be turned away later.
    let admitted = |device: &String| ingest.fleet.register.admit(device, Sender::Network).is_ok();
    if session.parcel.batch.is_empty() && !session.device.as_ref().is_some_and(admitted) {
        return count_refusal("unknown_device");
    }
    if let Ok(accepted) = ingest
        .submit(session.parcel, SubmitOptions::network(session.now))
        .await
        && accepted.denied.is_empty()
    {
        accepted.pace(protocol.resending).await;
        _ = socket.send_to(&session.reply, peer).await;
    }
}
