//! Reads paths, queries and bodies. What is not understood is refused, so that a mistyped filter
//! never matches everything.

use std::sync::Arc;

use axum::{
    Router,
    body::Bytes,
    extract::{FromRequest, FromRequestParts, MatchedPath, Path, Query, Request},
    http::{Method, Uri, request::Parts},
    middleware::map_request,
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use url::form_urlencoded;
use utoipa::openapi::{
    RefOr,
    path::{Operation, ParameterIn},
};

use super::{Problem, Result, Routes};
use crate::{
    clock::Time,
    pipeline::Pipeline,
    text::{suggestion, without_bom},
};

/// A time, as RFC 3339.
#[derive(Debug, Clone, Copy, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(try_from = "String", into = "String")]
#[schema(value_type = String, format = DateTime)]
pub struct Stamp(pub Time);

impl TryFrom<String> for Stamp {
    type Error = String;
    fn try_from(text: String) -> std::result::Result<Self, String> {
        text.parse().map(Stamp)
    }
}

impl From<Stamp> for String {
    fn from(stamp: Stamp) -> String {
        stamp.0.to_string()
    }
}

/// The query's parameters, without the empty ones.
pub(super) fn query_pairs(uri: &Uri) -> impl Iterator<Item = (String, String)> {
    let pairs = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()).into_owned();
    pairs.filter(|(_, value)| !value.is_empty())
}

pub(super) fn query_value(uri: &Uri, name: &str) -> Option<String> {
    query_pairs(uri).find(|(key, _)| key == name).map(|(_, value)| value)
}

pub(super) fn query_string(pairs: impl Iterator<Item = (String, String)>) -> String {
    form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()
}

/// Query parameters that any route takes.
const COMMON: [&str; 3] = ["tenant", "take", "after"];

/// Has each route that needs a key or a token refuse query parameters that it does not document.
/// Otherwise `?dryRun=true`, which belongs in the body, would start a real repair.
pub(super) fn strict(routes: Routes) -> Router<Arc<Pipeline>> {
    let (router, document) = routes.split_for_parts();
    let paths = Arc::new(document.paths);
    router.route_layer(map_request(move |path: MatchedPath, request: Request| {
        let item = paths.get_path_item(path.as_str());
        let operation = item.and_then(|item| match *request.method() {
            Method::POST => item.post.as_ref(),
            Method::PUT => item.put.as_ref(),
            Method::PATCH => item.patch.as_ref(),
            Method::DELETE => item.delete.as_ref(),
            _ => item.get.as_ref(),
        });
        let guarded = operation.filter(|operation| operation.security.is_some());
        let checked = guarded.map_or(Ok(()), |operation| check_query(operation, request.uri()));
        std::future::ready(checked.map(|()| request))
    }))
}

fn check_query(operation: &Operation, uri: &Uri) -> Result<()> {
    let own = operation.parameters.iter().flatten().filter_map(|parameter| match parameter {
        RefOr::T(it) if it.parameter_in == ParameterIn::Query => Some(it.name.as_str()),
        _ => None,
    });
    let known = || own.clone().chain(COMMON);
    match query_pairs(uri).find(|(name, _)| known().all(|known| known != name)) {
        Some((name, _)) => {
            let hint = suggestion(&name, known());
            Err(Problem::bad_request(format!("this route has no query parameter `{name}`{hint}")))
        }
        None => Ok(()),
    }
}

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
