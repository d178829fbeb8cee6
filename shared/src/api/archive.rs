//! Taking old records out: first a copy, and then the records themselves.

use std::sync::Arc;

use axum::{Extension, Json, response::Response};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::{
    Admin, App, Body, Params, Result, Routes, Stamp,
    audit::AuditEntry,
    dead_letters::LetterView,
    jobs::{Manner, Repair, repair},
    list::{Listing, Paging},
    notifications::MessageView,
};
use crate::{
    dead_letter::DeadLetter,
    job::Work,
    pipeline::Worker,
    store::{Cursor, Hit, Item, List, Page, Row, Walk},
};

/// Payloads are read whole, and Lambda cannot answer with over 6 MB.
const MAX_PAYLOADS: usize = 1_000_000;

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(archive)).routes(routes!(purge))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Span {
    #[param(inline)]
    since: Option<Stamp>,
    #[param(inline)]
    until: Option<Stamp>,
}

/// An event, a message, both, or a dead letter.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct Archived {
    /// The CloudEvent, as it came.
    #[schema(value_type = Option<Object>)]
    event: Option<Box<RawValue>>,
    message: Option<MessageView>,
    dead_letter: Option<LetterView>,
    history: Vec<AuditEntry>,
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
    let walk = Walk::forwards([List::Records.feed(caller.tenant.as_deref())]);
    let walk = walk.between(since.map(|stamp| stamp.0), until.map(|stamp| stamp.0));
    let placed = |hit: &Hit, row: &Row| Ok([(Cursor::at(hit), row.clone())]);
    let rows = app.table.page(walk, listing.from.as_ref(), listing.take, placed).await?;

    let (mut page, mut bytes) = (Page { items: Vec::new(), next: rows.next }, 0);
    for (at, row) in rows.items {
        if bytes > MAX_PAYLOADS {
            page.next = Some(at);
            break;
        }
        if let Some(archived) = archived(&app, &caller, &row).await? {
            bytes += serde_json::to_vec(&archived).expect("plain data").len();
            page.items.push(archived);
        }
    }
    Ok(listing.respond(page))
}

async fn archived(app: &App, caller: &Admin, row: &Row) -> Result<Option<Archived>> {
    let Some(record) = row.record()? else {
        let letter = row.decode::<DeadLetter>()?;
        let history = Item::trail(&*letter).iter().map(AuditEntry::of).collect();
        let dead_letter = Some(LetterView::whole(app, caller, &letter).await?);
        let archived = Archived { event: None, message: None, dead_letter, history };
        return Ok(caller.sees(letter.tenant()).then_some(archived));
    };
    if record.is_purged() || !caller.sees(Some(&record.event.tenant)) {
        return Ok(None);
    }
    let event = match record.ledger {
        Some(_) => {
            RawValue::from_string(app.event_as_it_came(&record).await?.to_json().to_string()).ok()
        }
        None => None,
    };
    Ok(Some(Archived {
        event,
        message: record.message.is_some().then(|| MessageView::of(&record, caller)),
        dead_letter: None,
        history: record.trail().iter().map(AuditEntry::of).collect(),
    }))
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct PurgeRequest {
    /// Brought back to the last time whose outcomes are known to be published, a minute or so ago.
    until: Stamp,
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
    worker: Extension<Arc<Worker>>,
    Body(PurgeRequest { until, tenant, dry_run, rate, after }): Body<PurgeRequest>,
) -> Result<Json<Repair>> {
    let (tenant, until) = (caller.narrowed_to(tenant)?, until.0.min(app.purge_limit().await?));
    repair(worker, &caller, Work::Purge { tenant, until }, Manner { dry_run, rate, after }).await
}
