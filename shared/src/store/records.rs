//! Events and messages in the table.

use std::time::Duration;

use aws_sdk_dynamodb::{
    operation::update_item::builders::UpdateItemFluentBuilder, types::AttributeValue::S,
};
use futures_util::FutureExt;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::{
    Feed, Item, Key, Kind, List, Listing, Place, Race, Result, Row, StoreError, Stored, Table,
    failed_to,
};
use crate::{
    clock::Time,
    event::{Blob, Head, Phase, Record},
    id::MessageId,
    message::{Message, State, Status},
    trail::Happening,
};

impl Head {
    /// Where the event's ledger is.
    pub fn key(&self) -> Key {
        let identity = self.identity();
        Kind::Event.key(identity.partition, identity.digest.hex(16))
    }
}

impl Record {
    pub fn created(&self) -> Time {
        let message = self.message.as_ref().map(|message| message.created);
        self.ledger.as_ref().map(|ledger| ledger.received).or(message).unwrap_or_default()
    }

    /// When the event is too old to be repeated and the message here has been finished for long
    /// enough. `None` while that message is unfinished.
    pub fn needed_until(&self, retention: Duration) -> Option<Time> {
        if let Some(until) = self.ledger.as_ref().and_then(|ledger| ledger.purged) {
            return Some(until);
        }
        let ended = self.message.as_ref().map_or(Some(self.created()), |m| m.ended_at())?;
        let stamped = self.event.time.filter(|_| self.ledger.is_some());
        let in_inbox =
            self.message.as_ref().and_then(|message| Some(message.inbox.as_ref()?.kept.0));
        Some(ended.max(stamped.unwrap_or_default()) + retention.max(in_inbox.unwrap_or_default()))
    }

    /// Leaves only what catches a repeat, for as long as the whole record would have.
    pub fn purge(&mut self, retention: Duration) {
        let purged = self.needed_until(retention);
        if let Some(ledger) = &mut self.ledger {
            ledger.data = Blob::Inline(RawValue::NULL.to_owned());
            (ledger.attributes, ledger.about, ledger.purged) = (None, None, purged);
        }
        self.message = None;
    }

    fn state(&self) -> Option<(List<'_>, Time)> {
        if let Some(message) = &self.message {
            return match *message.state() {
                State::Pending { due } | State::Sending { due: Some(due), .. } => {
                    Some((List::Due, due))
                }
                State::Sending { due: None, .. } | State::Ended(Status::Sent) => None,
                State::Ended(status) => Some((List::Ended(status), message.changed_at())),
            };
        }
        match &self.ledger.as_ref()?.phase {
            Phase::Whole => None,
            Phase::FanningOut(fan_out) => Some((List::Due, fan_out.due)),
            Phase::Review(at) => Some((List::Review, *at)),
        }
    }
}

impl Item for Record {
    fn key(&self) -> Key {
        match (&self.ledger, &self.message) {
            (None, Some(message)) => Kind::of_message(message.intent.id),
            _ => self.event.key(),
        }
    }

    fn expires(&self, retention: Duration) -> Option<Time> {
        self.needed_until(retention).filter(|_| self.is_whole())
    }

    fn listings(&self) -> Vec<Listing> {
        let (key, tenant) = (self.key(), Some(self.event.tenant.as_str()));
        let place = Place::new(self.created(), tenant, &key);
        let kin = self.event.correlation.as_deref().or(self.cause());
        let mut listings = on_timeline(List::Records, &place, kin);
        let recipient = self.message.as_ref().map(|message| (message.recipient(), message.shelf()));
        let about = self.ledger.as_ref().and_then(|ledger| ledger.about.as_deref());
        let by_recipient = match &recipient {
            Some((recipient, _)) if recipient.is_empty() => None,
            Some((recipient, Some(shelf))) => Some(List::Inbox(recipient, *shelf)),
            Some((recipient, None)) => Some(List::To(recipient)),
            None => about.map(List::About),
        };
        listings.extend(by_recipient.into_iter().flat_map(|list| list.listings(&place)));
        if let Some((list, at)) = self.state() {
            listings.extend(list.listings(&Place::new(at, tenant, &key)));
        }
        listings
    }

    fn trail(&self) -> Vec<Happening<'_>> {
        Record::trail(self)
    }
}

pub(super) fn on_timeline(list: List, place: &Place, correlation: Option<&str>) -> Vec<Listing> {
    let mut listings = list.listings(place);
    listings.extend(correlation.into_iter().flat_map(|id| List::Correlated(id).listings(place)));
    listings
}

/// Puts a later moment in a record's life on the timeline, where the record itself stands only for
/// the moment it was made.
#[derive(Serialize, Deserialize)]
struct Mark {
    target: Key,
    at: Time,
    tenant: Option<String>,
    correlation: Option<String>,
}

impl Item for Mark {
    fn key(&self) -> Key {
        Kind::Mark.beside(&self.target, Place::at(self.at))
    }

