//! Group commit: one thread joins whatever is waiting into a record per lane and syncs once.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Select, Sender, bounded, unbounded};
use parking_lot::Mutex;
use tokio::sync::{Semaphore, oneshot};

use super::checkpoints::Checkpoints;
use super::submission::{LETTER_COST_BYTES, WAITING_BYTES};
use super::{DeadLetters, Lane, LaneSettings, LetterId, Offset, Record, Submission};
use crate::db::{self, Db, Family, Write};
use crate::fix::{LaneId, Millis, Packed, Receipt};

/// The writers commit letters this many at a time, which leaves half of a commit for uploads.
pub(crate) const LETTERS_PER_COMMIT: usize = (256 << 10) / 2 / LETTER_COST_BYTES;
/// What one commit takes. The backfill figure bounds the fsync that a live fix has to share, and
/// how many uploading connections a commit wakes.
const COMMIT_BYTES: [usize; 2] = [4 << 20, 256 << 10];
/// After a commit of this many backfill packets more are on their way, and an fsync for each
/// handful would take the processor from them. So the next waits a while, unless a live fix comes.
const CROWD: usize = 8;
const CROWD_WAIT: Duration = Duration::from_millis(4);
/// With this much waiting, gathering spares no more, and senders would soon run out of room.
const GATHERED_BYTES: usize = 2 << 20;
const STALL_RECHECK: Duration = Duration::from_millis(5);

/// Takes part in every commit, so that what it keeps is never behind an acknowledged fix.
pub(crate) trait CommitHook: Send + 'static {
    /// May add to the write, and says what time it is. What it can work out again from the lanes
    /// it may keep back for a checkpoint.
    fn before_commit(&self, write: &mut Write) -> Receipt;
    /// The next commits are to save all that it has kept back until now.
    fn begin_checkpoint(&self);
    /// Whether it has added the last of that to a write.
    fn has_staged_checkpoint(&self) -> bool;
    fn after_commit(&self, committed: bool);
}

pub(crate) struct Committed {
    pub tail: Offset,
    /// The time that its record bears.
    pub at: Millis,
    /// They go back, to be freed by the thread that packed them.
    pub fixes: Packed,
    /// The id that was given to the parts of an unfinished message.
    pub unfinished_letter: Option<LetterId>,
}

type Outcome = Result<Committed, CommitError>;

struct QueuedSubmission {
    submission: Submission,
    /// What it took of the lane's room, which stays taken even if its sender gives up.
    room: usize,
    unfinished_letter: Option<LetterId>,
    reply: oneshot::Sender<Outcome>,
}

#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum CommitError {
    #[error(transparent)]
    Db(#[from] db::Error),
    #[error("the server is stopping")]
    Stopped,
}

pub(crate) struct Queue {
    pub lanes: [Lane; 2],
    pub dead_letters: DeadLetters,
    db: Arc<Db>,
    channels: [Sender<QueuedSubmission>; 2],
    /// For the backfill writer, which must not wait behind the very uploads that it is to drain.
    ahead_of_uploads: Sender<QueuedSubmission>,
    /// For live submissions that wait, if the lane gathers.
    gathering: Sender<QueuedSubmission>,
    room: [Semaphore; 2],
    latency_micros: AtomicU64,
    checkpoints: Mutex<Checkpoints>,
    busy_since: Mutex<Option<Instant>>,
}

/// The commit thread. Dropping this commits what is waiting and stops it.
pub(crate) struct Committer {
    stop: Option<Sender<()>>,
    thread: Option<JoinHandle<()>>,
}

impl Drop for Committer {
    fn drop(&mut self) {
        self.stop.take();
        self.thread.take().map(JoinHandle::join);
    }
}

