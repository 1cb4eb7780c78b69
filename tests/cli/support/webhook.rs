//! A real HTTP server for alerts, which can be made to misbehave.

use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, Method, StatusCode};
use bytes::Bytes;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use serde_json::Value;

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Mood {
    #[default]
    Fine,
    /// It closes each connection at once.
    Down,
    /// It never answers.
    Slow,
    /// To a page that takes anything.
    Redirecting,
    Failing,
}

#[derive(Default)]
struct Log {
    mood: Mood,
    taken: Vec<(HeaderMap, Bytes)>,
}

pub(crate) struct Webhook {
    pub url: String,
    log: Arc<Mutex<Log>>,
    _runtime: tokio::runtime::Runtime,
}

async fn answer(
    log: Arc<Mutex<Log>>,
    method: Method,
    headers: HeaderMap,
    body: Bytes,
) -> StatusCode {
    let mood = log.lock().unwrap().mood;
    match mood {
        _ if method != Method::POST => StatusCode::OK,
        Mood::Fine => {
            log.lock().unwrap().taken.push((headers, body));
            StatusCode::NO_CONTENT
        }
        Mood::Slow => std::future::pending().await,
        Mood::Redirecting => StatusCode::FOUND,
        Mood::Down | Mood::Failing => StatusCode::INTERNAL_SERVER_ERROR,
    }
}

async fn serve(listener: TcpListener, log: Arc<Mutex<Log>>) {
    let listener = tokio::net::TcpListener::from_std(listener).unwrap();
    let shared = log.clone();
    let router = axum::Router::new().fallback(async move |method, headers, body| {
        let status = answer(shared, method, headers, body).await;
        (status, [("location", "/moved")], "")
    });
    while let Ok((socket, _)) = listener.accept().await {
        if log.lock().unwrap().mood != Mood::Down {
            let service = TowerToHyperService::new(router.clone());
            let mut connection = http1::Builder::new();
            tokio::spawn(
                connection
                    .keep_alive(false)
                    .serve_connection(TokioIo::new(socket), service),
            );
        }
    }
}

impl Webhook {
    pub(crate) fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let url = format!("http://{}/hook/s3cret", listener.local_addr().unwrap());
        let log = Arc::<Mutex<Log>>::default();
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
            .unwrap();
        runtime.spawn(serve(listener, log.clone()));
        Self {
            url,
            log,
            _runtime: runtime,
        }
    }

    /// For the settings.
    pub(crate) fn as_channel(&self, name: &str) -> String {
        format!("notify.{name}.url = '{}'\n", self.url)
    }

    pub(crate) fn set_mood(&self, mood: Mood) {
        self.log.lock().unwrap().mood = mood;
    }

    pub(crate) fn requests(&self) -> Vec<(HeaderMap, Bytes)> {
        self.log.lock().unwrap().taken.clone()
    }

    /// The `events` or the `retracted` of all the messages that it has taken.
    pub(crate) fn all(&self, key: &str) -> Vec<Value> {
        let own = |(_, body): (_, Bytes)| {
            serde_json::from_slice::<Value>(&body).unwrap()[key]
                .as_array()
                .unwrap()
                .clone()
        };
        self.requests().into_iter().flat_map(own).collect()
    }
}
