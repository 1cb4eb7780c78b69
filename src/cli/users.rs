use std::io::{self, BufRead, IsTerminal, Read};

use anyhow::{Context as _, Result, ensure};
use serde_json::json;

use super::{Context, groups, terminal};
use crate::access::{Password, UserRole, UserView};
use crate::fleet::Groups;
use crate::ops::users::{AddUser, ListUsers, RemoveUser, SetUser};

/// Well over the longest password.
const MAX_LINE_BYTES: u64 = 4096;

#[derive(clap::Subcommand)]
pub(super) enum Users {
    /// Add a user. The password is asked for, or read from standard input
    Add {
        name: String,
        #[arg(long)]
        role: UserRole,
        /// They see only this group; may be repeated [default: the whole depot]
        #[arg(long = "group", value_name = "GROUP")]
        groups: Vec<String>,
    },
    /// Show the users
    List,
    /// Change a user's role, groups or password
    #[command(group(clap::ArgGroup::new("change").required(true).multiple(true)))]
    Set {
        name: String,
        #[arg(long, group = "change")]
        role: Option<UserRole>,
        /// They see only this group, in place of those that they had; may be repeated
        #[arg(long = "group", value_name = "GROUP", group = "change")]
        groups: Vec<String>,
        /// They see the whole depot
        #[arg(long, group = "change", conflicts_with = "groups")]
        all_groups: bool,
        /// Ask for a new password, or read it from standard input. It signs them out everywhere
        #[arg(long, group = "change")]
        password: bool,
    },
    /// Remove a user, which signs them out everywhere
    Remove { name: String },
}

impl Users {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::Add { name, role, groups } => {
                let password = read_password()?;
                let mut connection = context.connect_creating().await?;
                groups::warn_of_unknown(&mut connection.client, &groups).await?;
                let request = AddUser {
                    name,
                    role,
                    groups: groups.into(),
                    password,
                };
                let user = connection.perform("saving", request).await?;
                if let Some(warning) = context.config.warn_of_clear_passwords() {
                    terminal::remark(format!("warning: {warning}"));
                }
                context.report(&user, describe)
            }
            Self::Set {
                name,
                role,
                groups,
                all_groups,
                password,
            } => {
                let password = password.then(read_password).transpose()?;
                let mut connection = context.connect().await?;
                groups::warn_of_unknown(&mut connection.client, &groups).await?;
                let changes_groups = all_groups || !groups.is_empty();
                let request = SetUser {
                    name,
                    role,
                    groups: changes_groups.then(|| Groups::from(groups)),
                    password,
                };
                context.report(&connection.perform("saving", request).await?, describe)
            }
            Self::List => {
                let users = context.perform(ListUsers).await?;
                context.report(&json!({"users": users}), |_| {
                    terminal::table(&users, &["name", "role", "groups", "created"])
                })
            }
            Self::Remove { name } => {
                let removed = context.perform(RemoveUser { name }).await?;
                context.report(&removed, |user| format!("Removed {}.", user.name))
            }
        }
    }
}

fn describe(user: &UserView) -> String {
    format!(
        "Saved {}: {} of {}.",
        user.name,
        user.role.name(),
        user.groups
    )
}

/// Never from an argument, which other users and the shell's history would see.
fn read_password() -> Result<Password> {
    if io::stdin().is_terminal() {
        let password = rpassword::prompt_password("Password: ")?;
        ensure!(
            rpassword::prompt_password("Once more: ")? == password,
            "the two passwords differ"
        );
        return Ok(password.into());
    }
    let line = io::stdin().lock().take(MAX_LINE_BYTES).lines().next();
    let line = line.context("give the password on standard input, or run this in a terminal")?;
    Ok(line.context("cannot read the password")?.into())
}