impl Queue {
    pub(crate) fn start(
        db: Arc<Db>,
        lanes: [LaneSettings; 2],
        dead_letter_limit_bytes: u64,
        hook: impl CommitHook,
    ) -> db::Result<(Arc<Self>, Committer)> {
        let [(live, live_requests), (backfill, backfill_requests)] =
            LaneId::BOTH.map(|_| unbounded());
        let (ahead_of_uploads, writer_requests) = unbounded();
        let (gathering, gathering_requests) = unbounded();
        let open = |id| Lane::open(db.clone(), id, lanes[id]);
        let queue = Arc::new(Self {
            lanes: [open(LaneId::Live)?, open(LaneId::Backfill)?],
            dead_letters: DeadLetters::open(db.clone(), dead_letter_limit_bytes)?,
            db,
            channels: [live, backfill],
            ahead_of_uploads,
            gathering,
            room: LaneId::BOTH.map(|_| Semaphore::new(WAITING_BYTES)),
            latency_micros: AtomicU64::new(0),
            busy_since: None.into(),
            checkpoints: Checkpoints::new().into(),
        });
        let (stop, stopped) = bounded(0);
        let thread = crate::os::threads::spawn_vital("commit", {
            let queue = queue.clone();
            move || {
                queue.run(
                    [&live_requests, &gathering_requests],
                    [&writer_requests, &backfill_requests],
                    &stopped,
                    &hook,
                );
                queue.room.iter().for_each(Semaphore::close);
            }
        });
        Ok((
            queue,
            Committer {
                stop: Some(stop),
                thread: Some(thread),
            },
        ))
    }

    /// Returns once the submission is on disk. Submissions are taken in the order in which they came,
    /// which shares a lane evenly between connections.
    pub(crate) async fn submit(&self, lane: LaneId, submission: Submission) -> Outcome {
        let room = submission.cost();
        self.room[lane]
            .acquire_many(room as u32)
            .await
            .map_err(|_| CommitError::Stopped)?
            .forget();
        let channel = match submission.may_wait && self.gathers() {
            true => &self.gathering,
            false => &self.channels[lane],
        };
        send(channel, submission, room)
            .await
            .unwrap_or(Err(CommitError::Stopped))
    }

    fn gathers(&self) -> bool {
        let waiting_bytes = WAITING_BYTES - self.room[LaneId::Live].available_permits();
        !self.lanes[LaneId::Live].settings.gather.is_zero() && waiting_bytes <= GATHERED_BYTES
    }

    /// For threads outside the event loop, which are few and need no turn.
    pub(crate) fn submit_blocking(&self, lane: LaneId, submission: Submission) -> Outcome {
        send(&self.channels[lane], submission, 0)
            .blocking_recv()
            .unwrap_or(Err(CommitError::Stopped))
    }

    /// For a lane's writer. The letters count against that lane's share of a commit.
    pub(crate) fn submit_refused(&self, lane: LaneId, submission: Submission) -> Outcome {
        let channel = match lane {
            LaneId::Live => &self.channels[lane],
            LaneId::Backfill => &self.ahead_of_uploads,
        };
        send(channel, submission, 0)
            .blocking_recv()
            .unwrap_or(Err(CommitError::Stopped))
    }

    /// Commits `also` with whatever the hook does not keep back.
    pub(crate) fn commit_with_hook(&self, also: Write) -> Result<(), CommitError> {
        let submission = Submission {
            also,
            ..Submission::default()
        };
        self.submit_blocking(LaneId::Live, submission).map(drop)
    }

    /// The same, and returns once the hook has saved all that it knows now.
    pub(crate) fn checkpoint(&self, also: Write) -> Result<(), CommitError> {
        let number = self.checkpoints.lock().ask();
        self.commit_with_hook(also)?;
        while !self.checkpoints.lock().is_finished(number) {
            self.commit_with_hook(Write::default())?;
        }
        Ok(())
    }

    /// A moving average of how long recent commits took.
    pub(crate) fn latency(&self) -> Duration {
        Duration::from_micros(self.latency_micros.load(Ordering::Relaxed))
    }

    /// How long the commit in progress has taken so far.
    pub(crate) fn stuck_for(&self) -> Duration {
        self.busy_since
            .lock()
            .map_or(Duration::ZERO, |since| since.elapsed())
    }

