//! Dead letters: listing, reading, replaying and discarding.

use axum::{Json, response::Response};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;
use uuid::Uuid;

use super::{
    App, Body, Operate, Params, Problem, Read, Result, Routes, Stamp, TIME_LIMIT,
    list::{Listing, Paging},
    notifications::HIDDEN,
    request::Id,
};
use crate::{
    dead_letter::{DeadLetter, Reason, Status},
    id::DeadLetterId,
    pipeline::LetterFilter,
    store::{self, Cursor, Page, Stored},
};

/// The most ids in one request.
const MAX_IDS: usize = 500;

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list))
        .routes(routes!(show))
        .routes(routes!(replay))
        .routes(routes!(discard))
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = DeadLetter)]
struct LetterView {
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
}

impl LetterView {
    /// With `body` if it is given, and else with the start of it.
    fn of(app: &App, caller: &Read, letter: &DeadLetter, body: Option<String>) -> Self {
        // Its type may be known under another source than the one it named.
        let is_sensitive = letter.event.as_ref().is_some_and(|event| {
            let mut types = app
                .catalog
                .settings
                .sources
                .keys()
                .filter_map(|source| app.catalog.event_type(source, &event.kind));
            event.sensitive || types.any(|event_type| event_type.sensitive)
        });
        let body = if caller.may_read(is_sensitive) {
            body.unwrap_or(letter.preview.clone())
        } else {
            HIDDEN.to_owned()
        };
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
            body,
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
    Ok(listing.respond(page.map(|letter| LetterView::of(&app, &caller, &letter, None))))
}

/// Show a dead letter, with its whole body.
#[utoipa::path(
    get, path = "/dead-letters/{id}", operation_id = "show_dead_letter", security(("key" = ["read"])),
    params(("id" = String, Path)),
    responses((status = 200, body = LetterView)),
)]
async fn show(app: App, caller: Read, Id(id): Id) -> Result<Json<LetterView>> {
    let letter = match id.parse() {
        Ok(id) => app.table.get::<DeadLetter>(&DeadLetterId(id).key()).await?,
        Err(_) => None,
    };
    let letter = letter.filter(|letter| caller.sees(letter.tenant()));
    let letter = letter.ok_or_else(|| Problem::not_found("there is no such dead letter"))?;
    Ok(Json(LetterView::of(&app, &caller, &letter, Some(app.body_of(&letter).await?))))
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
    /// The `next` of an earlier answer.
    #[schema(value_type = Option<String>)]
    after: Option<Cursor>,
}

#[derive(Default, Serialize, ToSchema)]
struct Handled {
    matched: usize,
    /// How many are closed now. The others were refused again, and stay with their new reason.
    closed: usize,
    /// Set if time ran out: send the request again with this as `after`.
    #[schema(value_type = Option<String>)]
    next: Option<Cursor>,
}

/// Put dead letters through again. Safe to repeat.
#[utoipa::path(
    post, path = "/dead-letters/replay", security(("key" = ["operate"])),
    request_body = Selection,
    responses((status = 200, body = Handled)),
)]
async fn replay(
    app: App,
    caller: Operate,
    Body(selection): Body<Selection>,
) -> Result<Json<Handled>> {
    let (pipeline, by, force) = (&app, &caller.key.id, selection.force);
    let replay =
        |mut letter| async move { pipeline.replay(&mut letter, by, force).await.map(|()| letter) };
    handle(&app, &caller, selection, replay).await
}

/// Close dead letters without processing them. They can still be read until they expire.
#[utoipa::path(
    post, path = "/dead-letters/discard", security(("key" = ["operate"])),
    request_body = Selection,
    responses((status = 200, body = Handled)),
)]
async fn discard(
    app: App,
    caller: Operate,
    Body(selection): Body<Selection>,
) -> Result<Json<Handled>> {
    let (pipeline, by) = (&app, &caller.key.id);
    let discard =
        |mut letter| async move { pipeline.discard(&mut letter, by).await.map(|()| letter) };
    handle(&app, &caller, selection, discard).await
}

async fn handle<F: Future<Output = store::Result<Stored<DeadLetter>>>>(
    app: &App,
    caller: &Operate,
    Selection { ids, tenant, reason, r#type, since, until, dry_run, after, .. }: Selection,
    act: impl Fn(Stored<DeadLetter>) -> F,
) -> Result<Json<Handled>> {
    let filter = Filter { reason, r#type, since, until }.within(caller.narrowed_to(tenant)?);
    let filter = LetterFilter { oldest_first: true, ..filter };
    let stop = app.now() + TIME_LIMIT / 2;
    let mut answer = Handled { next: after, ..Handled::default() };
    loop {
        let page = match &ids {
            Some(ids) => by_id(app, ids, &filter).await?,
            None => app.dead_letters(&filter, answer.next.as_ref(), 100).await?,
        };
        answer.matched += page.items.len();
        answer.next = page.next;
        if !dry_run {
            let letters: Vec<_> =
                stream::iter(page.items).map(&act).buffered(10).try_collect().await?;
            answer.closed +=
                letters.iter().filter(|letter| letter.status() != Status::Open).count();
        }
        if answer.next.is_none() || app.now() >= stop {
            return Ok(Json(answer));
        }
    }
}

async fn by_id(app: &App, ids: &[Uuid], filter: &LetterFilter) -> Result<Page<Stored<DeadLetter>>> {
    if ids.len() > MAX_IDS {
        return Err(Problem::invalid(format!("a request names at most {MAX_IDS} ids")));
    }
    let keys: Vec<_> = ids.iter().map(|id| DeadLetterId(*id).key()).collect();
    let rows = app.table.rows(keys).await?;
    let mut items =
        rows.values().map(|row| row.decode::<DeadLetter>()).collect::<store::Result<Vec<_>>>()?;
    items.retain(|letter| filter.matches(letter));
    items.sort_by_key(|letter| letter.at);
    Ok(Page { items, next: None })
}
