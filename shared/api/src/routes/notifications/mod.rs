//! Messages: finding them, and their attempts.

mod cancel;
mod ledger;
mod retry;

use axum::{Json, response::Response};
use serde::Deserialize;
use tocsin_core::Stored;
use tocsin_domain::{
    channel::Channel,
    filter::MessageFilter,
    id::MessageId,
    message::{Reason, Status},
    page::Page,
    record::Record,
    scope::TenantScope,
    time::Time,
};
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::Routes;
use crate::{
    Problem,
    extract::{Caller, Id, Listing, Operate, Paging, Params, Read},
    problem::Result,
    services::App,
    views::{AttemptView, MessageView, Timestamp},
};

pub(crate) fn routes() -> Routes {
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
    since: Option<Timestamp>,
    #[param(inline)]
    until: Option<Timestamp>,
}

impl Filter {
    fn within(self, scope: TenantScope) -> MessageFilter {
        let Filter { event_id, recipient, status, channel, r#type: kind, reason, since, until } =
            self;
        let (since, until) = (since.map(Time::from), until.map(Time::from));
        MessageFilter {
            scope,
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
    let page = app.messages.list(&filter.within(caller.scope.clone()), listing.page()).await?;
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
    caller.audit(&app, Some(&record.event.tenant), "mark_read", record.message().spec.id).await?;
    app.messages.mark_read(&mut record).await?;
    Ok(Json(MessageView::of(&record, &caller)))
}

async fn find<const ROLE: u8>(
    app: &App,
    caller: &Caller<ROLE>,
    Id(id): Id,
) -> Result<Stored<Record>> {
    let record = match id.parse() {
        Ok(id) => app.messages.find(&caller.scope, MessageId(id)).await?,
        Err(_) => None,
    };

    record.ok_or_else(|| Problem::not_found("there is no such message"))
}
