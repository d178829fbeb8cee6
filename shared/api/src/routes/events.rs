//! Taking events in over HTTP.

use axum::{
    Json,
    http::{HeaderMap, StatusCode},
};
use futures_util::{StreamExt, stream};
use serde::Deserialize;
use tocsin_core::accept::{Acceptance, Age, ParsedInput, Verdict};
use tocsin_domain::{
    arrival::Arrival,
    dead_letter::Refusal,
    recipient::Recipient,
    text::{with_causes, without_bom},
};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::Routes;
use crate::{
    Problem,
    extract::{Body, Caller, Id, Operate, Params, Publish, Text, arrival_of},
    problem::Result,
    services::App,
    views::{Receipt, Receipts, RecipientFields},
};

pub(crate) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(publish))
        .routes(routes!(forward))
        .routes(routes!(webhook))
        .routes(routes!(test))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Origin {
    /// The source of an event that is not a CloudEvent.
    source: Option<String>,
}

/// Publish events.
///
/// Takes a CloudEvent (structured, batched or in binary mode), or anything else that a queue could
/// bring. What is refused is not kept: 409 if an id was used with other content, and 422 if a
/// contract is broken. A batch with one event that breaks its contract is refused whole.
#[utoipa::path(
    post, path = "/events", security(("key" = ["publish"])),
    params(Origin, ("Idempotency-Key" = Option<String>, Header, description = "Stands in for a missing id")),
    request_body(content(
        (Object = "application/cloudevents+json"),
        (Object = "application/json", example = json!({
            "specversion": "1.0", "id": "e-1", "source": "orders", "type": "OrderShipped",
            "data": {"customer": {"email": "ada@example.com"}},
        })),
    )),
    responses(
        (status = 202, description = "It is durable", body = Receipts),
        (status = 200, description = "A repeat, with the first receipt", body = Receipts),
    ),
)]
async fn publish(
    app: App,
    caller: Publish,
    Params(Origin { source }): Params<Origin>,
    headers: HeaderMap,
    Text(body): Text,
) -> Result<(StatusCode, Json<Receipts>)> {
    let arrival = Arrival { source, tenant: caller.scope.clone().into(), ..arrival_of(&headers) };
    let inputs = parse(&app, &caller, &body, &arrival, Age::WithinRetention)?;
    let is_batch = inputs.len() > 1 || without_bom(&body).trim_start().starts_with('[');
    let refuse = |position: usize, refusal: &Refusal| {
        let problem = Problem::from(refusal.clone());
        if is_batch { problem.with("position", position) } else { problem }
    };
    for (position, input) in inputs.iter().enumerate() {
        if let Verdict::Refuse(refusal) = &input.verdict {
            return Err(refuse(position, refusal));
        }
    }

    let acceptances = each(inputs, |input| app.acceptor.accept(input)).await?;
    for (position, acceptance) in acceptances.iter().enumerate() {
        if let Acceptance::Refused(refusal) = acceptance {
            return Err(refuse(position, refusal));
        }
    }
    let is_repeat =
        acceptances.iter().all(|acceptance| matches!(acceptance, Acceptance::Repeat(_)));
    let mut receipts: Vec<_> = acceptances.into_iter().map(Receipt::from).collect();
    let receipts =
        if is_batch { Receipts::Several(receipts) } else { Receipts::One(receipts.remove(0)) };
    Ok((if is_repeat { StatusCode::OK } else { StatusCode::ACCEPTED }, Json(receipts)))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct TestSend {
    #[schema(value_type = Object)]
    event: Box<serde_json::value::RawValue>,
    source: Option<String>,
    to: RecipientFields,
}

/// Send what an event would send to one recipient of your choice.
///
/// It gets a new id and goes through the ledger like any event, without delays, digests or other effects.
#[utoipa::path(
    post, path = "/events/test", operation_id = "test_send", security(("key" = ["operate"])), request_body = TestSend,
    responses((status = 202, body = Receipt)),
)]
async fn test(
    app: App,
    caller: Operate,
    Body(TestSend { event, source, to }): Body<TestSend>,
) -> Result<(StatusCode, Json<Receipt>)> {
    let mut to = Recipient::from(to);
    to.check().map_err(Problem::invalid)?;
    to.id.get_or_insert("test".to_owned());
    let arrival = Arrival {
        id: Some("test".to_owned()),
        source,
        tenant: caller.scope.clone().into(),
        ..Arrival::default()
    };
    let mut input = parse(&app, &caller, event.get(), &arrival, Age::Any)?.remove(0);
    if let Verdict::Accept(planned) = &mut input.verdict {
        app.parser.make_test(planned, &to)?;
        let event = planned.meta();
        caller
            .audit(&app, Some(&event.tenant), "test_send", format!("event `{}`", event.id))
            .await?;
    }
    match app.acceptor.accept(input).await? {
        Acceptance::Refused(refusal) => Err(refusal.into()),
        acceptance => Ok((StatusCode::ACCEPTED, Json(acceptance.into()))),
    }
}

