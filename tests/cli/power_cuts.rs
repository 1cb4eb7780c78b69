//! Real power cuts of an ext4 disk, during ingest, erasure, retention and backup. `CUTS` says how many.

use std::collections::BTreeMap;
use std::process::{Child, Stdio};
use std::thread;
use std::time::Duration;

use rustix::process::{Pid, Signal, WaitOptions, kill_process, waitpid};

use crate::crashes::{SETTINGS, Tracker, assert_nothing_is_lost_or_doubled, trackers};
use crate::mounts::Disk;
use crate::support::Depot;
use crate::*;

const CUTS_PER_DISK: usize = 20;
const HISTORY_FIXES: usize = 240;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum During {
    Ingest,
    Erasure,
    Prune,
    /// Retention by age is a server's first chore, so these cuts land in recovery too.
    StartAndExpiry,
    Backup,
}

/// When to cut, which follows how long the work takes on this machine.
struct Aim {
    within_ms: f64,
    before_the_end: usize,
    after_the_end: usize,
}

impl Aim {
    fn learn(&mut self, had_ended: bool) {
        if had_ended {
            self.after_the_end += 1;
            self.within_ms *= 0.7;
        } else {
            self.before_the_end += 1;
            self.within_ms *= 1.15;
        }
    }
}

struct Rig {
    disk: Disk,
    depot: Depot,
    trackers: Vec<Tracker>,
    /// How many fixes each device that something was removed from was last seen to have.
    left: BTreeMap<String, usize>,
    /// What the trackers had had acknowledged when the last finished backup began.
    backed_up: Option<Vec<Tracker>>,
}

impl Rig {
    fn new() -> Self {
        let disk = Disk::new(512);
        let mut depot = Depot::new(SETTINGS);
        depot.data = disk.path().join("data");
        Self {
            disk,
            depot,
            trackers: trackers(),
            left: BTreeMap::new(),
            backed_up: None,
        }
    }

    /// The processor loses power with the disk. Otherwise ext4 may report success for an fsync that its
    /// shutdown cut short, and a process would live to acknowledge it.
    fn cut_power(disk: &Disk, server: &mut Child, mut command: Option<&mut Child>) {
        let process = Pid::from_child(server);
        kill_process(process, Signal::STOP).unwrap();
        waitpid(Some(process), WaitOptions::UNTRACED).unwrap();
        let kill = |process: &mut Child| {
            process.kill().unwrap();
            process.wait().unwrap();
        };
        command.iter_mut().for_each(|command| kill(command));
        disk.cut_power(|| kill(server));
    }

    /// Under load, and with a command running if one is given. Says whether that had succeeded.
    fn cut_under_load(&mut self, mut server: Server, line: Option<&str>, after: Duration) -> bool {
        let address = server.address("teltonika");
        thread::scope(|scope| {
            self.trackers
                .iter_mut()
                .for_each(|tracker| _ = scope.spawn(|| tracker.send_until_cut_off(&address)));
            let spawn = |line| {
                self.depot
                    .command(line)
                    .stdout(Stdio::null())
                    .stderr(Stdio::null())
                    .spawn()
                    .unwrap()
            };
            let mut command = line.map(spawn);
            thread::sleep(after);
            let ended = command
                .as_mut()
                .and_then(|command| command.try_wait().unwrap());
            Self::cut_power(&self.disk, &mut server.process, command.as_mut());
            assert!(
                ended.is_none_or(|status| status.success()),
                "{line:?} failed"
            );
            ended.is_some()
        })
    }

    /// A fix an hour over ten days, in segments and in a stored report. `first_day` is counted back from today.
    fn serve_with_history(&self, device: &str, first_day: i64) -> Server {
        let server = self.depot.serve();
        let start_ms = (now_ms() / DAY_MS - first_day) * DAY_MS;
        server.store(
            &(0..HISTORY_FIXES as i64)
                .map(|hour| fix(device, start_ms + hour * HOUR_MS, 1.0, 1.0))
                .collect::<Vec<_>>(),
        );
        self.depot.run("compact");
        assert_eq!(reported(&server, device), HISTORY_FIXES);
        server
    }

    /// A removal has taken all that it should or nothing, and the report agrees. Returns what is left.
    fn count_left(&mut self, device: &str, if_removed: &[usize]) -> usize {
        let server = self.depot.serve();
        server.settle();
        let left = server.route(device).len();
        assert!(
            left == HISTORY_FIXES || if_removed.contains(&left),
            "{device} has {left} fixes"
        );
        assert_eq!(reported(&server, device), left, "{device}");
        assert!(!server.has_alarm("data_lost") && !server.has_alarm("segment_damaged"));
        self.left.insert(device.to_owned(), left);
        left
    }

