//! Gathers all that is known about an id, whatever it is the id of. Every read is bounded, so the
//! cost does not grow with the table.

use futures_util::future::try_join_all;
use indexmap::{IndexMap, IndexSet};
use tocsin_domain::{
    address::Address,
    dead_letter::{DeadLetter, DeadLetterStatus},
    event::DEFAULT_TENANT,
    filter::{DeadLetterFilter, MessageFilter},
    id::{DeadLetterId, ItemKey, MessageId},
    page::PageRequest,
    preferences::{Preferences, Suppression},
    recipient::{Audience, Recipient},
    record::Record,
    scope::TenantScope,
    text::mentions,
};
use tocsin_store::{
    DeadLetterStore, PreferenceStore, RecipientStore, RecordStore, Repeats, Result, Stored,
    SuppressionStore, ledger_key, record_key,
};

use crate::{Resources, dead_letters::DeadLetters};

/// The most events in one answer, messages of one event, and messages to one recipient.
const MAX_EVENTS: usize = 20;
const MAX_MESSAGES: usize = 20;
const MAX_TO_RECIPIENT: usize = 10;

/// How many of the newest open dead letters are searched for an id that no event has.
const MAX_SEARCHED: usize = 500;

pub struct Question {
    pub id: String,
    pub scope: TenantScope,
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
    pub person: Option<FoundPerson>,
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
pub struct FoundPerson {
    pub tenant: String,
    pub stored: Option<Recipient>,
    pub preferences: Preferences,
    pub suppressions: Vec<Suppression>,
}

type Ledgers = IndexMap<ItemKey, Record>;

pub struct Investigator {
    records: RecordStore,
    letters: DeadLetterStore,
    recipients: RecipientStore,
    preferences: PreferenceStore,
    suppressions: SuppressionStore,
    dead_letters: DeadLetters,
}

impl Investigator {
    pub fn new(resources: &Resources) -> Self {
        Investigator {
            records: resources.store.records.clone(),
            letters: resources.store.dead_letters.clone(),
            recipients: resources.store.recipients.clone(),
            preferences: resources.store.preferences.clone(),
            suppressions: resources.store.suppressions.clone(),
            dead_letters: DeadLetters::new(resources),
        }
    }

    pub async fn why(&self, question: &Question) -> Result<Findings> {
        let Question { id, scope, .. } = question;
        let to_them =
            MessageFilter { recipient: Some(id.clone()), ..MessageFilter::within(scope.clone()) };
        let (own, correlated, sent, message, letters) = tokio::try_join!(
            self.records.ledgers(scope, id),
            self.records.correlated(scope, id),
            self.records.messages(&to_them, PageRequest::first(MAX_TO_RECIPIENT)),
            self.message_named(question),
            self.letters_named(question),
        )?;
        let sent_to_them: Vec<_> = sent.items.into_iter().map(Stored::into_value).collect();
        let person = self.person(question, &sent_to_them).await?;

        let replayed =
            letters.iter().filter(|letter| letter.status() == DeadLetterStatus::Replayed);
        // Events with the id that was asked about have been read already.
        let replayed = replayed.filter_map(|it| it.event.as_ref()).filter(|event| event.id != *id);
        let replayed = self.records.ledgers_at(scope, replayed.map(ledger_key).collect()).await?;
        let named = own.into_iter().chain(correlated).chain(replayed);
        let mut ledgers: Ledgers = named.map(|record| (record_key(&record), record)).collect();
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
        let mut partial = IndexMap::<ItemKey, Vec<Record>>::new();
        let narrowed = MessageFilter { recipient: question.recipient.clone(), ..to_them };
        for record in message.into_iter().chain(sent_to_them).filter(|it| narrowed.matches(it)) {
            partial.entry(ledger_key(&record.event)).or_default().push(record);
        }
        partial.retain(|key, _| events.iter().all(|found| record_key(&found.record) != *key));
        let mut ledgers = self.records.get_many(partial.keys().cloned().collect()).await?;
        for (key, messages) in partial {
            if let Some(ledger) = ledgers.remove(&key) {
                events.push(self.found(ledger.into_value(), messages).await?);
            }
        }
        events.sort_by_key(|found| found.record.created());
        Ok(Findings { events, is_cut_short, person, letters, mentions })
    }

