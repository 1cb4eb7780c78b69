//! Importing a sheet of trackers, vehicles or drivers, after a preview.

use axum::Json;
use axum::extract::Request;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::json_body::read_body;
use super::{Answer, Version};
use crate::access::Principal;
use crate::format::DateOrder;
use crate::format::sheet::SheetFile;
use crate::ops::drivers::SetDrivers;
use crate::ops::permissions::Permitted;
use crate::ops::register::{PutDevices, PutMode};
use crate::ops::sheets::preview::{Previewed, RecordChange};
use crate::ops::vehicles::ImportVehicles;
use crate::ops::{Services, sheets};
use crate::web::access::DepotAdmin;
use crate::web::error::ApiError;
use crate::web::params::{Params, choice, given};

const MAX_BYTES: usize = 4 << 20;
const MOST_CHANGES_SHOWN: usize = 500;
const MOST_WARNINGS: usize = 100;

#[derive(Clone, Copy, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
enum SheetKind {
    Devices,
    Vehicles,
    Drivers,
}

/// A CSV or XLSX file, as it is.
#[derive(ToSchema)]
#[schema(value_type = String, format = Binary)]
#[expect(dead_code, reason = "only its schema is used")]
struct SheetBytes(Vec<u8>);

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct ImportParams {
    #[param(inline)]
    kind: SheetKind,
    /// Only say what would change.
    #[serde(default)]
    dry_run: bool,
    /// The preview's. It is needed without `dry_run`.
    #[param(value_type = Option<String>)]
    version: Option<Version>,
    /// How to read dates such as 01/02/2026: dmy, mdy or ymd.
    date_order: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Imported {
    added: usize,
    changed: usize,
    unchanged: usize,
    /// The first 500.
    changes: Vec<RecordChange>,
    has_more: bool,
    /// The first 100.
    warnings: Vec<String>,
    /// Of all the changes.
    version: Version,
}

impl ImportParams {
    fn import(
        &self,
        services: &Services,
        user: &Principal,
        file: SheetFile<'_>,
    ) -> Answer<Imported> {
        let unreadable = |error: anyhow::Error| ApiError::invalid(format!("{error:#}"));
        match self.kind {
            SheetKind::Devices => {
                let sheet = sheets::devices::read(file).map_err(unreadable)?;
                let operation = PutDevices {
                    devices: sheet.devices,
                    mode: PutMode::AddOrSet,
                    dry_run: false,
                };
                self.apply(services, user, operation, sheet.warnings)
            }
            SheetKind::Vehicles => {
                let order = given(&self.date_order)
                    .map(|text| choice("date_order", Some(text), DateOrder::Dmy));
                let zone = &services.queries.settings.zone;
                let rows = sheets::vehicles::read(file, zone, order.transpose()?);
                let operation = ImportVehicles {
                    rows: rows.map_err(unreadable)?,
                    dry_run: false,
                };
                self.apply(services, user, operation, Vec::new())
            }
            SheetKind::Drivers => {
                let drivers = sheets::drivers::read(file).map_err(unreadable)?;
                self.apply(services, user, SetDrivers(drivers), Vec::new())
            }
        }
    }

    fn apply(
        &self,
        services: &Services,
        user: &Principal,
        operation: impl Permitted + Previewed,
        mut warnings: Vec<String>,
    ) -> Answer<Imported> {
        operation.check(services, user)?;
        let mut preview = operation.preview(services)?;
        let version = Version::of(&preview.changes);
        if !self.dry_run {
            let missing = || ApiError::bad_parameter("version", "it is needed without `dry_run`");
            let previewed = self.version.as_ref().ok_or_else(missing)?;
            previewed.check(Some(&preview.changes))?;
            services.perform_for(user, operation)?;
        }
        let count = preview.changes.len();
        let added = preview
            .changes
            .iter()
            .filter(|change| change.is_new)
            .count();
        preview.changes.truncate(MOST_CHANGES_SHOWN);
        warnings.append(&mut preview.warnings);
        warnings.truncate(MOST_WARNINGS);
        Ok(Json(Imported {
            added,
            changed: count - added,
            unchanged: preview.unchanged,
            changes: preview.changes,
            has_more: count > MOST_CHANGES_SHOWN,
            warnings,
            version,
        }))
    }
}

/// Imports a CSV or XLSX file, whole or not at all. For an admin of the whole depot.
#[utoipa::path(
    post,
    path = "/api/v1/import",
    security(("session" = [])),
    params(ImportParams),
    request_body(content = SheetBytes, content_type = "application/octet-stream"),
    responses((status = 200, description = "What has changed, or would", body = Imported)),
)]
pub(super) async fn import(
    DepotAdmin(admin): DepotAdmin,
    params: Params<ImportParams>,
    request: Request,
) -> Answer<Imported> {
    let params = params?;
    let file = read_body(request, MAX_BYTES).await?;
    admin
        .edit(move |services, user| params.import(services, user, SheetFile::Uploaded(&file)))
        .await
}
