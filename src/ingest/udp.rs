//! Teltonika over UDP: a datagram in, and once it is on disk, a datagram back.

use std::sync::Arc;

use tokio::net::UdpSocket;
use tokio::sync::Semaphore;

use super::{Ingest, Terms, count_refusal};
use crate::fix::Millis;
use crate::protocol::{Session, teltonika};
use crate::queue::LaneId;

/// UDP has no socket per device to wait in. Past this, a datagram is dropped and its device resends it.
const WAITING_KIB: usize = 16 << 10;

pub(crate) async fn serve_udp(ingest: Arc<Ingest>, socket: UdpSocket) {
    let (socket, mut datagram) = (Arc::new(socket), vec![0; 1 << 16]);
    let waiting = LaneId::BOTH.map(|_| Arc::new(Semaphore::new(WAITING_KIB)));
    loop {
        let Ok((len, peer)) = socket.recv_from(&mut datagram).await else { continue };
        let mut session = Session::new(Millis::now(), None);
        if teltonika::decode_datagram(&datagram[..len], &mut session).is_none() {
            metrics::counter!("trackyard_protocol_errors_total", "protocol" => "teltonika").increment(1);
            continue;
        }
        let lane = ingest.lane_of(&session.parcel, session.now);
        let Ok(place) = waiting[lane].clone().try_acquire_many_owned(2 + len as u32 / 512) else {
            count_refusal("datagrams_waiting");
            continue;
        };
        let (ingest, socket) = (ingest.clone(), socket.clone());
        tokio::spawn(async move {
            // An unreadable packet is checked here, having no fix by which to be turned away later.
            let admitted = |device: &String| ingest.fleet.admit(device, crate::fleet::Sender::Network).is_ok();
            if session.parcel.batch.is_empty() && !session.device.as_ref().is_some_and(admitted) {
                return count_refusal("unknown_device");
            }
            if let Ok(accepted) = ingest.submit(session.parcel, Terms::network(session.now)).await
                && accepted.denied.is_empty()
            {
                accepted.pace(teltonika::PROTOCOL.longest_delay.unwrap_or_default()).await;
                _ = socket.send_to(&session.reply, peer).await;
            }
            drop(place);
        });
    }
}