    /// Says whether the work had ended by the time of the cut.
    fn cut(&mut self, during: During, device: &str, after: Duration) -> bool {
        match during {
            During::Ingest => self.cut_under_load(self.depot.serve(), None, after),
            During::Erasure | During::Prune => {
                let (first_day, line, spared) = match during {
                    During::Erasure => (20, format!("erase --device {device} --yes"), 0),
                    _ => (
                        35,
                        format!("prune --before {} --yes", date(30)),
                        HISTORY_FIXES / 2,
                    ),
                };
                let had_ended = self.cut_under_load(
                    self.serve_with_history(device, first_day),
                    Some(&line),
                    after,
                );
                let left = self.count_left(device, &[spared]);
                assert!(left == spared || !had_ended, "{line} was undone");
                had_ended
            }
            During::StartAndExpiry => {
                // Retention counts back from the newest fix's time, which a stop saves. The trackers'
                // fixes will not do: just after midnight they are yesterday's.
                let server = self.serve_with_history(device, 35);
                // A fix with the very time of its receipt counts as having none of its own.
                let just_before = now_ms() - 1;
                server.store(&[fix("on time", just_before, 1.0, 1.0)]);
                server.stop();
                self.depot
                    .configure(&format!("{SETTINGS}\nstore.keep = '30d'"));
                let mut command = self.depot.command("serve --until-input-ends");
                let mut server = command
                    .stdin(Stdio::piped())
                    .stdout(Stdio::null())
                    .stderr(Stdio::null())
                    .spawn()
                    .unwrap();
                thread::sleep(after);
                Self::cut_power(&self.disk, &mut server, None);
                self.depot.configure(SETTINGS);
                // Midnight may have passed.
                self.count_left(device, &[HISTORY_FIXES / 2, HISTORY_FIXES / 2 - 24])
                    < HISTORY_FIXES
            }
            During::Backup => {
                let copy = self.disk.path().join("copy");
                let before = self.trackers.clone();
                let had_ended = self.cut_under_load(
                    self.depot.serve(),
                    Some(&format!("backup {}", copy.display())),
                    after,
                );
                self.backed_up = had_ended.then_some(before).or(self.backed_up.take());
                if self.backed_up.is_some() || copy.join("backup.json").exists() {
                    let restored = Depot::new("");
                    restored.run(&format!("restore {}", copy.display()));
                    assert_nothing_is_lost_or_doubled(
                        &restored,
                        self.backed_up.as_deref().unwrap_or_default(),
                    );
                }
                had_ended
            }
        }
    }

    fn check_everything(&self) {
        assert_nothing_is_lost_or_doubled(&self.depot, &self.trackers);
        self.depot.run("verify --repair");
        let server = self.depot.serve();
        for (device, left) in &self.left {
            // A later removal of old days may have finished what its own did not.
            let least = if device.starts_with("Erasure") {
                *left
            } else {
                HISTORY_FIXES / 2 - 24
            };
            assert!(
                (least..=*left).contains(&server.route(device).len()),
                "{device}"
            );
        }
    }
}

fn date(days_ago: i64) -> jiff::civil::Date {
    jiff::tz::TimeZone::UTC
        .to_datetime(jiff::Timestamp::from_millisecond(now_ms() - days_ago * DAY_MS).unwrap())
        .date()
}

fn reported(server: &Server, device: &str) -> usize {
    let report = server
        .get(&format!(
            "/api/v1/reports/fleet?from={}&to={}",
            date(37),
            date(9)
        ))
        .json();
    list(&report["devices"])
        .iter()
        .find(|row| row["device"] == device)
        .unwrap()["fixes"]
        .as_u64()
        .unwrap() as usize
}

#[test]
#[ignore = "needs root"]
fn power_cuts_lose_nothing_double_nothing_and_bring_nothing_back() {
    let cuts: usize = std::env::var("CUTS").map_or(CUTS_PER_DISK, |cuts| cuts.parse().unwrap());
    let kinds = [
        During::Ingest,
        During::Erasure,
        During::Prune,
        During::StartAndExpiry,
        During::Backup,
    ];
    let mut aims = kinds.map(|_| Aim {
        within_ms: 300.0,
        before_the_end: 0,
        after_the_end: 0,
    });
    let mut random = fastrand::Rng::with_seed(20);
    for first in (0..cuts).step_by(CUTS_PER_DISK) {
        let mut rig = Rig::new();
        for cut in first..cuts.min(first + CUTS_PER_DISK) {
            let during = kinds[cut % kinds.len()];
            let aim = &mut aims[cut % kinds.len()];
            let longest_ms = if during == During::Ingest {
                500.0
            } else {
                aim.within_ms
            };
            let after = Duration::from_secs_f64(random.f64() * longest_ms / 1e3);
            aim.learn(rig.cut(during, &format!("{during:?}-{cut}"), after));
        }
        rig.check_everything();
    }
    for (during, aim) in kinds.iter().zip(aims) {
        println!(
            "{during:?}: {} cuts before its end, {} just after",
            aim.before_the_end, aim.after_the_end
        );
    }
}
