//! Gathers all that is known about an id, whatever it is the id of. Every read is bounded, so the
//! cost does not grow with the table.

use futures_util::future::try_join_all;
use indexmap::{IndexMap, IndexSet};

use super::Pipeline;
use crate::{
    dead_letter::{DeadLetter, Status},
    event::{Head, Record},
    filter::{LetterFilter, MessageFilter, sees},
    id::{DeadLetterId, MessageId, Partition},
    preferences::{Preferences, Suppression},
    recipient::{Address, Audience, Recipient},
    store::{Hit, Item, Key, Kind, List, Repeats, Result, Row, Stored, Walk},
    text::mentions,
};

/// The most events in one answer, messages of one event, and messages to one recipient.
const MAX_EVENTS: usize = 20;
const MAX_MESSAGES: usize = 20;
const MAX_TO_RECIPIENT: usize = 10;

/// How many entries of a correlation's list are looked through for its events.
const MAX_CORRELATED: usize = 500;

/// How many of the newest open dead letters are searched for an id that no event has.
const MAX_SEARCHED: usize = 500;

pub struct Question {
    pub id: String,
    pub tenant: Option<String>,
    /// Narrows each event's messages to one person's.
    pub recipient: Option<String>,
    /// Whether the bodies of sensitive dead letters may be searched.
    pub sees_sensitive: bool,
}

#[derive(Default)]
pub struct Findings {
    /// Oldest first.
    pub events: Vec<FoundEvent>,
    /// Whether there are more events than these.
    pub is_cut_short: bool,
    pub person: Option<Person>,
    /// Those that have the id, and then the open ones that mention it.
    pub letters: Vec<DeadLetter>,
    pub mentions: Vec<DeadLetter>,
}

pub struct FoundEvent {
    pub record: Record,
    pub repeats: Option<Repeats>,
    pub messages: Vec<Record>,
}

/// The recipient who goes by the id.
pub struct Person {
    pub tenant: String,
    pub stored: Option<Recipient>,
    pub preferences: Preferences,
    pub suppressions: Vec<Suppression>,
}

type Ledgers = IndexMap<Key, Record>;

impl Question {
    fn sees(&self, tenant: Option<&str>) -> bool {
        sees(self.tenant.as_deref(), tenant)
    }
}

impl Pipeline {
    pub async fn why(&self, question: &Question) -> Result<Findings> {
        let (id, tenant) = (&question.id, question.tenant.as_deref());
        let to_them = MessageFilter {
            tenant: question.tenant.clone(),
            recipient: Some(id.clone()),
            ..MessageFilter::default()
        };
        let (own, correlated, sent, message, letters) = tokio::try_join!(
            self.ledgers(id, tenant),
            self.correlated(id, question),
            self.messages(&to_them, None, MAX_TO_RECIPIENT),
            self.message_named(question),
            self.letters_named(question),
        )?;
        let sent_to_them: Vec<_> = sent.items.into_iter().map(Stored::into_value).collect();
        let person = self.person(question, &sent_to_them).await?;

        let replayed = letters.iter().filter(|letter| letter.status() == Status::Replayed);
        // Events with the id that was asked about have been read already.
        let replayed = replayed.filter_map(|it| it.event.as_ref()).filter(|event| event.id != *id);
        let replayed = self.records(replayed.map(Head::key)).await?;
        let named = own.into_iter().chain(correlated).chain(replayed);
        let mut ledgers: Ledgers = named.map(|record| (record.key(), record)).collect();
        self.follow_chains(&mut ledgers, question).await?;
        let is_cut_short = ledgers.len() > MAX_EVENTS || sent.next.is_some();
        let whole = ledgers.into_values().take(MAX_EVENTS);
        let mut events =
            try_join_all(whole.map(|ledger| self.with_messages(ledger, question))).await?;
        let mentions = match events.is_empty() && message.is_none() && letters.is_empty() {
            true => self.letters_mentioning(question, person.as_ref()).await?,
            false => Vec::new(),
        };

        // Of these events, only the messages that were asked about.
        let mut partial = IndexMap::<Key, Vec<Record>>::new();
        let narrowed =
            MessageFilter { recipient: question.recipient.clone(), ..MessageFilter::default() };
        for record in message.into_iter().chain(sent_to_them).filter(|it| narrowed.matches(it)) {
            partial.entry(record.event.key()).or_default().push(record);
        }
        partial.retain(|key, _| events.iter().all(|found| found.record.key() != *key));
        let rows = self.table.rows(partial.keys().cloned().collect::<Vec<_>>()).await?;
        for (key, messages) in partial {
            if let Some(row) = rows.get(&key) {
                events.push(self.found(row.decode::<Record>()?.into_value(), messages).await?);
            }
        }
        events.sort_by_key(|found| found.record.created());
        Ok(Findings { events, is_cut_short, person, letters, mentions })
    }

    /// The ledgers of events that name `id` as their correlation or, if they name none, their cause.
    async fn correlated(&self, id: &str, question: &Question) -> Result<Vec<Record>> {
        let walk = Walk::forwards([List::Correlated(id).feed(question.tenant.as_deref())]);
        let hits = self.table.read(walk, None, MAX_CORRELATED).take(MAX_CORRELATED).await?;
        let keys = hits.into_iter().map(|hit| hit.key);
        let keys = keys.filter(|key| Kind::of(key) == Some(Kind::Event));
        let mut records = self.records(keys).await?;
        records.retain(|record| question.sees(Some(&record.event.tenant)));
        Ok(records)
    }

    /// Those that exist of the first 100, oldest first.
    async fn records(&self, keys: impl Iterator<Item = Key>) -> Result<Vec<Record>> {
        let keys: Vec<_> = keys.collect::<IndexSet<_>>().into_iter().take(100).collect();
        let mut records = Vec::new();
        for row in self.table.rows(keys).await?.values() {
            records.push(row.decode::<Record>()?.into_value());
        }
        records.sort_by_key(Record::created);
        Ok(records)
    }

