//! Stored recipients, and the secrets that sign calls to their webhooks.

use axum::{Json, http::StatusCode, response::Response};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::{
    Admin, App, Body, Operate, Problem, Read, Result, Routes, Stamp,
    list::{Listing, Paging},
    request::Id,
};
use crate::{
    recipient::{Address, QuietHours, Recipient},
    store::{Hit, List, Row, StoredRecipient, Walk},
    text::check_name,
};

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list))
        .routes(routes!(put, show, delete))
        .routes(routes!(webhook_secret))
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = StoredRecipient)]
struct RecipientView {
    id: String,
    tenant: String,
    name: Option<String>,
    email: Option<String>,
    phone: Option<String>,
    webhook_url: Option<String>,
    locale: Option<String>,
    time_zone: Option<String>,
    quiet_hours: Option<QuietHours>,
    created_at: Stamp,
}

impl From<StoredRecipient> for RecipientView {
    fn from(StoredRecipient { tenant, id, created, recipient }: StoredRecipient) -> Self {
        let Recipient { name, email, phone, webhook_url, locale, time_zone, quiet_hours, .. } =
            recipient;
        let created_at = Stamp(created);
        RecipientView {
            id,
            tenant,
            name,
            email,
            phone,
            webhook_url,
            locale,
            time_zone,
            quiet_hours,
            created_at,
        }
    }
}

/// List recipients, newest first.
#[utoipa::path(
    get, path = "/recipients", operation_id = "list_recipients", security(("key" = ["read"])),
    params(Paging),
    responses((status = 200, content((Vec<RecipientView> = "application/json"), (String = "text/csv")))),
)]
async fn list(app: App, caller: Read, listing: Listing) -> Result<Response> {
    let walk = Walk::newest_first([List::Recipients.feed(caller.tenant.as_deref())]);
    let visible = |_: &Hit, row: &Row| {
        let stored = row.decode::<StoredRecipient>()?.into_value();
        Ok(caller.sees(Some(&stored.tenant)).then(|| RecipientView::from(stored)))
    };
    let page = app.table.page(walk, listing.from.as_ref(), listing.take, visible).await?;
    Ok(listing.respond(page))
}

/// Create or replace a recipient.
#[utoipa::path(
    put, path = "/recipients/{id}", operation_id = "put_recipient", security(("key" = ["operate"])),
    params(("id" = String, Path)), request_body = Recipient,
    responses((status = 200, body = RecipientView)),
)]
async fn put(
    app: App,
    caller: Operate,
    Id(id): Id,
    Body(recipient): Body<Recipient>,
) -> Result<Json<RecipientView>> {
    check_name("id", &id).and_then(|()| recipient.check()).map_err(Problem::invalid)?;
    if recipient.id.as_ref().is_some_and(|named| *named != id) {
        return Err(Problem::invalid("`id` differs from the one in the path"));
    }
    Ok(Json(app.table.put_recipient(caller.one_tenant(), &id, recipient).await?.into()))
}

/// Show a recipient.
#[utoipa::path(
    get, path = "/recipients/{id}", operation_id = "show_recipient", security(("key" = ["read"])),
    params(("id" = String, Path)),
    responses((status = 200, body = RecipientView)),
)]
async fn show(app: App, caller: Read, Id(id): Id) -> Result<Json<RecipientView>> {
    let stored = app.table.recipient(caller.one_tenant(), &id).await?;
    Ok(Json(
        stored.ok_or_else(|| Problem::not_found("there is no such recipient"))?.into_value().into(),
    ))
}

/// Delete a recipient. Its messages stay.
#[utoipa::path(
    delete, path = "/recipients/{id}", operation_id = "delete_recipient", security(("key" = ["operate"])),
    params(("id" = String, Path)),
    responses((status = 204, description = "It is gone, or never was")),
)]
async fn delete(app: App, caller: Operate, Id(id): Id) -> Result<StatusCode> {
    app.table.delete_recipient(caller.one_tenant(), &id).await?;
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Endpoint {
    url: String,
}

#[derive(Serialize, ToSchema)]
struct EndpointSecret {
    secret: String,
}

/// Show the secret with which a receiver can verify one tenant's calls to one URL.
#[utoipa::path(
    post, path = "/webhooks/secret", security(("key" = ["admin"])),
    request_body = Endpoint,
    responses((status = 200, body = EndpointSecret)),
)]
async fn webhook_secret(
    app: App,
    caller: Admin,
    Body(Endpoint { url }): Body<Endpoint>,
) -> Result<Json<EndpointSecret>> {
    let url = Address::url(&url).map_err(Problem::invalid)?;
    let secret = app.signing_secrets(caller.one_tenant(), url.expose()).await?.remove(0);
    Ok(Json(EndpointSecret { secret: secret.into() }))
}
