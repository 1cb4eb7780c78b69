use anyhow::Result;

use super::{Context, terminal};
use crate::ops::tokens::{CreateToken, ListTokens, RevokeToken, Scope};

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
                    .perform("saving", CreateToken { scope, name })
                    .await?;
                let warning = if scope == Scope::Ingest {
                    " From now on, HTTP ingest needs a token."
                } else {
                    ""
                };
                terminal::remark(format!(
                    "Token {} is shown only this once.{warning}",
                    token.view.id
                ));
                context.report(&token, |token| token.token.clone())
            }
            Self::List => context.report(&context.perform(ListTokens).await?, |tokens| {
                terminal::table(tokens, &["id", "scope", "name", "created", "revoked"])
            }),
            Self::Revoke { id } => context
                .report(&context.perform(RevokeToken { id }).await?, |token| {
                    format!("Token {} is revoked.", token.id)
                }),
        }
    }
}
