//! Turns history entries into outcomes, counts and spans, and sends those on.

use std::sync::Arc;

use async_trait::async_trait;
use futures_util::{FutureExt, StreamExt, TryStreamExt, future::try_join_all, stream};
use serde_json::Value;
use tocsin_domain::{counts::CountDeltas, history::HistoryEntry, outcome::Outcome, trace};
use tocsin_store::{CounterStore, OutboxStore, Result};

use super::{BATCH, Outputs};
use crate::Resources;

#[async_trait]
pub trait OutcomeTopic: Send + Sync {
    /// Up to ten. Says of each whether it was accepted.
    async fn publish(&self, outcomes: &[Outcome]) -> Vec<bool>;
}

#[async_trait]
pub trait SpanExporter: Send + Sync {
    /// Returns once the collector has answered, so nothing is left behind when Lambda freezes the
    /// function. Spans that it does not take are dropped: no outcome waits on telemetry.
    async fn export(&self, spans: &[Value]);
}

/// What some history entries call for.
pub(crate) struct Report {
    outcomes: Vec<Outcome>,
    deltas: CountDeltas,
    /// `None` unless they are exported.
    spans: Option<Vec<Value>>,
}

impl Report {
    pub fn add<'a>(&mut self, entries: impl IntoIterator<Item = &'a HistoryEntry<'a>>) {
        for entry in entries {
            self.outcomes.extend(Outcome::of(entry, self.spans.is_some()));
            self.deltas.add(entry);
            self.spans.iter_mut().for_each(|spans| spans.extend(trace::span(entry)));
        }
    }
}

pub(crate) struct Reporter {
    topic: Arc<dyn OutcomeTopic>,
    spans: Option<Arc<dyn SpanExporter>>,
    outbox: OutboxStore,
    counters: CounterStore,
}

impl Reporter {
    pub fn new(resources: &Resources, outputs: &Outputs) -> Self {
        Reporter {
            topic: outputs.topic.clone(),
            spans: outputs.spans.clone(),
            outbox: resources.store.outbox.clone(),
            counters: resources.store.counters.clone(),
        }
    }

    pub fn new_report(&self) -> Report {
        let spans = self.spans.is_some().then(Vec::new);
        Report { outcomes: Vec::new(), deltas: CountDeltas::default(), spans }
    }

    pub async fn deliver(&self, Report { outcomes, deltas, spans }: Report) -> Result<()> {
        let batches: Vec<_> = outcomes.chunks(BATCH).map(|it| self.publish_or_park(it)).collect();
        let published = stream::iter(batches).buffer_unordered(32).try_collect::<()>();
        let exported = self.export(spans.as_deref().unwrap_or_default()).map(Ok);
        tokio::try_join!(published, self.counters.report(deltas), exported).map(drop)
    }

    /// Publishes parked outcomes. One that is refused again stays. False if all of them were.
    pub async fn publish_parked(&self, outcomes: &[Outcome]) -> Result<bool> {
        let batches: Vec<_> =
            outcomes.chunks(BATCH).map(|it| self.publish_and_unpark(it)).collect();
        Ok(try_join_all(batches).await?.contains(&true))
    }

    async fn publish_or_park(&self, batch: &[Outcome]) -> Result<()> {
        for (outcome, is_accepted) in batch.iter().zip(self.topic.publish(batch).await) {
            if !is_accepted {
                self.outbox.park(outcome).await?;
            }
        }
        Ok(())
    }

    async fn publish_and_unpark(&self, batch: &[Outcome]) -> Result<bool> {
        let accepted = self.topic.publish(batch).await;
        for (outcome, is_accepted) in batch.iter().zip(&accepted) {
            if *is_accepted {
                self.outbox.unpark(outcome).await?;
            }
        }
        Ok(accepted.contains(&true))
    }

    async fn export(&self, spans: &[Value]) {
        if let Some(exporter) = self.spans.as_ref().filter(|_| !spans.is_empty()) {
            exporter.export(spans).await;
        }
    }
}
