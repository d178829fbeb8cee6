//! Decides which events go into a digest, and in which order. Nothing here writes.

use std::{collections::HashMap, sync::Arc};

use futures_util::future::try_join_all;
use jiff::tz::TimeZone;
use tocsin_domain::{event::Event, message::Message, record::Record};
use tocsin_store::{RecordStore, Result, RosterEntry, RosterStore, Stored};

use super::MAX_ENTRIES;
use crate::{
    Resources,
    checks::{
        Blocked, Candidate, Check,
        audience::{IsInAudience, NotRead},
        cancellation::NotCancelled,
        follows::IsStillNeeded,
        timing::NotExpired,
    },
    resources::Payloads,
};

/// What is left over goes into the next digest.
const MAX_EVENTS: usize = 500;
const MAX_BYTES: usize = 4 << 20;

/// A message that a digest can take in.
pub(super) struct Member {
    pub entry: RosterEntry,
    pub record: Stored<Record>,
    pub event: Event,
    /// Whether its event is listed before the carrier's own.
    pub is_earlier: bool,
}

pub(super) struct MemberSelector {
    store: RosterStore,
    records: RecordStore,
    payloads: Arc<Payloads>,
    /// The checks that are about one event. The carrier has passed those about the person for all.
    checks: [Box<dyn Check>; 5],
}

impl MemberSelector {
    pub fn new(resources: &Resources) -> Self {
        MemberSelector {
            store: resources.store.rosters.clone(),
            records: resources.store.records.clone(),
            payloads: resources.payloads.clone(),
            checks: [
                Box::new(NotCancelled::new(resources)),
                Box::new(IsStillNeeded::new(resources)),
                Box::new(NotExpired),
                Box::new(IsInAudience::new(resources)),
                Box::new(NotRead::new(resources)),
            ],
        }
    }

    /// Oldest first, but ordered events by their sequence. Any that is left out stays on the roster, and
    /// meets the same checks at its own time.
    pub async fn members(
        &self,
        carrier: &Candidate<'_>,
        ours: &RosterEntry,
    ) -> Result<Vec<Member>> {
        let carried = carrier.message().carried.as_ref();
        let room = MAX_EVENTS.saturating_sub(1 + carried.map_or(0, |it| it.events.len()));
        let mut bytes = carried.map_or(size(carrier.message()), |carried| carried.bytes);
        let mut entries = self.store.entries(&ours.roster, 100).take(MAX_ENTRIES).await?;
        entries.retain(|entry| entry.record != ours.record);

        let mut members = Vec::new();
        'entries: for entries in entries.chunks(25) {
            let mut records =
                self.records.get_many(entries.iter().map(|it| it.record.clone()).collect()).await?;
            let each: Vec<_> = entries
                .iter()
                .map(|entry| self.admit(carrier, entry, records.remove(&entry.record)))
                .collect();
            for member in try_join_all(each).await?.into_iter().flatten() {
                bytes += size(member.record.message());
                if members.len() == room || bytes > MAX_BYTES {
                    break 'entries;
                }
                members.push(member);
            }
        }
        Ok(in_order(members, carrier.record))
    }

    async fn admit(
        &self,
        carrier: &Candidate<'_>,
        entry: &RosterEntry,
        record: Option<Stored<Record>>,
    ) -> Result<Option<Member>> {
        let category = &carrier.message().spec.options.category;
        let is_free = |message: &Message| {
            message.is_gathering()
                && !message.carries_others()
                && message.spec.options.category == *category
        };
        let Some(mut record) = record.filter(|it| it.message.as_ref().is_some_and(is_free)) else {
            return Ok(None);
        };
        let message = record.message();
        let window = match &message.spec.options.local {
            Some(timing) => timing.in_zone(&carrier.person().zone().unwrap_or(TimeZone::UTC)),
            None => message.window(),
        };
        // Instances' clocks differ, so only a delay is held to the second.
        if window.opens > carrier.now().max(message.created) {
            return Ok(None);
        }
        let event = Event::clone(&*self.payloads.upcast(&record).await?);
        let mut candidate = carrier.other(&mut record, &event);
        candidate.person = carrier.person.clone();
        candidate.turn = Some(window.closes);
        for check in &self.checks {
            match check.run(&mut candidate).await {
                Ok(()) => {}
                Err(Blocked::Broken(error)) => return Err(error),
                Err(_) => return Ok(None),
            }
        }
        Ok(Some(Member { entry: entry.clone(), record, event, is_earlier: false }))
    }
}

pub(super) fn size(message: &Message) -> usize {
    message.spec.options.digest.as_ref().map_or(0, |digest| digest.bytes)
}

/// Events with one order key stand together, where the first of them arrived.
fn in_order(mut members: Vec<Member>, carrier: &Record) -> Vec<Member> {
    let arrival =
        |record: &Record| (record.message().spec.options.nominal_start(), record.event.time);
    let mut firsts = HashMap::new();
    for record in members.iter().map(|member| &*member.record).chain([carrier]) {
        if let Some(order) = &record.message().spec.order {
            let first = firsts.entry(order.lane.clone()).or_insert(arrival(record));
            *first = arrival(record).min(*first);
        }
    }
    let place = |record: &Record| match &record.message().spec.order {
        Some(order) => (firsts[&order.lane], Some(order.sequence.clone())),
        None => (arrival(record), None),
    };
    members.sort_by_cached_key(|member| place(&member.record));
    members.iter_mut().for_each(|it| it.is_earlier = place(&it.record) < place(carrier));
    members
}

/// Those of `members` that the digest `renders` with. One that breaks the template is left out, and
/// later fails alone. What does not fit the channel is left for the next part.
pub(super) fn fitting(
    mut members: Vec<Member>,
    renders: impl Fn(&[Member]) -> bool,
) -> Vec<Member> {
    if renders(&members) {
        return members;
    }
    members.retain(|member| renders(std::slice::from_ref(member)));
    let lengths: Vec<_> = (1..=members.len()).collect();
    members.truncate(lengths.partition_point(|length| renders(&members[..*length])));
    members
}
