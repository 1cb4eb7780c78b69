//! The load: a fleet's packets, built beforehand, and sent with one in flight per socket.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::fd::AsRawFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use mio::unix::SourceFd;
use mio::{Events, Interest, Poll, Token};

use crate::Runs;
use crate::support::teltonika::{self, RECORD_BYTES, Record};
use crate::support::{Wire, now_ms};

pub(crate) const DAY_MS: i64 = 86_400_000;
const INTERVAL_MS: i64 = 3500;
const LIVE_SOCKETS: usize = 8;
/// Real trackers are other machines. To be woken for every ack would take the processor from the
/// server, so the load rests after finding fewer than this.
const FEW_ACKS: usize = 32;
const PATIENCE: Duration = Duration::from_secs(60);

pub(crate) fn imei(device: usize) -> String {
    format!("3563070{device:08}")
}

/// A random walk with the noise of real sensors, so that it compresses no better than they do.
fn drive(device: usize, start_ms: i64) -> impl Iterator<Item = Record> {
    let mut random = fastrand::Rng::with_seed(device as u64);
    let lat_e7 = random.i32(400_000_000..420_000_000);
    let lon_e7 = random.i32(280_000_000..300_000_000);
    let first = Record {
        time_ms: start_ms,
        lat_e7,
        lon_e7,
        altitude_m: 100,
        odometer_m: random.u32(..200_000_000),
        ..Record::default()
    };
    std::iter::successors(Some(first), move |last| {
        let speed_kmh = last
            .speed_kmh
            .saturating_add_signed(random.i16(-6..=6))
            .min(110);
        let heading = (last.heading + 350 + random.u16(..=20)) % 360;
        let metres = f64::from(speed_kmh) / 3.6 * 3.5;
        let (east, north) = f64::from(heading).to_radians().sin_cos();
        Some(Record {
            time_ms: last.time_ms + INTERVAL_MS,
            lat_e7: last.lat_e7 + (north * metres * 90.0) as i32 + random.i32(-90..=90),
            lon_e7: last.lon_e7 + (east * metres * 119.0) as i32 + random.i32(-119..=119),
            altitude_m: last.altitude_m + random.i16(-1..=1),
            heading,
            satellites: random.u8(8..14),
            speed_kmh,
            ignition: u8::from(speed_kmh > 0),
            signal: random.u8(3..=5),
            supply_mv: random.u16(13_800..14_100),
            battery_mv: random.u16(4000..4020),
            odometer_m: last.odometer_m + metres as u32,
        })
    })
}

pub(crate) struct Fleet {
    /// Each device's packets, end to end.
    packets: Vec<Vec<u8>>,
    per_packet: usize,
    fixes_each: usize,
    pub start_ms: i64,
}

impl Fleet {
    /// It begins at a midnight, `days_ago`.
    pub(crate) fn new(
        devices: usize,
        packets_each: usize,
        per_packet: usize,
        days_ago: i64,
    ) -> Self {
        let start_ms = (now_ms() / DAY_MS - days_ago) * DAY_MS;
        let fixes_each = packets_each * per_packet;
        let packets = |device| {
            drive(device, start_ms)
                .take(fixes_each)
                .collect::<Vec<_>>()
                .chunks(per_packet)
                .map(teltonika::packet)
                .collect::<Vec<_>>()
                .concat()
        };
        Self {
            packets: (0..devices).map(packets).collect(),
            per_packet,
            fixes_each,
            start_ms,
        }
    }

    /// 3,000 devices with two hours each: 6.2 million fixes.
    pub(crate) fn storm() -> Self {
        Self::new(3000, 83, 25, 30)
    }

    /// Moves every tenth fix off the Earth or, in every other device, to 1980.
    pub(crate) fn with_a_tenth_poisoned(mut self) -> Self {
        const BACK_TO_1980_MS: i64 = 46 * 365 * DAY_MS;
        for (device, packets) in self.packets.iter_mut().enumerate() {
            let mut fixes = drive(device, self.start_ms)
                .take(self.fixes_each)
                .collect::<Vec<_>>();
            for fix in fixes.iter_mut().skip(9).step_by(10) {
                match device % 2 {
                    0 => fix.lat_e7 += 900_000_000,
                    _ => fix.time_ms -= BACK_TO_1980_MS,
                }
            }
            *packets = fixes
                .chunks(self.per_packet)
                .flat_map(teltonika::packet)
                .collect();
        }
        self
    }

    pub(crate) fn fixes(&self) -> f64 {
        (self.packets.len() * self.fixes_each) as f64
    }

    pub(crate) fn length_ms(&self) -> i64 {
        self.fixes_each as i64 * INTERVAL_MS
    }

