//! Identifiers that are derived, never drawn, so that doing the same work twice names the same thing.
//!
//! Everything about one event id lives in one table [`Partition`]. A [`MessageId`] or
//! [`DeadLetterId`] begins with that partition, so it can be looked up without an index.

use std::fmt;

use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};
use uuid::Uuid;

/// SHA-256.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Hash(pub [u8; 32]);

impl Hash {
    /// Each part is prefixed with its length, so `["ab", "c"]` and `["a", "bc"]` differ.
    pub fn of(parts: &[&str]) -> Self {
        let mut hash = Sha256::new();
        for part in parts {
            hash.update((part.len() as u64).to_be_bytes());
            hash.update(part);
        }
        Hash(hash.finalize().into())
    }

    /// The first `bytes` bytes, in hexadecimal.
    pub fn hex(&self, bytes: usize) -> String {
        hex::encode(&self.0[..bytes])
    }

    pub fn number(&self) -> u64 {
        u64::from_be_bytes(self.first())
    }

    pub fn uuid(&self) -> Uuid {
        uuid::Builder::from_custom_bytes(self.first()).into_uuid()
    }

    fn first<const N: usize>(&self) -> [u8; N] {
        std::array::from_fn(|i| self.0[i])
    }
}

/// Where the records of an event id live. Different ids may share one; that merges nothing.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Partition([u8; 6]);

impl Partition {
    pub fn of(event_id: &str) -> Self {
        Partition(Hash::of(&[event_id]).first())
    }

    fn within(id: Uuid) -> Self {
        Partition(std::array::from_fn(|i| id.as_bytes()[i]))
    }

    fn uuid(self, mut rest: [u8; 16]) -> Uuid {
        rest[..6].copy_from_slice(&self.0);
        uuid::Builder::from_custom_bytes(rest).into_uuid()
    }
}

impl fmt::Display for Partition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

/// An event's identity: tenant, source and id.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Identity {
    pub partition: Partition,
    pub hash: Hash,
}

impl Identity {
    pub fn new(tenant: &str, source: &str, id: &str) -> Self {
        Identity { partition: Partition::of(id), hash: Hash::of(&[tenant, source, id]) }
    }
}

/// One event and rule, to one recipient, on one channel.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct MessageId(pub Uuid);

impl MessageId {
    /// Bytes of the UUID that repeat the start of the event's hash; no version bits fall here.
    const EVENT_BYTES: std::ops::Range<usize> = 9..11;

    pub fn new(event: &Identity, rule: &str, recipient: &str, channel: &str) -> Self {
        let mut bytes = Hash::of(&[&event.hash.hex(32), rule, recipient, channel]).first();
        bytes[Self::EVENT_BYTES].copy_from_slice(&event.hash.0[..2]);
        MessageId(event.partition.uuid(bytes))
    }

    pub fn partition(self) -> Partition {
        Partition::within(self.0)
    }

    /// How the event's hash begins: enough to pick it out among tenants that use the same id.
    pub fn event_prefix(self) -> String {
        hex::encode(&self.0.as_bytes()[Self::EVENT_BYTES])
    }
}

impl fmt::Display for MessageId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// One delivery of one input that could not be processed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct DeadLetterId(pub Uuid);

impl DeadLetterId {
    pub fn new(event_id: Option<&str>, delivery: &str, body: &str) -> Self {
        let partition = Partition::of(event_id.unwrap_or(delivery));
        DeadLetterId(partition.uuid(Hash::of(&[delivery, body]).first()))
    }

    pub fn partition(self) -> Partition {
        Partition::within(self.0)
    }
}

impl fmt::Display for DeadLetterId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Where an item is in the table. Only the store gives its parts a meaning.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ItemKey {
    pub pk: String,
    pub sk: String,
}

impl ItemKey {
    pub fn new(pk: impl Into<String>, sk: impl Into<String>) -> Self {
        ItemKey { pk: pk.into(), sk: sk.into() }
    }
}

impl fmt::Display for ItemKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.pk, self.sk)
    }
}

/// Bytes from the operating system, for secrets.
pub fn random_bytes<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the operating system provides randomness");
    bytes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shifting_a_character_between_parts_changes_the_identity() {
        assert!(Identity::new("ab", "c", "1") != Identity::new("a", "bc", "1"));
    }

    #[test]
    fn a_message_id_leads_to_its_event() {
        let event = Identity::new("acme", "orders", "e-1");
        let id = MessageId::new(&event, "customer", "c-7", "email");
        assert_eq!(id.partition(), event.partition);
        assert!(event.hash.hex(16).starts_with(&id.event_prefix()));
        assert_eq!(id.0.get_version_num(), 8);
    }
}
