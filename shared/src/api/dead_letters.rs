//! Dead letters: listing, reading, correcting, replaying and discarding.

use std::sync::Arc;

use axum::{Extension, Json, response::Response};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;
use uuid::Uuid;

use super::{
    App, Body, Caller, Operate, Params, Problem, Read, Result, Routes, Stamp, Text,
    forecast::Causes,
    jobs::{Manner, Repair, repair},
    list::{Listing, Paging},
    notifications::HIDDEN,
    request::Id,
};
use crate::{
    dead_letter::{DeadLetter, Reason, Status},
    filter::LetterFilter,
    id::DeadLetterId,
    job::Work,
    pipeline::Worker,
    store::{Cursor, Stored},
};

/// The most ids in one request.
const MAX_IDS: usize = 500;

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list))
        .routes(routes!(show))
        .routes(routes!(causes))
        .routes(routes!(correct))
        .routes(routes!(replay))
        .routes(routes!(discard))
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = DeadLetter)]
pub(super) struct LetterView {
    id: Uuid,
    reason: Reason,
    detail: String,
    status: Status,
    created_at: Stamp,
    tenant: Option<String>,
    event_id: Option<String>,
    source: Option<String>,
    r#type: Option<String>,
    /// The original text. Cut short in a list.
    body: String,
    corrected: bool,
    /// What a replay takes in its place. Left out of a list.
    correction: Option<String>,
}

impl LetterView {
    pub async fn whole<const ROLE: u8>(
        app: &App,
        caller: &Caller<ROLE>,
        letter: &DeadLetter,
    ) -> Result<Self> {
        let mut view = LetterView::brief(app, caller, letter);
        if caller.may_read(app.is_sensitive(letter)) {
            view.body = app.body_of(letter).await?;
            if let Some(correction) = &letter.correction {
                view.correction = Some(app.text_of(letter, &correction.body).await?);
            }
        }
        Ok(view)
    }

    fn brief<const ROLE: u8>(app: &App, caller: &Caller<ROLE>, letter: &DeadLetter) -> Self {
        let body = if caller.may_read(app.is_sensitive(letter)) { &letter.preview } else { HIDDEN };
        let (event, refusal) = (letter.event.as_ref(), letter.current_refusal());
        LetterView {
            id: letter.id.0,
            reason: refusal.reason,
            detail: refusal.detail.clone(),
            status: letter.status(),
            created_at: Stamp(letter.at),
            tenant: letter.tenant().map(str::to_owned),
            event_id: event.map(|event| event.id.clone()),
            source: event.map(|event| event.source.clone()),
            r#type: event.map(|event| event.kind.clone()),
            body: body.to_owned(),
            corrected: letter.correction.is_some(),
            correction: None,
        }
    }
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Filter {
    #[param(inline)]
    reason: Option<Reason>,
    r#type: Option<String>,
    #[param(inline)]
    since: Option<Stamp>,
    #[param(inline)]
    until: Option<Stamp>,
}

impl Filter {
    fn within(self, tenant: Option<String>) -> LetterFilter {
        let (since, until) = (self.since.map(|stamp| stamp.0), self.until.map(|stamp| stamp.0));
        LetterFilter {
            ids: None,
            tenant,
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
    responses((status = 200, content((Vec<LetterView> = "application/json"), (String = "text/csv")))),
)]
async fn list(
    app: App,
    caller: Read,
    listing: Listing,
    Params(filter): Params<Filter>,
) -> Result<Response> {
    let page = app
        .dead_letters(&filter.within(caller.tenant.clone()), listing.from.as_ref(), listing.take)
        .await?;
    Ok(listing.respond(page.map(|letter| LetterView::brief(&app, &caller, &letter))))
}

/// Show a dead letter, with its whole body.
#[utoipa::path(
    get, path = "/dead-letters/{id}", operation_id = "show_dead_letter", security(("key" = ["read"])),
    params(("id" = String, Path)),
    responses((status = 200, body = LetterView)),
)]
async fn show(app: App, caller: Read, id: Id) -> Result<Json<LetterView>> {
    LetterView::whole(&app, &caller, &*find(&app, &caller, id).await?).await.map(Json)
}

