//! What is refused when room runs out, as a pure function of what there is and what is needed.

use crate::fix::LaneId;
use crate::queue::CommitError;

/// Why nothing was acknowledged. The sender should try again later.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Refusal {
    #[error("the {} lane is full", .0.name())]
    LaneFull(LaneId),
    #[error("the disk is nearly full")]
    DiskLow,
    #[error("the dead letters have reached dlq.limit")]
    DeadLettersFull,
    #[error("the fixes of devices that await approval have reached devices.hold_limit")]
    HeldFull,
    #[error("the database cannot be written to")]
    Failing,
    #[error(transparent)]
    Commit(#[from] CommitError),
}

impl Refusal {
    pub(crate) fn reason(&self) -> &'static str {
        match self {
            Self::LaneFull(_) => "lane_full",
            Self::DiskLow => "disk_low",
            Self::DeadLettersFull => "dead_letters_full",
            Self::HeldFull => "held_full",
            Self::Failing | Self::Commit(_) => "store_failing",
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Room {
    pub free_bytes: u64,
    pub reserve_bytes: u64,
    pub database_is_failing: bool,
    pub lane_is_full: [bool; 2],
    /// 1 at the limit.
    pub letters_fullness: f64,
    pub held_is_full: bool,
}

/// What one parcel would add.
#[derive(Clone, Copy, Default)]
pub(super) struct Needs {
    pub fixes_in_lane: [bool; 2],
    pub held_fixes: bool,
    pub unreadable: bool,
    pub unreadable_from_stranger: bool,
    /// A fix that the store will make a dead letter of.
    pub faulty_fix: bool,
    /// Deletions, which go with the backfill part.
    pub other_writes: bool,
}

/// Whether each lane's part is taken.
pub(super) type Parts = [Result<(), Refusal>; 2];

impl Room {
    /// An error refuses the whole parcel.
    pub(super) fn decide(&self, needs: &Needs) -> Result<Parts, Refusal> {
        // Strangers may use half of the dead letters' room. A bad fix among good ones holds them up
        // only when the limit has been passed twice over.
        if (needs.unreadable_from_stranger && self.letters_fullness >= 0.5)
            || (needs.unreadable && self.letters_fullness >= 1.0)
            || (needs.faulty_fix && self.letters_fullness >= 2.0)
        {
            return Err(Refusal::DeadLettersFull);
        }
        if needs.held_fixes && self.held_is_full {
            return Err(Refusal::HeldFull);
        }
        let live = if needs.fixes_in_lane[LaneId::Live] {
            self.in_lane(LaneId::Live)
        } else {
            Ok(())
        };
        let backfill = if needs.fixes_in_lane[LaneId::Backfill] {
            self.in_lane(LaneId::Backfill)
        } else if needs.unreadable || needs.held_fixes || needs.other_writes {
            // These take no room in the backfill lane, so they are refused only when live fixes are.
            self.in_lane(LaneId::Live)
        } else {
            Ok(())
        };
        Ok([live, backfill])
    }

    /// Why some fix of such a device would be refused, if one would.
    pub(super) fn refusal_for(&self, is_held: bool) -> Option<Refusal> {
        let needs = Needs {
            fixes_in_lane: [true; 2],
            held_fixes: is_held,
            ..Needs::default()
        };
        match self.decide(&needs) {
            Ok(parts) => parts.into_iter().find_map(Result::err),
            Err(refusal) => Some(refusal),
        }
    }

    /// Such messages may come in any number, and must never take the room that others need.
    pub(super) fn takes_unsupported(&self) -> bool {
        self.letters_fullness < 0.25 && self.in_lane(LaneId::Live).is_ok()
    }

    pub(super) fn in_lane(&self, lane: LaneId) -> Result<(), Refusal> {
        let least_free_bytes = match lane {
            LaneId::Live => self.reserve_bytes / 2,
            LaneId::Backfill => self.reserve_bytes,
        };
        if self.free_bytes <= least_free_bytes {
            Err(Refusal::DiskLow)
        } else if self.database_is_failing {
            Err(Refusal::Failing)
        } else if self.lane_is_full[lane] {
            Err(Refusal::LaneFull(lane))
        } else {
            Ok(())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn backfill_and_strangers_are_refused_first() {
        let plenty = Room {
            free_bytes: 1000,
            reserve_bytes: 100,
            database_is_failing: false,
            lane_is_full: [false; 2],
            letters_fullness: 0.0,
            held_is_full: false,
        };
        let both = Needs {
            fixes_in_lane: [true; 2],
            ..Needs::default()
        };
        let letter = Needs {
            unreadable: true,
            ..Needs::default()
        };
        let strangers_letter = Needs {
            unreadable_from_stranger: true,
            ..letter
        };
        let faulty = Needs {
            faulty_fix: true,
            ..both
        };
        let held = Needs {
            held_fixes: true,
            ..Needs::default()
        };
        let letters_at = |letters_fullness| Room {
            letters_fullness,
            ..plenty
        };
        let cases = [
            (plenty, both, "ok ok"),
            (
                Room {
                    free_bytes: 100,
                    ..plenty
                },
                both,
                "ok disk_low",
            ),
            (
                Room {
                    free_bytes: 100,
                    ..plenty
                },
                letter,
                "ok ok",
            ),
            (
                Room {
                    free_bytes: 50,
                    ..plenty
                },
                both,
                "disk_low disk_low",
            ),
            (
                Room {
                    free_bytes: 50,
                    ..plenty
                },
                held,
                "ok disk_low",
            ),
            (
                Room {
                    database_is_failing: true,
                    ..plenty
                },
                both,
                "store_failing store_failing",
            ),
            (
                Room {
                    lane_is_full: [false, true],
                    ..plenty
                },
                both,
                "ok lane_full",
            ),
            (
                Room {
                    lane_is_full: [false, true],
                    ..plenty
                },
                held,
                "ok ok",
            ),
            (
                Room {
                    lane_is_full: [true, false],
                    ..plenty
                },
                both,
                "lane_full ok",
            ),
            (letters_at(0.5), strangers_letter, "dead_letters_full"),
            (letters_at(0.5), letter, "ok ok"),
            (letters_at(1.0), letter, "dead_letters_full"),
            (letters_at(1.9), faulty, "ok ok"),
            (letters_at(2.0), faulty, "dead_letters_full"),
            (letters_at(2.0), both, "ok ok"),
            (
                Room {
                    held_is_full: true,
                    ..plenty
                },
                held,
                "held_full",
            ),
            (
                Room {
                    held_is_full: true,
                    ..plenty
                },
                both,
                "ok ok",
            ),
        ];
        for (number, (room, needs, expected)) in cases.into_iter().enumerate() {
            let outcome = match room.decide(&needs) {
                Ok(parts) => parts
                    .map(|part| part.map_or_else(|refusal| refusal.reason(), |()| "ok"))
                    .join(" "),
                Err(refusal) => refusal.reason().to_owned(),
            };
            assert_eq!(outcome, expected, "case {number}");
        }
    }
}