    fn run(
        &self,
        live_requests: [&Receiver<QueuedSubmission>; 2],
        backfill_requests: [&Receiver<QueuedSubmission>; 2],
        stopped: &Receiver<()>,
        hook: &impl CommitHook,
    ) {
        let [urgent_requests, gathering_requests] = live_requests;
        let mut live = any_of(live_requests);
        let mut not_gathering = any_of(backfill_requests.into_iter().chain([urgent_requests]));
        let stop = not_gathering.recv(stopped);
        let mut any = not_gathering.clone();
        any.recv(gathering_requests);
        let backfill_waiting = || {
            backfill_requests
                .iter()
                .map(|requests| requests.len())
                .sum::<usize>()
        };
        let mut has_left_some = false;
        loop {
            // Whatever else needs a commit takes them along.
            if !has_left_some && !gathering_requests.is_empty() {
                _ = not_gathering.ready_timeout(self.lanes[LaneId::Live].settings.gather);
            }
            let mut taken = [take(&live_requests, LaneId::Live), Vec::new()];
            has_left_some = !gathering_requests.is_empty();
            let backfill_waits = backfill_waiting() > 0;
            if backfill_waits && (!self.flush_is_behind() || self.db.is_failing()) {
                taken[LaneId::Backfill] = take(&backfill_requests, LaneId::Backfill);
            }
            if taken.iter().any(|requests| !requests.is_empty()) {
                let is_a_crowd =
                    taken[LaneId::Backfill].len() >= CROWD && backfill_waiting() < CROWD;
                self.commit(taken, hook);
                if is_a_crowd {
                    _ = live.ready_timeout(CROWD_WAIT);
                }
            } else if backfill_waits {
                // Backfill must wait for a flush, but a live packet may not wait with it.
                _ = live.ready_timeout(STALL_RECHECK);
            } else if any.ready() == stop
                && stopped
                    .try_recv()
                    .is_err_and(|error| error.is_disconnected())
            {
                return;
            }
        }
    }

    /// Of any family that backfill's share of a commit can fill.
    fn flush_is_behind(&self) -> bool {
        [Family::Backfill, Family::DeadLetters, Family::Held]
            .into_iter()
            .any(|family| self.db.flush_is_behind(family))
    }

    fn commit(&self, mut taken: [Vec<QueuedSubmission>; 2], hook: &impl CommitHook) {
        let started = Instant::now();
        *self.busy_since.lock() = Some(started);
        let result = self.write(&mut taken, hook);
        hook.after_commit(result.is_ok());
        *self.busy_since.lock() = None;
        let took = started.elapsed();
        self.latency_micros.store(
            (self.latency() * 7 + took).as_micros() as u64 / 8,
            Ordering::Relaxed,
        );
        metrics::histogram!("trackyard_commit_seconds").record(took);
        for (lane, requests) in LaneId::BOTH.into_iter().zip(taken) {
            let tail = self.lanes[lane].state().tail;
            self.room[lane].add_permits(requests.iter().map(|request| request.room).sum());
            for request in requests {
                let committed = |receipt: Receipt| Committed {
                    tail,
                    at: receipt.at,
                    fixes: request.submission.fixes,
                    unfinished_letter: request.unfinished_letter,
                };
                let outcome = result.clone().map(committed);
                _ = request.reply.send(outcome.map_err(CommitError::from));
            }
        }
    }

    fn write(
        &self,
        taken: &mut [Vec<QueuedSubmission>; 2],
        hook: &impl CommitHook,
    ) -> db::Result<Receipt> {
        let mut write = Write::default();
        let mut checkpoints = self.checkpoints.lock();
        checkpoints.begin_if_due(&self.lanes, hook);
        let receipt = hook.before_commit(&mut write);
        let ends_a_checkpoint = checkpoints.stage_end(&self.lanes, hook, &mut write);
        drop(checkpoints);
        let mut letters = self.dead_letters.edit();
        let mut tails = [None; 2];
        for lane in LaneId::BOTH {
            for request in &mut taken[lane] {
                let submission = &mut request.submission;
                write.append(&mut submission.also);
                submission
                    .retired_letters
                    .iter()
                    .try_for_each(|id| letters.remove(&mut write, *id))?;
                for letter in &submission.letters {
                    letters.add(&mut write, letter)?;
                    if letter.is_unfinished() {
                        request.unfinished_letter = Some(letters.last_id());
                    }
                }
            }
            let fixes = Packed::joined(taken[lane].iter().map(|request| &request.submission.fixes));
            if let Some(earliest) = fixes.bundles().map(|bundle| bundle.earliest).min() {
                tails[lane] = Some((
                    self.lanes[lane].stage_append(&mut write, &Record { receipt, fixes }),
                    earliest,
                ));
            }
        }
        letters.stage_tally(&mut write);
        self.db.commit(write)?;
        letters.publish();
        if ends_a_checkpoint {
            self.checkpoints.lock().finish();
        }
        for (lane, tail) in self.lanes.iter().zip(tails) {
            tail.into_iter()
                .for_each(|(tail, earliest)| lane.publish(tail, earliest));
        }
        Ok(receipt)
    }
}

