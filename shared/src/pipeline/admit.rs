//! Takes an event in. The conditional write of its ledger is the claim: whoever wins it fixes the
//! event's one set of messages, and everyone else has a repeat or a conflict.

use futures_util::future::OptionFuture;

use super::{Examined, Pipeline, Shift, attempt::Caller, tolerate};
use crate::{
    channel::Channel,
    clock::Time,
    dead_letter::Refusal,
    event::{Event, FanOut, Head, Ledger, Phase, Record},
    json::Json,
    message::Message,
    route::Task,
    store::{Chunks, Race, Result, StoreError, Stored},
};

pub enum Admission {
    New(Receipt),
    Repeat(Receipt),
    Ignored,
    Refused(Refusal),
}

/// The same for an event and all its repeats.
pub struct Receipt {
    pub event: Head,
    pub received: Time,
    pub messages: usize,
}

impl Receipt {
    fn of(event: &Head, ledger: &Ledger) -> Self {
        Receipt { event: event.clone(), received: ledger.received, messages: ledger.messages }
    }
}

impl Pipeline {
    /// Makes the event durable. With a `shift`, also makes the first attempts; the caller must then
    /// hold a queue message that comes back if this does not return.
    pub(super) async fn admit(
        &self,
        mut examined: Examined,
        shift: Option<&Shift<'_>>,
    ) -> Result<Admission> {
        let (head, first) = (examined.head(), examined.plan.intents().next());
        let warm = shift.zip(first).map(|(shift, first)| shift.warm(head, first));
        let tenant = tokio::join!(self.tenant(&head.tenant), OptionFuture::from(warm)).0?;
        if let Err(refusal) = examined.fit_to(&tenant, self) {
            return Ok(Admission::Refused(refusal));
        }
        let (mut record, chunks) = self.draft(&examined, shift);
        let receipt = Receipt::of(&record.event, ledger(&record)?);
        let Examined { current, plan, .. } = examined;
        // Its messages record the version that it came in.
        let event = Event { head: record.event.clone(), ..current };

        if !chunks.is_empty() {
            // A repeat would pay for the chunks again, and a conflict would strand them.
            if let Some(existing) = self.table.get(&event.head.key()).await? {
                return self.compare(&record, &existing, shift).await;
            }
            self.table.put_chunks(chunks).await?;
        }
        let is_on_rosters = record.message.as_ref().map(|message| message.intent.is_on_rosters());
        let claim_is_attempt = is_on_rosters == Some(false);
        let race = match shift {
            Some(shift) if claim_is_attempt => {
                shift.attempt(&mut record, &event, Caller::Queue).await?
            }
            _ => self.table.save(&mut record).await?,
        };
        match race {
            Race::Won => {}
            Race::Lost(Some(existing)) => return self.compare(&record, &existing, shift).await,
            Race::Lost(None) => return Err(StoreError::Busy("claim an event")),
        }

        if is_on_rosters == Some(true) {
            self.queue_up(&mut record, &event, shift).await?;
        } else if record.fan_out().is_some() {
            self.head_start(&record, &plan.tasks, &event, shift.is_some()).await?;
            if let Some(shift) = shift {
                shift.fan_out(record, &plan.tasks, &event).await?;
            }
        }
        Ok(Admission::New(receipt))
    }

    fn draft(&self, examined: &Examined, shift: Option<&Shift>) -> (Stored<Record>, Chunks) {
        let Examined { event, plan, version_assumed, .. } = examined;
        let now = self.now();
        let mut chunks = Chunks::new(event.head.key());
        let about = plan.tasks.iter().find_map(|task| match task {
            Task::Remember(recipient) => recipient.id.clone(),
            _ => None,
        });
        let groups = plan.tasks.iter().filter(|task| matches!(task, Task::Group(..))).count();
        let mut people = plan
            .intents()
            .map(|intent| intent.to.identity(Channel::Inbox))
            .chain(about.clone().map(Some));
        let shared =
            groups > 0 || people.next().is_some_and(|first| people.any(|other| other != first));
        drop(people);
        let mut ledger = Ledger {
            received: now,
            fingerprint: examined.fingerprint(),
            data: chunks.add(event.data.to_string()),
            attributes: (!event.attributes.is_empty())
                .then(|| chunks.add(Json::from(event.attributes.clone()).to_string())),
            messages: plan.intents().count(),
            groups,
            group_messages: 0,
            shared,
            about,
            cause: event.cause().map(str::to_owned),
            purged: None,
            notes: plan.notes.clone(),
            version_assumed: *version_assumed,
            phase: Phase::Whole,
        };
        let mut message = None;
        if matches!(plan.tasks[..], [] | [Task::Message(_)]) && chunks.is_empty() {
            message = plan.intents().next().map(|intent| Message::new(intent.clone(), now));
        } else {
            ledger.phase = Phase::FanningOut(FanOut {
                plan: chunks.add(serde_json::to_string(&plan.tasks).expect("plain data")),
                done: 0,
                cursor: None,
                recorded: 0,
                due: shift.map_or(now, Shift::lease),
                leased: shift.is_some(),
                stalls: 0,
            });
        }
        (Stored::new(Record { event: event.head.clone(), ledger: Some(ledger), message }), chunks)
    }

    async fn compare(
        &self,
        ours: &Record,
        theirs: &Stored<Record>,
        shift: Option<&Shift<'_>>,
    ) -> Result<Admission> {
        if let Some(conflict) = theirs.conflict_with(&ledger(ours)?.fingerprint) {
            return Ok(Admission::Refused(conflict));
        }
        if shift.is_some() {
            // This may be the very queue message that an unfinished attempt is relying on.
            self.table.watch_if_unchanged(theirs).await?;
        }
        tolerate("count a repeat", self.table.count_repeat(&theirs.event).await);
        Ok(Admission::Repeat(Receipt::of(&theirs.event, ledger(theirs)?)))
    }

    pub async fn event_as_it_came(&self, record: &Record) -> Result<Event> {
        let (key, ledger) = (record.event.key(), ledger(record)?);
        let attributes = match &ledger.attributes {
            Some(blob) => self.table.blob(&key, blob, Json::parse).await?,
            None => Json::Null,
        };
        Ok(Event {
            head: record.event.clone(),
            attributes: attributes.fields().cloned().unwrap_or_default(),
            data: self.table.blob(&key, &ledger.data, Json::parse).await?,
        })
    }

    /// The event that `record` belongs to, with its payload in the newest version it can be brought to.
    pub(super) async fn event_of(&self, record: &Record) -> Result<std::sync::Arc<Event>> {
        let key = record.event.key();
        let load = async {
            let fetched;
            let owner = if record.ledger.is_some() {
                record
            } else {
                fetched = self.table.require::<Record>(&key).await?;
                &fetched
            };
            let event = self.event_as_it_came(owner).await?;
            // If an upcast added since cannot take it, its templates will say what is missing.
            let current =
                self.catalog.type_of(&event.head).and_then(|kind| kind.upcast(event.clone()).ok());
            Ok(Event { data: current.map_or(event.data, |current| current.data), ..event })
        };
        match record.message.as_ref().and(record.ledger.as_ref()) {
            // No other message will ask for it.
            Some(_) => load.await.map(Into::into),
            None => self.events.get(&key.sk, self.now(), load).await,
        }
    }
}

fn ledger(record: &Record) -> Result<&Ledger> {
    record.ledger.as_ref().ok_or_else(|| StoreError::Missing(record.event.key()))
}
