//! The console's files, compiled in. They hold no data, so they need no key.

use axum::{Router, http::header, routing::get};

/// Nothing inline, and nothing from anywhere else.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; frame-src 'self'; form-action 'none'; base-uri 'none'; \
    frame-ancestors 'none'; require-trusted-types-for 'script'";

/// For the frame that shows a message's HTML. It has no origin, so no way to the session; its styles
/// work, and it loads nothing, so that no sender learns that an operator looked.
const FRAME_POLICY: &str = "sandbox allow-scripts; default-src 'none'; script-src 'self'; \
    style-src 'unsafe-inline'; img-src data:; form-action 'none'; base-uri 'none'; \
    frame-ancestors 'self'";

macro_rules! files {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!("../../../console/", $name)))),*]
    };
}

const FILES: &[(&str, &str)] = files![
    "api.js",
    "chart.js",
    "content.js",
    "dialog.js",
    "dom.js",
    "format.js",
    "frame.html",
    "frame.js",
    "icon.svg",
    "index.html",
    "main.js",
    "repair.js",
    "route.js",
    "shell.js",
    "story.js",
    "table.js",
    "ui.js",
    "pages/audit.js",
    "pages/cause.js",
    "pages/failures.js",
    "pages/jobs.js",
    "pages/letter.js",
    "pages/mail.js",
    "pages/map.js",
    "pages/messages.js",
    "pages/overview.js",
    "pages/pauses.js",
    "pages/recipients.js",
    "pages/search.js",
    "pages/sign-in.js",
    "pages/templates.js",
    "styles/base.css",
    "styles/charts.css",
    "styles/parts.css",
    "styles/repair.css",
    "styles/shell.css",
    "styles/story.css",
];

pub(super) fn router<S: Clone + Send + Sync + 'static>() -> Router<S> {
    FILES.iter().fold(Router::new(), |router, &(name, text)| {
        let media_type = match name.rsplit('.').next() {
            Some("html") => "text/html; charset=utf-8",
            Some("css") => "text/css; charset=utf-8",
            Some("svg") => "image/svg+xml",
            _ => "text/javascript; charset=utf-8",
        };
        let headers = [
            (header::CONTENT_TYPE, media_type),
            (
                header::CONTENT_SECURITY_POLICY,
                if name == "frame.html" { FRAME_POLICY } else { POLICY },
            ),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (header::REFERRER_POLICY, "no-referrer"),
            (header::CACHE_CONTROL, "max-age=300"),
        ];
        let path = format!("/console/{name}");
        router.route(path.trim_end_matches("/index.html"), get(async move || (headers, text)))
    })
}
