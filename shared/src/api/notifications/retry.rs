//! Retrying one message now, or many in the background.

use std::sync::Arc;

use axum::{Extension, Json};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;
use uuid::Uuid;

use super::{Filter, find, view::AttemptView};
use crate::{
    api::{App, Body, Operate, Params, Problem, Result, Routes, Stamp, TIME_LIMIT, request::Id},
    channel::Channel,
    message::{AttemptStatus, Reason, Status},
    pipeline::{MessageFilter, Worker},
    store::Cursor,
};

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(retry)).routes(routes!(retry_failed))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Force {
    /// Send it again even though it was sent.
    #[serde(default)]
    force: bool,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct Retried {
    id: Uuid,
    status: Status,
    reason: Option<String>,
    attempt_count: usize,
    /// Whether this request sent it.
    delivered: bool,
}

/// Attempt a message now.
///
/// Does not wait for a breaker, a rate limit or quiet hours. A failed message that fails again
/// stays failed. 409 for a sent message, unless forced.
#[utoipa::path(
    post, path = "/notifications/{id}/retry", security(("key" = ["operate"])),
    params(("id" = String, Path), Force),
    responses((status = 200, body = Retried)),
)]
async fn retry(
    app: App,
    caller: Operate,
    Extension(worker): Extension<Arc<Worker>>,
    id: Id,
    Params(Force { force }): Params<Force>,
) -> Result<Json<Retried>> {
    let shift = worker.shift(app.now() + TIME_LIMIT);
    let mut record = find(&app, &caller, id).await?;
    let before = record.message().attempts().len();
    let retried = shift.retry_now(&mut record, &caller.key.id, force).await?;
    retried.map_err(|refused| Problem::conflict(refused.to_string()))?;

    let (message, attempts) = (record.message(), AttemptView::all_of(&record));
    Ok(Json(Retried {
        id: message.intent.id.0,
        status: message.status(),
        reason: message.why().map(ToString::to_string),
        attempt_count: attempts.len(),
        delivered: attempts.get(before).is_some_and(|new| new.status == AttemptStatus::Sent),
    }))
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct RetryRequest {
    tenant: Option<String>,
    event_id: Option<String>,
    recipient: Option<String>,
    channel: Option<Channel>,
    r#type: Option<String>,
    reason: Option<Reason>,
    since: Option<Stamp>,
    until: Option<Stamp>,
    #[serde(default)]
    dry_run: bool,
    /// The `next` of an earlier answer.
    #[schema(value_type = Option<String>)]
    after: Option<Cursor>,
}

#[derive(Default, Serialize, ToSchema)]
struct RetryAnswer {
    matched: usize,
    /// Set if time ran out: send the request again with this as `after`.
    #[schema(value_type = Option<String>)]
    next: Option<Cursor>,
}

/// Give failed messages their whole retry schedule again.
#[utoipa::path(
    post, path = "/notifications/failed/retry", security(("key" = ["operate"])),
    request_body = RetryRequest,
    responses((status = 200, body = RetryAnswer)),
)]
async fn retry_failed(
    app: App,
    caller: Operate,
    Body(request): Body<RetryRequest>,
) -> Result<Json<RetryAnswer>> {
    let RetryRequest {
        tenant,
        event_id,
        recipient,
        channel,
        r#type,
        reason,
        since,
        until,
        dry_run,
        after,
    } = request;
    let status = Some(Status::Failed);
    let filter = Filter { event_id, recipient, status, channel, r#type, reason, since, until };
    let filter = MessageFilter { oldest_first: true, ..filter.within(caller.narrowed_to(tenant)?) };

    let stop = app.now() + TIME_LIMIT / 2;
    let mut answer = RetryAnswer { next: after, matched: 0 };
    loop {
        let page = app.messages(&filter, answer.next.as_ref(), 200).await?;
        answer = RetryAnswer { matched: answer.matched + page.items.len(), next: page.next };
        if !dry_run {
            let (app, by) = (&app, &caller.key.id);
            let reopen = |mut record| async move { app.reopen(&mut record, by).await.map(drop) };
            stream::iter(page.items).map(reopen).buffer_unordered(25).try_collect::<()>().await?;
        }
        if answer.next.is_none() || app.now() >= stop {
            return Ok(Json(answer));
        }
    }
}