fn any_of<'a>(channels: impl IntoIterator<Item = &'a Receiver<QueuedSubmission>>) -> Select<'a> {
    let mut select = Select::new();
    for channel in channels {
        select.recv(channel);
    }
    select
}

/// Once the commit thread has stopped, the request is dropped, and with it the reply.
fn send(
    channel: &Sender<QueuedSubmission>,
    submission: Submission,
    room: usize,
) -> oneshot::Receiver<Outcome> {
    let (reply, answer) = oneshot::channel();
    _ = channel.send(QueuedSubmission {
        submission,
        room,
        unfinished_letter: None,
        reply,
    });
    answer
}

/// Takes a lane's share of one commit, from the first channel first.
fn take(channels: &[&Receiver<QueuedSubmission>], lane: LaneId) -> Vec<QueuedSubmission> {
    let mut taken = Vec::new();
    let mut bytes = 0;
    for channel in channels {
        while bytes < COMMIT_BYTES[lane]
            && let Ok(request) = channel.try_recv()
        {
            bytes += request.submission.cost();
            taken.push(request);
        }
    }
    taken
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicUsize;

    use super::*;
    use crate::queue::Overflow;

    /// Each of its checkpoints takes three commits.
    #[derive(Default)]
    struct Hook {
        commits: AtomicUsize,
        unstaged: AtomicUsize,
    }

    impl CommitHook for Arc<Hook> {
        fn before_commit(&self, _: &mut Write) -> Receipt {
            self.commits.fetch_add(1, Ordering::SeqCst);
            let unstaged = self.unstaged.load(Ordering::SeqCst).saturating_sub(1);
            self.unstaged.store(unstaged, Ordering::SeqCst);
            Receipt {
                at: Millis::now(),
                clock_trusted: true,
            }
        }

        fn begin_checkpoint(&self) {
            self.unstaged.store(3, Ordering::SeqCst);
        }

        fn has_staged_checkpoint(&self) -> bool {
            self.unstaged.load(Ordering::SeqCst) == 0
        }

        fn after_commit(&self, _: bool) {}
    }

    fn start(folder: &tempfile::TempDir, hook: Arc<Hook>) -> (Arc<Queue>, Committer) {
        let settings = LaneSettings {
            limit_bytes: u64::MAX,
            overflow: Overflow::Refuse,
            gather: Duration::from_secs(3600),
        };
        let db = Arc::new(Db::open(folder.path()).unwrap());
        Queue::start(db, [settings; 2], u64::MAX, hook).unwrap()
    }

    #[test]
    fn a_checkpoint_takes_as_many_commits_as_its_hook_needs() {
        let folder = tempfile::tempdir().unwrap();
        let hook = Arc::new(Hook::default());
        let (queue, _committer) = start(&folder, hook.clone());
        queue.checkpoint(Write::default()).unwrap();
        assert_eq!(hook.commits.load(Ordering::SeqCst), 3);
        queue.commit_with_hook(Write::default()).unwrap();
        assert!(hook.has_staged_checkpoint());
    }

    #[tokio::test]
    async fn a_crowd_of_live_packets_ends_the_gathering() {
        let folder = tempfile::tempdir().unwrap();
        let (queue, _committer) = start(&folder, Arc::default());
        let packet = || Submission {
            may_wait: true,
            ..Submission::default()
        };
        let crowd =
            (0..=GATHERED_BYTES / packet().cost()).map(|_| queue.submit(LaneId::Live, packet()));
        let all = tokio::task::unconstrained(futures_util::future::try_join_all(crowd));
        let outcome = tokio::time::timeout(Duration::from_secs(60), all).await;
        assert!(outcome.is_ok_and(|committed| committed.is_ok()));
    }
}
