use anyhow::Result;

use super::Context;
use super::terminal::size;
use crate::node::Operation;

pub(super) async fn run(context: &Context) -> Result<()> {
    let store = context.connect().await?.perform("compacting", &Operation::Compact).await?;
    context.report(&store, |store| {
        format!("{} fixes take {} in {} segments.", store["fixes"], size(&store["bytes"]), store["segments"])
    })
}
