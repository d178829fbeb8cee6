//! Event types and bridges: whether what should arrive does.

use axum::{Json, response::Response};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::{App, Body, Problem, Publish, Read, Result, Routes, Stamp, list::Listing};
use crate::store::{Binding, Bridge, Counter, Page};

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(event_types)).routes(routes!(heartbeat))
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = EventType)]
struct TypeView {
    r#type: String,
    source: String,
    versions: Vec<u32>,
    rules: Vec<String>,
    events: i64,
    messages: i64,
    sent_messages: i64,
    failed_messages: i64,
    /// To the minute.
    last_seen_at: Option<Stamp>,
    expect_every_seconds: Option<u64>,
    /// Never true for one tenant alone.
    silent: bool,
}

/// List the catalog's event types, with their counts and when each last arrived.
#[utoipa::path(
    get, path = "/event-types", security(("key" = ["read"])),
    responses((status = 200, content((Vec<TypeView> = "application/json"), (String = "text/csv")))),
)]
async fn event_types(app: App, caller: Read, listing: Listing) -> Result<Response> {
    let activity = app.activity(caller.tenant.as_deref()).await?.into_iter();
    let items = activity.map(|activity| TypeView {
        r#type: activity.event_type.name.clone(),
        source: activity.event_type.source.clone(),
        versions: activity.event_type.schemas.keys().copied().collect(),
        rules: activity.event_type.rules.iter().map(|rule| rule.name.clone()).collect(),
        events: activity.counts.get(Counter::Events),
        messages: activity.counts.get(Counter::Messages),
        sent_messages: activity.counts.get(Counter::Sent),
        failed_messages: activity.counts.get(Counter::Failed),
        last_seen_at: activity.last_seen.map(Stamp),
        expect_every_seconds: activity.event_type.expect_every.map(|every| every.0.as_secs()),
        silent: activity.is_silent,
    });
    Ok(listing.respond(Page { items: items.collect(), next: None }))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Heartbeat {
    source: String,
    /// What the bridge has bound and is consuming from. Absent while it is not.
    bindings: Option<Vec<Binding>>,
}

/// Say how the bridge for a source is. Needs a key without a tenant.
#[utoipa::path(
    post, path = "/bridges/heartbeat", security(("key" = ["publish"])), request_body = Heartbeat,
    responses((status = 200, description = "What was bound before this heartbeat", body = Vec<Binding>)),
)]
async fn heartbeat(
    app: App,
    caller: Publish,
    Body(Heartbeat { source, bindings }): Body<Heartbeat>,
) -> Result<Json<Vec<Binding>>> {
    caller.must_span_tenants()?;
    if !app.catalog.settings.sources.contains_key(&source) {
        return Err(Problem::invalid("the deployed catalog has no such source"));
    }
    let before = app.table.get::<Bridge>(&Bridge::key_of(&source)).await?;
    if let Some(bindings) = bindings {
        if bindings.iter().map(|b| b.exchange.len() + b.routing_key.len() + 40).sum::<usize>()
            > 300_000
        {
            return Err(Problem::invalid("there are too many bindings"));
        }
        app.table.put(&Bridge { source, connected: Some(app.now()), bindings }).await?;
    }
    Ok(Json(before.map(|bridge| bridge.into_value().bindings).unwrap_or_default()))
}
