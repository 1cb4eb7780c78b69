//! GT06 and its Concox dialects.

mod gps_block;
mod state;

use std::collections::VecDeque;

use crc::{CRC_16_IBM_SDLC, Crc};

use super::bytes::{is_bcd, utc_parts};
use super::{
    BuffersWhen, Decoder, Exchange, Flaw, Listener, Protocol, Resending, Session, Simulator, Step,
};
use crate::fix::{Key, Point, Source, Value};
use gps_block::{Found, GpsBlock, encode_block, find_position_module};
use state::{STATUS_IGNITION, read_alarm, read_alarm_with_fence, read_cell_alarm, read_tail};

pub(crate) const PROTOCOL: Protocol = Protocol {
    name: "gt06",
    title: "GT06",
    source: Source(3),
    listener: Some(Listener {
        default_port: 5023,
        is_on_unless_named: true,
        new_decoder: |_| Box::<Gt06>::default(),
        datagrams: None,
        simulator: Simulator {
            login: Some(simulate_login),
            report: |_, point| simulate(LOCATION, &encode_block(point)),
        },
    }),
    resending: Resending::Never(BuffersWhen::LoginIsUnanswered),
    may_send_local_time: true,
    is_text: false,
    decode_letter: |frame, _, session| _ = Gt06::default().decode(frame, session),
};

static CRC_ITU: Crc<u16> = Crc::<u16>::new(&CRC_16_IBM_SDLC);
const MAX_FRAME_BYTES: usize = 4096;
const MAX_FRAMES_BEFORE_LOGIN: usize = 8;
/// Less content than this has no room for a time and two coordinates.
const LEAST_POSITION_BYTES: usize = 12;
const STOP: [u8; 2] = *b"\r\n";

const LOGIN: u8 = 0x01;
const LOCATION: u8 = 0x12;
const LOCATION_WITH_TAIL: u8 = 0x22;
const LOCATION_4G: u8 = 0xa0;
const ALARMS: [u8; 2] = [0x16, 0x26];
const ALARM_WITH_FENCE: u8 = 0x27;
const ALARM_4G: u8 = 0xa4;
const ALARM_WITHOUT_POSITION: u8 = 0x19;
const HEARTBEATS: [u8; 2] = [0x13, 0x23];
const TIME_REQUEST: u8 = 0x8a;
/// Information, answers to commands, cells and serial data. They expect no reply.
const CHATTER: [u8; 6] = [0x94, 0x15, 0x21, 0x18, 0x28, 0x9b];

#[derive(Default)]
struct Gt06 {
    /// Frames that came before the login, and wait for it.
    early: VecDeque<Vec<u8>>,
}

/// One whose length, checksum and stop bytes are right.
struct Frame<'a> {
    whole: &'a [u8],
    /// It begins with `79 79`.
    is_long: bool,
    kind: u8,
    content: &'a [u8],
    serial: &'a [u8],
}

impl Decoder for Gt06 {
    fn decode(&mut self, input: &[u8], session: &mut Session) -> Step {
        if session.device.is_some()
            && let Some(early) = self.early.pop_front()
            && let Ok(frame) = Frame::cut(&early, session)
        {
            frame.read(session);
            return Step::Consumed(0);
        }
        let frame = match Frame::cut(input, session) {
            Ok(frame) => frame,
            Err(step) => return step,
        };
        let len = frame.whole.len();
        if frame.kind == LOGIN {
            let Some(device) = frame.imei() else {
                return Step::close("the login is too short");
            };
            session.reply.extend(frame.ack());
            let refusal = Vec::new();
            Step::Login {
                len,
                device,
                refusal,
            }
        } else if session.device.is_some() {
            frame.read(session);
            Step::Consumed(len)
        } else if self.early.len() < MAX_FRAMES_BEFORE_LOGIN {
            self.early.push_back(frame.whole.to_vec());
            Step::Passed(len)
        } else {
            Step::Close(Flaw::NoLogin)
        }
    }
}

impl<'a> Frame<'a> {
    /// Fails with what to do instead.
    fn cut(input: &'a [u8], session: &mut Session) -> Result<Self, Step> {
        let to_next_start =
            || 1 + memchr::memchr2(0x78, 0x79, &input[1..]).unwrap_or(input.len() - 1);
        let misframed = || {
            let flaw = Flaw::Other("a frame's length or stop bytes are wrong");
            Step::Corrupt(to_next_start(), flaw)
        };
        let (header_len, len) = match *input {
            [0x78, 0x78, len, ..] => (3, usize::from(len)),
            [0x79, 0x79, high, low, ..] => (4, usize::from(u16::from_be_bytes([high, low]))),
            [] | [0x78 | 0x79] | [0x78, 0x78] | [0x79, 0x79, ..] => return Err(Step::NeedMore),
            _ => return Err(Step::skip_junk(to_next_start(), session)),
        };
        if !(5..=MAX_FRAME_BYTES).contains(&len) {
            return Err(misframed());
        }
        let whole = input.get(..header_len + len + 2).ok_or(Step::NeedMore)?;
        let (checked, trailer) = whole.split_at(whole.len() - 4);
        if trailer[2..] != STOP {
            return Err(misframed());
        }
        let (content, serial) = checked[header_len + 1..].split_at(len - 5);
        let frame = Self {
            whole,
            is_long: header_len == 4,
            kind: checked[header_len],
            content,
            serial,
        };
        if trailer[..2] != CRC_ITU.checksum(&checked[2..]).to_be_bytes() {
            if frame.kind == LOGIN {
                session.claimed_device = frame.imei();
            }
            return Err(Step::Corrupt(whole.len(), Flaw::Checksum));
        }
        Ok(frame)
    }

    fn imei(&self) -> Option<String> {
        Some(hex::encode(self.content.get(..8)?).split_off(1))
    }

