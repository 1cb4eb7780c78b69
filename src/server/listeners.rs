//! Binds each service's address, and hands its connections to the right event loop.

use std::io;
use std::net::{SocketAddr, TcpListener, UdpSocket};
use std::sync::Arc;

use anyhow::{Context, Result};
use metrics_exporter_prometheus::PrometheusHandle;
use socket2::SockRef;
use tokio::net::TcpStream;

use super::event_loops::EventLoops;
use super::http::serve_network;
use super::tls::Https;
use super::trackers;
use crate::config::Service;
use crate::ingest::{self, Peer, Share};
use crate::node::Node;
use crate::os::threads;
use crate::protocol::{Datagrams, Protocol};
use crate::web::{self, BaseMap, LoopSwitch};

const LISTEN_QUEUE: i32 = 65_535;
const UDP_BUFFER_BYTES: usize = 8 << 20;
/// A free TCP port may be a taken UDP one.
const TRIES_FOR_ANY_PORT: usize = 8;

pub(super) struct Bound {
    pub service: Service,
    pub address: SocketAddr,
    tcp: TcpListener,
    udp: Option<(UdpSocket, &'static Protocol, &'static Datagrams)>,
}

pub(super) fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let tcp = TcpListener::bind(address)?;
    SockRef::from(&tcp).listen(LISTEN_QUEUE)?;
    tcp.set_nonblocking(true)?;
    Ok(tcp)
}

impl Bound {
    pub(super) fn to(service: Service, address: SocketAddr) -> Result<Self> {
        let tries = if address.port() == 0 {
            TRIES_FOR_ANY_PORT
        } else {
            1
        };
        let mut bound = Self::try_once(service, address);
        for _ in 1..tries {
            bound = bound.or_else(|_| Self::try_once(service, address));
        }
        bound.with_context(|| format!("cannot listen on {address} (listen.{})", service.name()))
    }

    fn try_once(service: Service, address: SocketAddr) -> io::Result<Self> {
        let tcp = listen(address)?;
        let address = tcp.local_addr()?;
        let mut udp = None;
        if let Service::Trackers(protocol, listener) = service
            && let Some(datagrams) = &listener.datagrams
        {
            let socket = UdpSocket::bind(address)?;
            SockRef::from(&socket).set_recv_buffer_size(UDP_BUFFER_BYTES)?;
            socket.set_nonblocking(true)?;
            udp = Some((socket, protocol, datagrams));
        }
        Ok(Self {
            service,
            address,
            tcp,
            udp,
        })
    }

    pub(super) fn start(
        self,
        node: &Arc<Node>,
        loops: &EventLoops,
        https: Option<&Https>,
        metrics: &PrometheusHandle,
    ) -> io::Result<()> {
        let listener = self.service.name();
        let https = https.filter(|_| node.config.has_tls(self.service)).cloned();
        let ingest = node.services.ingest.clone();
        let uploads = loops.uploads.handle().clone();
        if let Some((socket, protocol, datagrams)) = self.udp {
            let _entered = loops.live.enter();
            let socket = tokio::net::UdpSocket::from_std(socket)?;
            tokio::spawn(threads::vital(ingest::serve_udp(
                ingest.clone(),
                protocol,
                datagrams,
                socket,
                uploads.clone(),
            )));
        }
        match self.service {
            Service::Trackers(protocol, listener) => {
                let _entered = loops.live.enter();
                let socket = tokio::net::TcpListener::from_std(self.tcp)?;
                let accepting = trackers::accept(
                    node.clone(),
                    protocol,
                    listener,
                    socket,
                    self.address,
                    uploads,
                );
                tokio::spawn(threads::vital(accepting));
                Ok(())
            }
            Service::Ingest => {
                let _entered = loops.live.enter();
                let router = web::ingest_router(node);
                accept(node, self.tcp, Share::Trackers, move |stream, address| {
                    let peer = Peer { listener, address };
                    let switch = LoopSwitch::default();
                    let connection = serve_network(
                        ingest.clone(),
                        stream,
                        peer,
                        router.clone(),
                        https.clone(),
                        Some(switch.clone()),
                    );
                    switch.drive(connection, uploads.clone())
                })
            }
            Service::Web => {
                let map = loops
                    .readers
                    .block_on(BaseMap::open(&node.config))
                    .unwrap_or_else(|error| {
                        tracing::error!("the map shows the built-in outline, because {error:#}");
                        BaseMap::none()
                    });
                let _entered = loops.readers.enter();
                let is_private = self.address.ip().to_canonical().is_loopback();
                let requires_token = node.config.web.require_token || !is_private;
                let router = web::web_router(node, requires_token, map, metrics.clone());
                accept(node, self.tcp, Share::Readers, move |stream, address| {
                    let peer = Peer { listener, address };
                    serve_network(
                        ingest.clone(),
                        stream,
                        peer,
                        router.clone(),
                        https.clone(),
                        None,
                    )
                })
            }
        }
    }
}

/// Accepts connections on the event loop that has been entered.
fn accept<F: Future<Output = ()> + Send + 'static>(
    node: &Arc<Node>,
    listener: TcpListener,
    share: Share,
    serve: impl Fn(TcpStream, SocketAddr) -> F + Send + 'static,
) -> io::Result<()> {
    let listener = tokio::net::TcpListener::from_std(listener)?;
    let node = node.clone();
    tokio::spawn(threads::vital(async move {
        node.connections.accept(&listener, share, serve).await
    }));
    Ok(())
}
