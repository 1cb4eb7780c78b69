//! Commands that are killed at a sync, or whose reads fail for a moment, through strace.

use std::fs;
use std::process::{Command, Output};

use crate::damage::two_days;
use crate::support::{Depot, files_under};
use crate::*;

impl Depot {
    /// `fault` is as strace spells it, and strikes the `calls` that pass `filter`.
    pub(crate) fn attempt_with_fault(
        &self,
        line: &str,
        calls: &str,
        fault: &str,
        filter: &[&str],
    ) -> Output {
        let plain = self.command(line);
        let mut traced = Command::new("strace");
        traced
            .current_dir(&self.folder)
            .args(["--follow-forks", "--output=/dev/null"])
            .args(filter);
        traced
            .arg(format!("--trace={calls}"))
            .arg(format!("--inject={calls}:{fault}"));
        traced
            .arg(plain.get_program())
            .args(plain.get_args())
            .output()
            .unwrap()
    }

    /// Kills the command when one of its threads first comes to its nth call, for each n in turn,
    /// and checks a copy of the depot as that left it.
    pub(crate) fn after_each_kill(&self, line: &str, check: impl Fn(&Self)) {
        for call in ["fsync", "fdatasync"] {
            let kills = (1..).take_while(|nth| {
                let copy = self.copy();
                let output =
                    copy.attempt_with_fault(line, call, &format!("signal=KILL:when={nth}"), &[]);
                check(&copy);
                output.status.code().is_none()
            });
            assert!(
                kills.count() > 0 || call == "fdatasync",
                "{line} never synced"
            );
        }
    }
}

#[test]
#[ignore = "needs strace"]
fn a_removal_that_is_killed_is_whole_or_not_begun_and_the_report_agrees() {
    let depot = Depot::new("");
    depot.write("fixes.jsonl", lines(&drive("van", MARCH_MS, 2000)));
    depot.run("import fixes.jsonl");
    depot.run("report --month 2026-03");
    for (line, left) in [
        ("erase --device van --to 2026-03-01 --yes", 1040),
        ("prune --before 2026-03-02 --yes", 1040),
    ] {
        let check = |depot: &Depot| {
            let stored = depot.export("").len();
            assert!([left, 2000].contains(&stored), "{line}: {stored}");
            assert_eq!(
                depot.json("report --month 2026-03")["devices"][0]["fixes"],
                stored,
                "{line}"
            );
        };
        depot.after_each_kill(line, check);

        // By now the fixes are unlisted, and all that was worked out from them has yet to go.
        let copy = depot.copy();
        let first_day = copy.segments().remove(0);
        let filter = ["--trace-path", first_day.to_str().unwrap()];
        let killed = copy.attempt_with_fault(line, "unlink,unlinkat", "signal=KILL", &filter);
        assert_eq!(killed.status.code(), None, "{line}");
        check(&copy);
    }
}

#[test]
#[ignore = "needs strace"]
fn a_repair_that_is_killed_can_be_run_again_and_still_says_what_was_lost() {
    let depot = Depot::new("");
    depot.write("fixes.jsonl", lines(&drive("van", MARCH_MS, 2000)));
    depot.run("import fixes.jsonl");
    fs::remove_dir_all(depot.data.join("db")).unwrap();
    depot.after_each_kill("verify --repair", |depot| {
        let is_repaired = depot.attempt("verify").status.success();
        assert!(is_repaired || depot.run("verify --repair").contains("the tokens"));
        assert_eq!(
            depot.json("positions")["positions"][0]["time"],
            "2026-03-02T17:19:00Z"
        );
    });
}

#[test]
#[ignore = "needs strace"]
fn a_read_error_that_passes_condemns_no_segment() {
    let depot = two_days();
    let segment = depot.segments().remove(0);
    for line in ["export", "verify"] {
        let filter = ["--trace-path", segment.to_str().unwrap()];
        assert!(
            !depot
                .attempt_with_fault(line, "read,pread64", "error=EIO:when=1", &filter)
                .status
                .success()
        );
        assert_eq!(files_under(&depot.data.join("damaged")).len(), 0);
        assert_eq!(depot.export("").len(), 40_010);
    }
}
