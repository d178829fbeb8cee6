//! Jobs, and what the routes that start one have in common.

use std::sync::Arc;

use axum::{Extension, Json, response::Response};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;
use uuid::Uuid;

use super::{
    App, Caller, Operate, Problem, Read, Result, Routes, Stamp, TIME_LIMIT,
    forecast::ForecastView,
    list::{Listing, Paging},
    request::Id,
};
use crate::{
    job::{DEFAULT_RATE, Job, Kind, MAX_RATE, Status, Work},
    pipeline::Worker,
    store::{Cursor, Stored},
    text::name_of,
};

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(list)).routes(routes!(show)).routes(routes!(cancel))
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = Job)]
pub(super) struct JobView {
    id: Uuid,
    kind: Kind,
    status: Status,
    /// What it goes through, in words.
    selection: String,
    tenant: Option<String>,
    /// The id of the key that started it.
    by: String,
    /// In records a second.
    rate: u32,
    /// Grows if there were too many to count at the start.
    matched: usize,
    done: usize,
    /// Of those done: retried, closed, woken or purged.
    changed: usize,
    created_at: Stamp,
    ended_at: Option<Stamp>,
}

impl From<Job> for JobView {
    fn from(job: Job) -> Self {
        JobView {
            id: job.id,
            kind: job.kind,
            status: job.status(),
            rate: job.rate,
            matched: job.matched,
            done: job.done,
            changed: job.changed,
            created_at: Stamp(job.created),
            ended_at: job.ended_at().map(Stamp),
            selection: job.selection,
            tenant: job.tenant,
            by: job.by,
        }
    }
}

/// How a request wants its work done.
pub(super) struct Manner {
    pub dry_run: bool,
    pub rate: Option<u32>,
    pub after: Option<Cursor>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Repair {
    matched: usize,
    /// Unless it is a dry run. A small job is done already.
    job: Option<JobView>,
    /// Of a dry run: who would get what.
    preview: Vec<ForecastView>,
    /// Set if a dry run has more: send the request again with this as `after`.
    #[schema(value_type = Option<String>)]
    next: Option<Cursor>,
}

/// Starts a job for `work`, or else shows what that would do.
pub(super) async fn repair<const ROLE: u8>(
    Extension(worker): Extension<Arc<Worker>>,
    caller: &Caller<ROLE>,
    work: Work,
    Manner { dry_run, rate, after }: Manner,
) -> Result<Json<Repair>> {
    let (app, rate) = (&worker.pipeline, rate.unwrap_or(DEFAULT_RATE));
    let deadline = app.now() + TIME_LIMIT;
    if !(1..=MAX_RATE).contains(&rate) {
        return Err(Problem::invalid(format!("`rate` is from 1 to {MAX_RATE} a second")));
    }
    if dry_run {
        let show = |forecast| ForecastView::brief(forecast, caller);
        let (matched, page) = worker.shift(deadline).rehearse(&work, after, show).await?;
        return Ok(Json(Repair { matched, job: None, preview: page.items, next: page.next }));
    }
    if after.is_some() {
        return Err(Problem::invalid("`after` is for dry runs"));
    }
    caller.act(app, work.tenant(), &name_of(work.kind()), work.selection()).await?;
    let job = app.start_job(work, &caller.key.id, rate, deadline).await?;
    Ok(Json(Repair {
        matched: job.matched,
        job: Some(job.into()),
        preview: Vec::new(),
        next: None,
    }))
}

/// List jobs, newest first.
#[utoipa::path(
    get, path = "/jobs", operation_id = "list_jobs", security(("key" = ["read"])), params(Paging),
    responses((status = 200, content((Vec<JobView> = "application/json"), (String = "text/csv")))),
)]
async fn list(app: App, caller: Read, listing: Listing) -> Result<Response> {
    let page = app.jobs(caller.tenant.as_deref(), listing.from.as_ref(), listing.take).await?;
    Ok(listing.respond(page.map(JobView::from)))
}

/// Show a job and its progress.
#[utoipa::path(
    get, path = "/jobs/{id}", operation_id = "show_job", security(("key" = ["read"])),
    params(("id" = String, Path)), responses((status = 200, body = JobView)),
)]
async fn show(app: App, caller: Read, id: Id) -> Result<Json<JobView>> {
    Ok(Json(find(&app, &caller, id).await?.into_value().into()))
}

/// Cancel a job. What it has done stays done, and a step under way still finishes.
#[utoipa::path(
    post, path = "/jobs/{id}/cancel", operation_id = "cancel_job", security(("key" = ["operate"])),
    params(("id" = String, Path)), responses((status = 200, body = JobView)),
)]
async fn cancel(app: App, caller: Operate, id: Id) -> Result<Json<JobView>> {
    let mut job = find(&app, &caller, id).await?;
    caller.act(&app, job.tenant.as_deref(), "cancel_job", job.id).await?;
    app.end_job(&mut job, Status::Cancelled).await?;
    Ok(Json(job.into_value().into()))
}

async fn find<const ROLE: u8>(app: &App, caller: &Caller<ROLE>, Id(id): Id) -> Result<Stored<Job>> {
    let job = match id.parse() {
        Ok(id) => app.table.get::<Job>(&Job::key_of(id)).await?,
        Err(_) => None,
    };
    let job = job.filter(|job| caller.sees(job.tenant.as_deref()));
    job.ok_or_else(|| Problem::not_found("there is no such job"))
}
