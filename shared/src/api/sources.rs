//! Event types and bridges: what should arrive, what it would say, and whether it does arrive.

use axum::{Json, response::Response};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::{App, Body, Params, Problem, Publish, Read, Result, Routes, Stamp, list::Listing};
use crate::{
    catalog::{Content, Example, Preview, Source},
    channel::Channel,
    store::{Binding, Bridge, Counter, Page},
};

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(event_types)).routes(routes!(previews)).routes(routes!(heartbeat))
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = EventType)]
struct TypeView {
    r#type: String,
    source: String,
    versions: Vec<u32>,
    /// `topic`, `bus`, `exchange` or `webhook`, as far as its source has them.
    via: Vec<&'static str>,
    rules: Vec<RuleView>,
    /// Their names, for `/previews`.
    examples: Vec<String>,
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

#[derive(Serialize, ToSchema)]
#[schema(as = Rule)]
struct RuleView {
    name: String,
    channels: Vec<Channel>,
}

fn ways_in(source: &Source) -> Vec<&'static str> {
    let ways = [
        source.topic.as_ref().map(|_| "topic"),
        source.bus.as_ref().map(|_| "bus"),
        source.exchange.as_ref().map(|_| "exchange"),
        source.webhook.as_ref().map(|_| "webhook"),
    ];
    ways.into_iter().flatten().collect()
}

fn examples_of<'a>(
    app: &'a App,
    source: &'a str,
    kind: &'a str,
) -> impl Iterator<Item = &'a Example> {
    app.catalog.examples.iter().filter(move |it| it.kind == kind && it.source == source)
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
        via: ways_in(&app.catalog.settings.sources[&activity.event_type.source]),
        rules: (activity.event_type.rules.iter())
            .map(|rule| RuleView {
                name: rule.name.clone(),
                channels: rule.all_channels().collect(),
            })
            .collect(),
        examples: examples_of(&app, &activity.event_type.source, &activity.event_type.name)
            .map(|it| it.name.clone())
            .collect(),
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

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct WhichExample {
    source: String,
    r#type: String,
    example: String,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Preview)]
struct PreviewView {
    rule: String,
    channel: Channel,
    locale: Option<String>,
    subject: Option<String>,
    text: Option<String>,
    html: Option<String>,
}

/// Render one of the catalog's examples: by each rule that applies, on each channel, in each locale.
#[utoipa::path(
    get, path = "/previews", security(("key" = ["read"])), params(WhichExample),
    responses((status = 200, body = Vec<PreviewView>)),
)]
async fn previews(
    app: App,
    _: Read,
    Params(which): Params<WhichExample>,
) -> Result<Json<Vec<PreviewView>>> {
    let example =
        examples_of(&app, &which.source, &which.r#type).find(|it| it.name == which.example);
    let example = example.ok_or_else(|| Problem::not_found("there is no such example"))?;
    let view = |Preview { rule, channel, locale, content }| {
        let Content { subject, body: text, html } = content;
        PreviewView { rule, channel, locale, subject, text, html }
    };
    Ok(Json(
        example
            .preview(&app.catalog, None)
            .map_err(Problem::invalid)?
            .into_iter()
            .map(view)
            .collect(),
    ))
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
