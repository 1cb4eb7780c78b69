//! The receiver of a drill's alerts. It has an event loop to itself, so that its timings are its own.

use std::collections::HashMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use anyhow::Result;
use axum::routing::post;
use axum::{Json, Router};
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use parking_lot::Mutex;
use serde::Deserialize;

use crate::events::EventId;
use crate::fix::Millis;
use crate::os::threads;
use crate::report::events::EventKind;

pub(super) const CHANNEL: &str = "drill";

#[derive(Deserialize)]
pub(super) struct Alert {
    id: EventId,
    pub kind: EventKind,
    pub device: String,
    pub time: Millis,
    #[serde(skip, default = "Millis::now")]
    pub received: Millis,
}

#[derive(Deserialize)]
struct Message {
    events: Vec<Alert>,
    retracted: Vec<EventId>,
}

#[derive(Default)]
pub(super) struct Inbox {
    /// Less those that have been retracted.
    pub alerts: HashMap<EventId, Alert>,
    pub retractions: usize,
}

pub(super) struct Webhook {
    address: SocketAddr,
    pub(super) inbox: Arc<Mutex<Inbox>>,
}

impl Inbox {
    fn take(&mut self, message: Message) {
        for alert in message.events {
            self.alerts.entry(alert.id).or_insert(alert);
        }
        let retracted = message
            .retracted
            .iter()
            .filter_map(|id| self.alerts.remove(id));
        self.retractions += retracted.count();
    }
}

impl Webhook {
    /// It listens on loopback until the process ends.
    pub(super) fn start() -> Result<Self> {
        let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        listener.set_nonblocking(true)?;
        let webhook = Self {
            address: listener.local_addr()?,
            inbox: Arc::default(),
        };
        let inbox = webhook.inbox.clone();
        let router = Router::new().route(
            "/",
            post(async move |Json(message)| inbox.lock().take(message)),
        );
        threads::spawn("webhook", || threads::block_on(serve(listener, router)));
        Ok(webhook)
    }

    /// For the server's settings file.
    pub(super) fn settings(&self) -> String {
        format!("[notify.{CHANNEL}]\nurl = \"http://{}/\"\n", self.address)
    }
}

async fn serve(listener: std::net::TcpListener, router: Router) -> std::io::Result<()> {
    let listener = tokio::net::TcpListener::from_std(listener)?;
    loop {
        let (socket, _) = listener.accept().await?;
        let service = TowerToHyperService::new(router.clone());
        tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(socket), service));
    }
}
