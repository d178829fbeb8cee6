//! What became of an event, a message or a person's notifications.

use axum::Json;
use serde::Deserialize;
use tocsin_core::operations::Question;
use tocsin_domain::text::check_name;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::Routes;
use crate::{
    Problem,
    extract::{Params, Read},
    problem::Result,
    services::App,
    views::Story,
};

pub(crate) fn routes() -> Routes {
    Routes::new().routes(routes!(why))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Asked {
    /// Of an event, a correlation, a recipient, a message or a dead letter. A recipient who has no
    /// id goes by their address.
    id: String,
    /// Shows only this person's messages, which helps with an event that has many.
    recipient: Option<String>,
}

/// Tell what became of something, and what happens next.
#[utoipa::path(
    get, path = "/why", security(("key" = ["read"])), params(Asked),
    responses((status = 200, description = "Also for an id that was never seen", body = Story)),
)]
async fn why(
    app: App,
    caller: Read,
    Params(Asked { id, recipient }): Params<Asked>,
) -> Result<Json<Story>> {
    let id = id.trim().to_owned();
    check_name("id", &id).map_err(Problem::bad_request)?;
    let sees_sensitive = caller.may_read(true);
    let question = Question { id, scope: caller.scope, recipient, sees_sensitive };
    let findings = app.investigator.why(&question).await?;
    Ok(Json(Story::of(&question.id, &findings, app.catalog.settings.retention(), app.now())))
}
