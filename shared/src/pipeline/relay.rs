//! Follows the table's stream: calls workers to waiting records, publishes outcomes, and reports
//! what there is to count.
//!
//! Only the table being down stops it. A hint that the queue refuses is left to the scheduler's
//! sweep, an outcome that the topic refuses is parked, and a record it cannot read is dead-lettered.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use futures_util::{StreamExt, TryStreamExt, stream};
use indexmap::IndexMap;

use super::Pipeline;
use crate::{
    clock::{HOUR, Time},
    dead_letter::{DeadLetter, Reason},
    event::Record,
    outcome::Outcome,
    store::{Beat, Facts, Key, Kind, Parked, Place, Rebuild, RelayMark, Result, Row, Stored},
    trail::Happening,
};

/// The longest that SQS can delay a message.
pub const MAX_DELAY: Duration = Duration::from_secs(900);

/// The stream keeps 24 hours. A relay that is this far behind assumes it has missed some of it.
const MAX_LAG: Duration = Duration::from_secs(20 * 3600);

/// The most entries in one call to the queue or the topic.
pub(super) const BATCH: usize = 10;

/// Tells a worker to look at a record.
#[derive(Debug, Clone)]
pub struct Hint {
    pub key: Key,
    pub due: Time,
    /// Stands for the tenant, so that the queue can be fair.
    pub group: String,
}

impl Hint {
    pub fn body(&self) -> String {
        serde_json::to_string(&self.key).expect("plain data")
    }
}

#[async_trait]
pub trait Queue: Send + Sync {
    /// Up to ten. Says how many were accepted.
    async fn send(&self, hints: &[Hint]) -> usize;
}

#[async_trait]
pub trait Topic: Send + Sync {
    /// Up to ten. Says of each whether it was accepted.
    async fn publish(&self, outcomes: &[Outcome]) -> Vec<bool>;
}

pub struct Relay {
    pub pipeline: Arc<Pipeline>,
    pub queue: Arc<dyn Queue>,
    pub topic: Arc<dyn Topic>,
}

/// What some happenings call for.
#[derive(Default)]
pub(super) struct Report {
    outcomes: Vec<Outcome>,
    facts: Facts,
}

impl Report {
    pub fn add<'a>(&mut self, happenings: impl IntoIterator<Item = &'a Happening<'a>>) {
        for happening in happenings {
            self.outcomes.extend(Outcome::of(happening));
            self.facts.add(happening);
        }
    }
}

impl Relay {
    /// Takes items as writes left them. On an error, the whole batch can safely come again.
    pub async fn relay(&self, rows: &[Row]) -> Result<()> {
        let mut report = Report::default();
        let mut hints = IndexMap::new();
        let mut beat = None;
        for row in rows {
            let read = match Kind::of(&row.key) {
                Some(Kind::Event | Kind::Message) => row.decode::<Record>().map(|record| {
                    report.add(record.trail().iter().skip(row.known));
                    // A later write to the same record makes this hint stale.
                    hints.insert(&row.key, self.hint(&row.key, &record));
                }),
                Some(Kind::DeadLetter) => (row.decode::<DeadLetter>())
                    .map(|letter| report.add(letter.trail().iter().skip(row.known))),
                _ if row.key == Beat::only_key() => row.decode::<Beat>().map(|b| beat = Some(b.at)),
                _ => Ok(()),
            };
            if let Err(error) = read {
                self.bury_unreadable(&row.key, &error).await?;
            }
        }
        let hints: Vec<_> = hints.into_values().flatten().collect();
        tokio::join!(self.deliver(report), self.send_hints(&hints)).0?;
        match beat {
            Some(beat) => self.note_beat(beat).await,
            None => Ok(()),
        }
    }

    fn hint(&self, key: &Key, record: &Record) -> Option<Hint> {
        let due = record.waiting_until()?;
        // A fair queue serves a quiet group first, which is how an urgent message overtakes a backlog.
        let class = match record.message.as_ref().map(|message| &message.intent.terms) {
            Some(terms) if terms.urgent => "-urgent",
            Some(terms) if terms.group.is_some() => "-bulk",
            _ => "",
        };
        let class = if record.fan_out().is_some() { "-plan" } else { class };
        let group = Place::tag_of(&record.event.tenant) + class;
        (due <= self.pipeline.now() + MAX_DELAY).then(|| Hint { key: key.clone(), due, group })
    }

    pub(super) async fn bury_unreadable(
        &self,
        key: &Key,
        error: &crate::store::StoreError,
    ) -> Result<()> {
        self.pipeline
            .bury_record(key, "relay", None, Reason::Unreadable.because(error.to_string()))
            .await
    }

    /// Says how many were accepted.
    pub(super) async fn send_hints(&self, hints: &[Hint]) -> usize {
        let batches: Vec<_> = hints.chunks(BATCH).map(|batch| self.queue.send(batch)).collect();
        stream::iter(batches).buffer_unordered(32).collect::<Vec<_>>().await.iter().sum()
    }

    pub(super) async fn deliver(&self, Report { outcomes, facts }: Report) -> Result<()> {
        let table = &self.pipeline.table;
        let publish = |batch| async move {
            let accepted = self.topic.publish(batch).await;
            for (outcome, _) in batch.iter().zip(accepted).filter(|(_, accepted)| !accepted) {
                table.put(&Parked(outcome.clone())).await?;
            }
            Ok(())
        };
        let batches: Vec<_> = outcomes.chunks(BATCH).map(publish).collect();
        let published = stream::iter(batches).buffer_unordered(32).try_collect::<()>();
        tokio::try_join!(published, table.report_facts(facts)).map(drop)
    }

    async fn note_beat(&self, beat: Time) -> Result<()> {
        let seen = self.last_seen().await?;
        if self.pipeline.now().since(seen) > MAX_LAG {
            // Other shards of the stream may have been behind the one that carries the beat.
            self.ask_for_rebuild(seen - HOUR).await?;
        }
        self.pipeline.table.put(&RelayMark { seen: beat.max(seen) }).await
    }

    /// The time of the last beat that came through the stream.
    pub async fn last_seen(&self) -> Result<Time> {
        let mark = self.pipeline.table.get::<RelayMark>(&RelayMark::only_key()).await?;
        Ok(mark.map(|mark| mark.seen).unwrap_or_default())
    }

    /// Has the scheduler report everything from `since` to now again, from the records themselves.
    pub async fn ask_for_rebuild(&self, since: Time) -> Result<()> {
        let (table, until) = (&self.pipeline.table, self.pipeline.now());
        let rebuild = table.get(&Rebuild::only_key()).await?;
        let mut rebuild =
            rebuild.unwrap_or_else(|| Stored::new(Rebuild { since, until, cursor: None }));
        let widen = |rebuild: &mut Rebuild| {
            if since < rebuild.since {
                (rebuild.since, rebuild.cursor) = (since, None);
            }
            rebuild.until = until.max(rebuild.until);
            true
        };
        table.update(&mut rebuild, widen).await
    }
}
