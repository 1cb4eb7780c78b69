//! The route or the trips of one tracker or vehicle, through the cache.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use super::body::BodyBuilder;
use super::route::Route;
use super::{Answer, Body, Content, Export, Queries, TripsAnswer, loaded, trips};
use crate::cache::{Failure, Loaded, Lookup, Served, Validity};
use crate::fix::TimeRange;
use crate::fleet::{Groups, SensorReader, Stint, Subject};
use crate::format::json::Extras;
use crate::format::{OutputFormat, ReportFormat};
use crate::report::Tolerance;
use crate::store::{self, Selection, Snapshot};

/// A load that reads more fixes than this is a long scan. Trips encode none of theirs.
const INTERACTIVE_ROUTE_FIXES: u64 = 40_000;
const INTERACTIVE_TRIPS_FIXES: u64 = 60_000;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Topic {
    Route {
        format: OutputFormat,
        simplify: Option<Tolerance>,
        with_sensors: bool,
    },
    Trips(ReportFormat),
}

#[derive(Clone)]
pub(crate) struct Question {
    pub subject: Subject,
    pub topic: Topic,
    pub range: TimeRange,
    /// The subject is cut to what they see already.
    pub reader: Groups,
}

impl Question {
    fn stints(&self) -> Vec<Stint> {
        self.subject.stints(self.range)
    }

    /// For a vehicle, the last tracker that it had in the range.
    fn device(&self) -> String {
        let last = self.stints().pop();
        last.map_or(self.subject.name().to_owned(), |stint| {
            stint.device.to_string()
        })
    }
}

impl Queries {
    /// `asked` is the range as it was spelled, so that "the last day" is one key and not a new one
    /// each millisecond.
    pub(crate) async fn history(
        self: &Arc<Self>,
        question: &Question,
        asked: &str,
    ) -> Result<Served<Answer>, Failure> {
        let reads = self.reads(question);
        let arrived = self.have_arrived(&reads);
        let removal = self.store.removal_generation();
        let lacks_fixes = |answer: &Answer| {
            reads.iter().any(|read| {
                // An answer to "the last day" was for an earlier range than this.
                let times = answer.depends_on.and(read.time);
                answer.stamp < self.store.generation(&read.from_device, times)
            })
        };
        let validity = |answer: &Answer| match answer {
            _ if answer.stamp < removal => Validity::Void,
            Answer {
                content: Content::UnknownDevice,
                ..
            } if self.fleet.register.knows(question.subject.name()) => Validity::Void,
            _ if lacks_fixes(answer) || answer.arrived != arrived => Validity::Outdated,
            _ => Validity::Current,
        };
        let load = || self.clone().load(question.clone());
        let mut served = self
            .cache
            .get(&self.key(question, asked), validity, load)
            .await?;
        served.value.complete &=
            served.lookup != Lookup::Stale || (arrived && !lacks_fixes(&served.value));
        Ok(served)
    }

    /// With all that the answer depends on, apart from the store.
    fn key(&self, question: &Question, asked: &str) -> String {
        let Question {
            subject,
            topic,
            reader,
            ..
        } = question;
        let edition = self.fleet.catalogue.current().edition;
        let mut key = format!("{}\0{topic:?} {edition} {asked}", subject.name());
        key.push_str(&self.fleet.visibility_key(reader));
        if let Subject::Vehicle { stints, .. } | Subject::PartOfTracker { stints, .. } = subject {
            // They also follow devices' names, and may be from the edition before this one.
            key.extend(
                stints
                    .iter()
                    .map(|stint| format!("{:?}{:?}", stint.device, stint.range)),
            );
        }
        if let Topic::Route {
            with_sensors: true, ..
        } = topic
        {
            let model_of = |stint: &Stint| self.fleet.model_of(&stint.device, stint.range.to);
            key.extend(
                question
                    .stints()
                    .iter()
                    .map(|stint| format!("{:?}", model_of(stint))),
            );
        }
        key
    }

    /// Trips also read the nearest position beyond these.
    fn reads(&self, question: &Question) -> Vec<Selection> {
        let read = |stint: Stint| {
            let times = match question.topic {
                Topic::Trips(_) => self.settings.rules.sight_of(stint.range),
                Topic::Route { .. } => stint.range,
            };
            Selection::device(&stint.device, times)
        };
        question.stints().into_iter().map(read).collect()
    }

    /// Each selection is of one device.
    pub(crate) fn have_arrived(&self, reads: &[Selection]) -> bool {
        reads
            .iter()
            .all(|read| self.has_arrived(&read.from_device, read.time))
    }

