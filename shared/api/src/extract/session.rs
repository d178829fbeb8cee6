//! A session: a cookie that stands for a key, and has that key's role and tenant while both live.
//!
//! Scripts cannot read the cookie, and other sites cannot use it: every call must also carry the
//! session's CSRF token, which only pages of this origin can learn.

use axum::http::{HeaderMap, header};
use tocsin_domain::{
    api_key::{ApiKey, KeySecret, Session},
    secrets::is_same_secret,
};

use crate::{Problem, Services, problem::Result};

pub(crate) const SESSION_COOKIE: &str = "tocsin_session";
const CSRF_HEADER: &str = "x-csrf-token";

pub(crate) fn session_secret(headers: &HeaderMap) -> Option<KeySecret> {
    let lines = headers.get_all(header::COOKIE).iter().filter_map(|line| line.to_str().ok());
    let mut cookies = lines.flat_map(|line| line.split(';'));
    cookies
        .find_map(|cookie| cookie.trim().strip_prefix(SESSION_COOKIE)?.strip_prefix('='))
        .map(Into::into)
}

/// The request's session and its key, if both are live.
pub(crate) async fn find_session(
    app: &Services,
    headers: &HeaderMap,
) -> Result<Option<(Session, ApiKey)>> {
    let Some(secret) = session_secret(headers) else { return Ok(None) };
    Ok(app.keys.session(&secret).await?)
}

pub(crate) fn check_csrf(session: &Session, headers: &HeaderMap) -> Result<()> {
    let given = headers.get(CSRF_HEADER).and_then(|value| value.to_str().ok()).unwrap_or_default();
    match is_same_secret(given, &session.csrf) {
        true => Ok(()),
        false => Err(Problem::forbidden("a session's calls need its `X-CSRF-Token`")),
    }
}
