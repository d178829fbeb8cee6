//! Pausing and resuming a channel, a type, a tenant, or everything.

use axum::{Json, response::Response};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::{
    App, Body, Caller, Operate, Problem, Read, Result, Routes, Stamp, jobs::JobView, list::Listing,
};
use crate::{
    channel::Channel,
    pause::{Pause, Pauses, Scope},
    store::Page,
    text::{check_name, suggestion},
};

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(list, pause)).routes(routes!(resume))
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = Pause)]
struct PauseView {
    tenant: Option<String>,
    r#type: Option<String>,
    channel: Option<Channel>,
    /// The scope, in words.
    holds: String,
    paused_at: Stamp,
    /// This and `note` are hidden from one tenant's key if a key that spans tenants made the pause.
    by: Option<String>,
    note: Option<String>,
}

impl PauseView {
    fn of<const ROLE: u8>(
        Pause { scope, at, by, is_imposed, note }: Pause,
        caller: &Caller<ROLE>,
    ) -> Self {
        let is_theirs = caller.key.tenant.is_none() || !is_imposed;
        PauseView {
            holds: scope.to_string(),
            tenant: scope.tenant,
            r#type: scope.kind,
            channel: scope.channel,
            paused_at: Stamp(at),
            by: Some(by).filter(|_| is_theirs),
            note: note.filter(|_| is_theirs),
        }
    }
}

/// List what is paused.
#[utoipa::path(
    get, path = "/pauses", operation_id = "list_pauses", security(("key" = ["read"])),
    responses((status = 200, content((Vec<PauseView> = "application/json"), (String = "text/csv")))),
)]
async fn list(app: App, caller: Read, listing: Listing) -> Result<Response> {
    let items = app.pauses(caller.tenant.as_deref()).await?;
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
    fn scope(&self, caller: &Operate) -> Result<Scope> {
        let tenant = caller.narrowed_to(self.tenant.clone())?;
        Ok(Scope { tenant, kind: self.r#type.clone(), channel: self.channel })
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
    caller.act(&app, scope.tenant.as_deref(), "pause", &scope).await?;
    let (by, is_imposed) = (caller.key.id.clone(), caller.key.tenant.is_none());
    let pause = app.pause(Pause { scope, at: app.now(), by, is_imposed, note }).await?;
    let full = || Problem::conflict(format!("there are {} pauses already", Pauses::MAX));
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
    let pauses = app.table.pauses(scope.tenant.as_deref()).await?;
    match pauses.list.iter().find(|pause| pause.scope == scope) {
        None => return Err(Problem::not_found(format!("no pause holds exactly {scope}"))),
        Some(pause) if pause.is_imposed => caller.must_span_tenants()?,
        Some(_) => {}
    }
    caller.act(&app, scope.tenant.as_deref(), "resume", &scope).await?;
    Ok(Json(app.resume(scope, &caller.key.id).await?.into()))
}
