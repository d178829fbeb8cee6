//! Follows the table's stream: calls workers to waiting records, publishes outcomes, and reports
//! what there is to count and to trace.
//!
//! Only the table being down stops it. A hint that the queue refuses is left to the scheduler's
//! sweep, an outcome that the topic refuses is parked, and a record it cannot read is dead-lettered.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use futures_util::{FutureExt, StreamExt, TryStreamExt, stream};
use indexmap::IndexMap;

use super::Pipeline;
use crate::{
    clock::{HOUR, Time},
    dead_letter::{DeadLetter, Reason},
    event::Record,
    job::Job,
    outcome::Outcome,
    store::{Beat, Facts, Key, Kind, Parked, Place, RelayMark, Result, Row},
    trace,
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
pub(super) struct Report {
    outcomes: Vec<Outcome>,
    facts: Facts,
    /// `None` unless they are exported.
    spans: Option<Vec<serde_json::Value>>,
}

impl Report {
    pub fn new(pipeline: &Pipeline) -> Self {
        let spans = pipeline.is_traced().then(Vec::new);
        Report { outcomes: Vec::new(), facts: Facts::default(), spans }
    }

    pub fn add<'a>(&mut self, happenings: impl IntoIterator<Item = &'a Happening<'a>>) {
        for happening in happenings {
            self.outcomes.extend(Outcome::of(happening, self.spans.is_some()));
            self.facts.add(happening);
            self.spans.iter_mut().for_each(|spans| spans.extend(trace::span(happening)));
        }
    }
}

impl Relay {
    /// Takes items as writes left them. On an error, the whole batch can safely come again.
    pub async fn relay(&self, rows: &[Row]) -> Result<()> {
        let mut report = Report::new(&self.pipeline);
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
                Some(Kind::Job) => row.decode::<Job>().map(|job| {
                    let group = Place::tag_of(job.tenant.as_deref().unwrap_or_default()) + "-job";
                    let hint = |due| Hint { key: row.key.clone(), due, group };
                    hints.insert(&row.key, job.waiting_until().map(hint));
                }),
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

    pub(super) async fn deliver(&self, Report { outcomes, facts, spans }: Report) -> Result<()> {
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
        let exported = self.pipeline.export(spans.as_deref().unwrap_or_default()).map(Ok);
        tokio::try_join!(published, table.report_facts(facts), exported).map(drop)
    }

    async fn note_beat(&self, beat: Time) -> Result<()> {
        let seen = self.pipeline.table.last_relayed().await?;
        if self.pipeline.now().since(seen) > MAX_LAG {
            // Other shards of the stream may have been behind the one that carries the beat.
            self.pipeline.table.ask_for_rebuild(seen - HOUR).await?;
        }
        self.pipeline.table.put(&RelayMark { seen: beat.max(seen) }).await
    }
}
