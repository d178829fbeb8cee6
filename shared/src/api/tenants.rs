//! A tenant's own settings.

use axum::{Json, response::Response};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::{
    Admin, App, Body, Problem, Read, Result, Routes,
    list::{Listing, Paging},
    request::Id,
};
use crate::{
    catalog::Catalog,
    recipient::zone_named,
    store::{Page, StoredTenant},
    tenant::Tenant,
    text::name_of,
};

/// In bytes. The settings are read before most sends.
const MAX_SIZE: usize = 32 * 1024;

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(list)).routes(routes!(show, put))
}

#[derive(Serialize, ToSchema)]
struct TenantName {
    id: String,
}

/// List the tenants that have had events or recipients.
#[utoipa::path(
    get, path = "/tenants", operation_id = "list_tenants", security(("key" = ["read"])), params(Paging),
    responses((status = 200, content((Vec<TenantName> = "application/json"), (String = "text/csv")))),
)]
async fn list(app: App, caller: Read, listing: Listing) -> Result<Response> {
    let page = match caller.tenant {
        Some(own) => Page { items: vec![own], next: None },
        None => app.tenants(listing.from.as_ref(), listing.take).await?.map(|(id, _)| id),
    };
    Ok(listing.respond(page.map(|id| TenantName { id })))
}

/// Show a tenant's settings.
#[utoipa::path(
    get, path = "/tenants/{id}", operation_id = "show_tenant", security(("key" = ["read"])), params(("id" = String, Path)),
    responses((status = 200, body = Tenant)),
)]
async fn show(app: App, caller: Read, Id(id): Id) -> Result<Json<Tenant>> {
    caller.narrowed_to(Some(id.clone()))?;
    Ok(Json(app.table.tenant(&id).await?.into_value().settings))
}

/// Replace a tenant's settings. They take effect within five seconds.
#[utoipa::path(
    put, path = "/tenants/{id}", operation_id = "put_tenant", security(("key" = ["admin"])), params(("id" = String, Path)),
    request_body = Tenant, responses((status = 200, body = Tenant)),
)]
async fn put(
    app: App,
    caller: Admin,
    Id(id): Id,
    Body(settings): Body<Tenant>,
) -> Result<Json<Tenant>> {
    caller.narrowed_to(Some(id.clone()))?;
    check(&settings, &app.catalog).map_err(Problem::invalid)?;
    let before = app.table.tenant(&id).await?;
    // Every tenant's sender is verified in the one account, so any could otherwise pose as any other.
    if settings.from.as_ref().map(|from| from.address())
        != before.settings.from.as_ref().map(|from| from.address())
    {
        caller.must_span_tenants()?;
    }
    caller.act(&app, Some(&id), "put_tenant", format!("tenant `{id}`")).await?;
    app.table.put(&StoredTenant { id: id.clone(), settings: settings.clone() }).await?;
    app.forget_tenant(&id);
    Ok(Json(settings))
}

fn check(tenant: &Tenant, catalog: &Catalog) -> std::result::Result<(), String> {
    if serde_json::json!(tenant).to_string().len() > MAX_SIZE {
        return Err(format!("a tenant's settings are at most {MAX_SIZE} bytes"));
    }
    zone_named(tenant.time_zone.as_deref())?;
    catalog.settings.check_preferences(&tenant.preferences)?;
    for (name, channels) in &tenant.channels {
        let rules =
            catalog.event_types().flat_map(|kind| kind.rules.iter().map(move |rule| (kind, rule)));
        let rules: Vec<_> = rules
            .filter(|(kind, rule)| {
                *name == kind.name || *name == format!("{}/{}", kind.name, rule.name)
            })
            .collect();
        if rules.is_empty() {
            return Err(format!("`{name}` is neither a type with rules, nor TYPE/RULE"));
        }
        for ((_, rule), &channel) in
            rules.iter().flat_map(|rule| channels.iter().map(move |channel| (rule, channel)))
        {
            if let Some(part) = rule.wording.lacks(channel) {
                return Err(format!(
                    "rule `{}` has no `{}`, which {} needs",
                    rule.name,
                    part.name(),
                    name_of(channel)
                ));
            }
        }
    }
    Ok(())
}
