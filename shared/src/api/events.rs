//! `POST /events`.

use axum::{
    Json,
    http::{HeaderMap, StatusCode},
};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::{App, Publish, Result, Routes, Stamp, Text};
use crate::{
    intake::{self, Arrival},
    pipeline::Admission,
};

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(publish))
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct Receipt {
    event_id: String,
    tenant: String,
    source: String,
    r#type: String,
    received_at: Stamp,
    message_count: usize,
}

/// Publish one CloudEvent.
///
/// An event that is refused is not kept: 409 if its id was used with other content, and 422 if it
/// breaks its contract.
#[utoipa::path(
    post, path = "/events", security(("key" = ["publish"])),
    params(("Idempotency-Key" = Option<String>, Header, description = "Stands in for a missing id")),
    request_body(content((Object = "application/cloudevents+json"), (Object = "application/json"))),
    responses(
        (status = 202, description = "The event is durable", body = Receipt),
        (status = 200, description = "A repeat, with the first receipt", body = Receipt),
    ),
)]
async fn publish(
    app: App,
    caller: Publish,
    headers: HeaderMap,
    Text(body): Text,
) -> Result<(StatusCode, Json<Receipt>)> {
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok()).map(str::to_owned);
    let arrival = Arrival {
        id: header("idempotency-key"),
        tenant: caller.tenant.clone(),
        ..Arrival::default()
    };
    let input = intake::read(&body, &arrival)?;
    caller.narrowed_to(Some(input.event.head.tenant.clone()))?;

    let (status, receipt) = match app.admit(app.examine(input, false)?, None).await? {
        Admission::New(receipt) => (StatusCode::ACCEPTED, receipt),
        Admission::Repeat(receipt) => (StatusCode::OK, receipt),
        Admission::Conflict(refusal) => return Err(refusal.into()),
    };
    let receipt = Receipt {
        event_id: receipt.event.id,
        tenant: receipt.event.tenant,
        source: receipt.event.source,
        r#type: receipt.event.kind,
        received_at: Stamp(receipt.received),
        message_count: receipt.messages,
    };
    Ok((status, Json(receipt)))
}
