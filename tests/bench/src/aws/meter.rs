//! The table for counting runs: dynoxide, asked for the capacity that each request consumed.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::{Duration, Instant},
};

use anyhow::Result;
use dynoxide::{
    Database, DynoxideError,
    types::{item_size, write_capacity_units},
};
use serde_json::{Value, from_value, json, to_value};

use super::{Stream, TABLE, Table};
use crate::template::Index;

pub struct Meter {
    database: Database,
    _folder: tempfile::TempDir,
    indexes: Vec<Index>,
    pub units: Units,
    /// How long it has spent answering.
    pub busy: Duration,
}

#[derive(Default)]
pub struct Units {
    /// As the table reported them.
    pub read: f64,
    pub write: f64,
    /// The write units again, by the items that changed: by index (`None` for the table itself),
    /// then by partition key.
    pub by_key: BTreeMap<Option<String>, BTreeMap<String, f64>>,
}

impl Table for Meter {
    const LATENCY: (Duration, Duration) = (Duration::ZERO, Duration::ZERO);

    fn answer(&mut self, operation: &str, request: Value, stream: &mut Stream) -> (u16, String) {
        let began = Instant::now();
        let measured = self.measure(operation, request, stream);
        self.busy += began.elapsed();
        match measured {
            Ok(reply) => (200, reply.to_string()),
            Err(error) => {
                // A refused write is billed and not reported. No workload here should cause one.
                eprintln!("{operation} was refused, and is not counted: {error}");
                let error = (error.downcast())
                    .unwrap_or_else(|error| DynoxideError::ValidationException(error.to_string()));
                (error.status_code(), error.to_json())
            }
        }
    }

    fn seed(&mut self, item: Value) -> Result<()> {
        self.perform("PutItem", json!({"TableName": TABLE, "Item": item})).map(drop)
    }
}

impl Meter {
    pub fn new(indexes: &[Index]) -> Result<Self> {
        // In memory, each of SQLite's commits takes longer the more pages there are.
        let folder = tempfile::tempdir()?;
        let database = Database::new(&folder.path().join("table").to_string_lossy())?;
        // Syncs at checkpoints, and not at each commit.
        database.disable_bulk_loading()?;
        database.create_table(from_value(definition(indexes))?)?;
        Ok(Meter {
            database,
            _folder: folder,
            indexes: indexes.to_vec(),
            units: Units::default(),
            busy: Duration::ZERO,
        })
    }

    fn measure(
        &mut self,
        operation: &str,
        mut request: Value,
        stream: &mut Stream,
    ) -> Result<Value> {
        let keys = keys_written(operation, &request);
        let before = keys.iter().map(|key| self.item(key)).collect::<Result<Vec<_>>>()?;
        request["ReturnConsumedCapacity"] = json!("INDEXES");
        let reply = self.perform(operation, request)?;

        let consumed = &reply["ConsumedCapacity"];
        let units = consumed.get(0).unwrap_or(consumed)["CapacityUnits"].as_f64();
        let total = if keys.is_empty() { &mut self.units.read } else { &mut self.units.write };
        *total += units.ok_or_else(|| anyhow::anyhow!("no capacity was reported"))?;

        let factor = if operation == "TransactWriteItems" { 2.0 } else { 1.0 };
        for (key, old) in keys.iter().zip(before) {
            let new = self.item(key)?;
            let size = bytes_in(&old).max(bytes_in(&new));
            self.units.add(None, &key["pk"], write_capacity_units(size) * factor);
            self.add_index_entries(&old, &new);
            if !new.is_null() && new != old {
                stream.note(new, old.is_null());
            }
        }
        Ok(reply)
    }

    /// An entry of keys alone costs one unit to add and one to remove.
    fn add_index_entries(&mut self, old: &Value, new: &Value) {
        for Index { name, hash_key, range_key } in &self.indexes {
            let [old, new] = [old, new].map(|item| item.get(hash_key).zip(item.get(range_key)));
            for (partition, _) in [old, new].into_iter().flatten().filter(|_| old != new) {
                self.units.add(Some(name), partition, 1.0);
            }
        }
    }

    /// Null if there is none.
    fn item(&self, key: &Value) -> Result<Value> {
        Ok(self.perform("GetItem", json!({"TableName": TABLE, "Key": key}))?["Item"].take())
    }

    fn perform(&self, operation: &str, request: Value) -> Result<Value> {
        let database = &self.database;
        Ok(match operation {
            "GetItem" => to_value(database.get_item(from_value(request)?)?),
            "BatchGetItem" => to_value(database.batch_get_item(from_value(request)?)?),
            "Query" => to_value(database.query(from_value(request)?)?),
            "PutItem" => to_value(database.put_item(from_value(request)?)?),
            "UpdateItem" => to_value(database.update_item(from_value(request)?)?),
            "DeleteItem" => to_value(database.delete_item(from_value(request)?)?),
            "BatchWriteItem" => to_value(database.batch_write_item(from_value(request)?)?),
            "TransactWriteItems" => to_value(database.transact_write_items(from_value(request)?)?),
            _ => anyhow::bail!("the benchmark does not serve it"),
        }?)
    }
}

impl Units {
    fn add(&mut self, index: Option<&String>, partition: &Value, units: f64) {
        let partition = partition["S"].as_str().unwrap_or_default().to_owned();
        *self.by_key.entry(index.cloned()).or_default().entry(partition).or_default() += units;
    }
}

fn keys_written(operation: &str, request: &Value) -> Vec<Value> {
    /// Each part is an object with one field, which names the kind of write.
    fn parts(list: &Value) -> Vec<&Value> {
        let parts = list.as_array().into_iter().flatten().filter_map(Value::as_object);
        parts.flat_map(|part| part.values()).collect()
    }
    let writes = match operation {
        "PutItem" | "UpdateItem" | "DeleteItem" => vec![request],
        "BatchWriteItem" => parts(&request["RequestItems"][TABLE]),
        "TransactWriteItems" => parts(&request["TransactItems"]),
        _ => Vec::new(),
    };
    let items = writes.into_iter().map(|write| write.get("Item").unwrap_or(&write["Key"]));
    items.map(|item| json!({"pk": item["pk"], "sk": item["sk"]})).collect()
}

fn bytes_in(item: &Value) -> usize {
    from_value(item.clone()).map_or(0, |item| item_size(&item))
}

fn definition(indexes: &[Index]) -> Value {
    let schema = |hash: &str, range: &str| {
        [(hash, "HASH"), (range, "RANGE")]
            .map(|(name, role)| json!({"AttributeName": name, "KeyType": role}))
    };
    let index = |index: &Index| {
        json!({
            "IndexName": index.name,
            "KeySchema": schema(&index.hash_key, &index.range_key),
            "Projection": {"ProjectionType": "KEYS_ONLY"},
        })
    };
    let keys = indexes.iter().flat_map(|index| [&*index.hash_key, &*index.range_key]);
    let keys: BTreeSet<_> = keys.chain(["pk", "sk"]).collect();
    let attribute = |name| json!({"AttributeName": name, "AttributeType": "S"});
    json!({
        "TableName": TABLE,
        "BillingMode": "PAY_PER_REQUEST",
        "KeySchema": schema("pk", "sk"),
        "AttributeDefinitions": keys.into_iter().map(attribute).collect::<Vec<_>>(),
        "GlobalSecondaryIndexes": indexes.iter().map(index).collect::<Vec<_>>(),
    })
}
