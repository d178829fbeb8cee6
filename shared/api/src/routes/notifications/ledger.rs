//! An event's ledger.

use axum::Json;
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use crate::{
    Problem,
    extract::{Id, Params, Read},
    problem::Result,
    routes::Routes,
    services::App,
    views::{NoteView, Processed, Timestamp},
};

pub(crate) fn routes() -> Routes {
    Routes::new().routes(routes!(processed))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Which {
    /// Picks one, where several sources have used the id.
    source: Option<String>,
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
    let mut records = app.messages.ledgers(&caller.scope, &id).await?;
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
        time: event.time.map(Timestamp),
        received_at: Timestamp(ledger.received),
        message_count: ledger.messages + ledger.group_messages,
        messages_recorded: record.fan_out().map_or(ledger.messages, |fan_out| fan_out.recorded)
            + ledger.group_messages,
        reason: ledger.why_nobody(),
        notes: ledger.notes.iter().cloned().map(NoteView::from).collect(),
        others: records.len() - 1,
    }))
}
