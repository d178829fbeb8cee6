//! Taking old records out: first a copy, and then the records themselves.

use std::sync::Arc;

use axum::{Extension, Json, response::Response};
use serde::Deserialize;
use serde_json::value::RawValue;
use tocsin_core::AnyItem;
use tocsin_domain::{
    job::Work,
    page::{Cursor, Page},
    time::Time,
};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::{
    Routes,
    jobs::{RunOptions, repair},
};
use crate::{
    extract::{Admin, Body, Listing, Paging, Params},
    problem::Result,
    services::{App, Sending},
    views::{Archived, AuditEntry, DeadLetterView, MessageView, Repair, Timestamp},
};

/// Payloads are read whole, and Lambda cannot answer with over 6 MB.
const MAX_PAYLOADS: usize = 1_000_000;

pub(crate) fn routes() -> Routes {
    Routes::new().routes(routes!(archive)).routes(routes!(purge))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Span {
    #[param(inline)]
    since: Option<Timestamp>,
    #[param(inline)]
    until: Option<Timestamp>,
}

/// List records whole, with payloads and history, oldest first.
#[utoipa::path(
    get, path = "/archive", security(("key" = ["admin"])), params(Span, Paging),
    responses((status = 200, content((Vec<Archived> = "application/json"), (String = "text/csv")))),
)]
async fn archive(
    app: App,
    caller: Admin,
    listing: Listing,
    Params(Span { since, until }): Params<Span>,
) -> Result<Response> {
    let span = (since.map(Time::from), until.map(Time::from));
    let found = app.audit.archive(&caller.scope, span, listing.page()).await?;

    let mut page = Page { items: Vec::new(), next: found.next };
    let mut bytes = 0;
    for (at, item) in found.items {
        if bytes > MAX_PAYLOADS {
            page.next = Some(at);
            break;
        }
        if let Some(archived) = archived(&app, &caller, &item).await? {
            bytes += serde_json::to_vec(&archived).expect("plain data").len();
            page.items.push(archived);
        }
    }
    Ok(listing.respond(page))
}

async fn archived(app: &App, caller: &Admin, item: &AnyItem) -> Result<Option<Archived>> {
    let history = item.history().iter().map(AuditEntry::of).collect();
    let mut archived = Archived { event: None, message: None, dead_letter: None, history };
    match item {
        AnyItem::Record(record) if !record.is_purged() => {
            if record.ledger.is_some() {
                let event = app.payloads.as_it_came(record).await?;
                archived.event = RawValue::from_string(event.to_json().to_string()).ok();
            }
            archived.message = record.message.is_some().then(|| MessageView::of(record, caller));
        }
        AnyItem::DeadLetter(letter) => {
            archived.dead_letter = Some(DeadLetterView::whole(app, caller, letter).await?);
        }
        _ => return Ok(None),
    }
    Ok(Some(archived))
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct PurgeRequest {
    /// Brought back to the last time whose outcomes are known to be published, a minute or so ago.
    until: Timestamp,
    tenant: Option<String>,
    /// Counts the events and closed dead letters up to then, and shows those that would be kept.
    #[serde(default)]
    dry_run: bool,
    #[schema(minimum = 1, maximum = 1000)]
    rate: Option<u32>,
    /// The `next` of an earlier dry run.
    #[schema(value_type = Option<String>)]
    after: Option<Cursor>,
}

/// Delete the payloads and messages of events that had finished by a time, and closed dead letters.
///
/// Repeats of those events are still caught, and counts stay as they are.
#[utoipa::path(
    post, path = "/purge", security(("key" = ["admin"])), request_body = PurgeRequest,
    responses((status = 200, body = Repair)),
)]
async fn purge(
    app: App,
    caller: Admin,
    sending: Extension<Arc<Sending>>,
    Body(PurgeRequest { until, tenant, dry_run, rate, after }): Body<PurgeRequest>,
) -> Result<Json<Repair>> {
    let scope = caller.narrowed_to(tenant)?;
    let until = until.0.min(app.jobs.purge_limit().await?);
    repair(
        &app,
        &sending,
        &caller,
        Work::Purge { scope, until },
        RunOptions { dry_run, rate, after },
    )
    .await
}
