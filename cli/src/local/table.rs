//! The embedded table: dynoxide, reached by the real SDK through a connector that opens no socket.
//!
//! dynoxide's own stream slows every write as it grows, so the connector keeps one instead.

use std::{
    fmt,
    path::Path,
    sync::{Arc, Mutex},
};

use anyhow::Result;
use aws_sdk_dynamodb::config::{Credentials, Region, StalledStreamProtectionConfig};
use aws_smithy_runtime_api::client::{
    http::{HttpConnector, HttpConnectorFuture, SharedHttpConnector, http_client_fn},
    orchestrator::{HttpRequest, HttpResponse},
};
use dynoxide::{Database, DynoxideError, actions::transact_write_items::TransactWriteItemsRequest};
use serde::Deserialize;
use serde_json::{Value, json};
use tocsin_lambda::aws;
use tocsin_store::{Index, StreamImage};
use tokio::sync::Notify;

pub const NAME: &str = "tocsin";

#[derive(Clone)]
pub struct Embedded {
    pub database: Database,
    /// Whether a transaction's reply can be lost, so that its token is needed. dynoxide goes through
    /// ten minutes of tokens for each one that it is given.
    may_lose_replies: bool,
    stream: Arc<(Mutex<Vec<StreamImage>>, Notify)>,
}

impl fmt::Debug for Embedded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Embedded")
    }
}

/// An SDK client whose requests go to `connector`.
pub fn client(connector: impl HttpConnector + 'static) -> aws_sdk_dynamodb::Client {
    aws_sdk_dynamodb::Client::from_conf(config(connector).build())
}

pub fn config(connector: impl HttpConnector + 'static) -> aws_sdk_dynamodb::config::Builder {
    let connector = SharedHttpConnector::new(connector);
    (aws_sdk_dynamodb::Config::builder().behavior_version(aws::behavior()))
        .region(Region::from_static("local"))
        .credentials_provider(Credentials::new("local", "local", None, None, "local"))
        .endpoint_url("http://127.0.0.1")
        .stalled_stream_protection(StalledStreamProtectionConfig::disabled())
        .http_client(http_client_fn(move |_, _| connector.clone()))
}

impl Embedded {
    pub fn open(path: &Path) -> Result<Self> {
        let database = Database::new(&path.to_string_lossy())?;
        // Sets SQLite to sync at checkpoints and not at each commit, which survives `kill -9`.
        database.disable_bulk_loading()?;
        Embedded::with_table(database, false)
    }

    /// For tests that put faults between it and its caller.
    pub fn in_memory() -> Result<Self> {
        Embedded::with_table(Database::memory()?, true)
    }

    fn with_table(database: Database, may_lose_replies: bool) -> Result<Self> {
        if database.get_table_metadata(NAME)?.is_none() {
            database.create_table(serde_json::from_value(definition())?)?;
            let ttl = json!({"AttributeName": "ttl", "Enabled": true});
            let ttl = json!({"TableName": NAME, "TimeToLiveSpecification": ttl});
            database.update_time_to_live(serde_json::from_value(ttl)?)?;
        }
        Ok(Embedded { database, may_lose_replies, stream: Arc::default() })
    }

    /// Answers one DynamoDB request with a status and a body.
    pub fn answer(&self, operation: &str, request: &[u8]) -> (u16, String) {
        match self.perform(operation, request) {
            Ok(reply) => {
                self.record(operation, request);
                (200, reply)
            }
            Err(error) => (error.status_code(), error.to_json()),
        }
    }

    /// Takes what has been written since the last call.
    pub fn take_stream(&self) -> Vec<StreamImage> {
        std::mem::take(&mut self.stream.0.lock().expect("not poisoned"))
    }

    pub(super) async fn written(&self) {
        self.stream.1.notified().await;
    }

    fn perform(&self, operation: &str, request: &[u8]) -> dynoxide::Result<String> {
        let invalid =
            |error: serde_json::Error| DynoxideError::ValidationException(error.to_string());
        macro_rules! call {
            ($method:ident) => {
                call!($method, serde_json::from_slice(request).map_err(invalid)?)
            };
            ($method:ident, $request:expr) => {
                serde_json::to_string(&self.database.$method($request)?).map_err(invalid)
            };
        }
        match operation {
            "GetItem" => call!(get_item),
            "PutItem" => call!(put_item),
            "UpdateItem" => call!(update_item),
            "DeleteItem" => call!(delete_item),
            "Query" => call!(query),
            "BatchGetItem" => call!(batch_get_item),
            "TransactWriteItems" => {
                let mut request: TransactWriteItemsRequest =
                    serde_json::from_slice(request).map_err(invalid)?;
                request.client_request_token.take_if(|_| !self.may_lose_replies);
                call!(transact_write_items, request)
            }
            _ => Err(DynoxideError::ValidationException(format!("{operation} is not served"))),
        }
    }

    fn record(&self, operation: &str, request: &[u8]) {
        #[derive(Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct Written {
            item: Option<StreamImage>,
            put: Option<Box<Written>>,
            #[serde(default)]
            transact_items: Vec<Written>,
        }
        if !matches!(operation, "PutItem" | "TransactWriteItems") {
            return;
        }
        let Ok(written) = serde_json::from_slice::<Written>(request) else { return };
        let parts = written.transact_items.into_iter().filter_map(|part| part.put?.item);
        let images = written.item.into_iter().chain(parts).filter(StreamImage::is_for_relay);
        self.stream.0.lock().expect("not poisoned").extend(images);
        self.stream.1.notify_one();
    }
}

pub fn operation_of(request: &HttpRequest) -> &str {
    request.headers().get("x-amz-target").and_then(|target| target.rsplit('.').next()).unwrap_or("")
}

pub fn response((status, body): (u16, String)) -> HttpResponse {
    HttpResponse::new(status.try_into().expect("an HTTP status"), body.into())
}

impl HttpConnector for Embedded {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let table = self.clone();
        HttpConnectorFuture::new(async move {
            // A real call lets other tasks run.
            tokio::task::yield_now().await;
            Ok(response(
                table.answer(operation_of(&request), request.body().bytes().unwrap_or_default()),
            ))
        })
    }
}

fn definition() -> Value {
    let schema = |hash: &str, range: &str| json!([{"AttributeName": hash, "KeyType": "HASH"}, {"AttributeName": range, "KeyType": "RANGE"}]);
    let keys =
        Index::ALL.iter().flat_map(|index| [index.hash_key, index.range_key]).chain(["pk", "sk"]);
    let keys = keys.collect::<std::collections::BTreeSet<_>>().into_iter();
    let index = |index: &Index| {
        let keys = schema(index.hash_key, index.range_key);
        json!({"IndexName": index.name, "KeySchema": keys, "Projection": {"ProjectionType": "KEYS_ONLY"}})
    };
    json!({
        "TableName": NAME,
        "GlobalSecondaryIndexes": Index::ALL.iter().map(index).collect::<Vec<_>>(),
        "BillingMode": "PAY_PER_REQUEST",
        "KeySchema": schema("pk", "sk"),
        "AttributeDefinitions":
            keys.map(|key| json!({"AttributeName": key, "AttributeType": "S"})).collect::<Vec<_>>(),
    })
}
