//! The inbox, for browsers. A short-lived pass for one recipient stands in for a key.

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::{FromRequestParts, Request},
    http::{HeaderValue, StatusCode, header, request::Parts},
    middleware::{self, Next},
    response::Response,
};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;
use uuid::Uuid;

use super::{
    App, Operate, Params, Problem, Result, Routes, Stamp, TIME_LIMIT, auth::bearer, list::Listing,
    request::Id,
};
use crate::{
    clock::HOUR,
    event::Record,
    id::MessageId,
    message::Shelf,
    pass::{Pass, Purpose},
    pipeline::{Inbox, Pipeline},
    store::Stored,
};

pub(super) fn routes() -> Routes {
    (Routes::new().routes(routes!(token)).routes(routes!(list)).routes(routes!(count)))
        .routes(routes!(read_all))
        .routes(routes!(read))
        .routes(routes!(archive))
}

pub(super) fn router(pipeline: Arc<Pipeline>) -> Router<Arc<Pipeline>> {
    let routes = routes();
    let paths: Vec<_> = routes.get_openapi().paths.paths.keys().cloned().collect();
    let preflight = |router: Router<_>, path: &String| {
        router.route(path, axum::routing::options(StatusCode::NO_CONTENT))
    };
    paths
        .iter()
        .fold(super::request::strict(routes), preflight)
        .layer(middleware::from_fn_with_state(pipeline, cors))
}

async fn cors(app: App, request: Request, next: Next) -> Response {
    let allowed = &app.catalog.settings.inbox.allow_origins;
    let is_allowed = |origin: &&HeaderValue| {
        allowed.iter().any(|known| {
            known == "*"
                || known.trim_end_matches('/').as_bytes().eq_ignore_ascii_case(origin.as_bytes())
        })
    };
    let origin = request
        .headers()
        .get(header::ORIGIN)
        .filter(is_allowed)
        .filter(|_| request.uri().path().starts_with("/inbox"))
        .cloned();
    let mut response = next.run(request).await;
    let headers = response.headers_mut();
    headers.insert(header::VARY, HeaderValue::from_static("Origin"));
    if let Some(origin) = origin {
        headers.insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin);
        for (name, value) in [
            (header::ACCESS_CONTROL_ALLOW_HEADERS, "authorization, content-type"),
            (header::ACCESS_CONTROL_ALLOW_METHODS, "GET, POST"),
            (header::ACCESS_CONTROL_EXPOSE_HEADERS, "link"),
            (header::ACCESS_CONTROL_MAX_AGE, "3600"),
        ] {
            headers.insert(name, HeaderValue::from_static(value));
        }
    }
    response
}

/// A request with a live inbox pass.
struct Owner(Pass);

impl FromRequestParts<Arc<Pipeline>> for Owner {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, pipeline: &Arc<Pipeline>) -> Result<Self> {
        let root = pipeline.root_secret().await?;
        let pass = bearer(&parts.headers).and_then(|token| Pass::verify(token.expose(), &root));
        let pass = pass.filter(
            |pass| matches!(pass.purpose, Purpose::Inbox { until, .. } if pipeline.now() < until),
        );
        pass.map(Owner)
            .ok_or_else(|| Problem::new(StatusCode::UNAUTHORIZED, "this needs a live inbox token"))
    }
}

impl Owner {
    fn inbox<'a>(&'a self, pipeline: &'a Pipeline) -> Inbox<'a> {
        Inbox { pipeline, tenant: &self.0.tenant, recipient: &self.0.recipient }
    }

