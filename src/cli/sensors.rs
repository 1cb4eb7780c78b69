use anyhow::Result;

use super::Context;
use super::terminal::{items, table};
use crate::fleet::Sensor;
use crate::ops::sensors::{RemoveSensor, SetSensor};

#[derive(clap::Subcommand)]
pub(super) enum Sensors {
    /// Show the sensors that are set, and those that need no setting up
    List,
    /// Read an attribute as a sensor, in all of history
    Set {
        name: String,
        /// The attribute, such as io72
        #[arg(long, value_name = "ATTRIBUTE")]
        from: String,
        /// A negative value comes as its two's complement
        #[arg(long)]
        signed: bool,
        /// The width of a signed value [default: 16 or 32, whichever holds it]
        #[arg(long, requires = "signed", value_parser = clap::value_parser!(u8).range(2..=32))]
        bits: Option<u8>,
        /// What to multiply it by
        #[arg(long, default_value_t = 1.0, allow_negative_numbers = true, value_parser = finite)]
        scale: f64,
        /// What to add after that
        #[arg(long, default_value_t = 0.0, allow_negative_numbers = true, value_parser = finite)]
        offset: f64,
        #[arg(long)]
        unit: Option<String>,
        /// Only for devices of this model
        #[arg(long)]
        model: Option<String>,
    },
    /// Remove a sensor; the attribute stays
    Remove {
        name: String,
        /// The model that it was set for
        #[arg(long)]
        model: Option<String>,
    },
}

fn finite(text: &str) -> Result<f64, &'static str> {
    let number = text.parse::<f64>().ok().filter(|number| number.is_finite());
    number.ok_or("it is not a number, such as 0.1")
}

impl Sensors {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::List => list(context).await,
            Self::Set {
                name,
                from,
                signed,
                bits,
                scale,
                offset,
                unit,
                model,
            } => {
                let sensor = Sensor {
                    name,
                    from,
                    signed,
                    bits,
                    scale,
                    offset,
                    unit,
                    model,
                };
                let mut connection = context.connect_creating().await?;
                let saved = connection.perform("saving", SetSensor(sensor)).await?;
                context.report(&saved, |saved| format!("Saved {}.", saved.name))
            }
            Self::Remove { name, model } => {
                let removed = context.perform(RemoveSensor { name, model }).await?;
                context.report(&removed, |removed| format!("Removed {}.", removed.name))
            }
        }
    }
}

async fn list(context: &Context) -> Result<()> {
    let listed = context.fetch_json("/api/v1/sensors").await?;
    let columns = [
        "name", "from", "signed", "scale", "unit", "model", "offset", "bits",
    ];
    context.report(&listed, |listed| {
        let own = table(items(&listed["sensors"]), &columns);
        let standard = table(items(&listed["standard"]), &columns[..6]);
        format!("Set here\n{own}\n\nWith no setting up\n{standard}")
    })
}
