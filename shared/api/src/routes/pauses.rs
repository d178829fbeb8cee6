//! Pausing and resuming a channel, a type, a tenant, or everything.

use axum::{Json, response::Response};
use serde::Deserialize;
use tocsin_domain::{
    channel::Channel,
    page::Page,
    pause::{Pause, PauseList, PauseScope},
    text::{check_name, suggestion},
};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::Routes;
use crate::{
    Problem,
    extract::{Body, Listing, Operate, Read},
    problem::Result,
    services::App,
    views::{JobView, PauseView},
};

pub(crate) fn routes() -> Routes {
    Routes::new().routes(routes!(list, pause)).routes(routes!(resume))
}

/// List what is paused.
#[utoipa::path(
    get, path = "/pauses", operation_id = "list_pauses", security(("key" = ["read"])),
    responses((status = 200, content((Vec<PauseView> = "application/json"), (String = "text/csv")))),
)]
async fn list(app: App, caller: Read, listing: Listing) -> Result<Response> {
    let items = app.pauses.affecting(&caller.scope).await?;
    Ok(listing.respond(Page { items, next: None }.map(|pause| PauseView::of(pause, &caller))))
}

/// `{}` is everything that the key can see.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct PauseRequest {
    tenant: Option<String>,
    r#type: Option<String>,
    channel: Option<Channel>,
    /// For whoever finds it later.
    note: Option<String>,
}

impl PauseRequest {
    fn scope(&self, caller: &Operate) -> Result<PauseScope> {
        let tenants = caller.narrowed_to(self.tenant.clone())?;
        Ok(PauseScope { tenants, kind: self.r#type.clone(), channel: self.channel })
    }
}

/// Hold messages back. Events are still taken in, and nothing is lost.
///
/// Every function instance notices within five seconds.
#[utoipa::path(
    post, path = "/pauses", security(("key" = ["operate"])), request_body = PauseRequest,
    responses((status = 200, body = PauseView)),
)]
async fn pause(
    app: App,
    caller: Operate,
    Body(request): Body<PauseRequest>,
) -> Result<Json<PauseView>> {
    let (scope, note) = (request.scope(&caller)?, request.note);
    note.iter().try_for_each(|note| check_name("note", note)).map_err(Problem::invalid)?;
    // A mistyped name would pause nothing, and say that it had.
    if let Some(kind) = &scope.kind {
        check_name("type", kind).map_err(Problem::invalid)?;
        let mut sources = app.catalog.settings.sources.keys();
        if sources.all(|source| app.catalog.event_type(source, kind).is_none()) {
            let hint = suggestion(kind, app.catalog.event_types().map(|it| it.name.as_str()));
            return Err(Problem::invalid(format!("the catalog has no type `{kind}`{hint}")));
        }
    }
    caller.audit(&app, scope.tenants.tenant(), "pause", &scope).await?;
    let (by, is_imposed) = (caller.key.id.clone(), caller.key.tenant.is_none());
    let pause = app.pauses.pause(Pause { scope, at: app.now(), by, is_imposed, note }).await?;
    let full = || Problem::conflict(format!("there are {} pauses already", PauseList::MAX));
    Ok(Json(PauseView::of(pause.ok_or_else(full)?, &caller)))
}

/// Lift the pause with exactly this scope. A job wakes the messages that it held.
#[utoipa::path(
    post, path = "/pauses/resume", security(("key" = ["operate"])), request_body = PauseRequest,
    responses((status = 200, body = JobView)),
)]
async fn resume(
    app: App,
    caller: Operate,
    Body(request): Body<PauseRequest>,
) -> Result<Json<JobView>> {
    let scope = request.scope(&caller)?;
    match app.pauses.find(&scope).await? {
        None => return Err(Problem::not_found(format!("no pause holds exactly {scope}"))),
        Some(pause) if pause.is_imposed => caller.must_span_tenants()?,
        Some(_) => {}
    }
    caller.audit(&app, scope.tenants.tenant(), "resume", &scope).await?;
    Ok(Json(app.pauses.resume(scope, &caller.key.id).await?.into()))
}
