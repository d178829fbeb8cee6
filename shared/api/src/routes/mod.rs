//! The routes that the OpenAPI document describes. Each checks its request, calls a service, and
//! answers with a view.

mod archive;
mod audit;
mod dead_letters;
pub(crate) mod events;
mod groups;
mod health;
pub(crate) mod inbox;
mod jobs;
mod keys;
mod notifications;
mod pauses;
mod preferences;
mod recipients;
mod sources;
mod stats;
mod strict;
mod tenants;
mod why;

use std::{sync::Arc, time::Duration};

pub(crate) use strict::strict;
use utoipa_axum::router::OpenApiRouter;

use crate::Services;

type Routes = OpenApiRouter<Arc<Services>>;

/// How long a request may work. API Gateway hangs up at 30 seconds.
const TIME_LIMIT: Duration = Duration::from_secs(28);

/// The most rows in one request. `tocsin recipients import` sends a larger file in parts.
const MAX_ROWS: usize = 2000;

/// Those for operators.
pub(crate) fn admin() -> Routes {
    Routes::new()
        .merge(notifications::routes())
        .merge(audit::routes())
        .merge(dead_letters::routes())
        .merge(recipients::routes())
        .merge(keys::routes())
        .merge(sources::routes())
        .merge(tenants::routes())
        .merge(groups::routes())
        .merge(preferences::routes())
        .merge(health::routes())
        .merge(why::routes())
        .merge(jobs::routes())
        .merge(pauses::routes())
        .merge(stats::routes())
        .merge(archive::routes())
}
