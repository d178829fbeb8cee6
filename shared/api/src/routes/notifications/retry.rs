//! Retrying one message now or many in a job, and seeing first what that would do.

use std::sync::Arc;

use axum::{Extension, Json};
use serde::Deserialize;
use tocsin_domain::{
    channel::Channel,
    filter::MessageFilter,
    job::Work,
    message::{AttemptStatus, Reason, Retry, Status},
    page::Cursor,
    scope::TenantScope,
};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::{Filter, find};
use crate::{
    Problem,
    extract::{Body, Id, Operate, Params, Read},
    problem::Result,
    routes::{
        Routes, TIME_LIMIT,
        jobs::{RunOptions, repair},
    },
    services::{App, Sending},
    views::{AttemptView, Causes, DryRunView, Repair, Retried, Timestamp},
};

pub(crate) fn routes() -> Routes {
    (Routes::new().routes(routes!(preview)).routes(routes!(retry)))
        .routes(routes!(causes))
        .routes(routes!(retry_failed))
}

/// Show what a message would say, and what would come of it, if it were attempted now.
#[utoipa::path(
    get, path = "/notifications/{id}/preview", security(("key" = ["read"])), params(("id" = String, Path)),
    responses((status = 200, body = DryRunView)),
)]
async fn preview(
    app: App,
    caller: Read,
    sending: Extension<Arc<Sending>>,
    id: Id,
) -> Result<Json<DryRunView>> {
    let record = find(&app, &caller, id).await?;
    let result = sending.dry_runs.of_message(record).await?;
    Ok(Json(DryRunView::whole(result, &caller)))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Force {
    /// Send it even if the recipient may then be told twice.
    #[serde(default)]
    force: bool,
}

/// Attempt a message now.
///
/// Does not wait for a breaker, a rate limit, quiet hours, or a pause that the key could lift. A failed message that fails again
/// stays failed. Unless it is forced, 409 for a message that was sent, that a fallback has replaced,
/// or that may have been sent and whose rule sends at most once.
#[utoipa::path(
    post, path = "/notifications/{id}/retry", security(("key" = ["operate"])),
    params(("id" = String, Path), Force),
    responses((status = 200, body = Retried)),
)]
async fn retry(
    app: App,
    caller: Operate,
    sending: Extension<Arc<Sending>>,
    id: Id,
    Params(Force { force }): Params<Force>,
) -> Result<Json<Retried>> {
    let deadline = app.now() + TIME_LIMIT;
    let mut record = find(&app, &caller, id).await?;
    if let Some(own) = &caller.key.tenant {
        let pauses = app.pauses.affecting(&TenantScope::one(own)).await?;
        if let Some(pause) = pauses.iter().find(|it| it.is_imposed && it.scope.covers(&record)) {
            return Err(Problem::conflict(format!("{} are paused", pause.scope)));
        }
    }
    let before = record.message().attempts().len();
    let name = if force { "force_message" } else { "retry_message" };
    caller.audit(&app, Some(&record.event.tenant), name, record.message().spec.id).await?;
    let retried = sending
        .dispatcher
        .retry_now(&mut record, &caller.key.id, Retry::Once { force }, deadline)
        .await?;
    retried.map_err(Problem::conflict)?;

    let (message, attempts) = (record.message(), AttemptView::all_of(&record));
    Ok(Json(Retried {
        id: message.spec.id.0,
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
    since: Option<Timestamp>,
    until: Option<Timestamp>,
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
    app: App,
    caller: Operate,
    sending: Extension<Arc<Sending>>,
    Body(request): Body<RetryRequest>,
) -> Result<Json<Repair>> {
    let RetryRequest { event_id, recipient, channel, r#type, reason, since, until, .. } = request;
    let status = Some(Status::Failed);
    let filter = Filter { event_id, recipient, status, channel, r#type, reason, since, until };
    let filter =
        MessageFilter { oldest_first: true, ..filter.within(caller.narrowed_to(request.tenant)?) };
    let run_options =
        RunOptions { dry_run: request.dry_run, rate: request.rate, after: request.after };
    repair(&app, &sending, &caller, Work::Retry(filter), run_options).await
}

/// Group failed messages by reason, type and channel.
#[utoipa::path(
    get, path = "/notifications/failed/causes", operation_id = "causes_of_failures",
    security(("key" = ["read"])), params(Filter), responses((status = 200, body = Causes)),
)]
async fn causes(app: App, caller: Read, Params(filter): Params<Filter>) -> Result<Json<Causes>> {
    let filter = Filter { status: Some(Status::Failed), ..filter }.within(caller.scope);
    let (causes, complete) = app.failure_causes.of(&Work::Retry(filter)).await?;
    Ok(Json(Causes::new(causes, complete)))
}
