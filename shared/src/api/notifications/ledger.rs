//! An event's ledger.

use axum::Json;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use crate::{
    api::{App, Params, Problem, Read, Result, Routes, Stamp, request::Id},
    event::Note,
};

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(processed))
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
