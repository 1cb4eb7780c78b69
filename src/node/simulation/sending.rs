//! Fixes in any order, and clocks that are wrong.

use std::time::Duration;

use super::model::Standing;
use super::{DEVICES, Simulation};
use crate::fix::{Attributes, Degrees, Fix, Millis, Parcel, Point, Source, Unreadable};
use crate::fleet::Unknown;
use crate::ingest::SubmitOptions;

pub(super) const MINUTE_MS: i64 = 60_000;
pub(super) const HOUR_MS: i64 = 60 * MINUTE_MS;
pub(super) const DAY_MS: i64 = 24 * HOUR_MS;
const TRACKER: Source = crate::protocol::teltonika::PROTOCOL.source;
const FAST_BY_MS: i64 = 3 * HOUR_MS;

/// The model takes an unsupported message for a fix off the Earth, which is a dead letter too.
pub(super) fn unsupported_at(received: Millis) -> Point {
    Point::new(received, Degrees::new(96.0), Degrees(0))
}

impl Simulation {
    pub(super) fn any_device(&mut self) -> &'static str {
        self.random.choice(DEVICES).unwrap()
    }

    /// By the true time, or by the server's.
    pub(super) fn is_future(&self, time: Millis) -> bool {
        time > self.true_time().min(Millis::now()).plus(MINUTE_MS)
    }

    fn point_at(&mut self, time: Millis) -> Point {
        Point::new(
            time,
            Degrees::new(41.0),
            Degrees(290_000_000 + self.random.i32(..).rem_euclid(200_000)),
        )
    }

    /// Just recorded, by the device's own clock.
    fn live_point(&mut self, id: &str) -> Point {
        let delay_ms = self.random.i64(1..500);
        self.point_at(
            self.true_time()
                .plus(if id == "fast" { FAST_BY_MS } else { 0 } - delay_ms),
        )
    }

    fn old_points(&mut self, id: &'static str) -> Vec<Point> {
        let (count, step_ms) = self
            .random
            .choice([
                (3, 1000),
                (30, MINUTE_MS),
                (12, 2 * HOUR_MS),
                (9, DAY_MS),
                (90, 0),
            ])
            .unwrap();
        let last = self
            .true_time()
            .plus(-self.random.i64(10 * MINUTE_MS..7 * DAY_MS));
        let count = self.random.i64(1..=count);
        let mut points: Vec<_> = (0..count)
            .map(|step| self.point_at(last.plus(-step * step_ms)))
            .collect();
        for point in &mut points {
            match self.random.u32(..20) {
                0 => point.valid = false,
                1 => point.lat = Degrees::new(95.0),
                _ => {}
            }
        }
        points.extend(self.random.choose_multiple(&self.model.device(id).sent, 3));
        self.random.shuffle(&mut points);
        points
    }

    /// Says whether the fixes were acknowledged.
    fn send(&mut self, id: &'static str, source: Source, points: &[Point]) -> bool {
        self.tell("send", (id, source, points.len(), Point::times_of(points)));
        let mut parcel = Parcel::default();
        points.iter().for_each(|&point| {
            parcel.batch.push(
                id,
                source,
                Fix {
                    point,
                    attributes: Attributes(&[]),
                },
            )
        });
        let options = if source == Source::IMPORT {
            SubmitOptions::operator()
        } else {
            SubmitOptions::network(Millis::now())
        };
        let is_approved = self.model.device(id).standing == Standing::Approved;
        let has_unsupported = source.is_tracker() && is_approved && self.chance(20);
        let unsupported = has_unsupported.then(|| unsupported_at(options.now));
        parcel.unreadable.extend(
            unsupported.map(|_| Unreadable::unsupported(source, Some(id.to_owned()), "it", &[])),
        );
        let succeeded = self
            .attempt(|node| Ok(node.services.ingest.submit_blocking(parcel, options)?))
            .is_some();

        let is_stranger = source != Source::IMPORT && self.config.devices.unknown == Unknown::Hold;
        let has_future_fix = points.iter().any(|point| self.is_future(point.time));
        let now = self.true_time();
        let device = self.model.device(id);
        if device.standing == Standing::Unknown {
            device.standing = if is_stranger {
                Standing::Held
            } else {
                Standing::Approved
            };
            device.standing_in_doubt = true;
            device.was_removed &= is_stranger;
        }
        device.standing_in_doubt &= !succeeded;
        device.sent.extend(points.iter().chain(&unsupported));
        device.stored.add(unsupported.as_slice(), succeeded);
        device.last_upload = source.is_tracker().then_some(now).or(device.last_upload);
        match device.standing {
            Standing::Held => device.held.add(points, succeeded),
            _ => device.stored.add(points, succeeded),
        }
        if has_future_fix {
            device.marker_from = None;
        } else if succeeded && device.standing == Standing::Approved {
            let sound = points
                .iter()
                .filter(|point| point.valid && point.on_earth());
            device.marker_from = device.marker_from.max(sound.map(|point| point.time).max());
        }
        self.recover();
        succeeded
    }

    pub(super) fn send_history(&mut self) {
        let id = self.any_device();
        let source = self
            .random
            .choice([TRACKER, Source::HTTP, Source::IMPORT])
            .unwrap();
        let mut points = self.old_points(id);
        if self.chance(20) {
            points.push(self.live_point(id));
        }
        self.send(id, source, &points);
    }

    pub(super) fn send_live(&mut self) {
        let id = self.any_device();
        self.world.lock().pass(Duration::from_secs(1));
        let point = self.live_point(id);
        let is_clear_cut = id != "fast" && self.world.lock().clock_error_ms == 0;
        if self.send(id, TRACKER, &[point])
            && is_clear_cut
            && self.model.device(id).standing == Standing::Approved
        {
            let shown = self.marker(id).expect("a marker").time;
            assert!(
                shown >= point.time && !self.is_future(shown),
                "{id}'s marker is frozen at {shown}"
            );
        }
    }

    /// Sometimes the very date that a wrong server has.
    pub(super) fn send_a_wild_date(&mut self) {
        let id = self.any_device();
        let times =
            [2 * HOUR_MS, 20 * HOUR_MS, 900 * DAY_MS].map(|ahead| self.true_time().plus(ahead));
        let time = if self.chance(60) {
            Millis::now().plus(-1000)
        } else {
            self.random.choice(times).unwrap()
        };
        let point = self.point_at(time);
        self.send(id, TRACKER, &[point]);
    }

    /// For long enough that their clocks are believed, unless something is lost on the way.
    pub(super) fn report_steadily(&mut self) {
        let interruptions_before = self.interruptions();
        for _ in 0..3 {
            self.world.lock().pass(Duration::from_secs(16));
            for id in DEVICES {
                let point = self.live_point(id);
                self.send(id, TRACKER, &[point]);
            }
        }
        let shown = self.marker("fast");
        let now = self.true_time();
        let older = self.point_at(now);
        self.send("fast", TRACKER, &[older]);
        if self.interruptions() == interruptions_before && self.world.lock().clock_error_ms == 0 {
            assert_eq!(
                self.marker("fast"),
                shown,
                "a backlog has dragged a fast clock's marker back"
            );
        }
    }

    fn interruptions(&self) -> u64 {
        self.tally
            .iter()
            .filter(|(what, _)| what.starts_with("crash"))
            .map(|(_, count)| count)
            .sum()
    }

    pub(super) fn let_time_pass(&mut self) {
        let ms = self
            .random
            .choice([3000, 2 * MINUTE_MS, 5 * HOUR_MS, 2 * DAY_MS])
            .unwrap();
        self.tell("wait", ms);
        self.world.lock().pass(Duration::from_millis(ms as u64));
    }

    pub(super) fn step_the_clock(&mut self) {
        let size = self.random.choice([
            0,
            0,
            0,
            7000,
            8 * MINUTE_MS,
            3 * HOUR_MS,
            20 * DAY_MS,
            20 * DAY_MS,
            3653 * DAY_MS,
        ]);
        let error_ms = size.unwrap() * if self.chance(65) { 1 } else { -1 };
        self.tell("clock error", error_ms);
        self.world.lock().clock_error_ms = error_ms;
    }
}
