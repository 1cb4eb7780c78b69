//! Sending dead letters through ingest again.

use serde::{Deserialize, Serialize};

use super::letters::{LetterFilter, each_page};
use super::{Operation, Reporter, Result, Services, lanes, removal};
use crate::fix::{Fault, Parcel, Receipt};
use crate::fleet::{Fleet, Sender};
use crate::ingest::{Ingest, SubmitOptions};
use crate::queue::{Letter, LetterId, Payload};
use crate::{format, protocol};

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Replayed {
    pub replayed: u64,
    pub still_refused: u64,
}

/// A letter that today's rules would refuse again stays as it is.
#[derive(Serialize, Deserialize)]
pub(crate) struct ReplayLetters {
    pub filter: LetterFilter,
}

impl Operation for ReplayLetters {
    type Answer = Replayed;

    fn run(self, services: &Services, reporter: &mut Reporter<'_>) -> Result<Replayed> {
        let total = services.queue.dead_letters.tally().count;
        let mut outcome = Replayed::default();
        let moves = removal::lock_moves(services)?;
        let matches = |id, letter: &Letter| self.filter.matches(id, letter);
        each_page(&services.queue, matches, |page| {
            let is_unreadable =
                |(_, letter): &(LetterId, Letter)| matches!(letter.payload, Payload::Unreadable(_));
            let (unreadable, refused) = page.into_iter().partition(is_unreadable);
            // Times in raw packets are still to be corrected; those in refused fixes have been.
            replay(&services.ingest, unreadable, true, &mut outcome)?;
            replay(&services.ingest, refused, false, &mut outcome)?;
            reporter.progress(outcome.replayed + outcome.still_refused, total)
        })?;
        drop(moves);
        lanes::drain_unless_paused(services, reporter)?;
        Ok(outcome)
    }
}

fn replay(
    ingest: &Ingest,
    letters: Vec<(LetterId, Letter)>,
    raw_times: bool,
    outcome: &mut Replayed,
) -> Result<()> {
    let fleet = &ingest.fleet;
    let mut parcel = Parcel::default();
    let mut options = SubmitOptions {
        raw_times,
        ..SubmitOptions::operator()
    };
    let receipt = fleet.clock.present_at(options.now).receipt;
    for (id, letter) in letters {
        match read_again(fleet, letter, receipt).filter(|read| admits_all(fleet, read)) {
            Some(read) => {
                parcel.batch.append(&read.batch);
                options.retired_letters.push(id);
                outcome.replayed += 1;
            }
            None => outcome.still_refused += 1,
        }
    }
    ingest.submit_blocking(parcel, options)?;
    Ok(())
}

fn admits_all(fleet: &Fleet, parcel: &Parcel) -> bool {
    parcel
        .batch
        .spans()
        .all(|span| fleet.register.admit(span.device, Sender::Operator).is_ok())
}

/// None if it is as bad as it was.
fn read_again(fleet: &Fleet, letter: Letter, receipt: Receipt) -> Option<Parcel> {
    let read = match letter.payload {
        Payload::Refused { fix, .. } => {
            let is_sound = fix
                .fixes()
                .points()
                .iter()
                .all(|point| Fault::of(point, receipt).is_none());
            is_sound.then(|| Parcel {
                batch: fix,
                unreadable: Vec::new(),
            })
        }
        Payload::Unreadable(row) if !row.source.is_tracker() => format::read_again(&row),
        Payload::Unreadable(packet) => {
            let speed_unit = fleet
                .register
                .get(packet.device.as_ref()?)
                .and_then(|device| device.profile.speed_unit);
            Some(protocol::decode_again(&packet, letter.received, speed_unit))
                .filter(|parcel| !parcel.is_empty())
        }
    };
    read.filter(|parcel| parcel.unreadable.is_empty())
}
