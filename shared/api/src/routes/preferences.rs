//! What recipients have chosen, and the suppression list.

use axum::{Json, http::StatusCode, response::Response};
use serde::Deserialize;
use tocsin_domain::{
    action::recipient_in_words,
    address::Address,
    preferences::{Preferences, Suppression, SuppressionCause},
    scope::TenantScope,
};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::Routes;
use crate::{
    Problem,
    extract::{Body, Id, Listing, Operate, Paging, Read},
    problem::Result,
    services::App,
    views::{PreferencesView, SuppressionView},
};

pub(crate) fn routes() -> Routes {
    Routes::new().routes(routes!(show, put)).routes(routes!(list, suppress)).routes(routes!(lift))
}

/// Show what a recipient has chosen. One without an id goes by their address.
#[utoipa::path(
    get, path = "/recipients/{id}/preferences", operation_id = "show_preferences", security(("key" = ["read"])),
    params(("id" = String, Path)), responses((status = 200, body = PreferencesView)),
)]
async fn show(app: App, caller: Read, Id(id): Id) -> Result<Json<PreferencesView>> {
    Ok(Json(app.recipients.preferences(caller.one_tenant(), &id).await?.into()))
}

/// Replace what a recipient has chosen. It holds for every attempt from now on.
#[utoipa::path(
    put, path = "/recipients/{id}/preferences", operation_id = "put_preferences", security(("key" = ["operate"])),
    params(("id" = String, Path)), request_body = PreferencesView, responses((status = 200, body = PreferencesView)),
)]
async fn put(
    app: App,
    caller: Operate,
    Id(id): Id,
    Body(preferences): Body<PreferencesView>,
) -> Result<Json<PreferencesView>> {
    let preferences = Preferences::from(preferences);
    app.catalog.settings.check_preferences(&preferences).map_err(Problem::invalid)?;
    caller
        .audit(&app, Some(caller.one_tenant()), "put_preferences", recipient_in_words(&id))
        .await?;
    app.recipients
        .change_preferences(caller.one_tenant(), &id, |chosen| *chosen = preferences.clone())
        .await?;
    Ok(Json(preferences.into()))
}

/// List the addresses that are not sent to: bounces, complaints, and endpoints that are gone.
#[utoipa::path(
    get, path = "/suppressions", operation_id = "list_suppressions", security(("key" = ["read"])), params(Paging),
    responses((status = 200, content((Vec<SuppressionView> = "application/json"), (String = "text/csv")))),
)]
async fn list(app: App, caller: Read, listing: Listing) -> Result<Response> {
    let page = app.suppressions.list(&caller.scope, listing.page()).await?;
    Ok(listing.respond(page.map(SuppressionView::from)))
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
        caller.scope.tenant(),
        &address,
        SuppressionCause::Operator,
        &format!("by key {}", caller.key.id),
        app.now(),
    );
    caller.audit(&app, entry.tenant.as_deref(), "suppress", &entry.id).await?;
    app.suppressions.add(&entry).await?;
    Ok((StatusCode::CREATED, Json(entry.into())))
}

/// Send to an address again. A key without a tenant passes the entry's as `?tenant=`.
#[utoipa::path(
    delete, path = "/suppressions/{id}", security(("key" = ["operate"])), params(("id" = String, Path)),
    responses((status = 204, description = "It is lifted")),
)]
async fn lift(app: App, caller: Operate, Id(id): Id) -> Result<StatusCode> {
    // A key that spans tenants may lift an entry that holds for all, whichever tenant it names.
    let scope = TenantScope::from(caller.key.tenant.clone());
    let entry = app.suppressions.find(&scope, caller.one_tenant(), &id).await?;
    let entry = entry.ok_or_else(|| Problem::not_found("this tenant has no such entry"))?;
    caller.audit(&app, entry.tenant.as_deref(), "lift_suppression", &entry.id).await?;
    app.suppressions.lift(&entry).await?;
    Ok(StatusCode::NO_CONTENT)
}
