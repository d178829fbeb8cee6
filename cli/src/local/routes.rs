//! The routes that only the local stack has, for users' own tests.

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::{FromRequestParts, Path, Request, State},
    http::{HeaderMap, StatusCode, request::Parts},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use serde::Deserialize;
use serde_json::{Value, json};
use tocsin_api::{
    Problem, Services,
    extract::{Admin, Body, Params, Text, arrival_of},
};
use tocsin_domain::{arrival::Arrival, secrets::SecretName, text::with_causes, time::Period};
use tower::ServiceExt;

use super::Stack;

type Result<T> = std::result::Result<T, Problem>;

impl Stack {
    /// Passes each request to the API of the current deployment.
    pub fn router(self: &Arc<Self>) -> Router {
        Router::new().fallback(forward).with_state(self.clone())
    }
}

pub(super) fn dev_routes() -> Router<Arc<Services>> {
    Router::new()
        .route("/dev/queue", post(queue))
        .route("/dev/clock", post(clock))
        .route("/dev/sent", get(sent))
        .route("/dev/outcomes", get(outcomes))
        .route("/dev/secrets/{name}", get(secret))
}

/// These routes see every tenant's data, so they need an admin key that does too.
struct Owner(Arc<Stack>);

impl FromRequestParts<Arc<Services>> for Owner {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, services: &Arc<Services>) -> Result<Self> {
        Admin::from_request_parts(parts, services).await?.must_span_tenants()?;
        Ok(Owner(parts.extensions.remove().expect("`forward` adds the stack")))
    }
}

fn broken(error: anyhow::Error) -> Problem {
    Problem::new(StatusCode::INTERNAL_SERVER_ERROR, format!("{error:#}"))
}

async fn forward(State(stack): State<Arc<Stack>>, mut request: Request) -> Result<Response> {
    // A test should not have to wait for the scheduler.
    let path = request.uri().path();
    if path.starts_with("/notifications/stats") || path == "/tenants" {
        stack.count().await.map_err(broken)?;
    }
    request.extensions_mut().insert(stack.clone());
    Ok(stack.deployment().router.clone().oneshot(request).await.into_response())
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Address {
    source: Option<String>,
}

async fn queue(
    Owner(stack): Owner,
    Params(to): Params<Address>,
    headers: HeaderMap,
    Text(body): Text,
) -> Result<Response> {
    // The request's headers stand in for the message's attributes.
    let arrival = Arrival { source: to.source, ..arrival_of(&headers) };
    let id = stack.parts.intake.send(body, arrival).map_err(broken)?;
    Ok((StatusCode::ACCEPTED, Json(json!({"messageId": id}))).into_response())
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Advance {
    advance: Period,
}

async fn clock(Owner(stack): Owner, Body(by): Body<Advance>) -> Result<Json<Value>> {
    // In a task of its own, so that a caller who hangs up does not stop it halfway.
    let advanced = tokio::spawn(async move { stack.advance(by.advance.0).await }).await;
    let now = advanced.map_err(Into::into).and_then(|now| now).map_err(broken)?;
    Ok(Json(json!({"now": now.to_string()})))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Tail {
    last: Option<usize>,
}

async fn sent(
    Owner(stack): Owner,
    Params(Tail { last }): Params<Tail>,
) -> Result<Json<Vec<Value>>> {
    stack.parts.capture.sent(last.unwrap_or(usize::MAX)).map(Json).map_err(broken)
}

async fn outcomes(Owner(stack): Owner) -> Json<Vec<Value>> {
    Json(stack.parts.capture.outcomes())
}

async fn secret(Owner(stack): Owner, Path(name): Path<String>) -> Result<Json<Value>> {
    let name = SecretName::try_from(name).map_err(Problem::invalid)?;
    let secret = stack
        .deployment()
        .secrets
        .get(&name)
        .await
        .map_err(|error| Problem::invalid(with_causes(&error)))?;
    Ok(Json(json!({"secret": *secret})))
}
