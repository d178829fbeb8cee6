//! Serves HTTP behind API Gateway.

use std::convert::Infallible;

use lambda_http::{Error, IntoResponse, Request, RequestExt, request::RequestContext};
use tower::{Service, ServiceExt};

pub async fn serve<S>(api: S) -> Result<(), Error>
where
    S: Service<Request, Response: IntoResponse, Error = Infallible, Future: Send>,
{
    lambda_http::run(api.map_request(without_stage)).await
}

/// Routes do not know the name of the stage they are served on.
pub fn without_stage(mut request: Request) -> Request {
    let stage = match request.request_context_ref() {
        Some(RequestContext::ApiGatewayV2(context)) => context.stage.as_deref(),
        _ => None,
    };
    let target = request.uri().path_and_query().map_or("", |target| target.as_str());
    let rest = stage.and_then(|stage| target.strip_prefix(&format!("/{stage}/")));
    if let Some(uri) = rest.and_then(|rest| format!("/{rest}").parse().ok()) {
        *request.uri_mut() = uri;
    }
    request
}
