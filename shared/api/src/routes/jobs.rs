//! Jobs, and what the routes that start one have in common.

use axum::{Json, response::Response};
use tocsin_core::Stored;
use tocsin_domain::{
    job::{DEFAULT_RATE, Job, JobStatus, MAX_RATE, Work},
    page::Cursor,
};
use utoipa_axum::routes;

use super::{Routes, TIME_LIMIT};
use crate::{
    Problem,
    extract::{Caller, Id, Listing, Operate, Paging, Read},
    problem::Result,
    services::{App, Sending},
    views::{DryRunView, JobView, Repair},
};

pub(crate) fn routes() -> Routes {
    Routes::new().routes(routes!(list)).routes(routes!(show)).routes(routes!(cancel))
}

/// How a request wants its work done.
pub(crate) struct RunOptions {
    pub dry_run: bool,
    pub rate: Option<u32>,
    pub after: Option<Cursor>,
}

/// Starts a job for `work`, or else shows what that would do.
pub(crate) async fn repair<const ROLE: u8>(
    app: &App,
    sending: &Sending,
    caller: &Caller<ROLE>,
    work: Work,
    RunOptions { dry_run, rate, after }: RunOptions,
) -> Result<Json<Repair>> {
    let rate = rate.unwrap_or(DEFAULT_RATE);
    let deadline = app.now() + TIME_LIMIT;
    if !(1..=MAX_RATE).contains(&rate) {
        return Err(Problem::invalid(format!("`rate` is from 1 to {MAX_RATE} a second")));
    }
    if dry_run {
        let show = |result| DryRunView::brief(result, caller);
        let (matched, page) = sending.dry_runs.of_work(&work, after, deadline, show).await?;
        return Ok(Json(Repair { matched, job: None, preview: page.items, next: page.next }));
    }
    if after.is_some() {
        return Err(Problem::invalid("`after` is for dry runs"));
    }
    caller.audit(app, work.scope().tenant(), &work.kind().to_string(), work.selection()).await?;
    let job = app.jobs.start(work, &caller.key.id, rate, deadline).await?;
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
    let page = app.jobs.list(&caller.scope, listing.page()).await?;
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
    caller.audit(&app, job.tenant.as_deref(), "cancel_job", job.id).await?;
    app.jobs.end(&mut job, JobStatus::Cancelled).await?;
    Ok(Json(job.into_value().into()))
}

async fn find<const ROLE: u8>(app: &App, caller: &Caller<ROLE>, Id(id): Id) -> Result<Stored<Job>> {
    let job = match id.parse() {
        Ok(id) => app.jobs.find(&caller.scope, id).await?,
        Err(_) => None,
    };

    job.ok_or_else(|| Problem::not_found("there is no such job"))
}