    fn expires(&self, retention: Duration) -> Option<Time> {
        Some(self.at + retention)
    }

    fn listings(&self) -> Vec<Listing> {
        let place = Place::new(self.at, self.tenant.as_deref(), &self.target);
        on_timeline(List::Marks, &place, self.correlation.as_deref())
    }
}

impl Table {
    /// Goes before the write it describes: a mark with nothing behind it is harmless.
    pub(super) async fn mark_new_moments<T: Item>(&self, item: &Stored<T>) -> Result<()> {
        let trail = item.trail();
        for pair in trail.windows(2).skip(item.known.saturating_sub(1)) {
            let Happening { at, event, .. } = pair[1];
            if at != pair[0].at {
                let tenant = pair[1].tenant().map(str::to_owned);
                let correlation = event.and_then(|event| event.correlation.clone());
                self.put(&Mark { target: item.key(), at, tenant, correlation }).await?;
            }
        }
        Ok(())
    }

    /// `None` also if all that is left there is a purged event's ledger.
    pub async fn message_at(&self, key: &Key) -> Result<Option<Stored<Record>>> {
        Ok(self.get::<Record>(key).await?.filter(|record| record.message.is_some()))
    }

    /// The record that holds a message: its own, or its event's.
    pub async fn find_message(&self, id: MessageId) -> Result<Option<Stored<Record>>> {
        if let Some(record) = self.get(&Kind::of_message(id)).await? {
            return Ok(Some(record));
        }
        let holds_it = |it: &Stored<Record>| it.message.as_ref().is_some_and(|m| m.intent.id == id);
        Ok(self.ledgers_behind(id).await?.into_iter().find(holds_it))
    }

    /// The ledger of a message's event and, very rarely, others.
    pub async fn ledgers_behind(&self, id: MessageId) -> Result<Vec<Stored<Record>>> {
        let rows =
            self.all(Feed::under(Kind::Event.key(id.partition(), id.event_prefix()))).await?;
        rows.iter().map(|row| row.decode()).collect()
    }

    /// Like [`Table::update`], but a message that is purged meanwhile stays so.
    pub async fn update_message(
        &self,
        record: &mut Stored<Record>,
        mut change: impl FnMut(&mut Message) -> bool,
    ) -> Result<()> {
        for _ in 0..10 {
            if !change(record.message_mut()) {
                return Ok(());
            }
            match self.save(record).await? {
                Race::Lost(Some(current)) if current.message.is_some() => *record = *current,
                _ => return Ok(()),
            }
        }
        Err(StoreError::Busy("update a message"))
    }

    /// Enters an attempt in the due index, when the queue message that stood in for that is about
    /// to go. The token stays as it is, so the worker making the attempt is not disturbed.
    pub async fn watch_if_unchanged(&self, record: &Stored<Record>) -> Result<()> {
        let state = record.message.as_ref().map(|message| message.state());
        let (Some(&State::Sending { lease, due: None }), Some(token)) = (state, &record.token)
        else {
            return Ok(());
        };
        let key = record.key();
        let listing =
            List::Due.listings(&Place::new(lease, Some(&record.event.tenant), &key)).remove(0);
        let request = (self.client.update_item())
            .update_expression("SET s = :partition, u = :position")
            .expression_attribute_values(":partition", S(listing.partition))
            .expression_attribute_values(":position", S(listing.position));
        self.update_if_unchanged(request, &key, token).await
    }

    /// Takes a record out of the state index, so that nothing calls a worker to it.
    pub async fn set_aside_if_unchanged(&self, row: &Row) -> Result<()> {
        let request = self.client.update_item().update_expression("REMOVE s, u");
        self.update_if_unchanged(request, &row.key, &row.token).await
    }

    async fn update_if_unchanged(
        &self,
        request: UpdateItemFluentBuilder,
        key: &Key,
        token: &str,
    ) -> Result<()> {
        let request = (request.table_name(&self.name).set_key(Some(key.attributes())))
            .condition_expression("w = :token")
            .expression_attribute_values(":token", S(token.to_owned()));
        match request.send().boxed().await {
            Err(error)
                if !error
                    .as_service_error()
                    .is_some_and(|e| e.is_conditional_check_failed_exception()) =>
            {
                Err(failed_to("reschedule a record")(error))
            }
            _ => Ok(()),
        }
    }
}

impl Row {
    /// `None` for the other kinds of item that share lists with records.
    pub fn record(&self) -> Result<Option<Stored<Record>>> {
        matches!(Kind::of(&self.key), Some(Kind::Event | Kind::Message))
            .then(|| self.decode())
            .transpose()
    }

    /// Whether the scheduler would call a worker to it. Known even if the row cannot be decoded.
    pub fn is_due(&self, now: Time) -> bool {
        self.state.as_ref().is_some_and(|(partition, position)| {
            (List::Due.holds(partition) || List::Review.holds(partition))
                && Place::time_in(position) <= now
        })
    }
}
