//! Reading the audit log.

use axum::Json;
use jiff::tz::TimeZone;
use serde::Deserialize;
use utoipa::IntoParams;

use super::Answer;
use crate::fix::Millis;
use crate::fix::time::Side;
use crate::ops::audit::{AuditPage, ReadAudit};
use crate::ops::{Operation, Reporter};
use crate::web::access::DepotAdmin;
use crate::web::error::ApiError;
use crate::web::params::{Params, bound, count_up_to, given};

const USUAL_ENTRIES: usize = 500;
const MOST_ENTRIES: usize = 10_000;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct AuditParams {
    /// A time, a date, or how long ago, such as 7d.
    since: Option<String>,
    /// Only the latest so many; 500 by default.
    #[param(value_type = Option<u32>)]
    limit: Option<String>,
}

/// Who changed or erased what, and when. For an admin of the whole depot.
#[utoipa::path(
    get,
    path = "/api/v1/audit",
    security(("session" = [])),
    params(AuditParams),
    responses((status = 200, description = "Newest first", body = AuditPage)),
)]
pub(super) async fn audit(
    DepotAdmin(admin): DepotAdmin,
    params: Params<AuditParams>,
) -> Answer<AuditPage> {
    let params = params?;
    let zone = &admin.context.services().queries.settings.zone;
    let since = given(&params.since).map(|text| bound(text, Side::From, zone, &TimeZone::UTC));
    let since = since
        .transpose()
        .map_err(|problem| ApiError::bad_parameter("since", problem))?;
    let operation = ReadAudit {
        since: since.unwrap_or(Millis::MIN),
        limit: count_up_to("limit", &params.limit, MOST_ENTRIES)?.unwrap_or(USUAL_ENTRIES),
    };
    admin
        .run(|services, _| Ok(Json(operation.run(services, &mut Reporter::silent())?)))
        .await
}
