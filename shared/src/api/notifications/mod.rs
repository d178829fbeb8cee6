//! Messages: finding them, and their attempts.

mod cancel;
mod ledger;
mod retry;
mod view;

use axum::{Json, response::Response};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;
use view::AttemptView;
pub(super) use view::{HIDDEN, MessageView};

use super::{
    App, Caller, Operate, Params, Problem, Read, Result, Routes, Stamp,
    list::{Listing, Paging},
    request::Id,
};
use crate::{
    channel::Channel,
    event::Record,
    filter::MessageFilter,
    id::MessageId,
    message::{Reason, Status},
    store::{Page, Stored},
};

pub(super) fn routes() -> Routes {
    (Routes::new().routes(routes!(list)).routes(routes!(failed)).routes(routes!(show)))
        .routes(routes!(attempts))
        .routes(routes!(read))
        .merge(retry::routes())
        .merge(cancel::routes())
        .merge(ledger::routes())
}

#[derive(Deserialize, IntoParams)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Filter {
    event_id: Option<String>,
    recipient: Option<String>,
    #[param(inline)]
    status: Option<Status>,
    #[param(inline)]
    channel: Option<Channel>,
    r#type: Option<String>,
    #[param(inline)]
    reason: Option<Reason>,
    #[param(inline)]
    since: Option<Stamp>,
    #[param(inline)]
    until: Option<Stamp>,
}

impl Filter {
    fn within(self, tenant: Option<String>) -> MessageFilter {
        let Filter { event_id, recipient, status, channel, r#type: kind, reason, since, until } =
            self;
        let (since, until) = (since.map(|stamp| stamp.0), until.map(|stamp| stamp.0));
        MessageFilter {
            tenant,
            event_id,
            recipient,
            status,
            channel,
            kind,
            reason,
            since,
            until,
            oldest_first: false,
        }
    }
}

/// List messages.
///
/// Newest first; but pending ones soonest first, and one event's in a fixed order.
#[utoipa::path(
    get, path = "/notifications", operation_id = "list_messages", security(("key" = ["read"])),
    params(Filter, Paging),
    responses((status = 200, content((Vec<MessageView> = "application/json"), (String = "text/csv")))),
)]
async fn list(
    app: App,
    caller: Read,
    listing: Listing,
    Params(filter): Params<Filter>,
) -> Result<Response> {
    let page = app
        .messages(&filter.within(caller.tenant.clone()), listing.from.as_ref(), listing.take)
        .await?;
    Ok(listing.respond(page.map(|record| MessageView::of(&record, &caller))))
}

/// List failed messages, the latest to fail first.
#[utoipa::path(
    get, path = "/notifications/failed", operation_id = "list_failed", security(("key" = ["read"])),
    params(Filter, Paging),
    responses((status = 200, content((Vec<MessageView> = "application/json"), (String = "text/csv")))),
)]
async fn failed(
    app: App,
    caller: Read,
    listing: Listing,
    Params(filter): Params<Filter>,
) -> Result<Response> {
    list(app, caller, listing, Params(Filter { status: Some(Status::Failed), ..filter })).await
}

/// Show a message.
#[utoipa::path(
    get, path = "/notifications/{id}", operation_id = "show_message", security(("key" = ["read"])),
    params(("id" = String, Path)),
    responses((status = 200, body = MessageView)),
)]
async fn show(app: App, caller: Read, id: Id) -> Result<Json<MessageView>> {
    Ok(Json(MessageView::of(&*find(&app, &caller, id).await?, &caller)))
}

/// List a message's attempts, first to last.
#[utoipa::path(
    get, path = "/notifications/{id}/attempts", security(("key" = ["read"])),
    params(("id" = String, Path)),
    responses((status = 200, content((Vec<AttemptView> = "application/json"), (String = "text/csv")))),
)]
async fn attempts(app: App, caller: Read, id: Id, listing: Listing) -> Result<Response> {
    let items = AttemptView::all_of(&*find(&app, &caller, id).await?);
    Ok(listing.respond(Page { items, next: None }))
}

/// Mark a sent message as read, which also calls off its escalation.
#[utoipa::path(
    post, path = "/notifications/{id}/read", security(("key" = ["operate"])),
    params(("id" = String, Path)),
    responses((status = 200, body = MessageView)),
)]
async fn read(app: App, caller: Operate, id: Id) -> Result<Json<MessageView>> {
    let mut record = find(&app, &caller, id).await?;
    if record.message().status() != Status::Sent {
        return Err(Problem::conflict("only a message that was sent can be read"));
    }
    caller.act(&app, Some(&record.event.tenant), "mark_read", record.message().intent.id).await?;
    app.mark_read(&mut record).await?;
    Ok(Json(MessageView::of(&record, &caller)))
}

async fn find<const ROLE: u8>(
    app: &App,
    caller: &Caller<ROLE>,
    Id(id): Id,
) -> Result<Stored<Record>> {
    let record = match id.parse() {
        Ok(id) => app.table.find_message(MessageId(id)).await?,
        Err(_) => None,
    };
    let record = record.filter(|record| caller.sees(Some(&record.event.tenant)));
    record.ok_or_else(|| Problem::not_found("there is no such message"))
}
