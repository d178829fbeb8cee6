//! A tenant's own settings.

use axum::{Json, response::Response};
use tocsin_catalog::tenant::check_tenant;
use tocsin_domain::tenant::Tenant;
use utoipa_axum::routes;

use super::Routes;
use crate::{
    Problem,
    extract::{Admin, Body, Id, Listing, Paging, Read},
    problem::Result,
    services::App,
    views::{TenantName, TenantView},
};

pub(crate) fn routes() -> Routes {
    Routes::new().routes(routes!(list)).routes(routes!(show, put))
}

/// List the tenants that have had events or recipients.
#[utoipa::path(
    get, path = "/tenants", operation_id = "list_tenants", security(("key" = ["read"])), params(Paging),
    responses((status = 200, content((Vec<TenantName> = "application/json"), (String = "text/csv")))),
)]
async fn list(app: App, caller: Read, listing: Listing) -> Result<Response> {
    let page = app.statistics.tenants(&caller.scope, listing.page()).await?;
    Ok(listing.respond(page.map(|id| TenantName { id })))
}

/// Show a tenant's settings.
#[utoipa::path(
    get, path = "/tenants/{id}", operation_id = "show_tenant", security(("key" = ["read"])), params(("id" = String, Path)),
    responses((status = 200, body = TenantView)),
)]
async fn show(app: App, caller: Read, Id(id): Id) -> Result<Json<TenantView>> {
    caller.narrowed_to(Some(id.clone()))?;
    Ok(Json(app.tenants.current(&id).await?.into()))
}

/// Replace a tenant's settings. They take effect within five seconds.
#[utoipa::path(
    put, path = "/tenants/{id}", operation_id = "put_tenant", security(("key" = ["admin"])), params(("id" = String, Path)),
    request_body = TenantView, responses((status = 200, body = TenantView)),
)]
async fn put(
    app: App,
    caller: Admin,
    Id(id): Id,
    Body(settings): Body<TenantView>,
) -> Result<Json<TenantView>> {
    caller.narrowed_to(Some(id.clone()))?;
    let settings = Tenant::from(settings);
    check_tenant(&settings, &app.catalog).map_err(Problem::invalid)?;
    let before = app.tenants.current(&id).await?;
    // Every tenant's sender is verified in the one account, so any could otherwise pose as any other.
    if settings.from.as_ref().map(|from| from.address())
        != before.from.as_ref().map(|from| from.address())
    {
        caller.must_span_tenants()?;
    }
    caller.audit(&app, Some(&id), "put_tenant", format!("tenant `{id}`")).await?;
    app.tenants.put(&id, settings.clone()).await?;
    Ok(Json(settings.into()))
}