/// Pass on a message from somewhere else, as a bridge does.
///
/// As on a queue, what is refused is kept as a dead letter.
#[utoipa::path(
    post, path = "/events/forward", security(("key" = ["publish"])),
    request_body(content((Object = "application/json"))),
    responses((status = 202, description = "Each event, or its dead letter, is durable", body = Vec<Receipt>)),
)]
async fn forward(
    app: App,
    caller: Publish,
    Text(body): Text,
) -> Result<(StatusCode, Json<Vec<Receipt>>)> {
    let arrival = Arrival { tenant: caller.scope.clone().into(), ..Arrival::default() };
    keep(&app, parse(&app, &caller, &body, &arrival, Age::WithinRetention)?).await
}

/// Take a signed webhook for a source that has `webhook` set.
///
/// The signature stands in for a key. What is refused is kept as a dead letter.
#[utoipa::path(
    post, path = "/events/webhook/{source}", operation_id = "take_webhook",
    params(("source" = String, Path)), request_body(content((Object = "application/json"))),
    responses((status = 202, description = "Each event, or its dead letter, is durable", body = Vec<Receipt>)),
)]
async fn webhook(
    app: App,
    Id(source): Id,
    headers: HeaderMap,
    Text(body): Text,
) -> Result<(StatusCode, Json<Vec<Receipt>>)> {
    let refused = || Problem::new(StatusCode::UNAUTHORIZED, "the source or the signature is wrong");
    let signed =
        app.catalog.settings.sources.get(&source).and_then(|source| source.webhook.as_ref());
    let signed = signed.ok_or_else(refused)?;
    let secrets = app.secrets.get(&signed.secret).await.map_err(|error| {
        tracing::error!(error = with_causes(&error), "request failed");
        Problem::new(StatusCode::SERVICE_UNAVAILABLE, "the source's secret cannot be read")
    })?;
    let mut arrival = Arrival { source: Some(source), ..arrival_of(&headers) };
    // One a line, so that an old and a new one can both be valid for a while.
    let mut secrets = secrets.lines().map(str::trim).filter(|secret| !secret.is_empty());
    if !secrets.any(|secret| signed.scheme.verify(secret, &arrival, &body, app.now())) {
        return Err(refused());
    }
    let body = signed.scheme.describe(&mut arrival, body);
    keep(&app, app.parser.parse(&body, &arrival, Age::WithinRetention)).await
}

fn parse<'a, const ROLE: u8>(
    app: &App,
    caller: &Caller<ROLE>,
    body: &'a str,
    arrival: &'a Arrival,
    age: Age,
) -> Result<Vec<ParsedInput<'a>>> {
    let inputs = app.parser.parse(body, arrival, age);
    for event in inputs.iter().filter_map(|input| input.original.event.as_ref()) {
        caller.narrowed_to(Some(event.tenant.clone()))?;
    }
    Ok(inputs)
}

async fn keep(app: &App, inputs: Vec<ParsedInput<'_>>) -> Result<(StatusCode, Json<Vec<Receipt>>)> {
    let acceptances = each(inputs, |input| app.acceptor.accept_or_dead_letter(input)).await?;
    Ok((StatusCode::ACCEPTED, Json(acceptances.into_iter().map(Receipt::from).collect())))
}

/// Side by side, unless they are ordered.
async fn each<'a, F: Future<Output = tocsin_core::Result<Acceptance>>>(
    inputs: Vec<ParsedInput<'a>>,
    accept: impl Fn(ParsedInput<'a>) -> F,
) -> tocsin_core::Result<Vec<Acceptance>> {
    let is_ordered = |input: &ParsedInput| matches!(&input.verdict, Verdict::Accept(event) if event.plan.order.is_some());
    let at_once = if inputs.iter().any(is_ordered) { 1 } else { 25 };
    let taken: Vec<_> = inputs.into_iter().map(|input| Box::pin(accept(input))).collect();
    stream::iter(taken).buffered(at_once).collect::<Vec<_>>().await.into_iter().collect()
}
