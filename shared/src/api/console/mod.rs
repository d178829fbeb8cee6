//! The web console: static pages that call the API, and the session that stands in for their key.

mod assets;
pub(super) mod session;

use std::sync::Arc;

use axum::{Router, response::Redirect, routing::get};

use crate::pipeline::Pipeline;

pub(super) fn router() -> Router<Arc<Pipeline>> {
    let session = get(session::show).post(session::sign_in).delete(session::sign_out);
    assets::router()
        .route("/", get(async || Redirect::temporary("/console")))
        .route("/console/session", session)
}