    async fn find(&self, app: &App, Id(id): Id) -> Result<Stored<Record>> {
        let record = match id.parse() {
            Ok(id) => app.table.find_message(MessageId(id)).await?,
            Err(_) => None,
        };
        record
            .filter(|record| self.inbox(app).holds(record))
            .ok_or_else(|| Problem::not_found("there is no such message"))
    }
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct InboxToken {
    token: String,
    expires_at: Stamp,
}

/// Make a token that opens one recipient's inbox for an hour.
///
/// It opens sensitive messages too, so a catalog that has any needs an admin key here.
#[utoipa::path(
    post, path = "/recipients/{id}/inbox-token", security(("key" = ["operate"])), params(("id" = String, Path)),
    responses((status = 200, body = InboxToken)),
)]
async fn token(app: App, caller: Operate, Id(recipient): Id) -> Result<Json<InboxToken>> {
    let is_in_inbox = |rule: &crate::catalog::Rule| {
        rule.all_channels().any(|channel| channel == crate::channel::Channel::Inbox)
    };
    if !caller.may_read(
        app.catalog.event_types().any(|kind| kind.sensitive && kind.rules.iter().any(is_in_inbox)),
    ) {
        return Err(Problem::forbidden(
            "inboxes hold sensitive messages, so this needs an admin key",
        ));
    }
    let until = app.now() + HOUR;
    let pass = Pass {
        tenant: caller.one_tenant().to_owned(),
        recipient,
        purpose: Purpose::Inbox { until, sees_sensitive: caller.may_read(true) },
    };
    Ok(Json(InboxToken { token: pass.sign(&*app.root_secret().await?), expires_at: Stamp(until) }))
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct InboxMessage {
    id: Uuid,
    r#type: String,
    category: Option<String>,
    /// Plain text, as is the body.
    subject: Option<String>,
    body: String,
    created_at: Stamp,
    read_at: Option<Stamp>,
    archived: bool,
}

impl InboxMessage {
    fn of(record: &Record, Owner(pass): &Owner) -> Self {
        let message = record.message();
        let may_read = !record.event.sensitive
            || matches!(pass.purpose, Purpose::Inbox { sees_sensitive: true, .. });
        let text = message.inbox.as_ref().filter(|_| may_read);
        InboxMessage {
            id: message.intent.id.0,
            r#type: record.event.kind.clone(),
            category: message.intent.terms.category.clone(),
            subject: text.and_then(|text| text.subject.clone()),
            body: text.map(|text| text.body.clone()).unwrap_or_default(),
            created_at: Stamp(message.created),
            read_at: message.read_at().map(Stamp),
            archived: message.shelf() == Some(Shelf::Archived),
        }
    }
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
    let shelves: &[_] = match which {
        Which { archived: true, .. } => &[Shelf::Archived],
        Which { unread: true, .. } => &[Shelf::Unread],
        _ => &[Shelf::Unread, Shelf::Read],
    };
    let page = owner.inbox(&app).list(shelves, listing.from.as_ref(), listing.take).await?;
    Ok(listing.respond(page.map(|record| InboxMessage::of(&record, &owner))))
}

#[derive(Serialize, ToSchema)]
struct Unread {
    /// Counted up to 1,000.
    unread: usize,
}

/// Count what is unread.
#[utoipa::path(get, path = "/inbox/count", security(("pass" = [])), responses((status = 200, body = Unread)))]
async fn count(app: App, owner: Owner) -> Result<Json<Unread>> {
    Ok(Json(Unread { unread: owner.inbox(&app).unread().await? }))
}

#[derive(Serialize, ToSchema)]
struct AllRead {
    /// If false, time ran out: ask again.
    done: bool,
}

/// Mark everything as read.
#[utoipa::path(post, path = "/inbox/read-all", security(("pass" = [])), responses((status = 200, body = AllRead)))]
async fn read_all(app: App, owner: Owner) -> Result<Json<AllRead>> {
    let (stop, mut from, pipeline) = (app.now() + TIME_LIMIT / 2, None, &app);
    loop {
        let page = owner.inbox(&app).list(&[Shelf::Unread], from.as_ref(), 100).await?;
        let mark = |mut record| async move { pipeline.mark_read(&mut record).await };
        stream::iter(page.items).map(mark).buffer_unordered(25).try_collect::<()>().await?;
        from = page.next;
        if from.is_none() || app.now() >= stop {
            return Ok(Json(AllRead { done: from.is_none() }));
        }
    }
}

/// Mark a message as read.
#[utoipa::path(
    post, path = "/inbox/{id}/read", operation_id = "read_in_inbox", security(("pass" = [])), params(("id" = String, Path)),
    responses((status = 200, body = InboxMessage)),
)]
async fn read(app: App, owner: Owner, id: Id) -> Result<Json<InboxMessage>> {
    let mut record = owner.find(&app, id).await?;
    app.mark_read(&mut record).await?;
    Ok(Json(InboxMessage::of(&record, &owner)))
}

/// Move a message to the archive.
#[utoipa::path(
    post, path = "/inbox/{id}/archive", security(("pass" = [])), params(("id" = String, Path)),
    responses((status = 200, body = InboxMessage)),
)]
async fn archive(app: App, owner: Owner, id: Id) -> Result<Json<InboxMessage>> {
    let mut record = owner.find(&app, id).await?;
    owner.inbox(&app).archive(&mut record).await?;
    Ok(Json(InboxMessage::of(&record, &owner)))
}
