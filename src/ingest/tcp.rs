//! The one connection loop that serves every tracker protocol: read, decode, commit, reply.

use std::future::poll_fn;
use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::runtime::Handle;
use tokio::time::{Instant, sleep_until};

use super::large_messages::Place;
use super::{Ingest, SubmitOptions, count_protocol_error, count_refusal};
use crate::fix::{LaneId, Millis};
use crate::fleet::Sender;
use crate::protocol::{Decoder, Protocol, Resending, Session, Step};

/// More than the largest packet that most trackers send.
const READ_BYTES: usize = 2048;
const LAST_READS: Duration = Duration::from_secs(2);

/// Runs on the live event loop, and lends the connection to `backfill_loop` while it uploads a buffer.
pub(crate) async fn serve_tcp(
    ingest: Arc<Ingest>,
    protocol: &'static Protocol,
    decoder: Box<dyn Decoder>,
    stream: TcpStream,
    backfill_loop: Handle,
) {
    let deadline = Instant::now() + ingest.settings.message_timeout;
    let conversation = Conversation {
        ingest,
        protocol,
        decoder,
        session: Session::default(),
        input: Vec::new(),
        place: Place::default(),
        deadline,
        closed: None,
        lane: LaneId::Live,
    };
    let mut next = stream
        .into_std()
        .ok()
        .map(|stream| (Box::new(conversation), stream));
    while let Some((conversation, stream)) = next {
        next = match conversation.lane {
            // Boxed, so that this task does not hold the room for it while the other loop has it.
            LaneId::Live => Box::pin(conversation.continue_here(stream)).await,
            LaneId::Backfill => backfill_loop
                .spawn(conversation.continue_here(stream))
                .await
                .ok()
                .flatten(),
        };
    }
}

enum End {
    /// Closing without an ack tells the device to keep its fixes.
    NoRoom,
    Closed,
    Fault(&'static str),
}

impl From<io::Error> for End {
    fn from(_: io::Error) -> Self {
        Self::Closed
    }
}

struct Conversation {
    ingest: Arc<Ingest>,
    protocol: &'static Protocol,
    decoder: Box<dyn Decoder>,
    /// That of its last fixes.
    lane: LaneId,
    session: Session,
    input: Vec<u8>,
    place: Place,
    /// It moves only with whole messages, so a trickle of bytes cannot hold a connection open.
    deadline: Instant,
    /// Until when to go on reading, having closed the connection for lack of room.
    closed: Option<Instant>,
}

impl Conversation {
    /// Returns itself and its socket if it belongs on the other event loop.
    async fn continue_here(
        mut self: Box<Self>,
        stream: std::net::TcpStream,
    ) -> Option<(Box<Self>, std::net::TcpStream)> {
        let mut stream = TcpStream::from_std(stream).ok()?;
        match self.run(&mut stream).await {
            Ok(()) => return Some((self, stream.into_std().ok()?)),
            Err(End::Fault(cause)) => {
                count_protocol_error(self.protocol);
                tracing::debug!(protocol = self.protocol.name, device = ?self.session.device, cause, "closing a connection");
            }
            Err(End::NoRoom | End::Closed) => {}
        }
        None
    }

    /// Succeeds when the device changes lanes.
    async fn run(&mut self, stream: &mut TcpStream) -> Result<(), End> {
        let lane = self.lane;
        // Moving a timer on costs less than making one for each read.
        let mut timeout = pin!(sleep_until(self.deadline));
        while self.lane == lane {
            let between_messages = self.input.is_empty();
            timeout.as_mut().reset(self.closed.unwrap_or(self.deadline));
            let read = tokio::select! {
                biased;
                read = self.read(stream) => read?,
                () = &mut timeout => return Err(End::Fault("it timed out")),
            };
            if read == 0 {
                if let Some(device) = self.ingest.device_of(&self.session) {
                    device.note_hang_up();
                }
                return Err(End::Closed);
            }
            let (consumed, heard, end) = self.decode();
            self.finish_messages(stream, heard).await?;
            end?;
            let settings = &self.ingest.settings;
            if self.session.device.is_some() && (consumed > 0 || between_messages) {
                self.deadline = Instant::now()
                    + if self.input.is_empty() {
                        settings.idle_timeout
                    } else {
                        settings.message_timeout
                    };
            }
            // A tracker that sends without waiting for acks may never leave the input empty.
            if consumed > 0 && self.place.is_held() {
                self.place = Place::default();
                self.input.shrink_to_fit();
            }
        }
        Ok(())
    }

