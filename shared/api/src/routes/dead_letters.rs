//! Dead letters: listing, reading, correcting, replaying and discarding.

use std::sync::Arc;

use axum::{Extension, Json, response::Response};
use serde::Deserialize;
use tocsin_core::Stored;
use tocsin_domain::{
    dead_letter::{DeadLetter, DeadLetterReason},
    filter::DeadLetterFilter,
    id::DeadLetterId,
    job::Work,
    page::Cursor,
    scope::TenantScope,
    time::Time,
};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;
use uuid::Uuid;

use super::{
    Routes,
    jobs::{RunOptions, repair},
};
use crate::{
    Problem,
    extract::{Body, Caller, Id, Listing, Operate, Paging, Params, Read, Text},
    problem::Result,
    services::{App, Sending},
    views::{Causes, DeadLetterView, Repair, Timestamp},
};

/// The most ids in one request.
const MAX_IDS: usize = 500;

pub(crate) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list))
        .routes(routes!(show))
        .routes(routes!(causes))
        .routes(routes!(correct))
        .routes(routes!(replay))
        .routes(routes!(discard))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Filter {
    #[param(inline)]
    reason: Option<DeadLetterReason>,
    r#type: Option<String>,
    #[param(inline)]
    since: Option<Timestamp>,
    #[param(inline)]
    until: Option<Timestamp>,
}

impl Filter {
    fn within(self, scope: TenantScope) -> DeadLetterFilter {
        let (since, until) = (self.since.map(Time::from), self.until.map(Time::from));
        DeadLetterFilter {
            ids: None,
            scope,
            reason: self.reason,
            kind: self.r#type,
            since,
            until,
            oldest_first: false,
        }
    }
}

/// List open dead letters, newest first.
#[utoipa::path(
    get, path = "/dead-letters", operation_id = "list_dead_letters", security(("key" = ["read"])),
    params(Filter, Paging),
    responses((status = 200, content((Vec<DeadLetterView> = "application/json"), (String = "text/csv")))),
)]
async fn list(
    app: App,
    caller: Read,
    listing: Listing,
    Params(filter): Params<Filter>,
) -> Result<Response> {
    let page = app.dead_letters.list(&filter.within(caller.scope.clone()), listing.page()).await?;
    Ok(listing.respond(page.map(|letter| DeadLetterView::brief(&app, &caller, &letter))))
}

/// Show a dead letter, with its whole body.
#[utoipa::path(
    get, path = "/dead-letters/{id}", operation_id = "show_dead_letter", security(("key" = ["read"])),
    params(("id" = String, Path)),
    responses((status = 200, body = DeadLetterView)),
)]
async fn show(app: App, caller: Read, id: Id) -> Result<Json<DeadLetterView>> {
    DeadLetterView::whole(&app, &caller, &*find(&app, &caller, id).await?).await.map(Json)
}

/// Group open dead letters by reason and type.
#[utoipa::path(
    get, path = "/dead-letters/causes", operation_id = "causes_of_dead_letters",
    security(("key" = ["read"])), params(Filter), responses((status = 200, body = Causes)),
)]
async fn causes(app: App, caller: Read, Params(filter): Params<Filter>) -> Result<Json<Causes>> {
    let (causes, complete) =
        app.failure_causes.of(&Work::Discard(filter.within(caller.scope))).await?;
    Ok(Json(Causes::new(causes, complete)))
}

/// Set the text that a replay takes in place of the original, which is kept.
#[utoipa::path(
    put, path = "/dead-letters/{id}/correction", security(("key" = ["operate"])),
    params(("id" = String, Path)), request_body(content((Object = "application/json"))),
    responses((status = 200, body = DeadLetterView)),
)]
async fn correct(
    app: App,
    caller: Operate,
    id: Id,
    Text(body): Text,
) -> Result<Json<DeadLetterView>> {
    let mut letter = find(&app, &caller, id).await?;
    if !caller.may_read(app.dead_letters.is_sensitive(&letter)) {
        return Err(Problem::forbidden("its type is sensitive, so this needs an admin key"));
    }
    caller.audit(&app, letter.tenant(), "correct", letter.id).await?;
    app.replays.correct(&mut letter, &body, &caller.key).await?.map_err(Problem::conflict)?;
    DeadLetterView::whole(&app, &caller, &letter).await.map(Json)
}

async fn find<const ROLE: u8>(
    app: &App,
    caller: &Caller<ROLE>,
    Id(id): Id,
) -> Result<Stored<DeadLetter>> {
    let letter = match id.parse() {
        Ok(id) => app.dead_letters.find(&caller.scope, DeadLetterId(id)).await?,
        Err(_) => None,
    };

    letter.ok_or_else(|| Problem::not_found("there is no such dead letter"))
}

/// `ids`, filters or both. `{}` is every open dead letter.
#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Selection {
    #[schema(max_items = 500)]
    ids: Option<Vec<Uuid>>,
    tenant: Option<String>,
    reason: Option<DeadLetterReason>,
    r#type: Option<String>,
    since: Option<Timestamp>,
    until: Option<Timestamp>,
    #[serde(default)]
    dry_run: bool,
    /// Replay even an event that is too old to be checked for repeats.
    #[serde(default)]
    force: bool,
    /// In dead letters a second; 100 by default.
    #[schema(minimum = 1, maximum = 1000)]
    rate: Option<u32>,
    /// The `next` of an earlier dry run.
    #[schema(value_type = Option<String>)]
    after: Option<Cursor>,
}

impl Selection {
    fn split(self, caller: &Operate) -> Result<(DeadLetterFilter, RunOptions)> {
        let Selection { ids, tenant, reason, r#type, since, until, dry_run, rate, after, .. } =
            self;
        if ids.as_ref().is_some_and(|ids| ids.len() > MAX_IDS) {
            return Err(Problem::invalid(format!("a request names at most {MAX_IDS} ids")));
        }
        let ids = ids.map(|ids| ids.into_iter().map(DeadLetterId).collect());
        let filter = Filter { reason, r#type, since, until }.within(caller.narrowed_to(tenant)?);
        Ok((
            DeadLetterFilter { ids, oldest_first: true, ..filter },
            RunOptions { dry_run, rate, after },
        ))
    }
}

/// Put dead letters through again, in a job. Safe to repeat.
///
/// One that is refused again stays open, with its new reason.
#[utoipa::path(
    post, path = "/dead-letters/replay", security(("key" = ["operate"])),
    request_body = Selection,
    responses((status = 200, body = Repair)),
)]
async fn replay(
    app: App,
    caller: Operate,
    sending: Extension<Arc<Sending>>,
    Body(selection): Body<Selection>,
) -> Result<Json<Repair>> {
    let force = selection.force;
    let (letters, run_options) = selection.split(&caller)?;
    repair(&app, &sending, &caller, Work::Replay { letters, force }, run_options).await
}

/// Close dead letters without processing them, in a job. They can still be read until they expire.
#[utoipa::path(
    post, path = "/dead-letters/discard", security(("key" = ["operate"])),
    request_body = Selection,
    responses((status = 200, body = Repair)),
)]
async fn discard(
    app: App,
    caller: Operate,
    sending: Extension<Arc<Sending>>,
    Body(selection): Body<Selection>,
) -> Result<Json<Repair>> {
    let (letters, run_options) = selection.split(&caller)?;
    repair(&app, &sending, &caller, Work::Discard(letters), run_options).await
}
