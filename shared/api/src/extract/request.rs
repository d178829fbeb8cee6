//! Reads paths, queries and bodies. What is not understood is refused, so that a mistyped filter
//! never matches everything.

use axum::{
    body::Bytes,
    extract::{FromRequest, FromRequestParts, Path, Query, Request},
    http::{HeaderMap, Uri, request::Parts},
};
use serde::de::DeserializeOwned;
use tocsin_domain::{arrival::Arrival, text::without_bom};
use url::form_urlencoded;

use crate::{Problem, problem::Result};

/// The query's parameters, without the empty ones.
pub(crate) fn query_pairs(uri: &Uri) -> impl Iterator<Item = (String, String)> {
    let pairs = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()).into_owned();
    pairs.filter(|(_, value)| !value.is_empty())
}

pub(crate) fn query_value(uri: &Uri, name: &str) -> Option<String> {
    query_pairs(uri).find(|(key, _)| key == name).map(|(_, value)| value)
}

pub(crate) fn query_string(pairs: impl Iterator<Item = (String, String)>) -> String {
    form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()
}

/// Query parameters that any route takes.
pub(crate) const COMMON: [&str; 3] = ["tenant", "take", "after"];

/// A route's own query parameters.
pub struct Params<T>(pub T);

impl<S: Sync, T: DeserializeOwned> FromRequestParts<S> for Params<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        let own = query_pairs(&parts.uri).filter_map(|(key, value)| match key.as_str() {
            name if COMMON.contains(&name) => None,
            "status" | "channel" | "reason" | "force" | "operators" => {
                Some((key, value.to_lowercase()))
            }
            _ => Some((key, value)),
        });
        let uri = format!("/?{}", query_string(own)).parse();
        let uri = uri.map_err(|_| Problem::bad_request("the query is too long"))?;
        let query = Query::try_from_uri(&uri).map_err(|e| Problem::bad_request(e.body_text()))?;
        Ok(Params(query.0))
    }
}

/// The one variable part of a route's path.
pub struct Id(pub String);

impl<S: Send + Sync> FromRequestParts<S> for Id {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        let path = Path::<String>::from_request_parts(parts, state).await;
        Ok(Id(path.map_err(|error| Problem::bad_request(error.body_text()))?.0))
    }
}

/// The body as text, whatever its content type says.
pub struct Text(pub String);

impl<S: Send + Sync> FromRequest<S> for Text {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Result<Self> {
        let bytes = Bytes::from_request(request, state).await;
        let bytes = bytes.map_err(|error| Problem::new(error.status(), error.body_text()))?;
        let text = String::from_utf8(bytes.into());
        text.map(Text).map_err(|_| Problem::bad_request("the body is not UTF-8"))
    }
}

/// A JSON object.
pub struct Body<T>(pub T);

impl<S: Send + Sync, T: DeserializeOwned> FromRequest<S> for Body<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Result<Self> {
        let Text(text) = Text::from_request(request, state).await?;
        let text = without_bom(&text);
        // Serde would read `[]` as a struct with nothing set, which for a filter means everything.
        if !text.trim_start().starts_with('{') {
            return Err(Problem::bad_request("the body must be a JSON object"));
        }
        serde_json::from_str(text).map(Body).map_err(|error| match error.is_data() {
            true => Problem::invalid(error.to_string()),
            false => Problem::bad_request(format!("the body is not valid JSON: {error}")),
        })
    }
}

/// A request's headers, as the attributes of its event.
pub fn arrival_of(headers: &HeaderMap) -> Arrival {
    let mut arrival = Arrival::default();
    // A dead letter keeps the attributes.
    for (name, value) in
        headers.iter().filter(|(name, _)| !matches!(name.as_str(), "authorization" | "cookie"))
    {
        let value = String::from_utf8_lossy(value.as_bytes());
        match name.as_str().starts_with("ce-") {
            true => arrival.add_attribute(
                name.as_str(),
                &percent_encoding::percent_decode_str(&value).decode_utf8_lossy(),
            ),
            false => arrival.add_attribute(name.as_str(), &value),
        }
    }
    arrival.id = arrival.attributes.get("idempotency-key").cloned();
    arrival
}
