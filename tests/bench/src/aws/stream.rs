//! The table's stream, as the relay's trigger delivers it: new images, filtered.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{ACCOUNT, REGION, TABLE};

pub struct Stream {
    filter: Value,
    /// Each item as a write left it, and whether that write made it.
    written: Vec<(Value, bool)>,
    records: Vec<Value>,
    sequence: u64,
}

impl Stream {
    pub(super) fn new(filter: Value) -> Self {
        Stream { filter, written: Vec::new(), records: Vec::new(), sequence: 0 }
    }

    /// Called while a function is being timed, so it leaves the work for later.
    pub(super) fn note(&mut self, item: Value, is_new: bool) {
        self.written.push((item, is_new));
    }

    /// The records that have yet to be delivered.
    pub fn records(&mut self) -> &mut Vec<Value> {
        for (item, is_new) in self.written.drain(..) {
            self.sequence += 1;
            let record = record(item, is_new, self.sequence);
            if matches(&self.filter, &record) {
                self.records.push(record);
            }
        }
        &mut self.records
    }
}

fn record(item: Value, is_new: bool, sequence: u64) -> Value {
    let table = format!("arn:aws:dynamodb:{REGION}:{ACCOUNT}:table/{TABLE}");
    json!({
        "eventID": format!("{:032x}", fastrand::u128(..)),
        "eventName": if is_new { "INSERT" } else { "MODIFY" },
        "eventVersion": "1.1",
        "eventSource": "aws:dynamodb",
        "awsRegion": REGION,
        "dynamodb": {
            "ApproximateCreationDateTime": Timestamp::now().as_second(),
            "Keys": {"pk": item["pk"], "sk": item["sk"]},
            "NewImage": item,
            "SequenceNumber": format!("1{sequence:024}"),
            "SizeBytes": item.to_string().len(),
            "StreamViewType": "NEW_IMAGE",
        },
        "eventSourceARN": format!("{table}/stream/2027-01-01T00:00:00.000"),
    })
}

/// Lambda's event filtering, as far as equality, `prefix` and `exists` go.
fn matches(pattern: &Value, value: &Value) -> bool {
    let allows = |rule: &Value| match (rule["prefix"].as_str(), rule["exists"].as_bool()) {
        (Some(prefix), _) => value.as_str().is_some_and(|text| text.starts_with(prefix)),
        (_, Some(exists)) => exists != value.is_null(),
        _ => rule == value,
    };
    match pattern {
        Value::Object(fields) => fields.iter().all(|(name, inner)| matches(inner, &value[name])),
        Value::Array(rules) => rules.iter().any(allows),
        _ => false,
    }
}