    /// Adds what caused each event, and what each caused, within its tenant.
    async fn follow_chains(&self, ledgers: &mut Ledgers, question: &Question) -> Result<()> {
        let mut lists = IndexMap::<String, Vec<Record>>::new();
        for index in 0..MAX_EVENTS {
            let Some((_, record)) = ledgers.get_index(index) else { break };
            let (event, cause) = (record.event.clone(), record.cause().map(str::to_owned));
            let mut kin = match cause {
                Some(cause) => self.ledgers(&cause, Some(&event.tenant)).await?,
                None => Vec::new(),
            };
            for name in [Some(&event.id), event.correlation.as_ref()].into_iter().flatten() {
                if !lists.contains_key(name) {
                    lists.insert(name.clone(), self.correlated(name, question).await?);
                }
                kin.extend(lists[name].iter().filter(|other| other.was_caused_by(&event)).cloned());
            }
            ledgers.extend(kin.into_iter().map(|record| (record.key(), record)));
        }
        Ok(())
    }

    async fn with_messages(&self, ledger: Record, question: &Question) -> Result<FoundEvent> {
        let filter = MessageFilter {
            tenant: Some(ledger.event.tenant.clone()),
            event_id: Some(ledger.event.id.clone()),
            recipient: question.recipient.clone(),
            ..MessageFilter::default()
        };
        let mut messages = match &ledger.message {
            Some(_) => vec![ledger.clone()],
            None => self.messages(&filter, None, MAX_MESSAGES).await?.map(Stored::into_value).items,
        };
        messages.retain(|it| it.event.source == ledger.event.source && filter.matches(it));
        self.found(ledger, messages).await
    }

    async fn found(&self, record: Record, messages: Vec<Record>) -> Result<FoundEvent> {
        Ok(FoundEvent { repeats: self.table.repeats(&record.event).await?, record, messages })
    }

    async fn message_named(&self, question: &Question) -> Result<Option<Record>> {
        let Ok(id) = question.id.parse() else { return Ok(None) };
        let record = self.table.find_message(MessageId(id)).await?.map(Stored::into_value);
        Ok(record.filter(|record| question.sees(Some(&record.event.tenant))))
    }

    /// The one with this id, and those of events with it.
    async fn letters_named(&self, question: &Question) -> Result<Vec<DeadLetter>> {
        let walk = Walk::forwards([Kind::DeadLetter.feed(Partition::of(&question.id))]);
        let named = |_: &Hit, row: &Row| {
            let letter = Some(row.decode::<DeadLetter>()?).filter(|it| question.sees(it.tenant()));
            Ok(letter.filter(|it| it.event.as_ref().is_some_and(|event| event.id == question.id)))
        };
        let mut letters = self.table.page(walk, None, MAX_EVENTS, named).await?.items;
        if let Ok(id) = question.id.parse() {
            letters.extend(self.table.get(&DeadLetterId(id).key()).await?);
        }
        letters.retain(|letter| question.sees(letter.tenant()));
        letters.sort_by_key(|letter| letter.at);
        Ok(letters.into_iter().map(Stored::into_value).collect())
    }

    async fn letters_mentioning(
        &self,
        question: &Question,
        person: Option<&Person>,
    ) -> Result<Vec<DeadLetter>> {
        let stored = person.and_then(|person| person.stored.as_ref());
        let addresses = stored.into_iter().flat_map(|stored| [&stored.email, &stored.phone]);
        let words: Vec<_> = addresses.flatten().chain([&question.id]).collect();
        let is_about = |letter: &DeadLetter| {
            (question.sees_sensitive || !self.is_sensitive(letter))
                && words.iter().any(|word| mentions(letter.text_at_hand(), word))
        };
        let open = LetterFilter { tenant: question.tenant.clone(), ..LetterFilter::default() };
        let letters = self.dead_letters(&open, None, MAX_SEARCHED).await?.map(Stored::into_value);
        Ok(letters.items.into_iter().filter(is_about).take(MAX_EVENTS).collect())
    }

    /// In the tenant that was asked about, or else the one that last wrote to them.
    async fn person(&self, question: &Question, messages: &[Record]) -> Result<Option<Person>> {
        let tenant = question.tenant.as_ref().or(messages.first().map(|it| &it.event.tenant));
        let tenant = tenant.map_or(crate::event::DEFAULT_TENANT, String::as_str);
        let (stored, choices) = tokio::try_join!(
            self.table.recipient(tenant, &question.id),
            self.table.choices(tenant, &question.id),
        )?;
        let stored = stored.map(|stored| stored.into_value().recipient);
        let inline = messages.iter().find_map(|record| match &record.message().intent.to {
            Audience::Inline(recipient) if record.event.tenant == tenant => Some(&**recipient),
            _ => None,
        });
        let known = stored
            .as_ref()
            .or(inline)
            .into_iter()
            .flat_map(|it| [&it.email, &it.webhook_url, &it.push_endpoint]);
        let mut suppressions = Vec::new();
        for written in known.flatten().chain([&question.id]).collect::<IndexSet<_>>() {
            if let Ok(address) = Address::any(written) {
                let entry = self.table.suppression(tenant, &address.fingerprint()).await?;
                suppressions.extend(entry.map(Stored::into_value));
            }
        }
        let is_known = stored.is_some() || !choices.is_new() || !messages.is_empty();
        let preferences = choices.into_value().preferences;
        Ok(is_known.then(|| Person {
            tenant: tenant.to_owned(),
            stored,
            preferences,
            suppressions,
        }))
    }
}
