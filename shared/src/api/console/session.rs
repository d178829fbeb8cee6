//! A session: a cookie that stands for a key, and has that key's role and tenant while both live.
//!
//! Scripts cannot read the cookie, and other sites cannot use it: every call must also carry the
//! session's CSRF token, which only pages of this origin can learn.

use std::time::Duration;

use axum::{
    Json,
    http::{HeaderMap, HeaderName, StatusCode, header},
    response::IntoResponse,
};
use serde_json::{Value, json};

use crate::{
    api::{App, Problem, Read, Result, auth::bearer},
    id::{Digest, hex, random_bytes},
    key::{ApiKey, Secret, Session},
    pipeline::Pipeline,
};

const COOKIE: &str = "tocsin_session";
const CSRF: &str = "x-csrf-token";
const LIFETIME: Duration = Duration::from_secs(12 * 3600);

fn secret_in(headers: &HeaderMap) -> Option<Secret> {
    let lines = headers.get_all(header::COOKIE).iter().filter_map(|line| line.to_str().ok());
    let mut cookies = lines.flat_map(|line| line.split(';'));
    cookies.find_map(|cookie| cookie.trim().strip_prefix(COOKIE)?.strip_prefix('=')).map(Into::into)
}

/// The request's session and its key, if both are live.
pub(in crate::api) async fn find(
    app: &Pipeline,
    headers: &HeaderMap,
) -> Result<Option<(Session, ApiKey)>> {
    let Some(secret) = secret_in(headers) else { return Ok(None) };
    let session = app.table.get::<Session>(&Session::key_of(&secret.hash())).await?;
    let Some(session) = session.filter(|session| app.now() < session.until) else {
        return Ok(None);
    };
    Ok(app.live_key(&session.key).await?.map(|key| (session.into_value(), key)))
}

pub(in crate::api) fn check_csrf(session: &Session, headers: &HeaderMap) -> Result<()> {
    let given = headers.get(CSRF).and_then(|value| value.to_str().ok()).unwrap_or_default();
    match Digest::of(&[given]) == Digest::of(&[&session.csrf]) {
        true => Ok(()),
        false => Err(Problem::forbidden("a session's calls need its `X-CSRF-Token`")),
    }
}

fn describe(app: &Pipeline, session: &Session, key: &ApiKey) -> Json<Value> {
    Json(json!({
        "csrf": session.csrf,
        "keyId": key.id,
        "name": key.name,
        "role": key.role,
        "tenant": key.tenant,
        "now": app.now().to_string(),
    }))
}

fn cookie(app: &Pipeline, value: &str, lifetime: Duration) -> [(HeaderName, String); 1] {
    let secure = if app.url.starts_with("http://") { "" } else { "; Secure" };
    let terms =
        format!("Path=/; Max-Age={}; HttpOnly; SameSite=Strict{secure}", lifetime.as_secs());
    [(header::SET_COOKIE, format!("{COOKIE}={value}; {terms}"))]
}

fn signed_out() -> Problem {
    Problem::new(StatusCode::UNAUTHORIZED, "sign in with a key")
}

/// Takes the key itself, in a header that no other site can send. A session cannot renew itself.
pub(super) async fn sign_in(
    app: App,
    caller: Read,
    headers: HeaderMap,
) -> Result<impl IntoResponse> {
    bearer(&headers).ok_or_else(signed_out)?;
    caller.act(&app, caller.key.tenant.as_deref(), "sign_in", "to the console").await?;
    let (secret, csrf) = (Secret::generate(), hex(&random_bytes::<16>()));
    let session = Session {
        hash: secret.hash(),
        key: caller.key.id.clone(),
        until: app.now() + LIFETIME,
        csrf,
    };
    app.table.put(&session).await?;
    Ok((cookie(&app, secret.expose(), LIFETIME), describe(&app, &session, &caller.key)))
}

pub(super) async fn show(app: App, headers: HeaderMap) -> Result<Json<Value>> {
    let (session, key) = find(&app, &headers).await?.ok_or_else(signed_out)?;
    Ok(describe(&app, &session, &key))
}

pub(super) async fn sign_out(app: App, _: Read, headers: HeaderMap) -> Result<impl IntoResponse> {
    let secret = secret_in(&headers).ok_or_else(signed_out)?;
    app.table.delete(&Session::key_of(&secret.hash())).await?;
    Ok((StatusCode::NO_CONTENT, cookie(&app, "", Duration::ZERO)))
}
