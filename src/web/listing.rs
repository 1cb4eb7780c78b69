//! `{"<name>": [...]}`, made a chunk at a time as the reader takes it, so that a large fleet costs
//! each reader little memory.

use std::convert::Infallible;
use std::ops::ControlFlow;
use std::sync::Arc;

use axum::body::Body;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use serde::Serialize;
use tokio::sync::Semaphore;

use crate::fleet::{Device, Fleet, Moment};

const CHUNK_BYTES: usize = 32 << 10;
/// Whether or not they are listed.
const DEVICES_PER_CHUNK: usize = 2048;

/// However many long lists are being made, together they get one stream's share of the event loop.
static TURN: Semaphore = Semaphore::const_new(1);

/// `fill` passes on the next items until it is told to stop, and says whether it ran out.
fn in_chunks(
    name: &'static str,
    mut fill: impl FnMut(&mut dyn FnMut(&[u8]) -> ControlFlow<()>) -> bool + Send + 'static,
) -> Response {
    let mut has_items = false;
    let mut fill_chunk = move |chunk: &mut Vec<u8>| {
        let is_finished = fill(&mut |item| {
            if std::mem::replace(&mut has_items, true) {
                chunk.push(b',');
            }
            chunk.extend_from_slice(item);
            match chunk.len() < CHUNK_BYTES {
                true => ControlFlow::Continue(()),
                false => ControlFlow::Break(()),
            }
        });
        if is_finished {
            chunk.extend_from_slice(b"]}");
        }
        is_finished
    };
    // The first chunk, which is all of most lists, waits for no turn.
    let mut first = format!("{{\"{name}\":[").into_bytes();
    let unfinished = (!fill_chunk(&mut first)).then_some(fill_chunk);
    let rest = stream::unfold(unfinished, async |unfinished| {
        let mut fill_chunk = unfinished?;
        let _turn = TURN.acquire().await;
        // A plain yield would not do: the connection polls its body again at once.
        _ = tokio::spawn(tokio::task::yield_now()).await;
        let mut chunk = Vec::new();
        let unfinished = (!fill_chunk(&mut chunk)).then_some(fill_chunk);
        Some((chunk, unfinished))
    });
    let chunks = stream::iter([first]).chain(rest);
    let body = Body::from_stream(chunks.map(Ok::<_, Infallible>));
    ([(header::CONTENT_TYPE, "application/json")], body).into_response()
}

pub(super) fn json_list(
    name: &'static str,
    mut items: impl Iterator<Item: Serialize> + Send + 'static,
) -> Response {
    in_chunks(name, move |add| {
        let flow = items.try_for_each(|item| add(&serde_json::to_vec(&item).expect("plain data")));
        flow.is_continue()
    })
}

/// `write` says whether it has written the device.
pub(super) fn device_list(
    fleet: Arc<Fleet>,
    name: &'static str,
    mut write: impl FnMut(&Device, &Moment, &mut Vec<u8>) -> bool + Send + 'static,
) -> Response {
    let mut last_visited: Option<Arc<str>> = None;
    in_chunks(name, move |add| {
        let moment = fleet.moment();
        let mut item = Vec::new();
        let mut flow = ControlFlow::Continue(());
        let mut visited = 0;
        fleet.register.walk_after(last_visited.take(), |device| {
            item.clear();
            if write(device, &moment, &mut item) {
                flow = add(&item);
            }
            visited += 1;
            if flow.is_break() || visited == DEVICES_PER_CHUNK {
                last_visited = Some(device.id.clone());
                flow = ControlFlow::Break(());
            }
            flow
        });
        flow.is_continue()
    })
}
