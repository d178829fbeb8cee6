//! A list: a bare JSON array, JSON Lines or CSV, paged by `take` and a `Link` header.

use axum::{
    Json,
    extract::FromRequestParts,
    http::{Uri, header, request::Parts},
    response::{AppendHeaders, IntoResponse, Response},
};
use serde::Serialize;
use serde_json::Value;
use tocsin_domain::page::{Cursor, Page, PageRequest};

use super::{
    query_pairs,
    request::{query_string, query_value},
};
use crate::{Problem, problem::Result};

/// For the OpenAPI document; [`Listing`] and the caller read these.
#[derive(utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
#[expect(dead_code)]
pub(crate) struct Paging {
    /// How many to return. Clamped to the route's range.
    take: Option<i64>,
    /// From the `Link` header of the page before.
    after: Option<String>,
    /// Narrows a key that spans tenants to one.
    tenant: Option<String>,
}

pub(crate) struct Listing<const DEFAULT: i64 = 100, const MAX: i64 = 500> {
    take: usize,
    pub from: Option<Cursor>,
    uri: Uri,
    /// In lower case.
    accept: String,
}

impl<S: Sync, const DEFAULT: i64, const MAX: i64> FromRequestParts<S> for Listing<DEFAULT, MAX> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        let take = query_value(&parts.uri, "take").map(|take| take.trim().parse::<i128>());
        let take = take.transpose().map_err(|_| Problem::bad_request("`take` is not a number"))?;
        let from = query_value(&parts.uri, "after").map(|cursor| cursor.parse::<Cursor>());
        let accept = parts.headers.get(header::ACCEPT).and_then(|accept| accept.to_str().ok());
        Ok(Listing {
            take: take.unwrap_or(DEFAULT.into()).clamp(1, MAX.into()) as usize,
            from: from.transpose().map_err(Problem::bad_request)?,
            uri: parts.uri.clone(),
            accept: accept.unwrap_or_default().to_lowercase(),
        })
    }
}

impl<const DEFAULT: i64, const MAX: i64> Listing<DEFAULT, MAX> {
    pub fn page(&self) -> PageRequest<'_> {
        PageRequest::new(self.from.as_ref(), self.take)
    }

    pub fn respond<T: Serialize + utoipa::PartialSchema>(self, page: Page<T>) -> Response {
        let link = page.next.map(|cursor| {
            let kept = query_pairs(&self.uri).filter(|(key, _)| key != "after");
            let query = query_string(kept.chain([("after".to_owned(), cursor.to_string())]));
            (header::LINK, format!("<{}?{query}>; rel=\"next\"", self.uri.path()))
        });
        if self.accept.contains("ndjson") || self.accept.contains("jsonl") {
            let lines: String = page
                .items
                .iter()
                .map(|item| serde_json::to_string(item).expect("plain data") + "\n")
                .collect();
            (AppendHeaders(link), [(header::CONTENT_TYPE, "application/x-ndjson")], lines)
                .into_response()
        } else if self.accept.contains("text/csv") {
            let content_type = [(header::CONTENT_TYPE, "text/csv; charset=utf-8")];
            (AppendHeaders(link), content_type, to_csv(&page.items)).into_response()
        } else {
            (AppendHeaders(link), Json(page.items)).into_response()
        }
    }
}

/// The columns come from the schema, so every page has the same ones, even an empty page.
fn to_csv<T: Serialize + utoipa::PartialSchema>(items: &[T]) -> Vec<u8> {
    let schema = serde_json::json!(T::schema());
    let columns: Vec<_> =
        schema["properties"].as_object().into_iter().flat_map(|p| p.keys()).collect();
    let mut csv = csv::Writer::from_writer(Vec::new());
    csv.write_record(&columns).expect("writing to memory");
    for item in items {
        let item = serde_json::json!(item);
        csv.write_record(columns.iter().map(|column| cell(&item[column])))
            .expect("writing to memory");
    }
    csv.into_inner().expect("writing to memory")
}

/// A spreadsheet would run text that starts like a formula; an apostrophe keeps it text.
fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text)
            if text.trim_start_matches(' ').starts_with(['=', '+', '-', '@', '\t', '\r', '\n']) =>
        {
            format!("'{text}")
        }
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}
