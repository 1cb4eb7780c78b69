use anyhow::Result;
use hyper::Response;
use hyper::body::Incoming;
use serde_json::Value;

use super::Context;
use super::export::{format_name, is_complete};
use super::terminal::{self, items, plain};
use crate::client;
use crate::format::OutputFormat;
use crate::web::params::RangeParams;

pub(super) const INCOMPLETE: &str =
    "This is incomplete: more fixes may be on their way, or a segment is damaged.";

#[derive(clap::Args)]
pub(super) struct Route {
    /// Its id or its name
    device: String,
    #[command(flatten)]
    range: RangeParams,
    /// Instead of a table
    #[arg(long)]
    format: Option<OutputFormat>,
    /// Leave out fixes that are within this many metres of the line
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
        let name = format_name(format.unwrap_or(OutputFormat::Jsonl));
        let mut connection = context.connect().await?;
        let response = connection
            .client
            .get(&target(
                &self.device,
                "/route",
                &self.range,
                Some(&name),
                self.simplify.as_deref(),
            ))
            .await?;
        if !is_complete(&response) {
            terminal::remark(INCOMPLETE);
        }
        if format.is_some() {
            terminal::write_answer(response).await
        } else {
            print_rows(response).await
        }
    }
}

/// In columns of a fixed width, since a route may be too long to hold.
async fn print_rows(response: Response<Incoming>) -> Result<()> {
    let row = |[time, lat, lon, speed, heading, altitude]: [String; 6]| {
        format!("{time:<24}  {lat:>11}  {lon:>12}  {speed:>6}  {heading:>7}  {altitude:>8}")
    };
    terminal::say(row(
        ["TIME", "LAT", "LON", "KM/H", "HEADING", "ALTITUDE"].map(str::to_owned)
    ))?;
    client::each_line(response, |line| {
        let fix: Value = serde_json::from_slice(line)?;
        terminal::say(
            row(["time", "lat", "lon", "speed_kmh", "heading", "altitude_m"]
                .map(|key| plain(&fix[key])))
            .trim_end(),
        )
    })
    .await
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(super) enum Presentation {
    Table,
    Json,
    Csv,
}

impl Presentation {
    pub(super) fn chosen(given: Option<Self>, context: &Context) -> Self {
        given.unwrap_or(if context.json {
            Self::Json
        } else {
            Self::Table
        })
    }
}

#[derive(clap::Args)]
pub(super) struct Trips {
    /// Its id or its name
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
        let trips = terminal::table(
            items(&journey["trips"]),
            &["start", "end", "distance_m", "max_speed_kmh"],
        );
        let stops = terminal::table(items(&journey["stops"]), &["start", "end", "lat", "lon"]);
        let km = journey["distance_m"].as_f64().unwrap_or(0.0) / 1e3;
        terminal::say(format!(
            "Trips\n{trips}\n\nStops\n{stops}\n\nDistance {km:.1} km"
        ))
    }
}
