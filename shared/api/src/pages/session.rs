//! Signing in to the console, and out of it.

use std::{sync::Arc, time::Duration};

use axum::{
    Json, Router,
    http::{HeaderMap, HeaderName, StatusCode, header},
    response::IntoResponse,
    routing::get,
};
use serde_json::{Value, json};
use tocsin_domain::{
    api_key::{ApiKey, Session},
    channel::Channel,
};

use crate::{
    Problem, Services,
    extract::{Read, SESSION_COOKIE, bearer, find_session, session_secret},
    problem::Result,
    services::App,
};

const LIFETIME: Duration = Duration::from_secs(12 * 3600);

pub(crate) fn router() -> Router<Arc<Services>> {
    Router::new().route("/console/session", get(show).post(sign_in).delete(sign_out))
}

fn describe(app: &Services, session: &Session, key: &ApiKey) -> Json<Value> {
    Json(json!({
        "csrf": session.csrf,
        "keyId": key.id,
        "name": key.name,
        "role": key.role,
        "tenant": key.tenant,
        "now": app.now().to_string(),
        "channels": Channel::all().collect::<Vec<_>>(),
    }))
}

fn cookie(app: &Services, value: &str, lifetime: Duration) -> [(HeaderName, String); 1] {
    let secure = if app.url.starts_with("http://") { "" } else { "; Secure" };
    let attributes =
        format!("Path=/; Max-Age={}; HttpOnly; SameSite=Strict{secure}", lifetime.as_secs());
    [(header::SET_COOKIE, format!("{SESSION_COOKIE}={value}; {attributes}"))]
}

fn signed_out() -> Problem {
    Problem::new(StatusCode::UNAUTHORIZED, "sign in with a key")
}

/// Takes the key itself, in a header that no other site can send. A session cannot renew itself.
async fn sign_in(app: App, caller: Read, headers: HeaderMap) -> Result<impl IntoResponse> {
    bearer(&headers).ok_or_else(signed_out)?;
    caller.audit(&app, caller.key.tenant.as_deref(), "sign_in", "to the console").await?;
    let (secret, session) = app.keys.start_session(&caller.key, LIFETIME).await?;
    Ok((cookie(&app, secret.expose(), LIFETIME), describe(&app, &session, &caller.key)))
}

async fn show(app: App, headers: HeaderMap) -> Result<Json<Value>> {
    let (session, key) = find_session(&app, &headers).await?.ok_or_else(signed_out)?;
    Ok(describe(&app, &session, &key))
}

async fn sign_out(app: App, _: Read, headers: HeaderMap) -> Result<impl IntoResponse> {
    let secret = session_secret(&headers).ok_or_else(signed_out)?;
    app.keys.end_session(&secret).await?;
    Ok((StatusCode::NO_CONTENT, cookie(&app, "", Duration::ZERO)))
}
