//! Protocols over UDP: a datagram in, and once it is on disk, a datagram back.

use std::net::SocketAddr;
use std::sync::Arc;

use tokio::net::UdpSocket;
use tokio::runtime::Handle;
use tokio::sync::Semaphore;

use super::troubles::trouble_of;
use super::{Ingest, Peer, SubmitOptions, corrections, count_protocol_errors, count_refusal};
use crate::fix::{LaneId, Millis, Source};
use crate::fleet::Fleet;
use crate::protocol::{Datagrams, Flaw, Protocol, Session};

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
    address: SocketAddr,
) {
    let listener = protocol.name;
    let peer = Peer { listener, address };
    let mut session = Session::new(Millis::now(), None);
    let decoded = (datagrams.decode)(&datagram, &mut session);
    let Some(id) = decoded.and(session.device) else {
        count_protocol_errors(protocol, 1);
        if !ingest.note_if_wrong_port(peer, &datagram) {
            let trouble = trouble_of(Flaw::Other("a datagram was no message"), false);
            ingest.note_failure(peer, None, trouble, &datagram);
        }
        return;
    };
    if ingest
        .let_in(&id, protocol.source, peer, &datagram)
        .is_err()
    {
        return;
    }
    drop(datagram);
    let options = SubmitOptions::network(session.now);
    match ingest.submit(session.parcel, options).await {
        Ok(accepted) if accepted.denied.is_empty() => {
            accepted.pace(protocol.resending).await;
            _ = socket.send_to(&session.reply, address).await;
        }
        Ok(_) => {}
        Err(refusal) => ingest.note_refusal(Some(&id), &refusal),
    }
}
