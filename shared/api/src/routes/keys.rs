//! API keys. A tenant's admin key manages only that tenant's keys.

use axum::{Json, http::StatusCode, response::Response};
use serde::Deserialize;
use tocsin_domain::{
    api_key::{ApiKey, KeySecret, Role},
    text::check_name,
    time::Time,
};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::Routes;
use crate::{
    Problem,
    extract::{Admin, Body, Id, Listing, Paging},
    problem::Result,
    services::App,
    views::{KeyView, NewKey, Timestamp},
};

pub(crate) fn routes() -> Routes {
    Routes::new().routes(routes!(list, create)).routes(routes!(expire, revoke))
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct KeyRequest {
    role: Role,
    /// Without one, the key has the scope of the key that makes it.
    tenant: Option<String>,
    name: Option<String>,
    expires_at: Option<Timestamp>,
}

/// Make a key.
#[utoipa::path(
    post, path = "/keys", operation_id = "create_key", security(("key" = ["admin"])),
    request_body = KeyRequest,
    responses((status = 201, body = NewKey)),
)]
async fn create(
    app: App,
    caller: Admin,
    Body(request): Body<KeyRequest>,
) -> Result<(StatusCode, Json<NewKey>)> {
    request.name.iter().try_for_each(|name| check_name("name", name)).map_err(Problem::invalid)?;
    let secret = KeySecret::generate();
    let mut key = ApiKey::new(&secret, request.role, app.now());
    key.tenant = caller.narrowed_to(request.tenant)?.into();
    key.name = request.name;
    key.expires = request.expires_at.map(Time::from);
    let detail = format!("key {}, with the {} role", key.id, key.role);
    caller.audit(&app, key.tenant.as_deref(), "create_key", detail).await?;
    app.keys.add(&key).await?;
    Ok((StatusCode::CREATED, Json(NewKey { key: secret.expose().to_owned(), about: key.into() })))
}

/// List keys, newest first.
#[utoipa::path(
    get, path = "/keys", operation_id = "list_keys", security(("key" = ["admin"])),
    params(Paging),
    responses((status = 200, content((Vec<KeyView> = "application/json"), (String = "text/csv")))),
)]
async fn list(app: App, caller: Admin, listing: Listing) -> Result<Response> {
    let page = app.keys.list(&caller.scope, listing.page()).await?;
    Ok(listing.respond(page.map(KeyView::from)))
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Expiry {
    expires_at: Timestamp,
}

/// Set when a key stops working.
#[utoipa::path(
    patch, path = "/keys/{id}", operation_id = "expire_key", security(("key" = ["admin"])),
    params(("id" = String, Path)), request_body = Expiry,
    responses((status = 200, body = KeyView)),
)]
async fn expire(
    app: App,
    caller: Admin,
    id: Id,
    Body(expiry): Body<Expiry>,
) -> Result<Json<KeyView>> {
    change(&app, &caller, id, "expire_key", |key| key.expires = Some(expiry.expires_at.0)).await
}

/// Revoke a key for good. Every function instance refuses it within five seconds.
#[utoipa::path(
    delete, path = "/keys/{id}", operation_id = "revoke_key", security(("key" = ["admin"])),
    params(("id" = String, Path)),
    responses((status = 200, body = KeyView)),
)]
async fn revoke(app: App, caller: Admin, id: Id) -> Result<Json<KeyView>> {
    change(&app, &caller, id, "revoke_key", |key| key.revoked = key.revoked.or(Some(app.now())))
        .await
}

async fn change(
    app: &App,
    caller: &Admin,
    Id(id): Id,
    action: &str,
    change: impl Fn(&mut ApiKey),
) -> Result<Json<KeyView>> {
    let key =
        if check_name("id", &id).is_ok() { app.keys.find(&caller.scope, &id).await? } else { None };

    let mut key = key.ok_or_else(|| Problem::not_found("there is no such key"))?;
    caller.audit(app, key.tenant.as_deref(), action, format!("key {id}")).await?;
    app.keys.change(&mut key, change).await?;
    Ok(Json(key.into_value().into()))
}
