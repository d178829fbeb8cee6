//! What is known about events: one event's ledger, and the counts over all of them.

use axum::Json;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use crate::{
    api::{App, Params, Problem, Read, Result, Routes, Stamp, request::Id},
    event::Note,
    store::{Cell, Counter, Counts},
};

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(processed)).routes(routes!(stats))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Which {
    /// Picks one, where several sources have used the id.
    source: Option<String>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct Processed {
    processed: bool,
    event_id: String,
    tenant: String,
    source: String,
    r#type: String,
    version: Option<u32>,
    /// The event named no version, and was taken as the lowest.
    version_assumed: bool,
    correlation_id: String,
    time: Option<Stamp>,
    received_at: Stamp,
    /// A group's members count as they are reached.
    message_count: usize,
    /// How many of those have been recorded so far.
    messages_recorded: usize,
    /// Why the event reached nobody, if it did.
    reason: Option<String>,
    /// Each rule that reached nobody, or left someone out.
    notes: Vec<Note>,
    /// Later events with this id, from other sources or tenants.
    others: usize,
}

/// Show an event's ledger record.
#[utoipa::path(
    get, path = "/notifications/processed/{eventId}", security(("key" = ["read"])),
    params(("eventId" = String, Path), Which),
    responses((status = 200, body = Processed)),
)]
async fn processed(
    app: App,
    caller: Read,
    Id(id): Id,
    Params(which): Params<Which>,
) -> Result<Json<Processed>> {
    let mut records = app.ledgers(&id, caller.tenant.as_deref()).await?;
    records
        .retain(|record| which.source.as_ref().is_none_or(|source| *source == record.event.source));
    let Some((record, ledger)) = records.first().and_then(|r| Some((r, r.ledger.as_ref()?))) else {
        return Err(
            Problem::not_found("no event with this id was taken in").with("processed", false)
        );
    };
    let event = &record.event;
    Ok(Json(Processed {
        processed: true,
        event_id: id,
        tenant: event.tenant.clone(),
        source: event.source.clone(),
        r#type: event.kind.clone(),
        version: event.version,
        version_assumed: ledger.version_assumed,
        correlation_id: event.correlation_id().to_owned(),
        time: event.time.map(Stamp),
        received_at: Stamp(ledger.received),
        message_count: ledger.messages + ledger.group_messages,
        messages_recorded: record.fan_out().map_or(ledger.messages, |fan_out| fan_out.recorded)
            + ledger.group_messages,
        reason: ledger.why_nobody(),
        notes: ledger.notes.clone(),
        others: records.len() - 1,
    }))
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct Stats {
    /// Rules in the catalog.
    templates: usize,
    recipients: i64,
    messages: i64,
    sent_messages: i64,
    failed_messages: i64,
    skipped_messages: i64,
    cancelled_messages: i64,
    read_messages: i64,
    processed_events: i64,
    /// Of types that their source lists under `ignore`, and services' test messages.
    ignored_events: i64,
    delivery_attempts: i64,
}

/// Count everything since the stack was made.
///
/// Exact once work has settled, which takes up to a minute. Trimming does not lower a count.
#[utoipa::path(
    get, path = "/notifications/stats", security(("key" = ["read"])),
    responses((status = 200, body = Stats)),
)]
async fn stats(app: App, caller: Read) -> Result<Json<Stats>> {
    let cells = app.table.cells(caller.tenant.as_deref(), None).await?;
    let counts: Counts = cells.iter().map(Cell::counts).collect::<Vec<_>>().iter().sum();
    Ok(Json(Stats {
        templates: app.catalog.rules,
        recipients: counts.get(Counter::Recipients),
        messages: counts.get(Counter::Messages),
        sent_messages: counts.get(Counter::Sent),
        failed_messages: counts.get(Counter::Failed),
        skipped_messages: counts.get(Counter::Skipped),
        cancelled_messages: counts.get(Counter::Cancelled),
        read_messages: counts.get(Counter::Read),
        processed_events: counts.get(Counter::Events),
        ignored_events: counts.get(Counter::Ignored),
        delivery_attempts: counts.get(Counter::Attempts),
    }))
}
