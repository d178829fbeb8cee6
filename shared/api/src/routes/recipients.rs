//! Stored recipients, and the secrets that sign calls to their webhooks.

use axum::{Json, http::StatusCode, response::Response};
use serde::Deserialize;
use tocsin_core::StoredRecipient;
use tocsin_domain::{
    action::recipient_in_words,
    address::Address,
    recipient::{Patch, Recipient, SheetRow, read_sheet},
    text::{check_name, count},
    time::Period,
};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::{MAX_ROWS, Routes, TIME_LIMIT};
use crate::{
    Problem,
    extract::{Admin, Body, Id, Listing, Operate, Paging, Read, Text},
    problem::Result,
    services::App,
    views::{EndpointSecret, Erased, Imported, RecipientFields, RecipientView, RowError},
};

pub(crate) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list))
        .routes(routes!(put, patch, show, delete))
        .routes(routes!(webhook_secret))
        .routes(routes!(import))
        .routes(routes!(erase))
}

/// List recipients, newest first.
#[utoipa::path(
    get, path = "/recipients", operation_id = "list_recipients", security(("key" = ["read"])),
    params(Paging),
    responses((status = 200, content((Vec<RecipientView> = "application/json"), (String = "text/csv")))),
)]
async fn list(app: App, caller: Read, listing: Listing) -> Result<Response> {
    let page = app.recipients.list(&caller.scope, listing.page()).await?;
    Ok(listing.respond(page.map(RecipientView::from)))
}

/// Create or replace a recipient.
#[utoipa::path(
    put, path = "/recipients/{id}", operation_id = "put_recipient", security(("key" = ["operate"])),
    params(("id" = String, Path)), request_body = RecipientFields,
    responses((status = 200, body = RecipientView)),
)]
async fn put(
    app: App,
    caller: Operate,
    Id(id): Id,
    Body(recipient): Body<RecipientFields>,
) -> Result<Json<RecipientView>> {
    let recipient = Recipient::from(recipient);
    check(&recipient, &id)?;
    caller.audit(&app, Some(caller.one_tenant()), "put_recipient", recipient_in_words(&id)).await?;
    let recipient = Recipient { id: Some(id), ..recipient };
    Ok(Json(app.recipients.put(caller.one_tenant(), &recipient).await?.into()))
}

/// Change single fields of a recipient. A null clears a field, and `data` is replaced whole.
#[utoipa::path(
    patch, path = "/recipients/{id}", operation_id = "patch_recipient", security(("key" = ["operate"])),
    params(("id" = String, Path)), request_body = RecipientFields,
    responses((status = 200, body = RecipientView)),
)]
async fn patch(
    app: App,
    caller: Operate,
    Id(id): Id,
    Body(mut patch): Body<Patch>,
) -> Result<Json<RecipientView>> {
    let changes = Recipient::default().patched(&patch).map_err(Problem::invalid)?;
    check(&changes, &id)?;
    find(&app, caller.one_tenant(), &id).await?;
    caller
        .audit(&app, Some(caller.one_tenant()), "patch_recipient", recipient_in_words(&id))
        .await?;
    patch.insert("id".to_owned(), id.into());
    Ok(Json(app.recipients.patch(caller.one_tenant(), &patch).await?.into()))
}

fn check(recipient: &Recipient, id: &str) -> Result<()> {
    check_name("id", id).map_err(Problem::invalid)?;
    recipient.check().map_err(Problem::invalid)?;
    match &recipient.id {
        Some(named) if named != id => {
            Err(Problem::invalid("`id` differs from the one in the path"))
        }
        _ => Ok(()),
    }
}

async fn find(app: &App, tenant: &str, id: &str) -> Result<StoredRecipient> {
    app.recipients
        .get(tenant, id)
        .await?
        .ok_or_else(|| Problem::not_found("there is no such recipient"))
}

/// Show a recipient.
#[utoipa::path(
    get, path = "/recipients/{id}", operation_id = "show_recipient", security(("key" = ["read"])),
    params(("id" = String, Path)),
    responses((status = 200, body = RecipientView)),
)]
async fn show(app: App, caller: Read, Id(id): Id) -> Result<Json<RecipientView>> {
    Ok(Json(find(&app, caller.one_tenant(), &id).await?.into()))
}

/// Delete a recipient. Its messages stay.
#[utoipa::path(
    delete, path = "/recipients/{id}", operation_id = "delete_recipient", security(("key" = ["operate"])),
    params(("id" = String, Path)),
    responses((status = 204, description = "It is gone, or never was")),
)]
async fn delete(app: App, caller: Operate, Id(id): Id) -> Result<StatusCode> {
    caller
        .audit(&app, Some(caller.one_tenant()), "delete_recipient", recipient_in_words(&id))
        .await?;
    app.recipients.delete(caller.one_tenant(), &id).await?;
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
        .audit(
            &app,
            Some(caller.one_tenant()),
            name,
            format!("the URL that hashes to {}", url.fingerprint()),
        )
        .await?;
    if let Some(overlap) = rotate {
        app.signing.rotate_webhook_secret(caller.one_tenant(), &url, overlap.0).await?;
    }
    let secret = app.signing.webhook_secrets(caller.one_tenant(), &url).await?.remove(0);
    Ok(Json(EndpointSecret { secret: secret.into() }))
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
        match patch {
            Ok(patch) => patches.push(patch),
            Err(error) => errors.push(RowError { row, error: error.to_string() }),
        }
    }
    caller
        .audit(&app, Some(caller.one_tenant()), "import_recipients", count(patches.len(), "row"))
        .await?;
    app.recipients.import(caller.one_tenant(), &patches).await?;
    Ok(Json(Imported { imported: patches.len(), errors }))
}

/// Erase a person: delete them, and remove their addresses and content from all that is stored.
#[utoipa::path(
    post, path = "/recipients/{id}/erase", security(("key" = ["admin"])),
    params(("id" = String, Path), ("after" = Option<String>, Query, description = "From the answer before")),
    responses((status = 200, body = Erased)),
)]
async fn erase(app: App, caller: Admin, Id(id): Id, paging: Listing) -> Result<Json<Erased>> {
    caller.audit(&app, Some(caller.one_tenant()), "erase", recipient_in_words(&id)).await?;
    let until = app.now() + TIME_LIMIT / 2;
    Ok(Json(app.erasure.erase(caller.one_tenant(), &id, paging.from, until).await?.into()))
}
