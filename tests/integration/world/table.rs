//! The way from a host to the table, with the faults that dynoxide never has.

use std::{collections::BTreeMap, time::Duration};

use aws_smithy_runtime_api::client::{
    http::{HttpConnector, HttpConnectorFuture},
    orchestrator::HttpRequest,
    result::ConnectorError,
};
use serde_json::{Value, json};
use tocsin::local::table::{NAME, operation_of, response};

use super::{Call, Fault, Fault::*, Safeguard, World, host::Link};

/// What the table has been asked to do.
#[derive(Debug, Clone, Default)]
pub struct Usage {
    pub calls: BTreeMap<String, usize>,
    /// Indexes included. Counted only once this is `Some`.
    pub write_units: Option<f64>,
    pub items_read: usize,
}

/// The last answer for each partition of an index, which a lagging index gives again.
#[derive(Default)]
pub(super) struct Memory(BTreeMap<String, String>);

impl HttpConnector for Link {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let link = self.clone();
        HttpConnectorFuture::new(async move {
            let text = String::from_utf8(request.body().bytes().unwrap().to_vec()).unwrap();
            let reply = link.ask(operation_of(&request).to_owned(), text).await;
            reply.map(response).ok_or_else(|| ConnectorError::io("connection reset".into()))
        })
    }
}

impl Link {
    async fn ask(&self, operation: String, text: String) -> Option<(u16, String)> {
        let world = self.world();
        let (fault, latency) = {
            let (likelihood, possible): (_, &[_]) = match operation.as_str() {
                "Query" if text.contains("IndexName") => {
                    (0.1, &[IndexLag, IndexLag, Throttled, CrashBefore])
                }
                "Query" | "GetItem" => (0.5, &[CrashBefore, LostReply, Throttled]),
                "BatchGetItem" => (2.0, &[CrashBefore, Partial, Partial]),
                _ => (1.0, &[CrashBefore, CrashAfter, LostReply, Throttled, Conflict, Stall]),
            };
            let mut state = world.state();
            *state.usage.calls.entry(operation.clone()).or_default() += 1;
            let fault =
                state.fault_for(&Call { operation: &operation, text: &text }, likelihood, possible);
            (fault, Duration::from_millis(state.dice.u64(2..10)))
        };
        let link = self.clone();
        Link::call(self, latency, fault, move |_| match refusal(fault, &operation) {
            Some(refusal) => (400, refusal.to_string()),
            None => link.mutated(&world, &operation, text, fault),
        })
        .await
    }

    fn mutated(
        &self,
        world: &World,
        operation: &str,
        text: String,
        fault: Option<Fault>,
    ) -> (u16, String) {
        let removed = world.state().removed;
        let call = Call { operation, text: &text };
        match removed {
            Some(Safeguard::OwnerToken) => {
                let always = "attribute_exists(pk) OR w = :token";
                return world.answer(operation, text.replace("w = :token", always), fault);
            }
            Some(Safeguard::Sweep) if text.contains("\"due#") && operation == "Query" => {
                return (200, json!({"Items": []}).to_string());
            }
            // Written only when the result is, as if the two were one write after the send.
            Some(Safeguard::WriteBeforeSend) if operation == "PutItem" => {
                let mut unwritten = self.unwritten.lock().unwrap();
                if call.is_claim() {
                    unwritten.push(text);
                    return (200, "{}".to_owned());
                }
                for claim in unwritten.drain(..) {
                    world.answer(operation, claim, None);
                }
            }
            _ => {}
        }
        world.answer(operation, text, fault)
    }
}

fn refusal(fault: Option<Fault>, operation: &str) -> Option<Value> {
    let error = |name: &str| json!({"__type": format!("com.amazonaws.dynamodb.v20120810#{name}")});
    Some(match fault? {
        Throttled => error("ProvisionedThroughputExceededException"),
        Denied => error("AccessDeniedException"),
        Conflict if operation == "TransactWriteItems" => {
            let mut cancelled = error("TransactionCanceledException");
            cancelled["CancellationReasons"] =
                json!([{"Code": "None"}, {"Code": "TransactionConflict"}]);
            cancelled
        }
        Conflict => error("TransactionConflictException"),
        _ => return None,
    })
}

impl World {
    fn answer(&self, operation: &str, mut text: String, fault: Option<Fault>) -> (u16, String) {
        let mut state = self.state();
        let is_write = !matches!(operation, "Query" | "GetItem" | "BatchGetItem");
        let is_metered = state.usage.write_units.is_some();
        if is_metered && is_write {
            text.replace_range(..1, r#"{"ReturnConsumedCapacity":"INDEXES","#);
        }
        let mut left_over = None;
        if fault == Some(Partial) {
            let mut request: Value = serde_json::from_str(&text).unwrap();
            let keys = request["RequestItems"][NAME]["Keys"].as_array_mut().unwrap();
            left_over = Some(keys.split_off(keys.len().div_ceil(2)));
            text = request.to_string();
        }

        let (status, mut body) = self.table.answer(operation, text.as_bytes());
        let now = self.now();
        state.stream.extend(self.table.take_stream().into_iter().map(|row| (now, row)));

        if let Some(keys) = left_over {
            let mut reply: Value = serde_json::from_str(&body).unwrap();
            reply["UnprocessedKeys"] = json!({NAME: {"Keys": keys, "ConsistentRead": true}});
            body = reply.to_string();
        }
        if let Some(partition) = index_partition(operation, &text).filter(|_| state.chaos > 0.0) {
            let before = state.table.0.insert(partition.to_owned(), body.clone());
            if fault == Some(IndexLag) {
                body = before
                    .filter(|old| !old.contains("LastEvaluatedKey"))
                    .unwrap_or("{}".to_owned());
            }
        }
        if is_metered {
            meter(&mut state.usage, is_write, &body);
        }
        (status, body)
    }
}

fn index_partition<'a>(operation: &str, text: &'a str) -> Option<&'a str> {
    let is_on_index = operation == "Query" && text.contains("IndexName");
    text.split(r#"":partition":{"S":""#).nth(1)?.split('"').next().filter(|_| is_on_index)
}

fn meter(usage: &mut Usage, is_write: bool, body: &str) {
    if !is_write {
        usage.items_read += body.matches(r#""pk":"#).count();
        return;
    }
    let reply: Value = serde_json::from_str(body).unwrap();
    let consumed = &reply["ConsumedCapacity"];
    // A write whose condition fails reports nothing, and is billed one unit.
    let units = consumed.get(0).unwrap_or(consumed)["CapacityUnits"].as_f64().unwrap_or(1.0);
    usage.write_units = usage.write_units.map(|so_far| so_far + units);
}
