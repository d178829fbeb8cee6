//! The table, which is the truth. docs/architecture.md lays out its keys and their cost.
//!
//! [`Store`] has one small store for each kind of thing, whose functions name business steps. Rows,
//! indexes and write tokens stay inside this crate. So does tenancy: every read that lists, or looks
//! up an id from a request, takes a [`TenantScope`](tocsin_domain::scope::TenantScope), and
//! returns nothing outside it.

mod any_item;
mod blobs;
mod breakers;
mod bridges;
mod catalog;
mod counters;
mod dead_letters;
mod due;
mod error;
mod groups;
mod jobs;
mod keys;
mod layout;
mod outbox;
mod pauses;
mod preferences;
mod rates;
mod recipients;
mod records;
mod rosters;
mod signing;
mod suppressions;
mod table;
mod tenants;
#[cfg(test)]
mod tests;
mod throttles;
mod timeline;

use std::{sync::Arc, time::Duration};

pub use any_item::{AnyItem, StreamImage};
pub use blobs::{Chunks, Upload};
pub use breakers::BreakerStore;
pub use bridges::BridgeStore;
pub use catalog::{CatalogStore, Expectations, RuleCopy};
pub use counters::CounterStore;
pub use dead_letters::DeadLetterStore;
pub use due::{DueEntry, DueList, DueStore, Overdue};
pub use error::{Result, StoreError};
pub use groups::{GroupStore, Membership};
pub use jobs::JobStore;
pub use keys::KeyStore;
pub use layout::{Index, ItemKind, dead_letter_key, ledger_key, record_key, tenant_tag};
pub use outbox::{Heartbeat, OutboxStatus, OutboxStore, Rebuild};
pub use pauses::PauseStore;
pub use preferences::PreferenceStore;
pub use rates::RateStore;
pub use recipients::{RecipientStore, StoredRecipient};
pub use records::{AboutRecipient, RecordStore, Repeats};
pub use rosters::{Cancellation, Lane, RosterEntry, RosterStore};
pub use signing::{Rotation, SigningStore};
pub use suppressions::SuppressionStore;
pub use table::{Race, Reader, Stored, Write, format::format_of_plan};
pub use tenants::TenantStore;
pub use throttles::{Counting, ThrottleStore};
pub use timeline::TimelineStore;
use tocsin_domain::time::Clock;

use crate::table::Table;

#[derive(Clone)]
pub struct Store {
    pub breakers: BreakerStore,
    pub bridges: BridgeStore,
    pub catalog: CatalogStore,
    pub counters: CounterStore,
    pub dead_letters: DeadLetterStore,
    pub due: DueStore,
    pub groups: GroupStore,
    pub jobs: JobStore,
    pub keys: KeyStore,
    pub outbox: OutboxStore,
    pub pauses: PauseStore,
    pub preferences: PreferenceStore,
    pub rates: RateStore,
    pub recipients: RecipientStore,
    pub records: RecordStore,
    pub rosters: RosterStore,
    pub signing: SigningStore,
    pub suppressions: SuppressionStore,
    pub tenants: TenantStore,
    pub throttles: ThrottleStore,
    pub timeline: TimelineStore,
}

impl Store {
    /// `retention` is how long finished records are kept.
    pub fn new(
        client: aws_sdk_dynamodb::Client,
        name: &str,
        clock: Arc<dyn Clock>,
        retention: Duration,
    ) -> Self {
        let table = Table::new(client, name, clock, retention);
        Store {
            breakers: BreakerStore(table.clone()),
            bridges: BridgeStore(table.clone()),
            catalog: CatalogStore(table.clone()),
            counters: CounterStore(table.clone()),
            dead_letters: DeadLetterStore(table.clone()),
            due: DueStore(table.clone()),
            groups: GroupStore(table.clone()),
            jobs: JobStore(table.clone()),
            keys: KeyStore(table.clone()),
            outbox: OutboxStore(table.clone()),
            pauses: PauseStore(table.clone()),
            preferences: PreferenceStore(table.clone()),
            rates: RateStore(table.clone()),
            recipients: RecipientStore(table.clone()),
            records: RecordStore(table.clone()),
            rosters: RosterStore(table.clone()),
            signing: SigningStore(table.clone()),
            suppressions: SuppressionStore(table.clone()),
            tenants: TenantStore(table.clone()),
            throttles: ThrottleStore(table.clone()),
            timeline: TimelineStore(table),
        }
    }
}
