//! What the table holds before a run: an API key, recipients and a group, in stored format 1.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::workload::{PEOPLE, Person, Workload};

pub const API_KEY: &str = "tocsin_for_the_benchmark_only";
pub const GROUP: &str = "customers";
const GROUP_SHARDS: usize = 16;

pub fn items(workload: &Workload) -> Vec<Value> {
    let people = if workload.stored_recipients { PEOPLE } else { 0 };
    (0..people).map(Person::number).map(recipient).chain([api_key()]).collect()
}

/// A recipient, and their place in [`GROUP`].
pub fn member(number: usize) -> [Value; 2] {
    let person = Person::number(number);
    let shard = format!("{}#{}", &digest(&["default", GROUP])[..32], number % GROUP_SHARDS);
    let mut place =
        item("group", &shard, json!({"tenant": "default", "group": GROUP, "recipient": person.id}));
    place["sk"]["S"] = json!(digest(&[&person.id])[..32]);
    [recipient(person), place]
}

fn api_key() -> Value {
    let hash = digest(&[API_KEY]);
    let id = &hash[..16];
    item("key", id, json!({"id": id, "hash": hash, "role": "publish", "created": 0}))
}

fn recipient(Person { id, name, phone }: Person) -> Value {
    let recipient = json!({"id": id, "name": name, "phone": phone});
    let stored =
        json!({"tenant": "default", "id": id, "created": 0, "updated": 0, "recipient": recipient});
    item("recipient", &digest(&["default", &id])[..32], stored)
}

fn item(kind: &str, id: &str, content: Value) -> Value {
    json!({
        "pk": {"S": format!("{kind}#{id}")},
        "sk": {"S": kind},
        "v": {"N": "1"},
        "w": {"S": "seed"},
        "j": {"S": content.to_string()},
    })
}

fn digest(parts: &[&str]) -> String {
    let mut hash = Sha256::new();
    for part in parts {
        hash.update((part.len() as u64).to_be_bytes());
        hash.update(part);
    }
    hash.finalize().iter().map(|byte| format!("{byte:02x}")).collect()
}
