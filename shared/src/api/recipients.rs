//! Stored recipients, and the secrets that sign calls to their webhooks.

use axum::{Json, http::StatusCode, response::Response};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::{
    Admin, App, Body, Operate, Problem, Read, Result, Routes, Stamp, TIME_LIMIT, Text,
    list::{Listing, Paging},
    request::Id,
};
use crate::{
    action::person,
    clock::Period,
    pipeline::Erased,
    recipient::{Address, Patch, QuietHours, Recipient, SheetRow, read_sheet},
    store::{Hit, List, Row, StoredRecipient, Walk},
    text::{check_name, count},
};

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list))
        .routes(routes!(put, show, delete))
        .routes(routes!(webhook_secret))
        .routes(routes!(import))
        .routes(routes!(erase))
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
    slack_url: Option<String>,
    push_endpoint: Option<String>,
    locale: Option<String>,
    time_zone: Option<String>,
    quiet_hours: Option<QuietHours>,
    created_at: Stamp,
}

impl From<StoredRecipient> for RecipientView {
    fn from(StoredRecipient { tenant, id, created, recipient, .. }: StoredRecipient) -> Self {
        let Recipient {
            name,
            email,
            phone,
            webhook_url,
            slack_url,
            push_endpoint,
            locale,
            time_zone,
            quiet_hours,
            ..
        } = recipient;
        let created_at = Stamp(created);
        RecipientView {
            id,
            tenant,
            name,
            email,
            phone,
            webhook_url,
            slack_url,
            push_endpoint,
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
    caller.act(&app, Some(caller.one_tenant()), "put_recipient", person(&id)).await?;
    let mut whole: Patch = Recipient::FIELDS
        .iter()
        .map(|field| ((*field).to_owned(), serde_json::Value::Null))
        .collect();
    whole.extend(Recipient { id: Some(id), ..recipient }.as_patch());
    Ok(Json(app.table.patch_recipient(caller.one_tenant(), &whole, None).await?.into()))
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
    caller.act(&app, Some(caller.one_tenant()), "delete_recipient", person(&id)).await?;
    app.table.delete_recipient(caller.one_tenant(), &id).await?;
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Endpoint {
    url: String,
    /// Makes a new secret. The old one signs beside it for this long, like `24h`.
    #[schema(value_type = Option<String>)]
    rotate: Option<Period>,
}

#[derive(Serialize, ToSchema)]
struct EndpointSecret {
    secret: String,
}

/// Show or rotate the secret with which a receiver can verify one tenant's calls to one URL.
#[utoipa::path(
    post, path = "/webhooks/secret", security(("key" = ["admin"])),
    request_body = Endpoint,
    responses((status = 200, body = EndpointSecret)),
)]
async fn webhook_secret(
    app: App,
    caller: Admin,
    Body(Endpoint { url, rotate }): Body<Endpoint>,
) -> Result<Json<EndpointSecret>> {
    let url = Address::url(&url).map_err(Problem::invalid)?;
    let name = if rotate.is_some() { "rotate_webhook_secret" } else { "show_webhook_secret" };
    caller
        .act(
            &app,
            Some(caller.one_tenant()),
            name,
            format!("the URL that hashes to {}", url.fingerprint()),
        )
        .await?;
    if let Some(overlap) = rotate {
        app.rotate_secret(caller.one_tenant(), &url, overlap.0).await?;
    }
    let secret = app.signing_secrets(caller.one_tenant(), &url).await?.remove(0);
    Ok(Json(EndpointSecret { secret: secret.into() }))
}

/// The most rows in one request. `tocsin recipients import` sends a larger file in parts.
pub const MAX_ROWS: usize = 2000;

#[derive(Serialize, ToSchema)]
struct Imported {
    imported: usize,
    errors: Vec<RowError>,
}

#[derive(Serialize, ToSchema)]
struct RowError {
    row: usize,
    error: String,
}

/// Create or update recipients from CSV or JSON Lines.
///
/// Only the fields that the file has are set. A row with an error is passed over.
#[utoipa::path(
    post, path = "/imports/recipients", security(("key" = ["operate"])),
    request_body(content((String = "text/csv"), (String = "application/x-ndjson"))),
    responses((status = 200, body = Imported)),
)]
async fn import(app: App, caller: Operate, Text(text): Text) -> Result<Json<Imported>> {
    let rows = read_sheet(&text).map_err(Problem::invalid)?;
    if rows.len() > MAX_ROWS {
        return Err(Problem::invalid(format!("a request holds at most {MAX_ROWS} rows")));
    }
    let (mut patches, mut errors) = (Vec::new(), Vec::new());
    for SheetRow { row, patch } in rows {
        patch
            .map_or_else(|error| errors.push(RowError { row, error }), |patch| patches.push(patch));
    }
    caller
        .act(&app, Some(caller.one_tenant()), "import_recipients", count(patches.len(), "row"))
        .await?;
    let stores: Vec<_> = patches
        .iter()
        .map(|patch| app.table.patch_recipient(caller.one_tenant(), patch, None))
        .collect();
    let stored: Vec<_> = stream::iter(stores).buffer_unordered(25).try_collect().await?;
    Ok(Json(Imported { imported: stored.len(), errors }))
}

/// Erase a person: delete them, and remove their addresses and content from all that is stored.
#[utoipa::path(
    post, path = "/recipients/{id}/erase", security(("key" = ["admin"])),
    params(("id" = String, Path), ("after" = Option<String>, Query, description = "From the answer before")),
    responses((status = 200, body = Erased)),
)]
async fn erase(app: App, caller: Admin, Id(id): Id, paging: Listing) -> Result<Json<Erased>> {
    caller.act(&app, Some(caller.one_tenant()), "erase", person(&id)).await?;
    Ok(Json(app.erase(caller.one_tenant(), &id, paging.from, app.now() + TIME_LIMIT / 2).await?))
}
