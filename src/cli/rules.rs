use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Context, groups, terminal};
use crate::fix::time::spell_duration;
use crate::format::Units;
use crate::ops::rules::{PutRule, RemoveRule, RuleView};
use crate::report::events::{EventKind, Hours};

#[derive(clap::Subcommand)]
pub(super) enum Rules {
    /// Show the rules
    List,
    /// Add a rule. It finds events in all of history, and tells of those in fixes that come from now on
    Add(Box<NewRule>),
    /// Remove a rule
    Remove { name: String },
}

#[derive(clap::Args)]
pub(super) struct NewRule {
    name: String,
    #[arg(long, value_name = "KIND")]
    on: EventKind,
    /// Only this zone, or only inside it
    #[arg(long)]
    zone: Option<String>,
    /// Only this group's vehicles
    #[arg(long)]
    group: Option<String>,
    /// A speed in the depot's units, or a sensor's value
    #[arg(long, value_name = "NUMBER", allow_negative_numbers = true, value_parser = number)]
    over: Option<f64>,
    /// A sensor's value
    #[arg(long, value_name = "NUMBER", allow_negative_numbers = true, value_parser = number)]
    under: Option<f64>,
    /// A sensor, or an attribute such as battery_percent
    #[arg(long)]
    sensor: Option<String>,
    /// How long it must last [default: 5m for idling, 1h for silent, or else 0s]
    #[arg(long = "for", value_name = "TIME", value_parser = humantime::parse_duration)]
    duration: Option<Duration>,
    /// When it holds, or for out_of_hours when it does not: "Mon-Fri 06:00-20:00, Sat 08:00-12:00"
    #[arg(long)]
    hours: Option<Hours>,
    /// A channel from the settings; give it again for each other
    #[arg(long, value_name = "CHANNEL")]
    notify: Vec<String>,
    /// Take the place of a rule of this name
    #[arg(long)]
    replace: bool,
}

fn number(text: &str) -> Result<f64, String> {
    let number = text.parse().ok().filter(|number: &f64| number.is_finite());
    number.ok_or_else(|| format!("{text:?} is not a number"))
}

#[derive(Serialize, Deserialize)]
struct Listed {
    rules: Vec<RuleView>,
}

impl Rules {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let units = context.config.units;
        match self {
            Self::List => {
                let listed: Listed =
                    serde_json::from_value(context.fetch_json("/api/v1/rules").await?)?;
                context.report(&listed, |listed| table(&listed.rules, units))
            }
            Self::Add(new) => {
                let mut connection = context.connect_creating().await?;
                groups::warn_if_unknown(&mut connection.client, new.group.as_deref()).await?;
                let added = connection.perform("saving", new.operation(units)).await?;
                context.report(&added, |added| table(std::slice::from_ref(added), units))
            }
            Self::Remove { name } => {
                let removed = context.perform(RemoveRule { name }).await?;
                context.report(&removed, |removed| format!("Removed {}.", removed.name))
            }
        }
    }
}

impl NewRule {
    fn operation(self, units: Units) -> PutRule {
        let in_kmh = |limit| match self.on {
            EventKind::Speeding => limit / units.speed(1.0),
            _ => limit,
        };
        let rule = RuleView {
            name: self.name,
            on: self.on,
            zone: self.zone,
            group: self.group,
            over: self.over.map(in_kmh),
            under: self.under,
            sensor: self.sensor,
            for_seconds: self.duration.map(|duration| duration.as_secs()),
            hours: self.hours,
            notify: self.notify,
        };
        PutRule {
            rule,
            may_replace: self.replace,
        }
    }
}

fn condition(rule: &RuleView, units: Units) -> String {
    let over = rule.over.map(|over| match rule.on {
        EventKind::Speeding => format!("over {:.0} {}", units.speed(over), units.speed_name()),
        _ => format!("over {over}"),
    });
    let under = rule.under.map(|under| format!("under {under}"));
    let thresholds = Vec::from_iter(over.into_iter().chain(under)).join(" or ");
    let duration = rule
        .for_seconds
        .filter(|seconds| *seconds > 0)
        .map(Duration::from_secs);
    let parts = [
        rule.sensor.clone(),
        Some(thresholds).filter(|text| !text.is_empty()),
        duration.map(|duration| format!("for {}", spell_duration(duration))),
    ];
    Vec::from_iter(parts.into_iter().flatten()).join(" ")
}

fn table(rules: &[RuleView], units: Units) -> String {
    let row = |rule: &RuleView| {
        let mut row = json!(rule);
        row["when"] = condition(rule, units).into();
        row["notify"] = rule.notify.join(", ").into();
        row
    };
    let rows: Vec<_> = rules.iter().map(row).collect();
    terminal::table(
        &rows,
        &["name", "on", "when", "zone", "group", "hours", "notify"],
    )
}