    fn ack(&self) -> Vec<u8> {
        encode_frame(self.kind, &[], self.serial)
    }

    /// Any but a login.
    fn read(&self, session: &mut Session) {
        match self.kind {
            kind if CHATTER.contains(&kind) => return,
            TIME_REQUEST => {
                let reply = encode_frame(self.kind, &utc_parts(session.now), self.serial);
                return session.reply.extend(reply);
            }
            kind if HEARTBEATS.contains(&kind) => self.read_heartbeat(session),
            ALARM_WITHOUT_POSITION => {
                read_cell_alarm(self.content, session);
                let point = Point::without_position(session.now);
                session.keep(PROTOCOL.source, Ok(point), self.whole);
            }
            kind if matches!(kind, LOCATION | LOCATION_WITH_TAIL | LOCATION_4G)
                || ALARMS.contains(&kind) =>
            {
                let point = self.read_common_type(session);
                let point = point.ok_or_else(|| "the GPS block is cut short".to_owned());
                session.keep(PROTOCOL.source, point, self.whole);
            }
            _ => self.read_other_type(session),
        }
        session.reply.extend(self.ack());
    }

    /// It has no time and no position, so a change of the ignition is a fix of its own.
    fn read_heartbeat(&self, session: &mut Session) {
        let Some(status) = self.content.first() else {
            return;
        };
        let is_on = status & STATUS_IGNITION != 0;
        if session.memory.note_ignition(is_on) {
            session.attributes.add(Key::IGNITION, Value::Bool(is_on));
            let point = Point::without_position(session.now);
            session.keep(PROTOCOL.source, Ok(point), self.whole);
        }
    }

    fn read_common_type(&self, session: &mut Session) -> Option<Point> {
        let content = self.content;
        let is_imei = |at: usize| content[at] < 0x10 && is_bcd(&content[at..at + 8]);
        // Two dialects put the IMEI ahead of the GPS block.
        let start = match (self.kind, content.len()) {
            (LOCATION, 34) if is_imei(0) => 8,
            (LOCATION_WITH_TAIL, 55) if is_imei(1) => 15,
            _ => 0,
        };
        let block = GpsBlock::at(start, content)?;
        let ignition = if ALARMS.contains(&self.kind) {
            read_alarm(block.rest, &mut session.attributes)
        } else if self.kind != LOCATION && start == 0 {
            read_tail(self.kind, block.rest, &mut session.attributes)
        } else {
            None
        };
        Some(block.finish(ignition, session))
    }

    /// Dialects reuse these numbers, so only a block that makes sense is believed.
    fn read_other_type(&self, session: &mut Session) {
        match self.find_other_position() {
            Found::Block(block) if block.is_possible() => {
                let ignition = match self.kind {
                    ALARM_WITH_FENCE | ALARM_4G => {
                        read_alarm_with_fence(self.kind, block.rest, &mut session.attributes)
                    }
                    _ => None,
                };
                let point = block.finish(ignition, session);
                session.keep(PROTOCOL.source, Ok(point), self.whole);
            }
            Found::NoPosition => {}
            _ if self.content.len() < LEAST_POSITION_BYTES => {}
            Found::Block(_) | Found::Unknown => {
                let what = format!("type {:02X} with {} bytes", self.kind, self.content.len());
                session.keep_unsupported(PROTOCOL.source, &what, self.whole);
            }
        }
    }

    fn find_other_position(&self) -> Found<'a> {
        let content = self.content;
        let length_field = content.len() + 5;
        let block = match (self.kind, length_field) {
            (0x32 | 0x33, _) if self.is_long => match *content {
                [_, _, _, _, _, _, 0, ..] => return Found::NoPosition,
                _ => GpsBlock::with_length_byte(content),
            },
            (0x70, _) if self.is_long => return find_position_module(content),
            (0xa3, 0x0c | 0x18) | (0x34, 0x37) => None,
            (0x10 | 0x11 | 0x1a | 0x1e | 0x2d | 0x31 | 0x32 | 0x37..=0x39 | 0xa3, _)
            | (ALARM_WITH_FENCE | ALARM_4G, _)
            | (0x17, 0x28)
            | (0x24, 0x2e)
            | (0x36, 0x35)
            | (0xa2, 0x40) => GpsBlock::at(0, content),
            (0x34, _) => GpsBlock::at(4, content),
            (0x61, _) => GpsBlock::at(8, content),
            _ => None,
        };
        block.map_or(Found::Unknown, Found::Block)
    }
}

pub(crate) fn encode_frame(kind: u8, content: &[u8], serial: &[u8]) -> Vec<u8> {
    let checked = [&[content.len() as u8 + 5, kind], content, serial].concat();
    [
        &[0x78, 0x78],
        &checked[..],
        &CRC_ITU.checksum(&checked).to_be_bytes(),
        &STOP,
    ]
    .concat()
}

fn simulate(kind: u8, content: &[u8]) -> Exchange {
    Exchange {
        message: encode_frame(kind, content, &[0, 1]),
        reply: encode_frame(kind, &[], &[0, 1]),
    }
}

fn simulate_login(imei: &str) -> Exchange {
    simulate(LOGIN, &hex::decode(format!("0{imei}")).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_request_is_answered_with_the_present() {
        let now = crate::fix::time::parse_utc("2015-12-29T00:00:21Z").unwrap();
        let mut session = Session::new(now, Some("1".to_owned()));
        let request = hex::decode("7878058A000688290D0A").unwrap();
        assert_eq!(
            Gt06::default().decode(&request, &mut session),
            Step::Consumed(10)
        );
        assert_eq!(
            hex::encode_upper(session.reply),
            "78780B8A0F0C1D0000150006F0860D0A"
        );
    }
}
