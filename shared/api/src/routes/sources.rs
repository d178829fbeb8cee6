//! Event types and bridges: what should arrive, what it would say, and whether it does arrive.

use axum::{Json, response::Response};
use serde::Deserialize;
use tocsin_catalog::{Example, preview::Preview, settings::Source};
use tocsin_domain::{bridge::Binding, content::Content, counts::Counter, page::Page};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::Routes;
use crate::{
    Problem,
    extract::{Body, Listing, Params, Publish, Read},
    problem::Result,
    services::App,
    views::{BindingView, PreviewView, RuleView, Timestamp, TypeView},
};

/// A bridge's bindings are stored in one item.
const MAX_BINDING_BYTES: usize = 300_000;

pub(crate) fn routes() -> Routes {
    Routes::new().routes(routes!(event_types)).routes(routes!(previews)).routes(routes!(heartbeat))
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
    let activity = app.activity.of_types(&caller.scope).await?.into_iter();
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
        last_seen_at: activity.last_seen.map(Timestamp),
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
            .preview(&app.catalog, None, app.now())
            .map_err(Problem::invalid)?
            .into_iter()
            .map(view)
            .collect(),
    ))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = Heartbeat)]
struct BridgeReport {
    source: String,
    /// What the bridge has bound and is consuming from. Absent while it is not.
    bindings: Option<Vec<BindingView>>,
}

/// Say how the bridge for a source is. Needs a key without a tenant.
#[utoipa::path(
    post, path = "/bridges/heartbeat", security(("key" = ["publish"])), request_body = BridgeReport,
    responses((status = 200, description = "What was bound before this heartbeat", body = Vec<BindingView>)),
)]
async fn heartbeat(
    app: App,
    caller: Publish,
    Body(BridgeReport { source, bindings }): Body<BridgeReport>,
) -> Result<Json<Vec<BindingView>>> {
    caller.must_span_tenants()?;
    if !app.catalog.settings.sources.contains_key(&source) {
        return Err(Problem::invalid("the deployed catalog has no such source"));
    }
    let size = |binding: &BindingView| binding.exchange.len() + binding.routing_key.len() + 40;
    if bindings.iter().flatten().map(size).sum::<usize>() > MAX_BINDING_BYTES {
        return Err(Problem::invalid("there are too many bindings"));
    }
    let bindings = bindings.map(|all| all.into_iter().map(Binding::from).collect());
    let before = app.bridges.report(source, bindings).await?;
    Ok(Json(before.into_iter().map(BindingView::from).collect()))
}
