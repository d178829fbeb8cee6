//! The console's files, compiled in. They hold no data, so they need no key.

use axum::{Router, http::header, response::Redirect, routing::get};
use include_dir::{Dir, File, include_dir};

/// Nothing inline, and nothing from anywhere else.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; frame-src 'self'; form-action 'none'; base-uri 'none'; \
    frame-ancestors 'none'; require-trusted-types-for 'script'";

/// For the frame that shows a message's HTML. It has no origin, so no way to the session; its styles
/// work, and it loads nothing, so that no sender learns that an operator looked.
const FRAME_POLICY: &str = "sandbox allow-scripts; default-src 'none'; script-src 'self'; \
    style-src 'unsafe-inline'; img-src data:; form-action 'none'; base-uri 'none'; \
    frame-ancestors 'self'";

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/console/public");

pub(crate) fn router<S: Clone + Send + Sync + 'static>() -> Router<S> {
    serve_folder(Router::new(), &FILES).route("/", get(async || Redirect::temporary("/console")))
}

fn serve_folder<S: Clone + Send + Sync + 'static>(
    router: Router<S>,
    folder: &'static Dir,
) -> Router<S> {
    folder.files().fold(folder.dirs().fold(router, serve_folder), serve_file)
}

fn serve_file<S: Clone + Send + Sync + 'static>(
    router: Router<S>,
    file: &'static File,
) -> Router<S> {
    let name = file.path().to_string_lossy();
    let media_type = match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        Some("js") => "text/javascript; charset=utf-8",
        _ => return router,
    };
    let policy = if name == "frame.html" { FRAME_POLICY } else { POLICY };
    let headers = [
        (header::CONTENT_TYPE, media_type),
        (header::CONTENT_SECURITY_POLICY, policy),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::CACHE_CONTROL, "max-age=300"),
    ];
    let path = format!("/console/{name}");
    router
        .route(path.trim_end_matches("/index.html"), get(async move || (headers, file.contents())))
}
