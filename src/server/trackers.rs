//! Accepts one protocol's trackers, and shuts out those that buffer only while they cannot connect.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::TcpListener;
use tokio::runtime::Handle;
use tokio::time::sleep;

use super::listeners::listen;
use crate::ingest::{self, Peer, Share};
use crate::node::Node;
use crate::protocol::{BuffersWhen, Listener, Protocol, Resending};

const LOOK_EVERY: Duration = Duration::from_millis(100);
const BIND_EVERY: Duration = Duration::from_secs(5);

/// Runs on the live event loop, for ever.
pub(super) async fn accept(
    node: Arc<Node>,
    protocol: &'static Protocol,
    listener: &'static Listener,
    mut socket: TcpListener,
    address: SocketAddr,
    uploads: Handle,
) {
    let ingest = &node.services.ingest;
    let serve = |stream, address| {
        let decoder = (listener.new_decoder)(ingest.settings.decoders);
        let listener = protocol.name;
        let peer = Peer { listener, address };
        ingest::serve_tcp(
            ingest.clone(),
            protocol,
            decoder,
            stream,
            peer,
            uploads.clone(),
        )
    };
    let until_room_is = async |wanted: bool| {
        while ingest.has_room_in_both_lanes() != wanted {
            sleep(LOOK_EVERY).await;
        }
    };
    let closes = protocol.resending == Resending::Never(BuffersWhen::ConnectionIsRefused);
    loop {
        // Accepting comes first: a connection that is left in the queue would lose what it has sent.
        tokio::select! {
            biased;
            () = node.connections.accept(&socket, Share::Trackers, serve) => {}
            () = until_room_is(false), if closes => {}
        }
        drop(socket);
        ingest::count_refusal("listener_closed");
        tracing::warn!("refusing {} connections until there is room", protocol.name);
        until_room_is(true).await;
        socket = listen_again(address).await;
    }
}

async fn listen_again(address: SocketAddr) -> TcpListener {
    loop {
        match listen(address).and_then(TcpListener::from_std) {
            Ok(socket) => return socket,
            Err(error) => tracing::error!(%error, "cannot listen on {address} again"),
        }
        sleep(BIND_EVERY).await;
    }
}