    /// The same fixes for the peers, in the order in which they arrive.
    pub(crate) fn write_csv(&self, mut out: impl Write) {
        let mut drives: Vec<_> = (0..self.packets.len())
            .map(|device| (imei(device), drive(device, self.start_ms)))
            .collect();
        for _ in 0..self.fixes_each / self.per_packet {
            for (imei, drive) in &mut drives {
                for r in drive.take(self.per_packet) {
                    let place = format_args!(
                        "{},{},{},{},{},{}",
                        r.time_ms, r.lat_e7, r.lon_e7, r.altitude_m, r.heading, r.satellites
                    );
                    writeln!(
                        out,
                        "{imei},{place},{},{},{},{},{},{}",
                        r.speed_kmh, r.ignition, r.signal, r.supply_mv, r.battery_mv, r.odometer_m
                    )
                    .unwrap();
                }
            }
        }
    }

    /// Sends every packet once for each of `shifts_ms`, its times moved on by that much. Returns
    /// when the first byte was sent.
    pub(crate) fn send<'a>(&'a self, address: &str, shifts_ms: &'a [i64]) -> Instant {
        let mut poll = Poll::new().unwrap();
        let mut events = Events::with_capacity(self.packets.len());
        let started = Instant::now();
        let connect = |(device, packets): (usize, &'a Vec<u8>)| {
            let mut socket = TcpStream::connect(address).unwrap();
            socket.set_nodelay(true).unwrap();
            socket.write_all(&teltonika::login(&imei(device))).unwrap();
            poll.registry()
                .register(
                    &mut SourceFd(&socket.as_raw_fd()),
                    Token(device),
                    Interest::READABLE,
                )
                .unwrap();
            let packets = packets.chunks(15 + self.per_packet * RECORD_BYTES);
            let unsent = shifts_ms
                .iter()
                .flat_map(move |shift_ms| packets.clone().map(|packet| (packet, *shift_ms)));
            (socket, unsent, false)
        };
        let mut devices: Vec<_> = self.packets.iter().enumerate().map(connect).collect();
        let mut unfinished = devices.len();
        let mut shifted = Vec::new();
        let mut reply = [0; 8];
        while unfinished > 0 {
            poll.poll(&mut events, Some(PATIENCE)).unwrap();
            assert!(!events.is_empty(), "no ack came");
            for event in &events {
                let (socket, unsent, logged_in) = &mut devices[event.token().0];
                let len = socket.read(&mut reply).unwrap();
                let ack = [0, 0, 0, self.per_packet as u8];
                assert_eq!(
                    &reply[..len],
                    if std::mem::replace(logged_in, true) {
                        &ack[..]
                    } else {
                        &[1]
                    }
                );
                match unsent.next() {
                    Some((packet, 0)) => socket.write_all(packet).unwrap(),
                    Some((packet, shift_ms)) => socket
                        .write_all(shift(packet, shift_ms, &mut shifted))
                        .unwrap(),
                    None => unfinished -= 1,
                }
            }
            if events.iter().count() < FEW_ACKS {
                thread::sleep(Duration::from_millis(1));
            }
        }
        started
    }
}

fn shift<'a>(packet: &[u8], by_ms: i64, out: &'a mut Vec<u8>) -> &'a [u8] {
    packet.clone_into(out);
    for time in out[10..]
        .chunks_exact_mut(RECORD_BYTES)
        .filter_map(<[u8]>::first_chunk_mut)
    {
        *time = (i64::from_be_bytes(*time) + by_ms).to_be_bytes();
    }
    teltonika::seal(out);
    out
}

/// Runs `work` beside a few live devices that each send 25 fixes a second, and returns their acks in ms.
pub(crate) fn with_live_devices<T>(address: &str, work: impl FnOnce() -> T) -> (T, Runs) {
    let done = Arc::new(AtomicBool::new(false));
    let live = |device: usize| {
        let mut wire = Wire::teltonika(address, &imei(90_000_000 + device)).unwrap();
        let done = done.clone();
        thread::spawn(move || {
            let ack = || {
                thread::sleep(Duration::from_millis(40));
                (!done.load(Ordering::Relaxed))
                    .then(|| 1e3 * crate::seconds(|| assert!(wire.send(&[Record::at(now_ms())]))))
            };
            std::iter::from_fn(ack).collect::<Vec<_>>()
        })
    };
    let threads: Vec<_> = (0..LIVE_SOCKETS).map(live).collect();
    let result = work();
    done.store(true, Ordering::Relaxed);
    (
        result,
        Runs(
            threads
                .into_iter()
                .flat_map(|thread| thread.join().unwrap())
                .collect(),
        ),
    )
}
