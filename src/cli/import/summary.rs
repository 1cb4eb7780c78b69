//! What an import stored and what it refused. The store's rules are the same function here as there.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use serde::Serialize;
use serde_json::{Value, json};

use crate::cli::Context;
use crate::cli::terminal::{self, table};
use crate::fix::{Fault, Millis, Parcel, Receipt};
use crate::format::{self, Notes};
use crate::ops::import::ParcelOutcome;

const EXAMPLES: usize = 5;
/// The one reason that leaves no dead letter.
const DEVICE_LIMIT: &str = "device_limit";

#[derive(Default, Serialize)]
pub(super) struct Summary {
    dry_run: bool,
    /// Fixes that were already there count too.
    pub stored: u64,
    /// Fixes of devices that await approval.
    held: u64,
    refused: BTreeMap<String, u64>,
    skipped: BTreeMap<&'static str, u64>,
    /// The first few unreadable rows.
    examples: Vec<String>,
    warnings: Vec<String>,
    /// Files that could not be read to their end.
    errors: Vec<String>,
    columns: Vec<Value>,
    first_fixes: Vec<Value>,
    #[serde(skip)]
    pub expiring_before: Option<Millis>,
    #[serde(skip)]
    expiring: u64,
}

impl Summary {
    pub(super) fn new(dry_run: bool) -> Self {
        Self {
            dry_run,
            ..Self::default()
        }
    }

    /// `answer` is the node's.
    pub(super) fn add(
        &mut self,
        file: &Path,
        parcel: &Parcel,
        receipt: Receipt,
        answer: &ParcelOutcome,
    ) {
        let mut refuse =
            |reason: &str, count: u64| *self.refused.entry(reason.to_owned()).or_default() += count;
        let mut sound = 0;
        for point in parcel.batch.fixes().points() {
            match Fault::of(point, receipt) {
                Some(fault) => refuse(fault.reason(), 1),
                None => {
                    sound += 1;
                    self.expiring += u64::from(
                        self.expiring_before
                            .is_some_and(|before| point.time < before),
                    );
                }
            }
        }
        let ParcelOutcome { held, denied } = *answer;
        if denied > 0 {
            refuse(DEVICE_LIMIT, denied);
        }
        self.stored += sound - sound.min(held + denied);
        self.held += held;
        parcel
            .unreadable
            .iter()
            .for_each(|row| refuse(&row.reason, 1));
        let examples = parcel.unreadable.iter().map(|row| {
            format!(
                "{}, line {}: {}",
                file.display(),
                row.line.unwrap_or(0),
                row.message
            )
        });
        self.examples
            .extend(examples.take(EXAMPLES - self.examples.len()));
        let fixes = parcel.batch.spans().flat_map(|span| {
            span.rows
                .map(move |row| (span.device, parcel.batch.fixes().get(row)))
        });
        for (device, fix) in fixes.take(if self.dry_run {
            EXAMPLES - self.first_fixes.len()
        } else {
            0
        }) {
            let mut text = Vec::new();
            format::json::write_fix(device, fix, &mut text);
            self.first_fixes
                .push(serde_json::from_slice(&text).expect("we wrote it"));
        }
    }

    pub(super) fn finish_file(&mut self, file: &Path, outcome: Result<Notes>) {
        match outcome {
            Err(error) => self.errors.push(format!("{}: {error:#}", file.display())),
            Ok(notes) => {
                notes
                    .skipped
                    .into_iter()
                    .for_each(|(kind, count)| *self.skipped.entry(kind).or_default() += count);
                self.warnings.extend(
                    notes
                        .remarks
                        .iter()
                        .map(|remark| format!("{}: {remark}", file.display())),
                );
                self.columns.extend(
                    notes
                        .columns
                        .into_iter()
                        .map(|(column, field)| json!({"column": column, "read_as": field})),
                );
            }
        }
    }

    /// Refused rows are an ordinary part of real files, unless they are all that there was.
    pub(super) fn succeeded(&self) -> bool {
        self.errors.is_empty()
            && !self.refused.contains_key(DEVICE_LIMIT)
            && (self.stored + self.held > 0
                || self.examples.is_empty()
                || self.refused.contains_key("no_time"))
    }

    pub(super) fn report(&mut self, context: &Context) -> Result<()> {
        if let Some(before) = self.expiring_before.filter(|_| self.expiring > 0) {
            self.warnings.push(format!(
                "{} fixes are from before {before}, so retention (store.keep) will remove them",
                self.expiring
            ));
        }
        if self.stored > 0 || self.errors.is_empty() || context.json {
            context.report(&json!(self), |_| self.describe())?;
        }
        self.warnings
            .iter()
            .for_each(|warning| terminal::remark(format!("warning: {warning}")));
        self.errors
            .iter()
            .for_each(|error| terminal::remark(format!("trackyard: {error}")));
        Ok(())
    }

    fn describe(&self) -> String {
        let mut lines = Vec::new();
        if self.dry_run {
            if !self.columns.is_empty() {
                lines.push(table(&self.columns, &["column", "read_as"]) + "\n");
            }
            lines.push(
                table(
                    &self.first_fixes,
                    &[
                        "device",
                        "time",
                        "lat",
                        "lon",
                        "speed_kmh",
                        "heading",
                        "altitude_m",
                        "valid",
                    ],
                ) + "\n",
            );
        }
        let (stored, refused) = if self.dry_run {
            ("Would store", "Would refuse")
        } else {
            ("Stored", "Refused")
        };
        lines.push(format!("{stored} {} fixes.", self.stored));
        if self.held > 0 {
            lines.push(format!(
                "Held {} of devices that await approval.",
                self.held
            ));
        }
        lines.extend(
            self.skipped
                .iter()
                .map(|(kind, count)| format!("Skipped {count}: {kind}")),
        );
        lines.extend(
            self.refused
                .iter()
                .map(|(reason, count)| format!("{refused} {count}: {reason}")),
        );
        lines.extend(self.examples.iter().map(|example| format!("  {example}")));
        if self.refused.keys().any(|reason| reason != DEVICE_LIMIT) && !self.dry_run {
            lines.push(
                "`trackyard dlq list` shows the rows that could not be read or stored.".to_owned(),
            );
        }
        if self.refused.contains_key(DEVICE_LIMIT) {
            let advice = "The register is full, so new devices' fixes were not kept: raise devices.limit, and import again.";
            lines.push(advice.to_owned());
        }
        lines.join("\n")
    }
}
