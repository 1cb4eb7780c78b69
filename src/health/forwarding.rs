//! The alarms and metrics of forwarding, on both of its sides.

use std::time::Duration;

use metrics::{counter, describe_counter, describe_gauge, gauge};

use super::alarms::{Alarms, Verdict};
use super::trend::Trend;
use super::{DepotStatus, ForwardStatus, Reading};
use crate::fix::time::spell_duration;

pub(super) fn behind(_: &Alarms, reading: &Reading, _: &Trend) -> Verdict {
    let trouble = |(name, destination): (&String, &ForwardStatus)| {
        let behind = spell_duration(Duration::from_secs(destination.behind_seconds));
        let cause = destination.error.as_deref().unwrap_or("it is catching up");
        let message = || format!("the destination {name} is {behind} behind: {cause}");
        destination.overdue.then(message)
    };
    Verdict::of_fact(reading.destinations.iter().find_map(trouble))
}

pub(super) fn expiring(_: &Alarms, reading: &Reading, _: &Trend) -> Verdict {
    let trouble = |(name, destination): (&String, &ForwardStatus)| {
        let day = destination.unsent_expiring?.day();
        Some(format!(
            "retention will soon remove fixes of {day} that the destination {name} has not been sent"
        ))
    };
    Verdict::of_fact(reading.destinations.iter().find_map(trouble))
}

pub(super) fn contested(_: &Alarms, reading: &Reading, _: &Trend) -> Verdict {
    let trouble = |(name, depot): (&String, &DepotStatus)| {
        let count = depot.contested;
        (count > 0).then(|| {
            format!(
                "fixes from the depot {name} are held, for ids that are not its own or are past devices.limit: `trackyard depots list` shows the {count}"
            )
        })
    };
    Verdict::of_fact(reading.depots.iter().find_map(trouble))
}

pub(super) fn export_metrics(reading: &Reading) {
    const BEHIND: &str = "trackyard_forward_behind_seconds";
    const SENT: &str = "trackyard_forward_sent_bytes_total";
    const SILENT: &str = "trackyard_depot_silent_seconds";
    const DEPOT_BEHIND: &str = "trackyard_depot_behind";
    describe_gauge!(BEHIND, "Since the destination last had all that is stored.");
    describe_counter!(SENT, "Bytes that the destination has taken.");
    describe_gauge!(SILENT, "Since the depot's last contact.");
    describe_gauge!(
        DEPOT_BEHIND,
        "1 if the depot had more to send at that contact."
    );
    for (name, destination) in &reading.destinations {
        let labels = [("destination", name.clone())];
        gauge!(BEHIND, &labels).set(destination.behind_seconds as f64);
        counter!(SENT, &labels).absolute(destination.sent_bytes);
    }
    for (name, depot) in &reading.depots {
        let labels = [("depot", name.clone())];
        gauge!(SILENT, &labels).set(reading.now.since(depot.last_contact));
        gauge!(DEPOT_BEHIND, &labels).set(f64::from(depot.behind));
    }
}
