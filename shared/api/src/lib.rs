//! The HTTP API and the web pages. One router serves both Lambda and the local stack.
//!
//! Routes reach data only through the services of [`tocsin_core`], and pass them the caller's scope.

pub mod extract;
mod pages;
mod problem;
mod routes;
mod services;
pub mod views;

use std::sync::Arc;

use axum::{
    Extension, Json, Router,
    extract::DefaultBodyLimit,
    http::{HeaderValue, StatusCode, header},
    routing::get,
};
pub use problem::Problem;
use services::Sending;
pub use services::Services;
use tocsin_catalog::intake::MAX_BODY;
use tocsin_core::{Resources, send::Dispatcher};
use tower_http::{normalize_path::NormalizePath, set_header::SetResponseHeaderLayer};
use utoipa::openapi::{
    InfoBuilder, OpenApi,
    security::{Http, HttpAuthScheme, SecurityScheme},
};

/// What the `ingest` function serves: `/events` and everything below it.
pub fn ingest(resources: &Resources) -> Router {
    finish(ingest_router(), resources)
}

/// What the `admin` function serves: everything else.
pub fn admin(resources: &Resources, dispatcher: Arc<Dispatcher>) -> Router {
    finish(admin_router(resources, dispatcher), resources)
}

/// Both, and `extra`, for a stack in one process.
pub fn all(
    resources: &Resources,
    dispatcher: Arc<Dispatcher>,
    extra: Router<Arc<Services>>,
) -> Router {
    finish(ingest_router().merge(admin_router(resources, dispatcher)).merge(extra), resources)
}

/// Each operation's `security` names the least role it needs.
pub fn openapi() -> OpenApi {
    let all = routes::events::routes().merge(routes::admin()).merge(routes::inbox::routes());
    let mut document = all.into_openapi();
    document.info = InfoBuilder::new().title("Tocsin").version(env!("CARGO_PKG_VERSION")).build();
    let components = document.components.get_or_insert_default();
    components.add_security_scheme("key", SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer)));
    components.add_security_scheme("pass", SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer)));
    problem::document(&mut document);
    document
}

fn ingest_router() -> Router<Arc<Services>> {
    routes::strict(routes::events::routes())
}

fn admin_router(resources: &Resources, dispatcher: Arc<Dispatcher>) -> Router<Arc<Services>> {
    routes::strict(routes::admin())
        .merge(routes::inbox::router(&resources.catalog))
        .merge(pages::router())
        .route("/openapi.json", get(async || Json(openapi())))
        .layer(Extension(Sending::new(resources, dispatcher)))
}

/// Adds what every route shares: the body limit, problems for unknown routes, and no distinction
/// between a path with and without a slash at its end.
fn finish(router: Router<Arc<Services>>, resources: &Resources) -> Router {
    let unless_set =
        |name, value| SetResponseHeaderLayer::if_not_present(name, HeaderValue::from_static(value));
    let router = router
        .fallback(async || Problem::not_found("there is no such route"))
        .method_not_allowed_fallback(async || {
            Problem::new(StatusCode::METHOD_NOT_ALLOWED, "this route does not take that method")
        })
        .layer(DefaultBodyLimit::max(MAX_BODY))
        // A browser with a session calls these routes too, and must neither keep nor reinterpret an answer.
        .layer(unless_set(header::CACHE_CONTROL, "no-store"))
        .layer(unless_set(header::X_CONTENT_TYPE_OPTIONS, "nosniff"))
        .with_state(Services::new(resources));
    Router::new().fallback_service(NormalizePath::trim_trailing_slash(router))
}