/// Group open dead letters by reason and type.
#[utoipa::path(
    get, path = "/dead-letters/causes", operation_id = "causes_of_dead_letters",
    security(("key" = ["read"])), params(Filter), responses((status = 200, body = Causes)),
)]
async fn causes(app: App, caller: Read, Params(filter): Params<Filter>) -> Result<Json<Causes>> {
    Causes::of(&app, Work::Discard(filter.within(caller.tenant))).await
}

/// Set the text that a replay takes in place of the original, which is kept.
#[utoipa::path(
    put, path = "/dead-letters/{id}/correction", security(("key" = ["operate"])),
    params(("id" = String, Path)), request_body(content((Object = "application/json"))),
    responses((status = 200, body = LetterView)),
)]
async fn correct(app: App, caller: Operate, id: Id, Text(body): Text) -> Result<Json<LetterView>> {
    let mut letter = find(&app, &caller, id).await?;
    if !caller.may_read(app.is_sensitive(&letter)) {
        return Err(Problem::forbidden("its type is sensitive, so this needs an admin key"));
    }
    caller.act(&app, letter.tenant(), "correct", letter.id).await?;
    app.correct(&mut letter, &body, &caller.key).await?.map_err(Problem::conflict)?;
    LetterView::whole(&app, &caller, &letter).await.map(Json)
}

async fn find<const ROLE: u8>(
    app: &App,
    caller: &Caller<ROLE>,
    Id(id): Id,
) -> Result<Stored<DeadLetter>> {
    let letter = match id.parse() {
        Ok(id) => app.table.get::<DeadLetter>(&DeadLetterId(id).key()).await?,
        Err(_) => None,
    };
    let letter = letter.filter(|letter| caller.sees(letter.tenant()));
    letter.ok_or_else(|| Problem::not_found("there is no such dead letter"))
}

/// `ids`, filters or both. `{}` is every open dead letter.
#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Selection {
    #[schema(max_items = 500)]
    ids: Option<Vec<Uuid>>,
    tenant: Option<String>,
    reason: Option<Reason>,
    r#type: Option<String>,
    since: Option<Stamp>,
    until: Option<Stamp>,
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
    fn split(self, caller: &Operate) -> Result<(LetterFilter, Manner)> {
        let Selection { ids, tenant, reason, r#type, since, until, dry_run, rate, after, .. } =
            self;
        if ids.as_ref().is_some_and(|ids| ids.len() > MAX_IDS) {
            return Err(Problem::invalid(format!("a request names at most {MAX_IDS} ids")));
        }
        let ids = ids.map(|ids| ids.into_iter().map(DeadLetterId).collect());
        let filter = Filter { reason, r#type, since, until }.within(caller.narrowed_to(tenant)?);
        Ok((LetterFilter { ids, oldest_first: true, ..filter }, Manner { dry_run, rate, after }))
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
    caller: Operate,
    worker: Extension<Arc<Worker>>,
    Body(selection): Body<Selection>,
) -> Result<Json<Repair>> {
    let (force, (letters, manner)) = (selection.force, selection.split(&caller)?);
    repair(worker, &caller, Work::Replay { letters, force }, manner).await
}

/// Close dead letters without processing them, in a job. They can still be read until they expire.
#[utoipa::path(
    post, path = "/dead-letters/discard", security(("key" = ["operate"])),
    request_body = Selection,
    responses((status = 200, body = Repair)),
)]
async fn discard(
    caller: Operate,
    worker: Extension<Arc<Worker>>,
    Body(selection): Body<Selection>,
) -> Result<Json<Repair>> {
    let (letters, manner) = selection.split(&caller)?;
    repair(worker, &caller, Work::Discard(letters), manner).await
}