    async fn read(&mut self, stream: &mut TcpStream) -> Result<usize, End> {
        self.place.make_room(self.input.len(), self.lane).await;
        let read = async {
            poll_fn(|context| stream.poll_read_ready(context)).await?;
            self.input.reserve(READ_BYTES);
            stream.read_buf(&mut self.input).await
        };
        tokio::select! {
            biased;
            read = read => Ok(read?),
            // Boxed, so that a connection with no large message has no room for the timer.
            () = async { Box::pin(self.place.until_forfeited()).await }, if self.place.is_held() => {
                Err(End::Fault("it stalled in a large message"))
            }
        }
    }

    /// Decodes every whole message in the input. Returns their length, whether any was sound, and
    /// whether the conversation goes on once they are answered.
    fn decode(&mut self) -> (usize, bool, Result<(), End>) {
        let mut consumed = 0;
        let mut heard = false;
        self.session.now = Millis::now();
        loop {
            let replies_before = self.session.reply.len();
            match self
                .decoder
                .decode(&self.input[consumed..], &mut self.session)
            {
                Step::Consumed(len) => (consumed, heard) = (consumed + len, true),
                Step::Corrupt(len) => {
                    consumed += len;
                    count_protocol_error(self.protocol);
                }
                Step::Login {
                    len,
                    device,
                    refusal,
                } => {
                    consumed += len;
                    if let Err(end) = self.admit(&device) {
                        self.session.reply.truncate(replies_before);
                        self.session.reply.extend(refusal);
                        return (consumed, heard, Err(end));
                    }
                    self.session.device = Some(device);
                    heard = true;
                }
                Step::Close(cause) => return (consumed, heard, Err(End::Fault(cause))),
                Step::NeedMore => {
                    self.input.drain(..consumed);
                    // A connection that is idle, or waiting for its turn to commit, holds no buffer.
                    if self.input.is_empty() {
                        self.input = Vec::new();
                    }
                    return (consumed, heard, Ok(()));
                }
            }
        }
    }

    fn admit(&self, device: &str) -> Result<(), End> {
        let device = self
            .ingest
            .fleet
            .register
            .admit(device, Sender::Network)
            .map_err(|_| {
                count_refusal("unknown_device");
                End::NoRoom
            })?;
        // A device that never resends must be made to buffer, which it does until its login is acked.
        if self.protocol.resending == Resending::Never
            && !self.ingest.room().takes_anything_from(device.is_held)
        {
            count_refusal("login_withheld");
            return Err(End::NoRoom);
        }
        Ok(())
    }

    async fn finish_messages(&mut self, stream: &mut TcpStream, heard: bool) -> Result<(), End> {
        let mut over_limit = false;
        if !self.session.parcel.is_empty() {
            let options = SubmitOptions {
                past_limits: self.protocol.resending == Resending::Never,
                ..SubmitOptions::network(self.session.now)
            };
            let accepted = self
                .ingest
                .submit(std::mem::take(&mut self.session.parcel), options)
                .await;
            let accepted = accepted
                .ok()
                .filter(|accepted| accepted.denied.is_empty())
                .ok_or(End::NoRoom)?;
            self.lane = accepted.lane();
            accepted.pace(self.protocol.resending).await;
            over_limit = accepted.over_limit;
        } else if heard {
            self.ingest.note_contact(&self.session);
        }
        if self.closed.is_none() {
            stream.write_all(&self.session.reply).await?;
            if over_limit {
                // Only our half is closed: what is already on its way would be lost if it went unread.
                self.closed = Some(Instant::now() + LAST_READS);
                stream.shutdown().await?;
            }
        }
        self.session.reply.clear();
        Ok(())
    }
}
