//! A session: a signed cookie that names a key, and has that key's role and tenant while it lives.
//!
//! Scripts cannot read the cookie, and other sites cannot use it: every call must also carry the
//! session's CSRF token, which only pages of this origin can learn.

use std::time::Duration;

use axum::{
    Json,
    http::{HeaderMap, HeaderName, StatusCode, header},
    response::{IntoResponse, Response},
};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    api::{App, Problem, Read, Result},
    clock::Time,
    id::{Digest, hex, random_bytes},
    key::ApiKey,
    pass::{seal, unseal},
    pipeline::Pipeline,
};

const COOKIE: &str = "tocsin_session";
const CSRF: &str = "x-csrf-token";
const LIFETIME: Duration = Duration::from_secs(12 * 3600);

#[derive(Serialize, Deserialize)]
pub(in crate::api) struct Session {
    key: String,
    until: Time,
    csrf: String,
}

impl Session {
    /// The request's session and its key, if both are live.
    pub async fn of(app: &Pipeline, headers: &HeaderMap) -> Result<Option<(Session, ApiKey)>> {
        let cookies = headers.get_all(header::COOKIE).iter().filter_map(|line| line.to_str().ok());
        let mut cookies = cookies.flat_map(|line| line.split(';'));
        let token =
            cookies.find_map(|cookie| cookie.trim().strip_prefix(COOKIE)?.strip_prefix('='));
        let Some(token) = token else { return Ok(None) };
        let session = unseal::<Session>(&*app.root_secret().await?, COOKIE, token);
        let Some(session) = session.filter(|session| app.now() < session.until) else {
            return Ok(None);
        };
        Ok(app.live_key(&session.key).await?.map(|key| (session, key)))
    }

    pub fn check_csrf(&self, headers: &HeaderMap) -> Result<()> {
        let given = headers.get(CSRF).and_then(|value| value.to_str().ok()).unwrap_or_default();
        match Digest::of(&[given]) == Digest::of(&[&self.csrf]) {
            true => Ok(()),
            false => Err(Problem::forbidden("a session's calls need its `X-CSRF-Token`")),
        }
    }

    fn describe(&self, key: &ApiKey) -> Response {
        let about = json!({
            "csrf": self.csrf,
            "keyId": key.id,
            "name": key.name,
            "role": key.role,
            "tenant": key.tenant,
            "expiresAt": self.until.to_string(),
        });
        Json(about).into_response()
    }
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
pub(super) async fn sign_in(app: App, caller: Read, headers: HeaderMap) -> Result<Response> {
    if crate::api::auth::bearer(&headers).is_none() {
        return Err(signed_out());
    }
    caller.act(&app, caller.key.tenant.as_deref(), "sign_in", "to the console").await?;
    let csrf = hex(&random_bytes::<16>());
    let session = Session { key: caller.key.id.clone(), until: app.now() + LIFETIME, csrf };
    let token = seal(&*app.root_secret().await?, COOKIE, &session);
    Ok((cookie(&app, &token, LIFETIME), session.describe(&caller.key)).into_response())
}

pub(super) async fn show(app: App, headers: HeaderMap) -> Result<Response> {
    let (session, key) = Session::of(&app, &headers).await?.ok_or_else(signed_out)?;
    Ok(session.describe(&key))
}

pub(super) async fn sign_out(app: App, _: Read) -> Response {
    (cookie(&app, "", Duration::ZERO), StatusCode::NO_CONTENT).into_response()
}
