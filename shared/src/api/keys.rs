//! API keys. A tenant's admin key manages only that tenant's keys.

use axum::{Json, http::StatusCode, response::Response};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::{
    Admin, App, Body, Problem, Result, Routes, Stamp,
    list::{Listing, Paging},
    request::Id,
};
use crate::{
    key::{ApiKey, Role, Secret},
    store::{Hit, List, Row, Walk},
    text::{check_name, name_of},
};

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(list, create)).routes(routes!(expire, revoke))
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = Key)]
struct KeyView {
    id: String,
    name: Option<String>,
    tenant: Option<String>,
    role: Role,
    created_at: Stamp,
    expires_at: Option<Stamp>,
    revoked_at: Option<Stamp>,
}

impl From<ApiKey> for KeyView {
    fn from(key: ApiKey) -> Self {
        KeyView {
            created_at: Stamp(key.created),
            expires_at: key.expires.map(Stamp),
            revoked_at: key.revoked.map(Stamp),
            id: key.id,
            name: key.name,
            tenant: key.tenant,
            role: key.role,
        }
    }
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct KeyRequest {
    role: Role,
    /// Without one, the key has the scope of the key that makes it.
    tenant: Option<String>,
    name: Option<String>,
    expires_at: Option<Stamp>,
}

#[derive(Serialize, ToSchema)]
struct NewKey {
    /// Shown this once; only its hash is stored.
    key: String,
    #[serde(flatten)]
    about: KeyView,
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
    let secret = Secret::generate();
    let mut key = ApiKey::new(&secret, request.role, app.now());
    key.tenant = caller.narrowed_to(request.tenant)?;
    key.name = request.name;
    key.expires = request.expires_at.map(|stamp| stamp.0);
    let detail = format!("key {}, with the {} role", key.id, name_of(key.role));
    caller.act(&app, key.tenant.as_deref(), "create_key", detail).await?;
    app.table.put(&key).await?;
    Ok((StatusCode::CREATED, Json(NewKey { key: secret.expose().to_owned(), about: key.into() })))
}

/// List keys, newest first.
#[utoipa::path(
    get, path = "/keys", operation_id = "list_keys", security(("key" = ["admin"])),
    params(Paging),
    responses((status = 200, content((Vec<KeyView> = "application/json"), (String = "text/csv")))),
)]
async fn list(app: App, caller: Admin, listing: Listing) -> Result<Response> {
    let walk = Walk::newest_first([List::Keys.feed(caller.tenant.as_deref())]);
    let visible = |_: &Hit, row: &Row| {
        let key = row.decode::<ApiKey>()?.into_value();
        Ok(caller.sees(key.tenant.as_deref()).then(|| KeyView::from(key)))
    };
    let page = app.table.page(walk, listing.from.as_ref(), listing.take, visible).await?;
    Ok(listing.respond(page))
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Expiry {
    expires_at: Stamp,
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
    let key = if check_name("id", &id).is_ok() { app.table.api_key(&id).await? } else { None };
    let key = key.filter(|key| caller.sees(key.tenant.as_deref()));
    let mut key = key.ok_or_else(|| Problem::not_found("there is no such key"))?;
    caller.act(app, key.tenant.as_deref(), action, format!("key {id}")).await?;
    let always = |key: &mut ApiKey| {
        change(key);
        true
    };
    app.table.update(&mut key, always).await?;
    app.forget_key(&id);
    Ok(Json(key.into_value().into()))
}
