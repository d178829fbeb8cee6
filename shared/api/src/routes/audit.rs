//! The audit trail.

use axum::response::Response;
use serde::Deserialize;
use tocsin_domain::{filter::AuditFilter, id::MessageId};
use utoipa::IntoParams;
use utoipa_axum::routes;
use uuid::Uuid;

use super::Routes;
use crate::{
    extract::{Listing, Paging, Params, Read},
    problem::Result,
    services::App,
    views::AuditEntry,
};

pub(crate) fn routes() -> Routes {
    Routes::new().routes(routes!(audit))
}

#[derive(Deserialize, IntoParams)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Filter {
    event_id: Option<String>,
    correlation_id: Option<String>,
    message_id: Option<Uuid>,
    /// Only what operators asked for.
    #[serde(default)]
    operators: bool,
    /// Only what this key asked for.
    by: Option<String>,
}

/// List what has happened, newest first.
#[utoipa::path(
    get, path = "/notifications/audit", security(("key" = ["read"])),
    params(Filter, Paging),
    responses((status = 200, content((Vec<AuditEntry> = "application/json"), (String = "text/csv")))),
)]
async fn audit(
    app: App,
    caller: Read,
    listing: Listing<200, 1000>,
    Params(Filter { event_id, correlation_id, message_id, operators, by }): Params<Filter>,
) -> Result<Response> {
    let message_id = message_id.map(MessageId);
    let only_actions = operators || by.is_some();
    let filter =
        AuditFilter { scope: caller.scope, event_id, correlation_id, message_id, only_actions, by };
    let page = app.audit.entries(&filter, listing.page(), AuditEntry::of).await?;
    Ok(listing.respond(page))
}
