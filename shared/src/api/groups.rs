//! Groups of recipients. A group exists as long as it has members.

use axum::{Json, response::Response};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::{
    App, Body, MAX_ROWS, Operate, Problem, Read, Result, Routes,
    list::{Listing, Paging},
    request::Id,
};
use crate::{
    store::{Hit, Item, Membership, Row, Walk},
    text::check_name,
};

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(members, change))
}

#[derive(Serialize, ToSchema)]
struct GroupMember {
    id: String,
}

/// List a group's members.
#[utoipa::path(
    get, path = "/groups/{id}/members", security(("key" = ["read"])), params(("id" = String, Path), Paging),
    responses((status = 200, content((Vec<GroupMember> = "application/json"), (String = "text/csv")))),
)]
async fn members(app: App, caller: Read, Id(group): Id, listing: Listing) -> Result<Response> {
    let walk = Walk::forwards([Membership::feed(caller.one_tenant(), &group)]);
    let member = |_: &Hit, row: &Row| {
        Ok([GroupMember { id: row.decode::<Membership>()?.into_value().recipient }])
    };
    let page = app.table.page(walk, listing.from.as_ref(), listing.take, member).await?;
    Ok(listing.respond(page))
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

#[derive(Serialize, ToSchema)]
struct MembersChanged {
    added: usize,
    removed: usize,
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
    caller.act(&app, Some(caller.one_tenant()), "change_group", detail).await?;
    let (table, tenant, group) = (&app.table, caller.one_tenant(), &group);
    let write = |(recipient, is_added)| async move {
        let membership = Membership { tenant: tenant.to_owned(), group: group.clone(), recipient };
        if is_added { table.put(&membership).await } else { table.delete(&membership.key()).await }
    };
    let changes: Vec<_> = add
        .into_iter()
        .map(|id| (id, true))
        .chain(remove.into_iter().map(|id| (id, false)))
        .collect();
    stream::iter(changes).map(write).buffer_unordered(25).try_collect::<()>().await?;
    Ok(Json(answer))
}
