//! The inbox, for browsers. A short-lived token for one recipient stands in for a key.

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::{FromRequestParts, Request},
    http::{HeaderValue, Method, StatusCode, header, request::Parts},
    middleware::{Next, from_fn},
    response::{IntoResponse, Response},
    routing::options,
};
use serde::Deserialize;
use tocsin_catalog::{Catalog, event_type::Rule};
use tocsin_core::Stored;
use tocsin_domain::{
    channel::Channel,
    id::MessageId,
    message::InboxFolder,
    record::Record,
    time::HOUR,
    token::{Purpose, RecipientToken},
};
use tower_http::cors::{AllowOrigin, CorsLayer};
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::{Routes, TIME_LIMIT, strict};
use crate::{
    Problem, Services,
    extract::{Id, Listing, Operate, Params, bearer},
    problem::Result,
    services::App,
    views::{AllRead, InboxMessage, InboxToken, Timestamp, Unread},
};

pub(crate) fn routes() -> Routes {
    (Routes::new().routes(routes!(token)).routes(routes!(list)).routes(routes!(count)))
        .routes(routes!(read_all))
        .routes(routes!(read))
        .routes(routes!(archive))
}

pub(crate) fn router(catalog: &Catalog) -> Router<Arc<Services>> {
    let routes = routes();
    let paths: Vec<_> = routes.get_openapi().paths.paths.keys().cloned().collect();
    // The CORS layer answers preflights, but only sees those that have a route.
    let with_preflight = |router: Router<_>, path: &String| router.route(path, options(()));
    let router = paths.iter().fold(strict(routes), with_preflight);
    let origins = catalog.settings.inbox.allow_origins.clone();
    router.layer(cors(origins)).layer(from_fn(no_content_for_preflight))
}

/// Opens `/inbox` and what is below it to the catalog's origins. Tokens are made by servers.
fn cors(origins: Vec<String>) -> CorsLayer {
    let is_allowed = move |origin: &HeaderValue, request: &Parts| {
        let is_it = |known: &str| known.as_bytes().eq_ignore_ascii_case(origin.as_bytes());
        request.uri.path().starts_with("/inbox")
            && origins.iter().any(|known| known == "*" || is_it(known.trim_end_matches('/')))
    };
    CorsLayer::new()
        .allow_origin(AllowOrigin::predicate(is_allowed))
        .allow_headers([header::AUTHORIZATION, header::CONTENT_TYPE])
        .allow_methods([Method::GET, Method::POST])
        .expose_headers([header::LINK])
        .max_age(HOUR)
}

async fn no_content_for_preflight(request: Request, next: Next) -> Response {
    let is_preflight = request.method() == Method::OPTIONS;
    let response = next.run(request).await;
    if is_preflight { (StatusCode::NO_CONTENT, response).into_response() } else { response }
}

/// A request with a live inbox token.
struct Owner(RecipientToken);

impl FromRequestParts<Arc<Services>> for Owner {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<Services>) -> Result<Self> {
        let token = match bearer(&parts.headers) {
            Some(text) => app.signing.verify(text.expose()).await?,
            None => None,
        };
        let is_live = |token: &RecipientToken| matches!(token.purpose, Purpose::Inbox { until, .. } if app.now() < until);
        token
            .filter(is_live)
            .map(Owner)
            .ok_or_else(|| Problem::new(StatusCode::UNAUTHORIZED, "this needs a live inbox token"))
    }
}

impl Owner {
    async fn find(&self, app: &App, Id(id): Id) -> Result<Stored<Record>> {
        let record = match id.parse() {
            Ok(id) => app.inboxes.find(&self.0, MessageId(id)).await?,
            Err(_) => None,
        };
        record.ok_or_else(|| Problem::not_found("there is no such message"))
    }
}

/// Make a token that opens one recipient's inbox for an hour.
///
/// It opens sensitive messages too, so a catalog that has any needs an admin key here.
#[utoipa::path(
    post, path = "/recipients/{id}/inbox-token", security(("key" = ["operate"])), params(("id" = String, Path)),
    responses((status = 200, body = InboxToken)),
)]
async fn token(app: App, caller: Operate, Id(recipient): Id) -> Result<Json<InboxToken>> {
    let is_in_inbox = |rule: &Rule| rule.all_channels().any(|channel| channel == Channel::Inbox);
    if !caller.may_read(
        app.catalog.event_types().any(|kind| kind.sensitive && kind.rules.iter().any(is_in_inbox)),
    ) {
        return Err(Problem::forbidden(
            "inboxes hold sensitive messages, so this needs an admin key",
        ));
    }
    let until = app.now() + HOUR;
    let token = RecipientToken {
        tenant: caller.one_tenant().to_owned(),
        recipient,
        purpose: Purpose::Inbox { until, sees_sensitive: caller.may_read(true) },
    };
    Ok(Json(InboxToken { token: app.signing.sign(&token).await?, expires_at: Timestamp(until) }))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Which {
    /// Only those not read yet.
    #[serde(default)]
    unread: bool,
    /// The archive, in place of the inbox.
    #[serde(default)]
    archived: bool,
}

/// List the inbox, newest first.
#[utoipa::path(
    get, path = "/inbox", operation_id = "list_inbox", security(("pass" = [])), params(Which),
    responses((status = 200, body = Vec<InboxMessage>)),
)]
async fn list(
    app: App,
    owner: Owner,
    listing: Listing<20, 100>,
    Params(which): Params<Which>,
) -> Result<Response> {
    let folders: &[_] = match which {
        Which { archived: true, .. } => &[InboxFolder::Archived],
        Which { unread: true, .. } => &[InboxFolder::Unread],
        _ => &[InboxFolder::Unread, InboxFolder::Read],
    };
    let page = app.inboxes.list(&owner.0, folders, listing.page()).await?;
    Ok(listing.respond(page.map(|record| InboxMessage::of(&record, &owner.0))))
}

/// Count what is unread.
#[utoipa::path(get, path = "/inbox/count", security(("pass" = [])), responses((status = 200, body = Unread)))]
async fn count(app: App, owner: Owner) -> Result<Json<Unread>> {
    Ok(Json(Unread { unread: app.inboxes.unread(&owner.0).await? }))
}

/// Mark everything as read.
#[utoipa::path(post, path = "/inbox/read-all", security(("pass" = [])), responses((status = 200, body = AllRead)))]
async fn read_all(app: App, owner: Owner) -> Result<Json<AllRead>> {
    let done = app.inboxes.read_all(&owner.0, app.now() + TIME_LIMIT / 2).await?;
    Ok(Json(AllRead { done }))
}

/// Mark a message as read.
#[utoipa::path(
    post, path = "/inbox/{id}/read", operation_id = "read_in_inbox", security(("pass" = [])), params(("id" = String, Path)),
    responses((status = 200, body = InboxMessage)),
)]
async fn read(app: App, owner: Owner, id: Id) -> Result<Json<InboxMessage>> {
    let mut record = owner.find(&app, id).await?;
    app.messages.mark_read(&mut record).await?;
    Ok(Json(InboxMessage::of(&record, &owner.0)))
}

/// Move a message to the archive.
#[utoipa::path(
    post, path = "/inbox/{id}/archive", security(("pass" = [])), params(("id" = String, Path)),
    responses((status = 200, body = InboxMessage)),
)]
async fn archive(app: App, owner: Owner, id: Id) -> Result<Json<InboxMessage>> {
    let mut record = owner.find(&app, id).await?;
    app.inboxes.archive(&mut record).await?;
    Ok(Json(InboxMessage::of(&record, &owner.0)))
}
