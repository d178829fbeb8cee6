//! The table for timed runs. It does so little that its delay is the same for every program.

use std::{collections::HashMap, time::Duration};

use anyhow::Result;
use serde_json::{Value, json};

use super::{Stream, TABLE, Table, not_served};

#[derive(Default)]
pub struct Stub {
    items: HashMap<String, Value>,
}

impl Table for Stub {
    const LATENCY: (Duration, Duration) = (Duration::from_millis(5), Duration::from_millis(25));

    fn answer(&mut self, operation: &str, request: Value, stream: &mut Stream) -> (u16, String) {
        let reply = match operation {
            "PutItem" => return self.put(request, stream),
            "GetItem" => self.get(&request["Key"]).map_or(json!({}), |item| json!({"Item": item})),
            "BatchGetItem" => {
                let keys = request["RequestItems"][TABLE]["Keys"].as_array().into_iter().flatten();
                json!({"Responses": {TABLE: keys.filter_map(|k| self.get(k)).collect::<Vec<_>>()}})
            }
            // The peers mark a claim as done, and never read that back from a first delivery.
            "UpdateItem" | "DeleteItem" => json!({}),
            _ => return not_served(operation),
        };
        (200, reply.to_string())
    }

    fn seed(&mut self, item: Value) -> Result<()> {
        self.items.insert(key_of(&item), item);
        Ok(())
    }
}

impl Stub {
    fn get(&self, key: &Value) -> Option<&Value> {
        self.items.get(&key_of(key))
    }

    /// The only condition that it evaluates is a claim's: that there is no such item yet.
    fn put(&mut self, mut request: Value, stream: &mut Stream) -> (u16, String) {
        let item = request["Item"].take();
        let condition = request["ConditionExpression"].as_str().unwrap_or_default();
        if let Some(first) = self.get(&item).filter(|_| condition.contains("attribute_not_exists"))
        {
            let kind = "com.amazonaws.dynamodb.v20120810#ConditionalCheckFailedException";
            return (400, json!({"__type": kind, "message": "taken", "Item": first}).to_string());
        }
        let is_new = self.items.insert(key_of(&item), item.clone()).is_none();
        stream.note(item, is_new);
        (200, "{}".to_owned())
    }
}

/// Tocsin's key is `pk` and `sk`; Powertools' is `id`.
fn key_of(item: &Value) -> String {
    ["pk", "sk", "id"].map(|name| item[name]["S"].as_str().unwrap_or_default()).join("/")
}
