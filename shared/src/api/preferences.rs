//! What recipients have chosen, and the suppression list.

use axum::{Json, http::StatusCode, response::Response};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::{
    App, Body, Operate, Problem, Read, Result, Routes, Stamp,
    list::{Listing, Paging},
    request::Id,
};
use crate::{
    action::person,
    preferences::{Cause, Preferences, Suppression},
    recipient::Address,
    store::{Hit, List, Row, Walk},
};

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(show, put)).routes(routes!(list, suppress)).routes(routes!(lift))
}

/// Show what a recipient has chosen. One without an id goes by their address.
#[utoipa::path(
    get, path = "/recipients/{id}/preferences", operation_id = "show_preferences", security(("key" = ["read"])),
    params(("id" = String, Path)), responses((status = 200, body = Preferences)),
)]
async fn show(app: App, caller: Read, Id(id): Id) -> Result<Json<Preferences>> {
    Ok(Json(app.table.choices(caller.one_tenant(), &id).await?.into_value().preferences))
}

/// Replace what a recipient has chosen. It holds for every attempt from now on.
#[utoipa::path(
    put, path = "/recipients/{id}/preferences", operation_id = "put_preferences", security(("key" = ["operate"])),
    params(("id" = String, Path)), request_body = Preferences, responses((status = 200, body = Preferences)),
)]
async fn put(
    app: App,
    caller: Operate,
    Id(id): Id,
    Body(preferences): Body<Preferences>,
) -> Result<Json<Preferences>> {
    app.catalog.settings.check_preferences(&preferences).map_err(Problem::invalid)?;
    caller.act(&app, Some(caller.one_tenant()), "put_preferences", person(&id)).await?;
    app.choose(caller.one_tenant(), &id, |chosen| *chosen = preferences.clone()).await?;
    Ok(Json(preferences))
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = Suppression)]
struct SuppressionView {
    id: String,
    /// Null if it holds for every tenant.
    tenant: Option<String>,
    /// Null once its owner has been erased.
    address: Option<String>,
    cause: Cause,
    detail: String,
    created_at: Stamp,
}

impl From<Suppression> for SuppressionView {
    fn from(Suppression { tenant, id, address, cause, detail, at }: Suppression) -> Self {
        SuppressionView { id, tenant, address, cause, detail, created_at: Stamp(at) }
    }
}

/// List the addresses that are not sent to: bounces, complaints, and endpoints that are gone.
#[utoipa::path(
    get, path = "/suppressions", operation_id = "list_suppressions", security(("key" = ["read"])), params(Paging),
    responses((status = 200, content((Vec<SuppressionView> = "application/json"), (String = "text/csv")))),
)]
async fn list(app: App, caller: Read, listing: Listing) -> Result<Response> {
    let walk = Walk::newest_first([List::Suppressions.feed(caller.tenant.as_deref())]);
    let visible = |_: &Hit, row: &Row| {
        let entry = row.decode::<Suppression>()?.into_value();
        Ok(caller.sees(entry.tenant.as_deref()).then(|| SuppressionView::from(entry)))
    };
    let page = app.table.page(walk, listing.from.as_ref(), listing.take, visible).await?;
    Ok(listing.respond(page))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewSuppression {
    /// An email address, a URL or a push endpoint.
    address: String,
}

/// Stop sending to an address: for the caller's tenant or, without one, for all.
#[utoipa::path(
    post, path = "/suppressions", security(("key" = ["operate"])), request_body = NewSuppression,
    responses((status = 201, body = SuppressionView)),
)]
async fn suppress(
    app: App,
    caller: Operate,
    Body(new): Body<NewSuppression>,
) -> Result<(StatusCode, Json<SuppressionView>)> {
    let address = Address::any(&new.address).map_err(Problem::invalid)?;
    if matches!(address, Address::Phone(_)) {
        return Err(Problem::invalid(
            "SNS keeps the list for SMS; or turn SMS off in the recipient's preferences",
        ));
    }
    let entry = Suppression::new(
        caller.tenant.as_deref(),
        &address,
        Cause::Operator,
        &format!("by key {}", caller.key.id),
        app.now(),
    );
    caller.act(&app, entry.tenant.as_deref(), "suppress", &entry.id).await?;
    app.table.put(&entry).await?;
    Ok((StatusCode::CREATED, Json(entry.into())))
}

/// Send to an address again. A key without a tenant passes the entry's as `?tenant=`.
#[utoipa::path(
    delete, path = "/suppressions/{id}", security(("key" = ["operate"])), params(("id" = String, Path)),
    responses((status = 204, description = "It is lifted")),
)]
async fn lift(app: App, caller: Operate, Id(id): Id) -> Result<StatusCode> {
    let entry = app
        .table
        .suppression(caller.one_tenant(), &id)
        .await?
        .filter(|entry| caller.key.tenant.is_none() || caller.sees(entry.tenant.as_deref()));
    let entry = entry.ok_or_else(|| Problem::not_found("this tenant has no such entry"))?;
    caller.act(&app, entry.tenant.as_deref(), "lift_suppression", &entry.id).await?;
    app.table.delete(&Suppression::key_of(entry.tenant.as_deref(), &id)).await?;
    Ok(StatusCode::NO_CONTENT)
}