    /// Works an answer out, past the cache.
    pub(crate) async fn load(
        self: Arc<Self>,
        question: Question,
    ) -> Result<Loaded<Answer>, Failure> {
        let queries = self.clone();
        let asked = question.clone();
        let quick = self.interactive.run(move || {
            let started = Instant::now();
            let arrived = queries.have_arrived(&queries.reads(&asked));
            let answer = queries
                .store
                .read(|snapshot| queries.answer_if_quick(snapshot, &asked, arrived))?;
            Ok(answer.map(|answer| loaded(answer, Some(started.elapsed()))))
        });
        if let Some(loaded) = quick.await? {
            return Ok(loaded);
        }
        let queries = self.clone();
        let long = self.long_scans.run(move || {
            let arrived = queries.have_arrived(&queries.reads(&question));
            let answer = queries
                .store
                .read(|snapshot| queries.answer(snapshot, &question, arrived, u64::MAX))?;
            Ok(loaded(answer.expect("it had no limit"), None))
        });
        long.await
    }

    fn answer_if_quick(
        &self,
        snapshot: &Snapshot,
        question: &Question,
        arrived: bool,
    ) -> store::Result<Option<Answer>> {
        let reads = self.reads(question);
        let mut fixes = 0;
        for read in &reads {
            snapshot.each_run(read, |_, run| fixes += run.fixes)?;
        }
        let without_a_body = |content, complete| Answer {
            content,
            complete,
            arrived,
            stamp: snapshot.stamp,
            depends_on: question.range,
        };
        if fixes == 0 && !self.knows(&question.subject)? {
            return Ok(Some(without_a_body(Content::UnknownDevice, true)));
        }
        Ok(match question.topic {
            Topic::Route { .. } if fixes > INTERACTIVE_ROUTE_FIXES => {
                let is_whole = reads.iter().all(|read| snapshot.is_whole(read));
                Some(without_a_body(Content::TooLarge, arrived && is_whole))
            }
            Topic::Trips(_) if fixes > INTERACTIVE_TRIPS_FIXES => None,
            _ => self.answer(snapshot, question, arrived, INTERACTIVE_TRIPS_FIXES)?,
        })
    }

    /// None if trips would have to look past more than `most_fixes` for the nearest position.
    fn answer(
        &self,
        snapshot: &Snapshot,
        question: &Question,
        arrived: bool,
        most_fixes: u64,
    ) -> store::Result<Option<Answer>> {
        let mut depends_on = question.range;
        let (content, complete) = match question.topic {
            Topic::Route { .. } => {
                // A larger answer would push too many others out of the cache.
                let mut body = BodyBuilder::with_limit((self.settings.cache.bytes / 8) as usize);
                match self.route(question).write(&self.store, arrived, &mut body) {
                    _ if body.has_overflowed => (Content::TooLarge, arrived),
                    is_whole => (Content::Ready(body.finish()), is_whole? && arrived),
                }
            }
            Topic::Trips(format) => {
                let catalogue = self.fleet.catalogue.current();
                let mut answer = TripsAnswer::new(question.device(), &question.subject, arrived);
                for Stint { device, range, .. } in question.stints() {
                    let rules = self.settings.rules;
                    let reader = &question.reader;
                    let visible = self.fleet.visible_around(&device, range.from, reader);
                    let visible = visible.unwrap_or(range);
                    let Some((journey, read)) =
                        trips::read_journey(snapshot, &device, range, visible, rules, most_fixes)?
                    else {
                        return Ok(None);
                    };
                    depends_on = depends_on.and(read);
                    answer.complete &= snapshot.is_whole(&Selection::device(&device, read));
                    let name_of = |lat, lon| self.name_of_place(&catalogue, lat, lon, reader);
                    answer.add(journey, range, &catalogue, name_of);
                }
                (
                    Content::Ready(Body::of(&answer.encode(format))),
                    answer.complete,
                )
            }
        };
        Ok(Some(Answer {
            content,
            complete,
            arrived,
            stamp: snapshot.stamp,
            depends_on,
        }))
    }

    /// For a question whose topic is a route.
    pub(crate) fn route(&self, question: &Question) -> Export {
        let Topic::Route {
            format,
            simplify,
            with_sensors,
        } = question.topic
        else {
            unreachable!("trips are never streamed");
        };
        let route = Route {
            device: question.device(),
            simplify,
            sensors: with_sensors.then(|| self.sensors_of(&question.stints())),
        };
        Export {
            selections: self.reads(question),
            format,
            route: Some(route),
        }
    }

    fn sensors_of(&self, stints: &[Stint]) -> Extras {
        let catalogue = self.fleet.catalogue.current();
        let reader_of = |stint: &Stint| {
            let model = self.fleet.model_of(&stint.device, stint.range.to);
            (
                stint.device.clone(),
                SensorReader::new(catalogue.clone(), model.as_deref()),
            )
        };
        let readers: HashMap<_, _, foldhash::fast::RandomState> =
            stints.iter().map(reader_of).collect();
        Box::new(move |device, fix, out| readers[device].write(fix, out))
    }

    /// A device that was removed from the register keeps its history.
    pub(super) fn knows(&self, subject: &Subject) -> store::Result<bool> {
        let Subject::Tracker(device) = subject else {
            return Ok(true);
        };
        let history = Selection::device(device, TimeRange::ALL);
        Ok(self.fleet.register.knows(device)
            || !self
                .store
                .read(|snapshot| snapshot.devices_in(&history))?
                .is_empty())
    }
}
