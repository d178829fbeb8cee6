//! Cancelling one message, or all that share a cancel key.

use axum::Json;
use serde::Deserialize;
use tocsin_domain::{message::Cancelled, plan::cancel_roster};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::find;
use crate::{
    Problem,
    extract::{Body, Id, Operate},
    problem::Result,
    routes::{Routes, TIME_LIMIT},
    services::App,
    views::{CancelAnswer, MessageView},
};

pub(crate) fn routes() -> Routes {
    Routes::new().routes(routes!(cancel)).routes(routes!(cancel_by_key))
}

/// Cancel a message. 200 means that no attempt will start; 409 that one has.
#[utoipa::path(
    post, path = "/notifications/{id}/cancel", security(("key" = ["operate"])), params(("id" = String, Path)),
    responses((status = 200, body = MessageView)),
)]
async fn cancel(app: App, caller: Operate, id: Id) -> Result<Json<MessageView>> {
    let mut record = find(&app, &caller, id).await?;
    caller
        .audit(&app, Some(&record.event.tenant), "cancel_message", record.message().spec.id)
        .await?;
    match app.cancellations.cancel(&mut record, &format!("key {}", caller.key.id)).await? {
        Cancelled::InTime | Cancelled::Ended => Ok(Json(MessageView::of(&record, &caller))),
        Cancelled::TooLate => Err(Problem::conflict("it has been sent")),
        Cancelled::UnderWay => {
            Err(Problem::conflict("an attempt is under way; ask again when it has ended"))
        }
    }
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct CancelKey {
    key: String,
}

/// Cancel every message with a cancel key, of events up to now.
#[utoipa::path(
    post, path = "/notifications/cancel", security(("key" = ["operate"])), request_body = CancelKey,
    responses((status = 200, body = CancelAnswer)),
)]
async fn cancel_by_key(
    app: App,
    caller: Operate,
    Body(CancelKey { key }): Body<CancelKey>,
) -> Result<Json<CancelAnswer>> {
    let roster = cancel_roster(caller.one_tenant(), &key);
    // The key is the user's text, and may hold an address.
    let detail = format!("the key that hashes to {roster}");
    caller.audit(&app, Some(caller.one_tenant()), "cancel_by_key", detail).await?;
    let by = format!("key {}", caller.key.id);
    let counts = app.cancellations.cancel_by_key(roster, by, TIME_LIMIT / 2).await?;
    Ok(Json(CancelAnswer {
        cancelled: counts.cancelled,
        too_late: counts.too_late,
        done: counts.under_way == 0 && counts.next.is_none(),
    }))
}
