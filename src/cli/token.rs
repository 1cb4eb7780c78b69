use anyhow::Result;

use super::Context;
use super::terminal::{self, items, plain};
use crate::node::{Operation, Scope};

#[derive(clap::Subcommand)]
pub(super) enum Token {
    /// Make a token and show it, once
    Create {
        #[arg(long)]
        scope: Scope,
        /// A reminder of whose it is
        #[arg(long)]
        name: Option<String>,
    },
    /// Show the tokens, without their secrets
    List,
    /// Stop a token from working
    Revoke {
        /// As `token list` shows it
        id: String,
    },
}

impl Token {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::Create { scope, name } => {
                let token = context
                    .connect_creating()
                    .await?
                    .perform("saving", &Operation::CreateToken { scope, name })
                    .await?;
                let warning = if scope == Scope::Ingest { " From now on, HTTP ingest needs a token." } else { "" };
                terminal::remark(format!("Token {} is shown only this once.{warning}", plain(&token["id"])));
                context.report(&token, |token| plain(&token["token"]))
            }
            Self::List => context.report(&context.perform(Operation::ListTokens).await?, |tokens| {
                terminal::table(items(tokens), &["id", "scope", "name", "created", "revoked"])
            }),
            Self::Revoke { id } => context.report(&context.perform(Operation::RevokeToken { id }).await?, |token| {
                format!("Token {} is revoked.", plain(&token["id"]))
            }),
        }
    }
}
