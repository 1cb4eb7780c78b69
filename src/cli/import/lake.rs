//! A lake's folder: each depot's erasures, its register, and the files of fixes that are new here.

use std::io;
use std::path::Path;

use anyhow::{Context, Result};
use tokio::sync::mpsc;

use super::summary::Summary;
use super::{PARCELS_AHEAD, send_patiently};
use crate::cli::connection::Connection;
use crate::cli::terminal::Progress;
use crate::fix::{Packed, Parcel, Receipt, Source};
use crate::format::Notes;
use crate::forward::lake::{DepotInLake, PartFile};
use crate::forward::message::{self, Delivery, MOST_ERASURES, Message, PartVersion, Taken};
use crate::ops::depots::{LakeImportPlan, PartVerdict, PlanLakeImport};
use crate::ops::import::ParcelOutcome;
use crate::os::threads;

/// Unpacked.
const DELIVERY_BYTES: usize = 4 << 20;

/// What the reading thread hands over.
enum Step {
    Fixes(Parcel),
    /// A file's path, and its version if all of it could be read.
    Finished(String, io::Result<PartVersion>),
}

/// In whose name the messages go.
struct Sender {
    name: String,
    server: String,
}

impl Sender {
    fn of(depot: &DepotInLake) -> Self {
        Self {
            name: depot.name.clone(),
            server: depot.server.clone(),
        }
    }
}

pub(super) struct LakeImport<'a> {
    pub path: &'a Path,
    /// None for a dry run.
    pub connection: Option<&'a mut Connection>,
    pub summary: &'a mut Summary,
    pub bar: &'a Progress,
    pub receipt: Receipt,
}

impl LakeImport<'_> {
    pub(super) async fn run(mut self) -> Result<()> {
        match DepotInLake::all_in(self.path) {
            Ok(depots) => {
                for depot in depots {
                    let name = depot.name.clone();
                    let imported = self.import(depot).await;
                    imported.with_context(|| {
                        format!("stopped at the depot {name}; importing again is safe")
                    })?;
                }
            }
            Err(error) => self.summary.finish_file(self.path, Err(error)),
        }
        Ok(())
    }

    async fn import(&mut self, mut depot: DepotInLake) -> Result<()> {
        let from = Sender::of(&depot);
        for some in depot.erasures.chunks(MOST_ERASURES) {
            self.send(&from, |delivery| delivery.erasures = some.to_vec())
                .await?;
        }
        let plan = self.plan(&depot).await?;
        let register = depot.register.take().filter(|_| !plan.has_later_news);
        let progress = depot.progress.clone();
        let mut notes = Notes::default();
        let mut parts = Vec::new();
        for (part, verdict) in depot.parts.drain(..).zip(&plan.verdicts) {
            let mut skip = |kind| *notes.skipped.entry(kind).or_default() += 1;
            match verdict {
                PartVerdict::New => parts.push(part),
                PartVerdict::ImportedBefore => skip("files_imported_before"),
                PartVerdict::OfAPrunedDay => skip("files_of_pruned_days"),
            }
        }

        let is_whole = self.send_parts(depot, parts, plan).await?;
        // Last, so that it also covers the devices that only the fixes have brought.
        self.send(&from, |delivery| {
            delivery.register = register;
            if is_whole {
                delivery.progress = progress;
            }
        })
        .await?;
        self.summary.finish_file(self.path, Ok(notes));
        Ok(())
    }

    async fn plan(&mut self, depot: &DepotInLake) -> Result<LakeImportPlan> {
        let Some(connection) = &mut self.connection else {
            return Ok(LakeImportPlan {
                verdicts: vec![PartVerdict::New; depot.parts.len()],
                later_erasures: Vec::new(),
                has_later_news: false,
            });
        };
        let plan = PlanLakeImport {
            depot: depot.name.clone(),
            written: depot.written,
            parts: Vec::from_iter(depot.parts.iter().map(|part| part.version.clone())),
        };
        connection.client.perform(plan).await
    }

    /// A file that cannot be read costs only itself. Says whether there was none.
    async fn send_parts(
        &mut self,
        depot: DepotInLake,
        parts: Vec<PartFile>,
        plan: LakeImportPlan,
    ) -> Result<bool> {
        let from = Sender::of(&depot);
        let total = parts.len() as u64;
        let (sender, mut steps) = mpsc::channel(PARCELS_AHEAD);
        threads::spawn("read", move || {
            let hand_over = |step| {
                sender
                    .blocking_send(step)
                    .map_err(|_| io::Error::other("stopped"))
            };
            parts.into_iter().try_for_each(|part| {
                let mut parcel = Parcel::default();
                let outcome = depot.read(&part, &plan.later_erasures, |device, fixes| {
                    parcel.batch.push_track(device, Source::IMPORT, fixes);
                    match parcel.batch.weight() >= DELIVERY_BYTES {
                        true => hand_over(Step::Fixes(std::mem::take(&mut parcel))),
                        false => Ok(()),
                    }
                });
                hand_over(Step::Fixes(parcel))?;
                hand_over(Step::Finished(part.path, outcome.map(|()| part.version)))
            })
        });
        let mut done = 0;
        let mut sound = 0;
        while let Some(step) = steps.recv().await {
            self.bar.show("importing", done, total);
            done += u64::from(matches!(step, Step::Finished(..)));
            match step {
                Step::Fixes(parcel) => self.send_fixes(&from, &parcel).await?,
                Step::Finished(_, Ok(version)) => {
                    self.send(&from, |delivery| delivery.finished_part = Some(version))
                        .await?;
                    sound += 1;
                }
                Step::Finished(path, Err(error)) => {
                    self.summary
                        .finish_file(&self.path.join(path), Err(error.into()));
                }
            }
        }
        Ok(sound == total)
    }

    async fn send_fixes(&mut self, depot: &Sender, parcel: &Parcel) -> Result<()> {
        let fixes = Packed::of(&parcel.batch, 0..parcel.batch.len());
        let Taken { held, .. } = self.send(depot, |delivery| delivery.fixes = fixes).await?;
        let outcome = ParcelOutcome { held, denied: 0 };
        self.summary.add(self.path, parcel, self.receipt, &outcome);
        Ok(())
    }

    async fn send(&mut self, depot: &Sender, fill: impl FnOnce(&mut Delivery)) -> Result<Taken> {
        let Some(connection) = &mut self.connection else {
            return Ok(Taken::default());
        };
        let mut delivery = Delivery {
            server: depot.server.clone(),
            ..Delivery::default()
        };
        fill(&mut delivery);
        let body = message::encode(&Message::Delivery(delivery.into()));
        let target = format!("/admin/lake/{}", depot.name);
        let answer = send_patiently(connection, &target, body.into(), self.bar).await?;
        message::decode(&answer).map_err(anyhow::Error::msg)
    }
}
