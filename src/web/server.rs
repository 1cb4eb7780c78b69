//! Binds the listeners and runs a node until it is told to stop.
//!
//! Live trackers, trackers that are uploading their buffers, and readers each have an event loop,
//! the last two at a lower priority. So no crowd is ever ahead of a live packet.

use std::collections::BTreeMap;
use std::net::{SocketAddr, TcpListener, UdpSocket};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use axum::Router;
use futures_util::FutureExt;
use hyper::Request;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};
use sd_notify::NotifyState;
use socket2::SockRef;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::Semaphore;

use super::BaseMap;
use super::loop_switch::LoopSwitch;
use crate::config::Config;
use crate::ingest::{self, Share};
use crate::node::folder::{Claim, Folder};
use crate::node::{Node, Role};
use crate::os::threads::{self, Priority};
use crate::protocol;

const LISTEN_QUEUE: i32 = 65_535;
const UDP_BUFFER_BYTES: usize = 8 << 20;
/// They come out of the files that are kept back for storage. Any more wait in the listen queue.
const ADMIN_CONNECTIONS: usize = 64;
const MAX_HEAD_BYTES: usize = 32 << 10;
const COMMIT_BUCKETS: [f64; 9] = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0];

struct Listeners {
    tcp: Vec<(&'static str, TcpListener)>,
    udp: Option<UdpSocket>,
}

impl Listeners {
    fn bind(config: &Config) -> Result<Self> {
        let listen = &config.listen;
        let named = [
            ("web", &listen.web),
            ("ingest", &listen.ingest),
            ("teltonika", &listen.teltonika),
            ("gt06", &listen.gt06),
            ("wialon", &listen.wialon),
        ];
        let mut bound = Self { tcp: Vec::new(), udp: None };
        for (name, address) in named {
            let Some(address) = address.value else { continue };
            // A free TCP port may be a taken UDP one, so port 0 gets a few tries.
            let tries = if address.port() == 0 { 8 } else { 1 };
            let mut attempts = std::iter::repeat_with(|| bind(address, name == "teltonika")).take(tries);
            let first = attempts.next().expect("at least one try");
            let (tcp, udp) = first
                .or_else(|error| attempts.flatten().next().ok_or(error))
                .with_context(|| format!("cannot listen on {address} (listen.{name})"))?;
            bound.tcp.push((name, tcp));
            bound.udp = bound.udp.or(udp);
        }
        Ok(bound)
    }
}

fn bind(address: SocketAddr, with_udp: bool) -> std::io::Result<(TcpListener, Option<UdpSocket>)> {
    let tcp = TcpListener::bind(address)?;
    SockRef::from(&tcp).listen(LISTEN_QUEUE)?;
    tcp.set_nonblocking(true)?;
    let udp = with_udp.then(|| UdpSocket::bind(tcp.local_addr()?)).transpose()?;
    if let Some(udp) = &udp {
        SockRef::from(udp).set_recv_buffer_size(UDP_BUFFER_BYTES)?;
        udp.set_nonblocking(true)?;
    }
    Ok((tcp, udp))
}

fn event_loop(name: &str, priority: Option<Priority>) -> Result<Runtime> {
    let threads = std::thread::available_parallelism().map_or(2, usize::from).min(8);
    let on_start = move || priority.into_iter().for_each(threads::lower);
    Ok(Builder::new_multi_thread()
        .worker_threads(threads)
        .max_blocking_threads(64)
        .thread_name(name)
        .on_thread_start(on_start)
        .enable_all()
        .build()?)
}

/// `head_timeout` is also how long an idle connection is kept.
async fn serve_http(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    router: Router,
    head_timeout: Option<Duration>,
    switch: Option<LoopSwitch>,
) {
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(head_timeout);
    if head_timeout.is_some() {
        builder.max_buf_size(MAX_HEAD_BYTES);
        // A modem closes its half once it has sent the request, and still waits for the reply.
        builder.half_close(true);
    }
    let router = TowerToHyperService::new(router);
    let service = service_fn(move |mut request: Request<Incoming>| {
        if let Some(switch) = &switch {
            request.extensions_mut().insert(switch.clone());
        }
        router.call(request)
    });
    _ = builder.serve_connection(TokioIo::new(stream), service).await;
}

/// Calls `ready` with the listeners' addresses once they take connections, and stops at `stop`.
pub(crate) fn serve(
    config: Config,
    ready: impl FnOnce(&BTreeMap<String, String>),
    stop: impl Future<Output = ()>,
) -> Result<()> {
    let Claim::Ours(folder) = Folder::claim(&config.data_dir, Role::Server)? else {
        bail!("another server is already running on {}", config.data_dir.display());
    };
    let listeners = Listeners::bind(&config)?;
    let metrics = PrometheusBuilder::new().set_buckets(&COMMIT_BUCKETS)?.install_recorder()?;
    crate::health::describe_metrics();
    let trackers = event_loop("ingest", None)?;
    let (uploads, readers) =
        (event_loop("uploads", Some(Priority::BelowLive))?, event_loop("web", Some(Priority::BelowLive))?);
    let mut stop = std::pin::pin!(stop);
    // One poll installs the signal handlers, so that a signal during recovery waits for its end.
    if trackers.block_on(async { futures_util::future::poll_immediate(&mut stop).await }).is_some() {
        return Ok(());
    }
    let recovering =
        trackers.spawn(every(Duration::from_secs(5), || notify(NotifyState::ExtendTimeoutUsec(15_000_000))));
    let running = Node::open(config, folder, Role::Server)?;
    recovering.abort();

    let node = &running.node;
    let addresses = listeners
        .tcp
        .iter()
        .map(|(name, listener)| Ok((name.to_string(), listener.local_addr()?.to_string())))
        .collect::<Result<_>>()?;
    let addresses = node.listening.get_or_init(|| addresses);
    start_listeners(node, listeners, [&trackers, &uploads, &readers], &metrics)?;
    start_admin(node, &readers)?;
    trackers.spawn(every(Duration::from_secs(5), move || metrics.run_upkeep()));
    if let Some(limit) = sd_notify::watchdog_enabled() {
        // On the ingest loop, so that it falls silent if that does.
        let node = node.clone();
        trackers.spawn(every(limit / 6, move || {
            if node.is_making_progress() {
                notify(NotifyState::Watchdog);
            }
        }));
    }
    notify(NotifyState::Ready);
    ready(addresses);

    let outcome = trackers.block_on(async {
        tokio::select! {
            () = stop => Ok(()),
            error = until_restart_is_needed(node) => Err(error),
        }
    });
    notify(NotifyState::Stopping);
    tracing::info!("stopping");
    // Whatever is not acknowledged by now is sent again.
    readers.shutdown_background();
    [trackers, uploads].into_iter().for_each(|runtime| runtime.shutdown_timeout(Duration::from_secs(1)));
    drop(running);
    outcome
}

/// After most failed writes, RocksDB takes no other until it is opened again. A write that failed
/// may then turn out to be in its log, so all that is in memory has to be recovered with it.
async fn until_restart_is_needed(node: &Node) -> anyhow::Error {
    loop {
        tokio::time::sleep(Duration::from_secs(1)).await;
        if let Some(error) = node.needs_restart() {
            return anyhow::Error::new(error).context("stopping, in order to be started again");
        }
    }
}

fn notify(state: NotifyState<'_>) {
    _ = sd_notify::notify(&[state]);
}

async fn every(period: Duration, action: impl Fn()) {
    loop {
        action();
        tokio::time::sleep(period).await;
    }
}

fn start_listeners(
    node: &Arc<Node>,
    listeners: Listeners,
    [trackers, uploads, readers]: [&Runtime; 3],
    metrics: &PrometheusHandle,
) -> Result<()> {
    let timeout = Some(node.ingest.settings.message_timeout);
    for (name, listener) in listeners.tcp {
        let (runtime, share) = if name == "web" { (readers, Share::Readers) } else { (trackers, Share::Trackers) };
        let _entered = runtime.enter();
        let is_private = listener.local_addr()?.ip().to_canonical().is_loopback();
        let (listener, node) = (tokio::net::TcpListener::from_std(listener)?, node.clone());
        let uploads = uploads.handle().clone();
        if let Some(protocol) = protocol::OVER_TCP.into_iter().find(|protocol| protocol.source.name() == name) {
            runtime.spawn(threads::vital(async move {
                node.connections
                    .accept(listener, share, |stream| {
                        ingest::serve_tcp(node.ingest.clone(), protocol, stream, uploads.clone())
                    })
                    .await
            }));
            continue;
        }
        if name == "ingest" {
            let router = super::ingest_router(&node);
            let serve = move |stream| {
                let switch = LoopSwitch::default();
                switch.clone().drive(serve_http(stream, router.clone(), timeout, Some(switch)), uploads.clone())
            };
            runtime.spawn(threads::vital(async move { node.connections.accept(listener, share, serve).await }));
            continue;
        }
        let map = runtime.block_on(BaseMap::open(&node.config)).unwrap_or_else(|error| {
            tracing::error!("the map shows the built-in outline, because {error:#}");
            BaseMap::none()
        });
        let router = super::web_router(&node, node.config.web.require_token || !is_private, map, metrics.clone());
        let serve = move |stream| serve_http(stream, router.clone(), timeout, None);
        runtime.spawn(threads::vital(async move { node.connections.accept(listener, share, serve).await }));
    }
    if let Some(socket) = listeners.udp {
        let _entered = trackers.enter();
        let socket = tokio::net::UdpSocket::from_std(socket)?;
        trackers.spawn(threads::vital(ingest::serve_udp(node.ingest.clone(), socket, uploads.handle().clone())));
    }
    Ok(())
}

fn start_admin(node: &Arc<Node>, runtime: &Runtime) -> Result<()> {
    let (_entered, listener, router) = (runtime.enter(), node.folder.listen()?, super::admin_router(node));
    listener.set_nonblocking(true)?;
    let listener = tokio::net::UnixListener::from_std(listener)?;
    runtime.spawn(threads::vital(async move {
        let places = Arc::new(Semaphore::new(ADMIN_CONNECTIONS));
        while let Ok(place) = places.clone().acquire_owned().await {
            match listener.accept().await {
                Ok((stream, _)) => {
                    _ = tokio::spawn(serve_http(stream, router.clone(), None, None).map(|()| drop(place)))
                }
                Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
            }
        }
    }));
    Ok(())
}

/// Opens a node without listeners and answers one command's connection, as a server's admin socket would.
pub(crate) fn attend(
    config: Config,
    folder: Folder,
    role: Role,
    connection: UnixStream,
    opened: impl FnOnce(Result<()>),
) {
    let start = || {
        let runtime = event_loop("admin", None)?;
        let running = Node::open(config, folder, role)?;
        connection.set_nonblocking(true)?;
        let connection = runtime.block_on(async { tokio::net::UnixStream::from_std(connection) })?;
        Ok((runtime, running, connection))
    };
    match start() {
        Err(error) => opened(Err(error)),
        Ok((runtime, running, connection)) => {
            opened(Ok(()));
            runtime.block_on(serve_http(connection, super::admin_router(&running.node), None, None));
            drop(running);
            runtime.shutdown_background();
        }
    }
}
