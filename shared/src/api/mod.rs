//! The HTTP API. One router serves both Lambda and the local stack.

mod archive;
mod audit;
mod auth;
mod console;
mod dead_letters;
mod events;
mod forecast;
mod groups;
mod health;
mod inbox;
mod jobs;
mod keys;
mod list;
mod notifications;
mod pages;
mod pauses;
mod preferences;
mod problem;
mod recipients;
mod request;
mod sources;
mod stats;
mod tenants;
mod why;

use std::sync::Arc;

pub use auth::{Admin, Caller, Operate, Publish, Read};
use axum::{
    Extension, Json, Router,
    extract::DefaultBodyLimit,
    http::{HeaderValue, Request, StatusCode, header},
    middleware::map_response,
    response::Response,
    routing::get,
};
pub use events::arrival_of;
pub use problem::Problem;
pub use recipients::MAX_ROWS;
pub use request::{Body, Params, Stamp, Text};
use utoipa::openapi::{
    self, InfoBuilder,
    security::{Http, HttpAuthScheme, SecurityScheme},
};
use utoipa_axum::router::OpenApiRouter;

use crate::{
    intake::MAX_BODY,
    pipeline::{Pipeline, Worker},
};

type Routes = OpenApiRouter<Arc<Pipeline>>;
type Result<T> = std::result::Result<T, Problem>;
type App = axum::extract::State<Arc<Pipeline>>;

/// How long a request may work. API Gateway hangs up at 30 seconds.
const TIME_LIMIT: std::time::Duration = std::time::Duration::from_secs(28);

/// What `ingest` serves: `/events` and everything below it.
pub fn ingest(pipeline: Arc<Pipeline>) -> Router {
    request::strict(events::routes()).with_state(pipeline)
}

/// What `admin` serves.
pub fn admin(worker: Arc<Worker>) -> Router {
    request::strict(admin_routes())
        .merge(inbox::router(worker.pipeline.clone()))
        .merge(pages::router())
        .merge(console::router())
        .route("/openapi.json", get(async || Json(openapi())))
        .with_state(worker.pipeline.clone())
        .layer(Extension(worker))
}

fn admin_routes() -> Routes {
    (notifications::routes().merge(audit::routes()).merge(dead_letters::routes()))
        .merge(recipients::routes())
        .merge(keys::routes())
        .merge(sources::routes())
        .merge(tenants::routes())
        .merge(groups::routes())
        .merge(preferences::routes())
        .merge(health::routes())
        .merge(why::routes())
        .merge(jobs::routes())
        .merge(pauses::routes())
        .merge(stats::routes())
        .merge(archive::routes())
}

/// Adds what every route shares: the body limit, problems for unknown routes, and no distinction
/// between a path with and without a slash at its end.
pub fn finish(router: Router) -> Router {
    let router = router
        .fallback(async || Problem::not_found("there is no such route"))
        .method_not_allowed_fallback(async || {
            Problem::new(StatusCode::METHOD_NOT_ALLOWED, "this route does not take that method")
        })
        .layer(DefaultBodyLimit::max(MAX_BODY))
        .layer(map_response(keep_private));
    let trim = |request: Request<axum::body::Body>| {
        let path = request.uri().path().to_owned();
        with_path(request, path.strip_suffix('/').unwrap_or(&path))
    };
    Router::new().fallback_service(tower::ServiceExt::map_request(router, trim))
}

/// A browser with a session calls these routes too, and must neither keep nor reinterpret an answer.
async fn keep_private(mut response: Response) -> Response {
    for (name, value) in
        [(header::CACHE_CONTROL, "no-store"), (header::X_CONTENT_TYPE_OPTIONS, "nosniff")]
    {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

pub(crate) fn with_path<B>(mut request: Request<B>, path: &str) -> Request<B> {
    let query = request.uri().query().map(|query| format!("?{query}")).unwrap_or_default();
    if let Ok(uri) = format!("/{}{query}", path.trim_start_matches('/')).parse() {
        *request.uri_mut() = uri;
    }
    request
}

/// Each operation's `security` names the least role it needs.
pub fn openapi() -> openapi::OpenApi {
    let mut document = events::routes().merge(admin_routes()).merge(inbox::routes()).into_openapi();
    document.info = InfoBuilder::new().title("Tocsin").version(env!("CARGO_PKG_VERSION")).build();
    let components = document.components.get_or_insert_default();
    components.add_security_scheme("key", SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer)));
    components.add_security_scheme("pass", SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer)));
    problem::document(&mut document);
    document
}
