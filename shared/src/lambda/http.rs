//! Serves a router behind API Gateway.

use axum::Router;
use lambda_http::{Request, RequestExt, request::RequestContext};
use tower::ServiceExt;

use super::Error;
use crate::api;

pub async fn serve(router: Router) -> Result<(), Error> {
    lambda_http::run(api::finish(router).map_request(without_stage)).await
}

/// Routes do not know the name of the stage they are served on.
pub fn without_stage(request: Request) -> Request {
    let stage = match request.request_context_ref() {
        Some(RequestContext::ApiGatewayV2(context)) => context.stage.as_deref(),
        _ => None,
    };
    let path = stage.and_then(|stage| request.uri().path().strip_prefix(&format!("/{stage}/")));
    match path.map(str::to_owned) {
        Some(path) => api::with_path(request, &path),
        None => request,
    }
}
