use anyhow::Result;
use bytesize::ByteSize;

use super::Context;
use crate::ops::compact::Compact;

pub(super) async fn run(context: &Context) -> Result<()> {
    let store = context
        .connect()
        .await?
        .perform("compacting", Compact)
        .await?;
    context.report(&store, |store| {
        format!(
            "{} fixes take {} in {} segments.",
            store.fixes,
            ByteSize(store.bytes),
            store.segments
        )
    })
}