    /// Adds what caused each event, and what each caused, within its tenant.
    async fn follow_chains(&self, ledgers: &mut Ledgers, question: &Question) -> Result<()> {
        let mut lists = IndexMap::<String, Vec<Record>>::new();
        for index in 0..MAX_EVENTS {
            let Some((_, record)) = ledgers.get_index(index) else { break };
            let (event, cause) = (record.event.clone(), record.cause().map(str::to_owned));
            let mut kin = match cause {
                Some(cause) => {
                    self.records.ledgers(&TenantScope::one(&event.tenant), &cause).await?
                }
                None => Vec::new(),
            };
            for name in [Some(&event.id), event.correlation.as_ref()].into_iter().flatten() {
                if !lists.contains_key(name) {
                    lists.insert(
                        name.clone(),
                        self.records.correlated(&question.scope, name).await?,
                    );
                }
                kin.extend(lists[name].iter().filter(|other| other.was_caused_by(&event)).cloned());
            }
            ledgers.extend(kin.into_iter().map(|record| (record_key(&record), record)));
        }
        Ok(())
    }

    async fn with_messages(&self, ledger: Record, question: &Question) -> Result<FoundEvent> {
        let filter = MessageFilter {
            event_id: Some(ledger.event.id.clone()),
            recipient: question.recipient.clone(),
            ..MessageFilter::within(TenantScope::one(&ledger.event.tenant))
        };
        let mut messages = match &ledger.message {
            Some(_) => vec![ledger.clone()],
            None => {
                self.records
                    .messages(&filter, PageRequest::first(MAX_MESSAGES))
                    .await?
                    .map(Stored::into_value)
                    .items
            }
        };
        messages.retain(|it| it.event.source == ledger.event.source && filter.matches(it));
        self.found(ledger, messages).await
    }

    async fn found(&self, record: Record, messages: Vec<Record>) -> Result<FoundEvent> {
        Ok(FoundEvent { repeats: self.records.repeats(&record.event).await?, record, messages })
    }

    async fn message_named(&self, Question { id, scope, .. }: &Question) -> Result<Option<Record>> {
        let Ok(id) = id.parse() else { return Ok(None) };
        Ok(self.records.find_message(scope, MessageId(id)).await?.map(Stored::into_value))
    }

    /// The dead letter with this id, and those of events with it.
    async fn letters_named(
        &self,
        Question { id, scope, .. }: &Question,
    ) -> Result<Vec<DeadLetter>> {
        let mut letters = self.letters.of_event(scope, id, MAX_EVENTS).await?;
        if let Ok(id) = id.parse() {
            letters
                .extend(self.letters.find(scope, DeadLetterId(id)).await?.map(Stored::into_value));
        }
        letters.sort_by_key(|letter| letter.at);
        Ok(letters)
    }

    async fn letters_mentioning(
        &self,
        question: &Question,
        person: Option<&FoundPerson>,
    ) -> Result<Vec<DeadLetter>> {
        let stored = person.and_then(|person| person.stored.as_ref());
        let addresses = stored.into_iter().flat_map(|stored| [&stored.email, &stored.phone]);
        let words: Vec<_> = addresses.flatten().chain([&question.id]).collect();
        let is_about = |letter: &DeadLetter| {
            (question.sees_sensitive || !self.dead_letters.is_sensitive(letter))
                && words.iter().any(|word| mentions(letter.text_at_hand(), word))
        };
        let open = DeadLetterFilter::within(question.scope.clone());
        let letters = self
            .letters
            .list(&open, PageRequest::first(MAX_SEARCHED))
            .await?
            .map(Stored::into_value);
        Ok(letters.items.into_iter().filter(is_about).take(MAX_EVENTS).collect())
    }

    /// In the tenant that was asked about, or else the one that last wrote to them.
    async fn person(
        &self,
        question: &Question,
        messages: &[Record],
    ) -> Result<Option<FoundPerson>> {
        let tenant = messages.first().map(|it| it.event.tenant.as_str());
        let tenant = question.scope.tenant().or(tenant).unwrap_or(DEFAULT_TENANT);
        let (stored, chosen) = tokio::try_join!(
            self.recipients.get(tenant, &question.id),
            self.preferences.get(tenant, &question.id),
        )?;
        let stored = stored.map(|stored| stored.recipient);
        let inline = messages.iter().find_map(|record| match &record.message().spec.to {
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
                let entry = self.suppressions.affecting(tenant, &address.fingerprint()).await?;
                suppressions.extend(entry.map(Stored::into_value));
            }
        }
        let is_known = stored.is_some() || chosen.is_some() || !messages.is_empty();
        let preferences = chosen.unwrap_or_default();
        Ok(is_known.then(|| FoundPerson {
            tenant: tenant.to_owned(),
            stored,
            preferences,
            suppressions,
        }))
    }
}
