//! Cancelling one message, or all that share a cancel key.

use axum::Json;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::{find, view::MessageView};
use crate::{
    api::{App, Body, Operate, Problem, Result, Routes, TIME_LIMIT, request::Id},
    message::{Cancelled, Moment},
    route::cancel_roster,
    store::Cancellation,
};

pub(super) fn routes() -> Routes {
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
        .act(&app, Some(&record.event.tenant), "cancel_message", record.message().intent.id)
        .await?;
    match app.cancel(&mut record, &format!("key {}", caller.key.id)).await? {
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

#[derive(Default, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct CancelAnswer {
    cancelled: usize,
    too_late: usize,
    /// If false, attempts were under way or time ran out. No new attempt starts, but ask again to
    /// learn how those ended.
    done: bool,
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
    let (roster, by) = (cancel_roster(caller.one_tenant(), &key), format!("key {}", caller.key.id));
    let at = Moment { time: app.now(), arrived: app.now(), event: by.clone() };
    let cancellation = Cancellation { roster, at, by };
    // The key is the user's text, and may hold an address.
    let detail = format!("the key that hashes to {}", cancellation.roster);
    caller.act(&app, Some(caller.one_tenant()), "cancel_by_key", detail).await?;
    app.record_cancellation(&cancellation).await?;
    let (mut answer, mut from) = (CancelAnswer { done: true, ..CancelAnswer::default() }, None);
    loop {
        let sweep = app.sweep_roster(&cancellation, from.as_ref()).await?;
        answer.cancelled += sweep.cancelled;
        answer.too_late += sweep.too_late;
        answer.done &= sweep.under_way == 0;
        from = sweep.next;
        if from.is_none() || app.now() >= cancellation.at.time + TIME_LIMIT / 2 {
            return Ok(Json(CancelAnswer { done: answer.done && from.is_none(), ..answer }));
        }
    }
}
