//! Whether the API answers, and whether work is moving.

use axum::{Json, http::StatusCode};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::{App, Read, Result, Routes, Stamp};

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(alive)).routes(routes!(clock)).routes(routes!(report))
}

#[derive(Serialize, ToSchema)]
struct Alive {
    status: &'static str,
}

/// Say that the API answers. Needs no key, and reads nothing.
#[utoipa::path(get, path = "/health", responses((status = 200, body = Alive)))]
async fn alive() -> Json<Alive> {
    Json(Alive { status: "ok" })
}

#[derive(Serialize, ToSchema)]
struct Now {
    now: Stamp,
}

/// Tell the time by the stack's own clock.
#[utoipa::path(
    get, path = "/clock", security(("key" = ["read"])), responses((status = 200, body = Now)),
)]
async fn clock(app: App, _: Read) -> Json<Now> {
    Json(Now { now: Stamp(app.now()) })
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct HealthReport {
    healthy: bool,
    problems: Vec<String>,
    oldest_due_at: Option<Stamp>,
    scheduler_ran_at: Option<Stamp>,
    /// How old the oldest outcome that may be unpublished is. Up to a minute is normal.
    outbox_lag_seconds: u64,
    open_breakers: Vec<OpenBreaker>,
    /// Counted up to 1,000.
    dead_letters: usize,
}

#[derive(Serialize, ToSchema)]
struct OpenBreaker {
    id: String,
    provider: String,
    /// Set for a webhook endpoint, or for a tenant's own sender.
    tenant: Option<String>,
    since: Option<Stamp>,
}

/// Say whether work is moving. Needs a key without a tenant.
#[utoipa::path(
    get, path = "/health/report", security(("key" = ["read"])),
    responses(
        (status = 200, description = "Healthy", body = HealthReport),
        (status = 503, description = "Something needs attention", body = HealthReport),
    ),
)]
async fn report(app: App, caller: Read) -> Result<(StatusCode, Json<HealthReport>)> {
    caller.must_span_tenants()?;
    let health = app.health().await?;
    let mut problems = health.stoppages();
    problems.extend((health.dead_letters > 0).then(|| "there are dead letters".to_owned()));
    problems.extend(health.silent_types.iter().map(|name| format!("type `{name}` is silent")));
    problems.extend(app.pauses(None).await?.iter().map(|it| format!("{} are paused", it.scope)));
    let breakers = health.open_breakers.into_iter().map(|breaker| OpenBreaker {
        since: breaker.open.map(|open| Stamp(open.since)),
        id: breaker.id,
        provider: breaker.provider,
        tenant: breaker.tenant,
    });
    let report = HealthReport {
        healthy: problems.is_empty(),
        problems,
        oldest_due_at: health.oldest_due.map(Stamp),
        scheduler_ran_at: health.scheduler_ran.map(Stamp),
        outbox_lag_seconds: health.outbox_behind.map_or(0, |at| health.at.since(at).as_secs()),
        open_breakers: breakers.collect(),
        dead_letters: health.dead_letters,
    };
    Ok((
        if report.healthy { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE },
        Json(report),
    ))
}
