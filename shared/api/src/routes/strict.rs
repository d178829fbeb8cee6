//! Refuses query parameters that a route does not document.

use std::sync::Arc;

use axum::{
    Router,
    extract::{MatchedPath, Request},
    http::{Method, Uri},
    middleware::map_request,
};
use tocsin_domain::text::suggestion;
use utoipa::openapi::{
    RefOr,
    path::{Operation, ParameterIn},
};

use super::Routes;
use crate::{
    Problem, Services,
    extract::{COMMON, query_pairs},
    problem::Result,
};

/// Has each route that needs a key or a token refuse query parameters that it does not document.
/// Otherwise `?dryRun=true`, which belongs in the body, would start a real repair.
pub(crate) fn strict(routes: Routes) -> Router<Arc<Services>> {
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
