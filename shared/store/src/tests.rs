//! Pins the stored format. `tests/formats/README.md` says where the golden items come from.

use std::{
    collections::{BTreeSet, HashSet},
    time::Duration,
};

use serde_json::{Value, json};
use tocsin_domain::{
    action::Action,
    api_key::{ApiKey, Session},
    blob::Blob,
    breaker::Breaker,
    bridge::Bridge,
    counts::CounterCell,
    dead_letter::DeadLetter,
    job::Job,
    outcome::Outcome,
    pause::PauseList,
    plan::Task,
    preferences::Suppression,
    record::Record,
};

use crate::{
    AnyItem, Cancellation, Expectations, Heartbeat, Lane, Membership, Rebuild, RosterEntry,
    Rotation, RuleCopy, StoreError, StoredRecipient, Upload,
    catalog::Copied,
    counters::{KnownTenant, batch::CounterBatch, fold::Seen},
    outbox::RelayCheckpoint,
    preferences::StoredPreferences,
    signing::RootSecret,
    table::{Item, Listed, Row, encode, format::FORMAT, marks::Mark},
    tenants::StoredTenant,
    throttles::ThrottleWindow,
};

const FORMAT_1: &str = include_str!("../golden/format-1.jsonl");
const RETENTION: Duration = Duration::from_secs(30 * 86_400);

/// Reads a row, and gives the item that writing it would leave, in DynamoDB's JSON.
type Rewrite = fn(&Row) -> Value;

fn rewrite<T: Item>(row: &Row) -> Value {
    let item = row.decode::<T>().unwrap().into_value();
    let scalar = |value: &aws_sdk_dynamodb::types::AttributeValue| match value.as_n() {
        Ok(digits) => json!({"N": digits}),
        Err(_) => json!({"S": value.as_s().unwrap()}),
    };
    let attributes = encode(&item, &row.token, row.known, RETENTION);
    attributes.iter().map(|(name, value)| (name.clone(), scalar(value))).collect()
}

/// Every kind of item that holds JSON, by how its two keys begin.
const KINDS: &[(&str, &str, Rewrite)] = &[
    ("e#", "e#", rewrite::<Record>),
    ("e#", "m#", rewrite::<Record>),
    ("e#", "d#", rewrite::<DeadLetter>),
    ("e#", "t#", rewrite::<Mark>),
    ("e#", "u#", rewrite::<Upload>),
    ("a#", "", rewrite::<Action>),
    ("j#", "", rewrite::<Job>),
    ("breaker#", "", rewrite::<Breaker>),
    ("bridge", "", rewrite::<Bridge>),
    ("catalog", "copied", rewrite::<Copied>),
    ("catalog", "expectations", rewrite::<Expectations>),
    ("choices#", "", rewrite::<StoredPreferences>),
    ("counts#", "tenant", rewrite::<KnownTenant>),
    ("counts#", "", rewrite::<CounterCell>),
    ("group#", "", rewrite::<Membership>),
    ("key#", "", rewrite::<ApiKey>),
    ("outbox#", "", rewrite::<Outcome>),
    ("pauses#", "", rewrite::<PauseList>),
    ("pulse", "beat", rewrite::<Heartbeat>),
    ("pulse", "rebuild", rewrite::<Rebuild>),
    ("pulse", "relay", rewrite::<RelayCheckpoint>),
    ("recipient#", "", rewrite::<StoredRecipient>),
    ("roster#", "cancelled", rewrite::<Cancellation>),
    ("roster#", "in#", rewrite::<RosterEntry>),
    ("roster#", "lane", rewrite::<Lane>),
    ("rotation#", "", rewrite::<Rotation>),
    ("rule#", "", rewrite::<RuleCopy>),
    ("secret", "", rewrite::<RootSecret>),
    ("seen#", "", rewrite::<Seen>),
    ("session#", "", rewrite::<Session>),
    ("slip#", "", rewrite::<CounterBatch>),
    ("suppressed#", "", rewrite::<Suppression>),
    ("tenant#", "", rewrite::<StoredTenant>),
    ("throttle#", "", rewrite::<ThrottleWindow>),
];

/// Chunks and plain numbers have no token. The integration tests read those.
fn golden_items() -> impl Iterator<Item = (Value, Row)> {
    let items = FORMAT_1.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let with_row = |item: Value| (item.clone(), serde_json::from_value(item).unwrap());
    items.filter(|item| item.get("w").is_some()).map(with_row)
}

#[test]
fn every_golden_item_is_written_again_with_the_same_fields_keys_and_index_entries() {
    let mut seen = BTreeSet::new();
    for (item, row) in golden_items() {
        let is_its_kind = |(pk, sk, _): &(&str, &str, _)| {
            row.key.pk.starts_with(pk) && row.key.sk.starts_with(sk)
        };
        let kind = KINDS.iter().position(is_its_kind).expect("it is of a known kind");
        assert_eq!(KINDS[kind].2(&row), item, "{}", row.key);
        seen.insert(kind);
    }
    assert_eq!(seen.len(), KINDS.len(), "some kind has no golden item");
}

#[test]
fn a_stored_plan_keeps_every_kind_of_task() {
    let records = golden_items().filter_map(|(_, row)| AnyItem::read(&row).unwrap().into_record());
    let mut kinds = HashSet::new();
    for record in records {
        if let Some(Blob::Inline(plan)) = record.fan_out().map(|fan_out| &fan_out.plan) {
            let tasks: Vec<Task> = serde_json::from_str(plan.get()).unwrap();
            assert_eq!(serde_json::to_string(&tasks).unwrap(), plan.get());
            kinds.extend(tasks.iter().map(std::mem::discriminant));
        }
    }
    assert_eq!(kinds.len(), 4);
}

#[test]
fn an_item_of_a_newer_format_is_refused() {
    let (mut item, _) = golden_items().next().unwrap();
    item["v"]["N"] = json!((FORMAT + 1).to_string());
    let row: Row = serde_json::from_value(item).unwrap();
    assert!(matches!(row.decode::<Action>(), Err(StoreError::Newer(..))));
}
