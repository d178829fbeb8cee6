//! Groups of recipients. A group exists as long as it has members.

use axum::{Json, response::Response};
use serde::Deserialize;
use tocsin_domain::text::check_name;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::{MAX_ROWS, Routes};
use crate::{
    Problem,
    extract::{Body, Id, Listing, Operate, Paging, Read},
    problem::Result,
    services::App,
    views::{GroupMember, MembersChanged},
};

pub(crate) fn routes() -> Routes {
    Routes::new().routes(routes!(members, change))
}

/// List a group's members.
#[utoipa::path(
    get, path = "/groups/{id}/members", security(("key" = ["read"])), params(("id" = String, Path), Paging),
    responses((status = 200, content((Vec<GroupMember> = "application/json"), (String = "text/csv")))),
)]
async fn members(app: App, caller: Read, Id(group): Id, listing: Listing) -> Result<Response> {
    let page = app.groups.members(caller.one_tenant(), &group, listing.page()).await?;
    Ok(listing.respond(page.map(|id| GroupMember { id })))
}

/// Recipient ids, at most 2,000 in all.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct MemberChange {
    #[serde(default)]
    add: Vec<String>,
    #[serde(default)]
    remove: Vec<String>,
}

/// Add members to a group, and remove others. Safe to repeat.
#[utoipa::path(
    post, path = "/groups/{id}/members", operation_id = "change_members", security(("key" = ["operate"])),
    params(("id" = String, Path)), request_body = MemberChange, responses((status = 200, body = MembersChanged)),
)]
async fn change(
    app: App,
    caller: Operate,
    Id(group): Id,
    Body(MemberChange { add, remove }): Body<MemberChange>,
) -> Result<Json<MembersChanged>> {
    if add.len() + remove.len() > MAX_ROWS {
        return Err(Problem::invalid(format!("a request names at most {MAX_ROWS} members")));
    }
    add.iter()
        .chain(&remove)
        .chain([&group])
        .try_for_each(|id| check_name("id", id))
        .map_err(Problem::invalid)?;
    if let Some(both) = add.iter().find(|id| remove.contains(id)) {
        return Err(Problem::invalid(format!("`{both}` is both added and removed")));
    }
    let answer = MembersChanged { added: add.len(), removed: remove.len() };
    let detail = format!("group `{group}`: {} added, {} removed", answer.added, answer.removed);
    caller.audit(&app, Some(caller.one_tenant()), "change_group", detail).await?;
    app.groups.change(caller.one_tenant(), &group, add, remove).await?;
    Ok(Json(answer))
}
