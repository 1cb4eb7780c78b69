use anyhow::Result;
use serde_json::json;

use super::{Context, terminal};
use crate::server::Certificate;
use crate::web::BaseMap;

#[derive(clap::Subcommand)]
pub(super) enum Settings {
    /// Read the settings and the map and certificate that they name, and say what is wrong
    Check,
    /// Print every setting in force, defaults included
    Show,
}

impl Settings {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::Check => {
                BaseMap::open(&context.config).await?;
                Certificate::load(&context.config)?;
                if let Some(warning) = context.config.warn_of_clear_passwords() {
                    terminal::remark(format!("warning: {warning}"));
                }
                context.report(&json!({"ok": true}), |_| {
                    "The settings are valid.".to_owned()
                })
            }
            Self::Show => {
                let text = toml::to_string(&context.config)?;
                context.report(&json!(context.config), |_| text.trim_end().to_owned())
            }
        }
    }
}
