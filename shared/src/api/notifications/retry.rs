//! Retrying one message now or many in a job, and seeing first what that would do.

use std::sync::Arc;

use axum::{Extension, Json};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;
use uuid::Uuid;

use super::{Filter, find, view::AttemptView};
use crate::{
    api::{
        App, Body, Operate, Params, Problem, Read, Result, Routes, Stamp, TIME_LIMIT,
        forecast::{Causes, ForecastView},
        jobs::{Manner, Repair, repair},
        request::Id,
    },
    channel::Channel,
    filter::MessageFilter,
    job::Work,
    message::{AttemptStatus, Reason, Status},
    pipeline::Worker,
    store::Cursor,
};

pub(super) fn routes() -> Routes {
    (Routes::new().routes(routes!(preview)).routes(routes!(retry)))
        .routes(routes!(causes))
        .routes(routes!(retry_failed))
}

/// Show what a message would say, and what would come of it, if it were pending and due.
#[utoipa::path(
    get, path = "/notifications/{id}/preview", security(("key" = ["read"])), params(("id" = String, Path)),
    responses((status = 200, body = ForecastView)),
)]
async fn preview(
    app: App,
    caller: Read,
    Extension(worker): Extension<Arc<Worker>>,
    id: Id,
) -> Result<Json<ForecastView>> {
    let record = find(&app, &caller, id).await?;
    let forecast = worker.shift(app.now() + TIME_LIMIT).forecast(&record).await?;
    Ok(Json(ForecastView::whole(forecast, &caller)))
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
/// Does not wait for a breaker, a rate limit, quiet hours, or a pause that the key could lift. A failed message that fails again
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
    if let Some(own) = &caller.key.tenant {
        let pauses = app.pauses(Some(own)).await?;
        if let Some(pause) = pauses.iter().find(|it| it.is_imposed && it.scope.covers(&record)) {
            return Err(Problem::conflict(format!("{} are paused", pause.scope)));
        }
    }
    let before = record.message().attempts().len();
    let name = if force { "force_message" } else { "retry_message" };
    caller.act(&app, Some(&record.event.tenant), name, record.message().intent.id).await?;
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
    /// In messages a second; 100 by default.
    #[schema(minimum = 1, maximum = 1000)]
    rate: Option<u32>,
    /// The `next` of an earlier dry run.
    #[schema(value_type = Option<String>)]
    after: Option<Cursor>,
}

/// Give failed messages their whole retry schedule again, in a job.
#[utoipa::path(
    post, path = "/notifications/failed/retry", security(("key" = ["operate"])),
    request_body = RetryRequest,
    responses((status = 200, body = Repair)),
)]
async fn retry_failed(
    caller: Operate,
    worker: Extension<Arc<Worker>>,
    Body(request): Body<RetryRequest>,
) -> Result<Json<Repair>> {
    let RetryRequest { event_id, recipient, channel, r#type, reason, since, until, .. } = request;
    let status = Some(Status::Failed);
    let filter = Filter { event_id, recipient, status, channel, r#type, reason, since, until };
    let filter =
        MessageFilter { oldest_first: true, ..filter.within(caller.narrowed_to(request.tenant)?) };
    let manner = Manner { dry_run: request.dry_run, rate: request.rate, after: request.after };
    repair(worker, &caller, Work::Retry(filter), manner).await
}

/// Group failed messages by reason, type and channel.
#[utoipa::path(
    get, path = "/notifications/failed/causes", operation_id = "causes_of_failures",
    security(("key" = ["read"])), params(Filter), responses((status = 200, body = Causes)),
)]
async fn causes(app: App, caller: Read, Params(filter): Params<Filter>) -> Result<Json<Causes>> {
    let filter = Filter { status: Some(Status::Failed), ..filter }.within(caller.tenant);
    Causes::of(&app, Work::Retry(filter)).await
}
