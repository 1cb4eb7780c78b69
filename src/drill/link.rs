//! A simulated device's way to the server, in each protocol. It sends once and waits for the ack.

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpStream, UdpSocket};
use tokio::sync::oneshot;

use crate::client::{self, Client};
use crate::fix::{Degrees, Millis, Point};
use crate::protocol::teltonika::Sensors;
use crate::protocol::{gt06, osmand, teltonika, wialon};

/// Devices that share one UDP socket, each under a channel number of its own.
pub(super) const DEVICES_PER_RELAY: usize = 256;

type Waiter = Option<(u8, oneshot::Sender<()>)>;

pub(super) struct Relay {
    socket: UdpSocket,
    /// For each channel, the packet that it waits for.
    waiting: Mutex<Vec<Waiter>>,
}

impl Relay {
    pub(super) async fn open(server: SocketAddr) -> Result<Arc<Self>> {
        let socket = UdpSocket::bind((server.ip(), 0)).await?;
        socket.connect(server).await?;
        let relay = Arc::new(Self {
            socket,
            waiting: Mutex::new((0..DEVICES_PER_RELAY).map(|_| None).collect()),
        });
        tokio::spawn(relay.clone().receive());
        Ok(relay)
    }

    async fn receive(self: Arc<Self>) {
        let mut ack = [0; 7];
        loop {
            if self.socket.recv(&mut ack).await.is_ok()
                && let Some((_, acked)) = self.waiting.lock()[usize::from(ack[3])]
                    .take_if(|(packet, _)| *packet == ack[5])
            {
                _ = acked.send(());
            }
        }
    }
}

pub(super) enum Link {
    Teltonika(SocketAddr, Option<TcpStream>),
    TeltonikaUdp {
        relay: Arc<Relay>,
        channel: u8,
        packet: u8,
    },
    Gt06(SocketAddr, Option<TcpStream>),
    Wialon(SocketAddr, Option<TcpStream>),
    OsmAnd(SocketAddr, Option<Client>),
}

async fn connect(server: SocketAddr) -> Result<TcpStream> {
    let stream = TcpStream::connect(server).await?;
    stream.set_nodelay(true)?;
    Ok(stream)
}

/// `ack` is how the reply must begin, and `len` how long it is.
async fn exchange(
    stream: &mut TcpStream,
    message: &[u8],
    (ack, len): (&[u8], usize),
) -> Result<()> {
    let mut reply = [0; 16];
    stream.write_all(message).await?;
    stream.read_exact(&mut reply[..len]).await?;
    ensure!(
        reply.starts_with(ack),
        "the server answered {}",
        hex::encode(&reply[..len])
    );
    Ok(())
}

/// The connection is put back only after a good exchange, so a failure or a timeout closes it.
async fn over_tcp(
    server: SocketAddr,
    kept: &mut Option<TcpStream>,
    login: impl Fn() -> Vec<u8>,
    accepted: (&[u8], usize),
    message: &[u8],
    ack: (&[u8], usize),
) -> Result<()> {
    let mut stream = match kept.take() {
        Some(stream) => stream,
        None => {
            let mut stream = connect(server).await?;
            exchange(&mut stream, &login(), accepted).await?;
            stream
        }
    };
    exchange(&mut stream, message, ack).await?;
    *kept = Some(stream);
    Ok(())
}

impl Link {
    /// Rounds a fix to what the protocol can carry.
    pub(super) fn fit(&self, mut point: Point) -> Point {
        if let Self::Gt06(..) = self {
            let coarse = |degrees: Degrees| Degrees(degrees.0 / 100 * 100);
            point.time = Millis::new(point.time.get() / 1000 * 1000);
            point.lat = coarse(point.lat);
            point.lon = coarse(point.lon);
        }
        point
    }

    /// Only Teltonika takes more than one fix at a time.
    pub(super) async fn send(&mut self, id: &str, fixes: &[(Point, Sensors)]) -> Result<()> {
        let point = &fixes.first().context("there is nothing to send")?.0;
        match self {
            Self::Teltonika(..) | Self::TeltonikaUdp { .. } => {
                self.send_records(id, &teltonika::encode_records(fixes))
                    .await
            }
            Self::Gt06(server, kept) => {
                over_tcp(
                    *server,
                    kept,
                    || gt06::encode_login(id),
                    (b"xx\x05\x01", 10),
                    &gt06::encode_location(point),
                    (b"xx\x05\x12", 10),
                )
                .await
            }
            Self::Wialon(server, kept) => {
                over_tcp(
                    *server,
                    kept,
                    || wialon::encode_login(id),
                    (b"#AL#1\r\n", 7),
                    &wialon::encode_short_data(point),
                    (b"#ASD#1\r\n", 8),
                )
                .await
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
                over_tcp(
                    *server,
                    kept,
                    || teltonika::encode_login(id),
                    (&[1], 1),
                    &teltonika::encode_frame(records),
                    (&[0, 0, 0, records[1]], 4),
                )
                .await
            }
            Self::TeltonikaUdp {
                relay,
                channel,
                packet,
            } => {
                let (acked, ack) = oneshot::channel();
                *packet = packet.wrapping_add(1);
                relay.waiting.lock()[usize::from(*channel)] = Some((*packet, acked));
                relay
                    .socket
                    .send(&teltonika::encode_datagram(
                        (*channel).into(),
                        *packet,
                        id,
                        records,
                    ))
                    .await?;
                Ok(ack.await?)
            }
            _ => anyhow::bail!("only Teltonika has record arrays"),
        }
    }
}
