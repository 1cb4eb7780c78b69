use anyhow::Result;
use hyper::Response;
use hyper::body::Incoming;
use serde_json::Value;

use super::Context;
use super::destination::word_for;
use super::terminal::{self, items, plain};
use crate::client::{self, is_complete};
use crate::format::{OutputFormat, Units};
use crate::query::{INCOMPLETE, edge_note};
use crate::web::params::RangeParams;

#[derive(clap::Args)]
pub(super) struct Route {
    /// A vehicle's name, or a device's id or name
    device: String,
    #[command(flatten)]
    range: RangeParams,
    /// Instead of a table
    #[arg(long)]
    format: Option<OutputFormat>,
    /// Leave out fixes that are within this many metres of where the line is at their time
    #[arg(long, value_name = "METRES")]
    simplify: Option<String>,
}

fn target(
    device: &str,
    rest: &str,
    range: &RangeParams,
    format: Option<&str>,
    simplify: Option<&str>,
) -> String {
    let parameters = [
        ("from", range.from.as_deref()),
        ("to", range.to.as_deref()),
        ("format", format),
        ("simplify", simplify),
    ];
    client::target(&client::device_path(device, rest), &parameters)
}

impl Route {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let format = self.format.or(context.json.then_some(OutputFormat::Json));
        let name = word_for(format.unwrap_or(OutputFormat::Jsonl));
        let mut connection = context.connect().await?;
        let mut target = target(
            &self.device,
            "/route",
            &self.range,
            Some(&name),
            self.simplify.as_deref(),
        );
        if format.is_none() {
            target += "&sensors=true";
        }
        let response = connection.client.get(&target).await?;
        if !is_complete(&response) {
            terminal::remark(INCOMPLETE);
        }
        if format.is_some() {
            terminal::write_answer(response).await
        } else {
            print_rows(response, context.config.units).await
        }
    }
}

/// In columns of a fixed width, since a route may be too long to hold.
async fn print_rows(response: Response<Incoming>, units: Units) -> Result<()> {
    let row = |[time, lat, lon, speed, heading, altitude, sensors]: [&str; 7]| {
        let row = format!(
            "{time:<24}  {lat:>11}  {lon:>12}  {speed:>6}  {heading:>7}  {altitude:>8}  {sensors}"
        );
        terminal::say(row.trim_end())
    };
    let speed_name = units.speed_name().to_uppercase();
    row([
        "TIME",
        "LAT",
        "LON",
        &speed_name,
        "HEADING",
        "ALTITUDE",
        "SENSORS",
    ])?;
    client::each_line(response, |line| {
        let fix: Value = serde_json::from_slice(line)?;
        let [time, lat, lon, heading, altitude] =
            ["time", "lat", "lon", "heading", "altitude_m"].map(|key| plain(&fix[key]));
        let speed = fix["speed_kmh"]
            .as_f64()
            .map(|kmh| format!("{:.1}", units.speed(kmh)));
        let sensors = fix["sensors"].as_object().into_iter().flatten();
        let sensors: Vec<_> = sensors
            .map(|(name, value)| format!("{name}={}", plain(value)))
            .collect();
        let sensors = sensors.join(" ").replace('\n', " ");
        row([
            &time,
            &lat,
            &lon,
            &speed.unwrap_or_default(),
            &heading,
            &altitude,
            &sensors,
        ])
    })
    .await
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Presentation {
    Table,
    Json,
    Csv,
}

impl Presentation {
    fn chosen(given: Option<Self>, context: &Context) -> Self {
        given.unwrap_or(if context.json {
            Self::Json
        } else {
            Self::Table
        })
    }
}

#[derive(clap::Args)]
pub(super) struct Trips {
    /// A vehicle's name, or a device's id or name
    device: String,
    #[command(flatten)]
    range: RangeParams,
    #[arg(long)]
    format: Option<Presentation>,
}

impl Trips {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let presentation = Presentation::chosen(self.format, context);
        let format = (presentation == Presentation::Csv).then_some("csv");
        let mut connection = context.connect().await?;
        let response = connection
            .client
            .get(&target(&self.device, "/trips", &self.range, format, None))
            .await?;
        if !is_complete(&response) {
            terminal::remark(INCOMPLETE);
        }
        if presentation == Presentation::Csv {
            return terminal::write_answer(response).await;
        }
        let journey: Value = serde_json::from_slice(&client::whole(response).await?)?;
        if presentation == Presentation::Json {
            return terminal::write_json(format!("{journey:#}\n"));
        }
        terminal::say(describe(&journey, context.config.units))
    }
}

fn describe(journey: &Value, units: Units) -> String {
    let table = |key: &str, columns: &[&str]| {
        let rows: Vec<_> = items(&journey[key]).iter().map(with_a_note).collect();
        terminal::table_in(units, &rows, columns)
    };
    let distance = |key: &str| {
        let metres = journey[key].as_f64().unwrap_or(0.0);
        format!("{:.1} {}", units.distance(metres), units.distance_name())
    };
    let trips = table(
        "trips",
        &[
            "start",
            "end",
            "distance_m",
            "max_speed_kmh",
            "driver",
            "note",
        ],
    );
    let stops = table("stops", &["start", "end", "lat", "lon", "place", "note"]);
    let mut text = format!(
        "Trips\n{trips}\n\nStops\n{stops}\n\nDistance {}; trips begun: {}",
        distance("distance_m"),
        journey["trip_count"]
    );
    for (key, what) in [
        ("gap_m", "Across gaps"),
        ("carried_m", "Carried with the ignition off"),
    ] {
        if journey[key] != 0 {
            text += &format!("\n{what}, and not counted: {}", distance(key));
        }
    }
    text
}

fn with_a_note(span: &Value) -> Value {
    let mut row = span.clone();
    row["note"] = edge_note(span["began_earlier"] == true, span["continues"] == true).into();
    row
}
