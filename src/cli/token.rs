use std::time::Duration;

use anyhow::Result;

use super::{Context, groups, terminal};
use crate::access::TokenScope;
use crate::ops::tokens::{CreateToken, ListTokens, RevokeToken};

#[derive(clap::Subcommand)]
pub(super) enum Token {
    /// Make a token and show it, once
    Create {
        #[arg(long, default_value = "read")]
        scope: TokenScope,
        /// A reminder of whose it is, or a depot's name
        #[arg(long)]
        name: Option<String>,
        /// It sees only this group; may be repeated [default: the whole depot]
        #[arg(long = "group", value_name = "GROUP")]
        groups: Vec<String>,
        /// How long it lasts, such as 90d [default: until it is revoked]
        #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
        expires: Option<Duration>,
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
            Self::Create {
                scope,
                name,
                groups,
                expires,
            } => {
                let mut connection = context.connect_creating().await?;
                groups::warn_of_unknown(&mut connection.client, &groups).await?;
                let request = CreateToken {
                    scope,
                    name,
                    groups: groups.into(),
                    expires_in: expires,
                };
                let token = connection.perform("saving", request).await?;
                let warning = if scope == TokenScope::Ingest {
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
                terminal::table(
                    tokens,
                    &[
                        "id", "scope", "name", "created", "revoked", "expires", "groups",
                    ],
                )
            }),
            Self::Revoke { id } => context
                .report(&context.perform(RevokeToken { id }).await?, |token| {
                    format!("Token {} is revoked.", token.id)
                }),
        }
    }
}
