//! Where commands connect: to a running server, or to a node that is opened for one of them.

use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use axum::Router;
use tokio::net::UnixListener;
use tokio::runtime::Runtime;
use tokio::sync::Semaphore;

use super::event_loops::event_loop;
use super::http::serve_http;
use crate::config::Config;
use crate::node::folder::Folder;
use crate::node::{Node, Role};
use crate::os::threads;
use crate::web;

/// They come out of the files that are kept back for storage. Any more wait in the listen queue.
const CONNECTIONS: usize = 64;

pub(super) fn start(node: &Arc<Node>, runtime: &Runtime) -> Result<()> {
    let _entered = runtime.enter();
    let listener = node.folder.listen()?;
    listener.set_nonblocking(true)?;
    let listener = UnixListener::from_std(listener)?;
    runtime.spawn(threads::vital(accept(listener, web::admin_router(node))));
    Ok(())
}

async fn accept(listener: UnixListener, router: Router) {
    let places = Arc::new(Semaphore::new(CONNECTIONS));
    while let Ok(place) = places.clone().acquire_owned().await {
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        let connection = serve_http(stream, router.clone(), None, None, None);
        tokio::spawn(async move {
            connection.await;
            drop(place);
        });
    }
}

/// Opens a node without listeners and answers one command's connection, as a server's admin socket would.
pub(crate) fn serve_one_command(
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
        let connection =
            runtime.block_on(async { tokio::net::UnixStream::from_std(connection) })?;
        Ok((runtime, running, connection))
    };
    match start() {
        Err(error) => opened(Err(error)),
        Ok((runtime, running, connection)) => {
            opened(Ok(()));
            runtime.block_on(serve_http(
                connection,
                web::admin_router(&running.node),
                None,
                None,
                None,
            ));
            drop(running);
            runtime.shutdown_background();
        }
    }
}
