//! Taking events in over HTTP.

use axum::{
    Json,
    http::{HeaderMap, StatusCode},
};
use futures_util::{StreamExt, stream};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::{
    App, Body, Caller, Operate, Params, Problem, Publish, Result, Routes, Stamp, Text, request::Id,
};
use crate::{
    dead_letter::{Reason, Refusal},
    intake::Arrival,
    pipeline::{Admission, Piece, Verdict},
    recipient::Recipient,
    store,
};

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(publish))
        .routes(routes!(forward))
        .routes(routes!(webhook))
        .routes(routes!(test))
}

#[derive(Serialize, ToSchema)]
#[serde(untagged)]
enum Receipt {
    #[serde(rename_all = "camelCase")]
    Event {
        event_id: String,
        tenant: String,
        source: String,
        r#type: String,
        received_at: Stamp,
        message_count: usize,
    },
    /// It was counted and dropped.
    Ignored { ignored: bool },
    /// It is kept as a dead letter.
    Refused { reason: Reason, detail: String },
}

impl From<Admission> for Receipt {
    fn from(admission: Admission) -> Receipt {
        match admission {
            Admission::New(receipt) | Admission::Repeat(receipt) => Receipt::Event {
                event_id: receipt.event.id,
                tenant: receipt.event.tenant,
                source: receipt.event.source,
                r#type: receipt.event.kind,
                received_at: Stamp(receipt.received),
                message_count: receipt.messages,
            },
            Admission::Ignored => Receipt::Ignored { ignored: true },
            Admission::Refused(Refusal { reason, detail }) => Receipt::Refused { reason, detail },
        }
    }
}

#[derive(Serialize, ToSchema)]
#[serde(untagged)]
enum Receipts {
    One(Receipt),
    /// For an array, or anything else that holds several events.
    Several(Vec<Receipt>),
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
    let arrival = Arrival { source, tenant: caller.tenant.clone(), ..arrival_of(&headers) };
    let pieces = examine(&app, &caller, &body, &arrival, false)?;
    let is_batch =
        pieces.len() > 1 || crate::text::without_bom(&body).trim_start().starts_with('[');
    let refuse = |position: usize, refusal: &Refusal| {
        let problem = Problem::from(refusal.clone());
        if is_batch { problem.with("position", position) } else { problem }
    };
    for (position, piece) in pieces.iter().enumerate() {
        if let Verdict::Refuse(refusal) = &piece.verdict {
            return Err(refuse(position, refusal));
        }
    }

    let app = &app;
    let admissions =
        each(pieces, |piece| async move { app.take(piece.verdict, &piece.original, None).await })
            .await?;
    for (position, admission) in admissions.iter().enumerate() {
        if let Admission::Refused(refusal) = admission {
            return Err(refuse(position, refusal));
        }
    }
    let is_repeat = admissions.iter().all(|admission| matches!(admission, Admission::Repeat(_)));
    let mut receipts: Vec<_> = admissions.into_iter().map(Receipt::from).collect();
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
    to: Recipient,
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
    Body(TestSend { event, source, mut to }): Body<TestSend>,
) -> Result<(StatusCode, Json<Receipt>)> {
    to.check().map_err(Problem::invalid)?;
    to.id.get_or_insert("test".to_owned());
    let arrival = Arrival {
        id: Some("test".to_owned()),
        source,
        tenant: caller.tenant.clone(),
        ..Arrival::default()
    };
    let Piece { verdict, original } =
        examine(&app, &caller, event.get(), &arrival, true)?.remove(0);
    let verdict = match verdict {
        Verdict::Take(examined) => {
            let test = examined.into_test(&app, &to)?;
            let event = test.head();
            caller
                .act(&app, Some(&event.tenant), "test_send", format!("event `{}`", event.id))
                .await?;
            Verdict::Take(Box::new(test))
        }
        other => other,
    };
    match app.take(verdict, &original, None).await? {
        Admission::Refused(refusal) => Err(refusal.into()),
        admission => Ok((StatusCode::ACCEPTED, Json(admission.into()))),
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
    let arrival = Arrival { tenant: caller.tenant.clone(), ..Arrival::default() };
    keep(&app, examine(&app, &caller, &body, &arrival, false)?).await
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
    let secrets = app.secret(&signed.secret).await.map_err(|error| {
        tracing::error!(error, "request failed");
        Problem::new(StatusCode::SERVICE_UNAVAILABLE, "the source's secret cannot be read")
    })?;
    let mut arrival = Arrival { source: Some(source), ..arrival_of(&headers) };
    // One a line, so that an old and a new one can both be valid for a while.
    let mut secrets = secrets.lines().map(str::trim).filter(|secret| !secret.is_empty());
    if !secrets.any(|secret| signed.scheme.verify(secret, &arrival, &body, app.now())) {
        return Err(refused());
    }
    let body = signed.scheme.describe(&mut arrival, body);
    keep(&app, app.examine(&body, &arrival, false)).await
}

/// A request's headers, as the attributes of its event.
pub fn arrival_of(headers: &HeaderMap) -> Arrival {
    let mut arrival = Arrival::default();
    // A dead letter keeps the attributes.
    for (name, value) in
        headers.iter().filter(|(name, _)| !matches!(name.as_str(), "authorization" | "cookie"))
    {
        let value = String::from_utf8_lossy(value.as_bytes());
        match name.as_str().starts_with("ce-") {
            true => arrival.add_attribute(
                name.as_str(),
                &percent_encoding::percent_decode_str(&value).decode_utf8_lossy(),
            ),
            false => arrival.add_attribute(name.as_str(), &value),
        }
    }
    arrival.id = arrival.attributes.get("idempotency-key").cloned();
    arrival
}

fn examine<'a, const ROLE: u8>(
    app: &App,
    caller: &Caller<ROLE>,
    body: &'a str,
    arrival: &'a Arrival,
    allow_old: bool,
) -> Result<Vec<Piece<'a>>> {
    let pieces = app.examine(body, arrival, allow_old);
    for event in pieces.iter().filter_map(|piece| piece.original.event.as_ref()) {
        caller.narrowed_to(Some(event.tenant.clone()))?;
    }
    Ok(pieces)
}

async fn keep(app: &App, pieces: Vec<Piece<'_>>) -> Result<(StatusCode, Json<Vec<Receipt>>)> {
    let admissions = each(pieces, |piece| app.take_or_bury(piece, None)).await?;
    Ok((StatusCode::ACCEPTED, Json(admissions.into_iter().map(Receipt::from).collect())))
}

/// Side by side, unless they are ordered.
async fn each<'a, F: Future<Output = store::Result<Admission>>>(
    pieces: Vec<Piece<'a>>,
    take: impl Fn(Piece<'a>) -> F,
) -> store::Result<Vec<Admission>> {
    let is_ordered = |piece: &Piece| matches!(&piece.verdict, Verdict::Take(event) if event.plan.place.is_some());
    let at_once = if pieces.iter().any(is_ordered) { 1 } else { 25 };
    let taken: Vec<_> = pieces.into_iter().map(|piece| Box::pin(take(piece))).collect();
    stream::iter(taken).buffered(at_once).collect::<Vec<_>>().await.into_iter().collect()
}
