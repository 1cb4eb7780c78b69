//! The one connection loop that serves every tracker protocol: read, decode, commit, reply.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::runtime::Handle;
use tokio::time::{Instant, sleep_until};

use super::conversation::{Conversation, End};
use super::large_messages::Place;
use super::{Accepted, Ingest, Peer, SubmitOptions};
use crate::fix::LaneId;
use crate::protocol::{Decoder, Flaw, Parts, Protocol, Resending};
use crate::queue::LetterId;

/// More than the largest packet that most trackers send.
const READ_BYTES: usize = 2048;
const LAST_READS: Duration = Duration::from_secs(2);

/// Runs on the live event loop, and lends the connection to `backfill_loop` while it uploads a buffer.
pub(crate) async fn serve_tcp(
    ingest: Arc<Ingest>,
    protocol: &'static Protocol,
    decoder: Box<dyn Decoder>,
    stream: TcpStream,
    peer: Peer,
    backfill_loop: Handle,
) {
    let connection = Connection {
        deadline: Instant::now() + ingest.settings.message_timeout,
        conversation: Conversation::new(ingest, protocol, decoder, peer),
        place: Place::default(),
        closed: None,
        unfinished_letter: None,
        lane: LaneId::Live,
    };
    let mut next = stream
        .into_std()
        .ok()
        .map(|stream| (Box::new(connection), stream));
    while let Some((connection, stream)) = next {
        next = match connection.lane {
            // Boxed, so that this task does not hold the room for it while the other loop has it.
            LaneId::Live => Box::pin(connection.continue_here(stream)).await,
            LaneId::Backfill => backfill_loop
                .spawn(connection.continue_here(stream))
                .await
                .ok()
                .flatten(),
        };
    }
}

struct Connection {
    conversation: Conversation,
    /// That of its last fixes.
    lane: LaneId,
    place: Place,
    /// It moves only with whole messages, so a trickle of bytes cannot hold a connection open.
    deadline: Instant,
    /// Until when to go on reading, having closed the connection for lack of room.
    closed: Option<Instant>,
    /// It keeps the parts of a message until the last has come.
    unfinished_letter: Option<LetterId>,
}

impl Connection {
    /// Returns itself and its socket if it belongs on the other event loop.
    async fn continue_here(
        mut self: Box<Self>,
        stream: std::net::TcpStream,
    ) -> Option<(Box<Self>, std::net::TcpStream)> {
        let mut stream = TcpStream::from_std(stream).ok()?;
        let Err(end) = self.run(&mut stream).await else {
            return Some((self, stream.into_std().ok()?));
        };
        self.conversation.finish(&end);
        if self.conversation.session.has_something_to_commit() {
            _ = self.commit().await;
        }
        None
    }

    /// Succeeds when the device changes lanes.
    async fn run(&mut self, stream: &mut TcpStream) -> Result<(), End> {
        let lane = self.lane;
        // Moving a timer on costs less than making one for each read.
        let mut timeout = pin!(sleep_until(self.deadline));
        while self.lane == lane {
            let between_messages = !self.conversation.is_in_a_message();
            timeout.as_mut().reset(self.closed.unwrap_or(self.deadline));
            let read = tokio::select! {
                biased;
                read = self.read(stream) => read?,
                () = &mut timeout => return Err(End::TimedOut),
            };
            let conversation = &self.conversation;
            if read == 0 {
                if let Some(device) = conversation.ingest.device_of(&conversation.session) {
                    device.note_hang_up();
                }
                return Err(End::Closed);
            }
            let consumed = self.answer_input(stream, read).await?;
            if consumed > 0 || between_messages {
                self.move_deadline();
            }
            // A tracker that sends without waiting for acks may never leave the input empty.
            if consumed > 0 && self.place.is_held() {
                self.place = Place::default();
                self.conversation.input.shrink_to_fit();
            }
        }
        Ok(())
    }

    /// Returns the length of the whole messages in it, of which the last `fresh` bytes are new.
    async fn answer_input(
        &mut self,
        stream: &mut TcpStream,
        mut fresh: usize,
    ) -> Result<usize, End> {
        let mut consumed = 0;
        loop {
            let progress = self.conversation.decode(std::mem::take(&mut fresh));
            consumed += progress.consumed;
            match self.finish_messages(stream, progress.is_heard).await {
                // A tracker that has hung up will not send the rest again.
                Err(End::Closed) if progress.may_have_more => {
                    self.conversation.session.reply.clear()
                }
                finished => finished?,
            }
            progress.end.map_or(Ok(()), Err)?;
            if !progress.may_have_more {
                return Ok(consumed);
            }
        }
    }

    /// That for the login never moves.
    fn move_deadline(&mut self) {
        let conversation = &self.conversation;
        let settings = &conversation.ingest.settings;
        let patience = match conversation.is_in_a_message() {
            true => settings.message_timeout,
            false => settings.idle_timeout,
        };
        if conversation.session.device.is_some() {
            self.deadline = Instant::now() + patience;
        }
    }

    async fn read(&mut self, stream: &mut TcpStream) -> Result<usize, End> {
        let input = &mut self.conversation.input;
        self.place.make_room(input.len(), self.lane).await;
        let read = async {
            poll_fn(|context| stream.poll_read_ready(context)).await?;
            input.reserve(READ_BYTES);
            stream.read_buf(input).await
        };
        tokio::select! {
            biased;
            read = read => Ok(read?),
            // Boxed, so that a connection with no large message has no room for the timer.
            () = async { Box::pin(self.place.until_forfeited()).await }, if self.place.is_held() => {
                Err(End::Flawed(Flaw::Other("it stalled in a large message")))
            }
        }
    }

    async fn commit(&mut self) -> Result<Accepted, End> {
        let conversation = &mut self.conversation;
        let session = &mut conversation.session;
        let mut options = SubmitOptions {
            past_limits: matches!(conversation.protocol.resending, Resending::Never(_)),
            ..SubmitOptions::network(session.now)
        };
        if let Some(parts) = session.parts.take() {
            options
                .retired_letters
                .extend(self.unfinished_letter.take());
            if let Parts::SoFar(letter) = parts {
                options.unfinished = Some(letter.into());
            }
        }
        let parcel = std::mem::take(&mut session.parcel);
        let ingest = &conversation.ingest;
        match ingest.submit(parcel, options).await {
            Ok(accepted) if accepted.denied.is_empty() => {
                self.unfinished_letter = self.unfinished_letter.or(accepted.unfinished_letter);
                Ok(accepted)
            }
            Ok(_) => Err(End::Refused),
            Err(refusal) => {
                ingest.note_refusal(session.device.as_deref(), &refusal);
                Err(End::Refused)
            }
        }
    }

    async fn finish_messages(&mut self, stream: &mut TcpStream, is_heard: bool) -> Result<(), End> {
        let conversation = &self.conversation;
        if is_heard && conversation.session.parcel.is_empty() {
            conversation.ingest.note_contact(&conversation.session);
        }
        let mut over_limit = false;
        if self.conversation.session.has_something_to_commit() {
            let accepted = self.commit().await?;
            self.lane = accepted.lane();
            accepted.pace(self.conversation.protocol.resending).await;
            over_limit = accepted.over_limit;
        }
        self.conversation.save_memory();
        let reply = &mut self.conversation.session.reply;
        if self.closed.is_none() {
            stream.write_all(reply).await?;
            if over_limit {
                // Only our half is closed: what is already on its way would be lost if it went unread.
                self.closed = Some(Instant::now() + LAST_READS);
                stream.shutdown().await?;
            }
        }
        reply.clear();
        Ok(())
    }
}
