//! A simulated device's way to the server, in each protocol over TCP. It sends once and waits for the ack.

use std::net::SocketAddr;

use anyhow::{Context, Result, ensure};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::Target;
use crate::client::{self, Client};
use crate::fix::{Degrees, Millis, Point};
use crate::protocol::teltonika::Sensors;
use crate::protocol::{self, Exchange, Simulator, osmand, teltonika};

pub(super) enum Link {
    Teltonika(SocketAddr, Option<TcpStream>),
    /// Any other protocol over TCP, with a fix in each message.
    Simulated(&'static Simulator, SocketAddr, Option<TcpStream>),
    OsmAnd(SocketAddr, Option<Client>),
}

async fn connect(server: SocketAddr) -> Result<TcpStream> {
    let stream = TcpStream::connect(server).await?;
    stream.set_nodelay(true)?;
    Ok(stream)
}

/// Sends all the messages at once, as a device does with its buffer, and waits for all the replies.
async fn exchange(stream: &mut TcpStream, exchanges: &[Exchange]) -> Result<()> {
    /// A reply may end in the server's time.
    const COMPARED_BYTES: usize = 24;
    let messages: Vec<_> = exchanges.iter().map(|one| &one.message[..]).collect();
    stream.write_all(&messages.concat()).await?;
    let mut replies = vec![0; exchanges.iter().map(|one| one.reply.len()).sum()];
    stream.read_exact(&mut replies).await?;
    let mut rest = &replies[..];
    for Exchange { reply, .. } in exchanges {
        let start = &reply[..reply.len().min(COMPARED_BYTES)];
        ensure!(
            rest.starts_with(start),
            "the server answered {}",
            hex::encode(rest)
        );
        rest = &rest[reply.len()..];
    }
    Ok(())
}

/// The connection is put back only after a good exchange, so a failure or a timeout closes it.
async fn over_tcp(
    server: SocketAddr,
    kept: &mut Option<TcpStream>,
    login: impl FnOnce() -> Option<Exchange>,
    reports: &[Exchange],
) -> Result<()> {
    let mut stream = match kept.take() {
        Some(stream) => stream,
        None => {
            let mut stream = connect(server).await?;
            exchange(&mut stream, login().as_slice()).await?;
            stream
        }
    };
    exchange(&mut stream, reports).await?;
    *kept = Some(stream);
    Ok(())
}

/// The trackers' protocols other than Teltonika that a server listens for.
pub(super) struct OtherProtocols(Vec<(&'static Simulator, SocketAddr)>);

impl OtherProtocols {
    pub(super) fn of(target: &Target) -> Self {
        let others = protocol::listeners()
            .filter(|(protocol, _)| protocol.source != teltonika::PROTOCOL.source);
        let listening = others.filter_map(|(protocol, listener)| {
            Some((&listener.simulator, target.address(protocol.name).ok()?))
        });
        Self(listening.collect())
    }

    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    /// None past the last of them.
    pub(super) fn link(&self, index: usize) -> Option<Link> {
        let (simulator, server) = self.0.get(index)?;
        Some(Link::Simulated(simulator, *server, None))
    }
}

impl Link {
    /// Rounds a fix to what every protocol can carry.
    pub(super) fn fit(&self, mut point: Point) -> Point {
        if let Self::Simulated(..) = self {
            let coarse = |degrees: Degrees| Degrees(degrees.0 / 100 * 100);
            point.time = Millis::new(point.time.get() / 1000 * 1000);
            point.lat = coarse(point.lat);
            point.lon = coarse(point.lon);
        }
        point
    }

    /// A phone takes only one fix at a time.
    pub(super) async fn send(&mut self, id: &str, fixes: &[(Point, Sensors)]) -> Result<()> {
        let point = &fixes.first().context("there is nothing to send")?.0;
        match self {
            Self::Teltonika(..) => {
                self.send_records(id, &teltonika::encode_records(fixes))
                    .await
            }
            Self::Simulated(simulator, server, kept) => {
                let reports = fixes.iter().map(|(point, _)| (simulator.report)(id, point));
                let login = || simulator.login.map(|login| login(id));
                over_tcp(*server, kept, login, &reports.collect::<Vec<_>>()).await
            }
            Self::OsmAnd(server, kept) => {
                let mut phone = match kept.take() {
                    Some(phone) => phone,
                    None => Client::over(connect(*server).await?).await?,
                };
                client::whole(
                    phone
                        .get(&format!("/?{}", osmand::encode_query(id, point)))
                        .await?,
                )
                .await?;
                *kept = Some(phone);
                Ok(())
            }
        }
    }

    pub(super) async fn send_records(&mut self, id: &str, records: &[u8]) -> Result<()> {
        match self {
            Self::Teltonika(server, kept) => {
                let login = || Some(teltonika::simulate_login(id));
                over_tcp(
                    *server,
                    kept,
                    login,
                    &[teltonika::simulate_records(records)],
                )
                .await
            }
            _ => anyhow::bail!("only Teltonika has record arrays"),
        }
    }
}
