//! `make bench`. `docs/performance.md` says what each part measures.

mod ceiling;
mod crowds;
mod forward;
mod hostile;
mod idle;
mod load;
mod logbook;
mod month;
mod outage;
mod reads;
mod scale;
mod shapes;
mod soak;
mod storm;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/cli/support/mod.rs"]
mod support;
mod visits;

use std::fmt;

/// A part's name, whether it runs when none is named, and what it does.
const PARTS: [(&str, bool, fn()); 21] = [
    ("catch-up", true, forward::catching_up),
    ("forwarding-storm", true, forward::in_a_storm),
    ("storm", false, storm::alone),
    ("peers", true, storm::with_peers),
    ("tenfold", true, scale::tenfold),
    ("hostile", true, hostile::storm),
    ("stuck", false, hostile::stuck_clock),
    ("strangers", false, hostile::strangers),
    ("reads", true, reads::run),
    ("crowds", true, crowds::run),
    ("logbook", true, logbook::run),
    ("month", true, month::run),
    ("year", false, month::year),
    ("sensors", true, shapes::many_sensors),
    ("sparse", true, shapes::sparse),
    ("visits", true, visits::run),
    ("outage", false, outage::run),
    ("idle", true, idle::run),
    ("large", true, || scale::large(&[100])),
    ("billion", false, || scale::large(&[100, 1000])),
    ("soak", false, soak::run),
];

/// The drill takes all the sockets that it can get. These come first, since a limit cannot be raised again.
const WITH_ALL_FILES: [&str; 2] = ["catch-up", "forwarding-storm"];

fn limit_open_files() {
    rustix::process::setrlimit(
        rustix::process::Resource::Nofile,
        rustix::process::Rlimit {
            current: Some(8192),
            maximum: Some(8192),
        },
    )
    .unwrap();
}

fn main() {
    let named: Vec<_> = std::env::args()
        .skip(1)
        .filter(|argument| !argument.starts_with('-'))
        .collect();
    if named == [ceiling::ARGUMENT] {
        return ceiling::serve();
    }
    assert!(
        named
            .iter()
            .all(|name| PARTS.iter().any(|part| part.0 == name)),
        "the parts are {:?}",
        PARTS.map(|part| part.0)
    );
    for (name, _, run) in PARTS.iter().filter(|(name, by_default, _)| {
        if named.is_empty() {
            *by_default
        } else {
            named.iter().any(|named| named == name)
        }
    }) {
        if !WITH_ALL_FILES.contains(name) {
            limit_open_files();
        }
        println!("\n== {name}");
        run();
    }
}

/// Repeated measurements, shown as their median and their range.
#[derive(Default)]
struct Runs(Vec<f64>);

impl Runs {
    fn of(count: usize, measure: impl FnMut() -> f64) -> Self {
        Self(std::iter::repeat_with(measure).take(count).collect())
    }

    fn quantile(&self, share: f64) -> f64 {
        let mut sorted = self.0.clone();
        sorted.sort_by(f64::total_cmp);
        sorted[((sorted.len() - 1) as f64 * share).round() as usize]
    }

    fn median(&self) -> f64 {
        self.quantile(0.5)
    }
}

impl fmt::Display for Runs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let places = f.precision().unwrap_or(0);
        write!(
            f,
            "{:.places$} ({:.places$} to {:.places$})",
            self.median(),
            self.quantile(0.0),
            self.quantile(1.0)
        )
    }
}

fn seconds(work: impl FnOnce()) -> f64 {
    let started = std::time::Instant::now();
    work();
    started.elapsed().as_secs_f64()
}

impl support::Server {
    fn proc_file(&self, name: &str) -> String {
        format!("/proc/{}/{name}", self.process.id())
    }

    /// The number after `field` in one of the process's files.
    fn proc_number(&self, file: &str, field: &str) -> f64 {
        let text = std::fs::read_to_string(self.proc_file(file)).unwrap();
        text.lines()
            .find_map(|line| {
                line.strip_prefix(field)?
                    .split_whitespace()
                    .next()?
                    .parse()
                    .ok()
            })
            .unwrap()
    }

    fn resident_mib(&self) -> f64 {
        self.proc_number("status", "VmRSS:") / 1024.0
    }

    fn peak_mib(&self) -> f64 {
        self.proc_number("status", "VmHWM:") / 1024.0
    }

    fn cpu_seconds(&self) -> f64 {
        const TICKS_PER_SECOND: f64 = 100.0;
        let stat = std::fs::read_to_string(self.proc_file("stat")).unwrap();
        stat.split(' ')
            .skip(13)
            .take(2)
            .map(|ticks| ticks.parse::<f64>().unwrap())
            .sum::<f64>()
            / TICKS_PER_SECOND
    }
}
