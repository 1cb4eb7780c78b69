//! The dead letters, counted.

use serde::Deserialize;
use utoipa::IntoParams;

use super::access::Reader;
use super::answers::respond;
use super::error::Reply;
use super::params::{Params, choice};
use crate::cache::Failure;
use crate::format::OutputFormat;
use crate::ops::letter_summary::{GroupBy, LetterSummary, SummariseLetters};
use crate::ops::letters::LetterFilter;
use crate::ops::{Operation, Reporter};

/// Up to this many dead letters, a summary is cheap enough never to lag.
const FEW_LETTERS: u64 = 10_000;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct SummaryParams {
    /// reason, device, protocol or model.
    by: Option<String>,
}

/// The dead letters, counted by group.
#[utoipa::path(
    get,
    path = "/api/v1/dead-letters/summary",
    params(SummaryParams),
    responses((status = 200, description = "The counts", body = LetterSummary)),
)]
pub(super) async fn dead_letter_summary(reader: Reader, params: Params<SummaryParams>) -> Reply {
    let services = reader.services();
    let by = choice("by", params?.by.as_deref(), GroupBy::Reason)?;
    let letters = services.queue.dead_letters.tally().count;
    let groups = reader.groups().clone();
    let visibility = services.fleet.visibility_key(&groups);
    let key = format!(
        "dead letters by {by:?} of {} {visibility}",
        letters.min(FEW_LETTERS)
    );
    let node = reader.node.clone();
    let summarise = move || {
        let filter = LetterFilter::default();
        let operation = SummariseLetters {
            filter,
            by,
            reader: groups,
        };
        match operation.run(&node.services, &mut Reporter::silent()) {
            Ok(summary) => Ok(serde_json::to_vec(&summary).expect("plain data")),
            Err(error) => Err(Failure::Failed(error.to_string())),
        }
    };
    let served = services.queries.cached_scan(&key, summarise).await?;
    respond(&reader.outbox, &served, OutputFormat::Json)
}
