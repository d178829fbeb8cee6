//! Identifiers that are derived, never drawn, so that doing the same work twice names the same thing.
//!
//! Everything about one event id lives in one table [`Partition`]. A [`MessageId`] or
//! [`DeadLetterId`] begins with that partition, so it can be looked up without an index.

use std::fmt;

use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};
use uuid::Uuid;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Digest(pub [u8; 32]);

impl Digest {
    /// Each part is prefixed with its length, so `["ab", "c"]` and `["a", "bc"]` differ.
    pub fn of(parts: &[&str]) -> Self {
        let mut hash = Sha256::new();
        for part in parts {
            hash.update((part.len() as u64).to_be_bytes());
            hash.update(part);
        }
        Digest(hash.finalize().into())
    }

    /// The first `bytes` bytes, in hexadecimal.
    pub fn hex(&self, bytes: usize) -> String {
        hex(&self.0[..bytes])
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

pub(crate) fn hex(bytes: &[u8]) -> String {
    let digit = |nibble: u8| char::from(b"0123456789abcdef"[usize::from(nibble)]);
    let mut text = String::with_capacity(bytes.len() * 2);
    text.extend(bytes.iter().flat_map(|byte| [digit(byte >> 4), digit(byte & 15)]));
    text
}

/// Where the records of an event id live. Different ids may share one; that merges nothing.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Partition([u8; 6]);

impl Partition {
    pub fn of(event_id: &str) -> Self {
        Partition(Digest::of(&[event_id]).first())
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
        f.write_str(&hex(&self.0))
    }
}

/// An event's identity: tenant, source and id.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Identity {
    pub partition: Partition,
    pub digest: Digest,
}

impl Identity {
    pub fn new(tenant: &str, source: &str, id: &str) -> Self {
        Identity { partition: Partition::of(id), digest: Digest::of(&[tenant, source, id]) }
    }
}

/// One event and rule, to one recipient, on one channel.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct MessageId(pub Uuid);

impl MessageId {
    /// Bytes of the UUID that repeat the start of the event's digest; no version bits fall here.
    const EVENT_BYTES: std::ops::Range<usize> = 9..11;

    pub fn new(event: &Identity, rule: &str, recipient: &str, channel: &str) -> Self {
        let mut bytes = Digest::of(&[&event.digest.hex(32), rule, recipient, channel]).first();
        bytes[Self::EVENT_BYTES].copy_from_slice(&event.digest.0[..2]);
        MessageId(event.partition.uuid(bytes))
    }

    pub fn partition(self) -> Partition {
        Partition::within(self.0)
    }

    /// How the event's digest begins: enough to pick it out among tenants that use the same id.
    pub fn event_prefix(self) -> String {
        hex(&self.0.as_bytes()[Self::EVENT_BYTES])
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
        DeadLetterId(partition.uuid(Digest::of(&[delivery, body]).first()))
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
        assert!(event.digest.hex(16).starts_with(&id.event_prefix()));
        assert_eq!(id.0.get_version_num(), 8);
    }
}
