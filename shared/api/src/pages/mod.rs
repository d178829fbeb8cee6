//! What browsers are served: the console, and the pages that links in emails lead to.

mod console;
mod preferences;
mod session;

use std::sync::Arc;

use axum::Router;

use crate::Services;

pub(crate) fn router() -> Router<Arc<Services>> {
    console::router().merge(session::router()).merge(preferences::router())
}
