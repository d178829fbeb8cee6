//! Whether the API answers, and whether work is moving.

use axum::{Json, http::StatusCode};
use tocsin_domain::scope::TenantScope;
use utoipa_axum::routes;

use super::Routes;
use crate::{
    extract::Read,
    problem::Result,
    services::App,
    views::{Alive, HealthReport, Now, OpenBreaker, Timestamp},
};

pub(crate) fn routes() -> Routes {
    Routes::new().routes(routes!(alive)).routes(routes!(clock)).routes(routes!(report))
}

/// Say that the API answers. Needs no key, and reads nothing.
#[utoipa::path(get, path = "/health", responses((status = 200, body = Alive)))]
async fn alive() -> Json<Alive> {
    Json(Alive { status: "ok" })
}

/// Tell the time by the stack's own clock.
#[utoipa::path(
    get, path = "/clock", security(("key" = ["read"])), responses((status = 200, body = Now)),
)]
async fn clock(app: App, _: Read) -> Json<Now> {
    Json(Now { now: Timestamp(app.now()) })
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
    let health = app.health.check().await?;
    let mut problems = health.stoppages();
    problems.extend((health.dead_letters > 0).then(|| "there are dead letters".to_owned()));
    problems.extend(health.silent_types.iter().map(|name| format!("type `{name}` is silent")));
    problems.extend(
        app.pauses
            .affecting(&TenantScope::All)
            .await?
            .iter()
            .map(|it| format!("{} are paused", it.scope)),
    );
    let breakers = health.open_breakers.into_iter().map(|breaker| OpenBreaker {
        since: breaker.open.map(|open| Timestamp(open.since)),
        id: breaker.id,
        provider: breaker.provider,
        tenant: breaker.tenant,
    });
    let report = HealthReport {
        healthy: problems.is_empty(),
        problems,
        oldest_due_at: health.oldest_due.map(Timestamp),
        scheduler_ran_at: health.scheduler_ran.map(Timestamp),
        outbox_lag_seconds: health.outbox_behind.map_or(0, |at| health.at.since(at).as_secs()),
        open_breakers: breakers.collect(),
        dead_letters: health.dead_letters,
    };
    Ok((
        if report.healthy { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE },
        Json(report),
    ))
}
