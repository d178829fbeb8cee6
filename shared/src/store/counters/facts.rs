//! What there is to count, and the slips that carry it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Counter;
use crate::{
    channel::Channel,
    clock::Time,
    id::Digest,
    message::{Reason, Status, Step},
    store::{Feed, Item, Key, Place, Result, Table},
    trail::{Happening, What},
};

const SHARDS: u8 = 4;

/// The most facts on one slip. With the longest names, that many groups still fit in an item.
const MAX_IDS: usize = 4000;
const MAX_GROUPS: usize = 200;

/// What a group of facts have in common.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Label {
    pub minute: Time,
    pub tenant: String,
    pub source: String,
    pub kind: String,
    pub channel: Option<Channel>,
    pub counter: Counter,
    pub change: i8,
}

impl Label {
    /// For what belongs to no event type.
    fn apart(at: Time, tenant: &str, counter: Counter, change: i8) -> Label {
        let (tenant, source, kind) = (tenant.to_owned(), String::new(), String::new());
        Label { minute: minute_of(at), tenant, source, kind, channel: None, counter, change }
    }
}

/// Fact ids, by label.
#[derive(Default)]
pub struct Facts(pub(super) BTreeMap<Label, Vec<u64>>);

fn minute_of(time: Time) -> Time {
    Time(time.0 - time.0.rem_euclid(60_000))
}

impl Facts {
    pub fn add(&mut self, happening: &Happening) {
        let ended = |status| match status {
            Status::Sent => Some(Counter::Sent),
            Status::Failed => Some(Counter::Failed),
            Status::Skipped => Some(Counter::Skipped),
            Status::Cancelled => Some(Counter::Cancelled),
            Status::Pending | Status::Sending => None,
        };
        let (message, counter, change) = match happening.what {
            What::Received(_) => (None, Some(Counter::Events), 1),
            What::Created(message) => (Some(message), Some(Counter::Messages), 1),
            What::Step(message, _, step) => match step {
                Step::Start(_) => (Some(message), Some(Counter::Attempts), 1),
                Step::End(status, _) => (Some(message), ended(*status), 1),
                Step::Retry { from, .. } => (Some(message), ended(*from), -1),
                Step::Read => (Some(message), Some(Counter::Read), 1),
                Step::Heard { overturns: true, .. } => (Some(message), Some(Counter::Sent), -1),
                _ => return,
            },
            _ => return,
        };
        let (Some(counter), Some(event)) = (counter, happening.event) else { return };
        let label = Label {
            minute: minute_of(happening.at),
            tenant: event.tenant.clone(),
            source: event.source.clone(),
            kind: event.declared_type().to_owned(),
            channel: message.map(|message| message.intent.channel),
            counter,
            change,
        };
        let id = happening.id().number();
        let is_unreached = match happening.what {
            What::Received(ledger) => ledger.is_unreached(),
            What::Step(_, _, Step::End(_, Some(why))) => why.reason == Reason::UnknownRecipient,
            _ => false,
        };
        if is_unreached {
            self.0
                .entry(Label { counter: Counter::Unreached, ..label.clone() })
                .or_default()
                .push(!id);
        }
        self.0.entry(label).or_default().push(id);
    }

    /// `delivery` is the same for a redelivery, which also has the same time `at`.
    pub fn add_ignored(&mut self, at: Time, tenant: &str, delivery: &str) {
        let label = Label::apart(at, tenant, Counter::Ignored, 1);
        self.0.entry(label).or_default().push(Digest::of(&[tenant, delivery]).number());
    }

    pub(in crate::store) fn add_recipient(&mut self, now: Time, tenant: &str, change: i8) {
        let label = Label::apart(now, tenant, Counter::Recipients, change);
        self.0.entry(label).or_default().push(fastrand::u64(..));
    }

    pub(in crate::store) fn into_slips(self) -> Vec<Slip> {
        let slip = |groups: Groups| Slip { id: fastrand::u64(..), groups };
        self.into_runs(MAX_GROUPS).into_iter().map(slip).collect()
    }

    /// In order of label, cut so that no run has too many groups or ids.
    pub(super) fn into_runs(self, max_groups: usize) -> Vec<Groups> {
        let mut runs: Vec<Groups> = Vec::new();
        let mut size = 0;
        for (label, ids) in self.0 {
            for ids in ids.chunks(MAX_IDS) {
                if runs
                    .last()
                    .is_none_or(|run| run.len() == max_groups || size + ids.len() > MAX_IDS)
                {
                    runs.push(Vec::new());
                    size = 0;
                }
                size += ids.len();
                runs.last_mut().expect("just made sure").push((label.clone(), ids.to_vec()));
            }
        }
        runs
    }
}

pub(super) type Groups = Vec<(Label, Vec<u64>)>;

/// Facts waiting to be folded.
#[derive(Serialize, Deserialize)]
pub(in crate::store) struct Slip {
    id: u64,
    pub(super) groups: Groups,
}

impl Slip {
    /// Oldest facts first.
    pub(super) fn feed() -> Feed {
        Feed::shards("slip", SHARDS)
    }
}

impl Item for Slip {
    fn key(&self) -> Key {
        let minute =
            Place::at(self.groups.first().map(|(label, _)| label.minute).unwrap_or_default());
        Key::new(format!("slip#{}", self.id % u64::from(SHARDS)), format!("{minute}{:x}", self.id))
    }
}

impl Table {
    pub async fn report_facts(&self, facts: Facts) -> Result<()> {
        for slip in facts.into_slips() {
            self.put(&slip).await?;
        }
        Ok(())
    }
}
