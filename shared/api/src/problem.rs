//! Errors, as RFC 9457 problems.

use std::fmt::Display;

use axum::{
    http::{HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use serde_json::{Map, Value, json};
use tocsin_core::StoreError;
use tocsin_domain::{
    dead_letter::{DeadLetterReason, Refusal},
    text::with_causes,
};
use utoipa::openapi::OpenApi;

const MEDIA_TYPE: &str = "application/problem+json";

pub(crate) type Result<T> = std::result::Result<T, Problem>;

#[derive(Debug)]
pub struct Problem {
    status: StatusCode,
    members: Map<String, Value>,
}

impl Problem {
    pub fn new(status: StatusCode, detail: impl Display) -> Self {
        (Problem { status, members: Map::new() })
            .with("type", "about:blank")
            .with("title", status.canonical_reason())
            .with("status", status.as_u16())
            .with("detail", detail.to_string())
    }

    pub fn with(mut self, member: &str, value: impl serde::Serialize) -> Self {
        self.members.insert(member.to_owned(), json!(value));
        self
    }

    pub fn bad_request(detail: impl Display) -> Self {
        Problem::new(StatusCode::BAD_REQUEST, detail)
    }

    pub fn forbidden(detail: impl Display) -> Self {
        Problem::new(StatusCode::FORBIDDEN, detail)
    }

    /// Also the answer about another tenant's data.
    pub fn not_found(detail: impl Display) -> Self {
        Problem::new(StatusCode::NOT_FOUND, detail).with("found", false)
    }

    pub fn conflict(detail: impl Display) -> Self {
        Problem::new(StatusCode::CONFLICT, detail)
    }

    pub fn invalid(detail: impl Display) -> Self {
        Problem::new(StatusCode::UNPROCESSABLE_ENTITY, detail)
    }
}

impl From<Refusal> for Problem {
    fn from(Refusal { reason, detail }: Refusal) -> Problem {
        let problem = match reason {
            DeadLetterReason::Malformed => Problem::bad_request(detail),
            DeadLetterReason::Conflict => Problem::conflict(detail),
            _ => Problem::invalid(detail),
        };
        problem.with("reason", reason)
    }
}

impl From<StoreError> for Problem {
    fn from(error: StoreError) -> Problem {
        tracing::error!(error = with_causes(&error), "request failed");
        match error {
            StoreError::Table { .. } | StoreError::Busy(_) => {
                Problem::new(StatusCode::SERVICE_UNAVAILABLE, format!("{error}; try again"))
            }
            _ => Problem::new(StatusCode::INTERNAL_SERVER_ERROR, "a stored item cannot be read"),
        }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let body = Value::Object(self.members).to_string();
        let mut response =
            (self.status, [(header::CONTENT_TYPE, MEDIA_TYPE)], body).into_response();
        if self.status == StatusCode::UNAUTHORIZED {
            response
                .headers_mut()
                .insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}

/// Gives every operation a problem as its default response.
pub(crate) fn document(document: &mut OpenApi) {
    let schema = json!({
        "type": "object",
        "required": ["type", "title", "status", "detail"],
        "properties": {
            "type": {"type": "string"},
            "title": {"type": "string"},
            "status": {"type": "integer"},
            "detail": {"type": "string"},
        },
    });
    let schemas = &mut document.components.get_or_insert_default().schemas;
    schemas.insert("Problem".to_owned(), serde_json::from_value(schema).expect("a schema"));

    let content = json!({MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}});
    let response = json!({"description": "A problem", "content": content});
    for item in document.paths.paths.values_mut() {
        let operations =
            [&mut item.get, &mut item.put, &mut item.post, &mut item.patch, &mut item.delete];
        for operation in operations.into_iter().flatten() {
            let response = serde_json::from_value(response.clone()).expect("a response");
            operation.responses.responses.insert("default".to_owned(), response);
        }
    }
}
