//! Works through hints from the work queue, and through the dead-letter queues.
//!
//! A hint only names a record. What to do, and whether anything is due at all, the table says.

use std::{
    borrow::Cow,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
};

use futures_util::{StreamExt, stream};
use tocsin_domain::{
    dead_letter::DeadLetterReason,
    id::ItemKey,
    message::Status,
    record::{Phase, Record},
    time::{Clock, SECOND, Time},
};
use tocsin_store::{AnyItem, DueStore, ItemKind, RecordStore, Result, Stored};

use super::{QueueRecord, expiry::Expiry};
use crate::{
    Resources,
    accept::{Age, FanOuts, Parser},
    dead_letters::{DeadLetters, Original},
    operations::Jobs,
    resources::Payloads,
    send::{CONCURRENCY, Dispatcher, Invocation, Trigger},
};

pub struct Retrier {
    dispatcher: Arc<Dispatcher>,
    due: DueStore,
    records: RecordStore,
    parser: Parser,
    fan_outs: FanOuts,
    dead_letters: DeadLetters,
    jobs: Jobs,
    expiry: Expiry,
    payloads: Arc<Payloads>,
    clock: Arc<dyn Clock>,
}

impl Retrier {
    pub fn new(resources: &Resources, dispatcher: Arc<Dispatcher>) -> Self {
        Retrier {
            dispatcher,
            due: resources.store.due.clone(),
            records: resources.store.records.clone(),
            parser: Parser::new(resources),
            fan_outs: FanOuts::new(resources),
            dead_letters: DeadLetters::new(resources),
            jobs: Jobs::new(resources),
            expiry: Expiry::new(resources),
            payloads: resources.payloads.clone(),
            clock: resources.clock.clone(),
        }
    }

    pub async fn follow_hints(&self, records: &[QueueRecord], deadline: Time) -> Vec<String> {
        let invocation = &Invocation::new(&self.dispatcher, deadline);
        each(invocation, records, |record| async move {
            match serde_json::from_str(&record.body) {
                Ok(key) => self.work_on(&key, invocation).await,
                Err(_) => dropped("malformed"),
            }
        })
        .await
    }

    /// Moves what an intake queue gave up on into the table, where it can be found and replayed.
    pub async fn drain_intake(&self, records: &[QueueRecord], deadline: Time) -> Vec<String> {
        each(&Invocation::new(&self.dispatcher, deadline), records, |record| async move {
            let why = DeadLetterReason::Exhausted
                .because("processing it kept failing; the consumer's log says why");
            for original in &self.originals_in(record) {
                self.dead_letters.add_input(original, why.clone()).await?;
                if let Some(event) = &original.event {
                    self.records.watch(event).await?;
                }
            }
            Ok(())
        })
        .await
    }

    /// Quarantines the records whose hints the work queue gave up on, so they are not hinted for ever.
    pub async fn drain_hints(&self, records: &[QueueRecord], deadline: Time) -> Vec<String> {
        each(&Invocation::new(&self.dispatcher, deadline), records, |record| async move {
            let why = DeadLetterReason::Exhausted
                .because("work on it kept failing; the retrier's log says why");
            match serde_json::from_str(&record.body) {
                Ok(key) if ItemKind::of(&key) == Some(ItemKind::Job) => {
                    match self.due.item(&key).await? {
                        Some(AnyItem::Job(mut job)) => self.jobs.fail_if_due(&mut job).await,
                        _ => Ok(()),
                    }
                }
                Ok(key) => self.dead_letters.quarantine(&key, why).await,
                Err(_) => dropped("malformed"),
            }
        })
        .await
    }

    fn originals_in<'a>(&self, record: &'a QueueRecord) -> Vec<Original<'a>> {
        // Parsing it may be what keeps failing.
        let parse = || self.parser.parse(&record.body, &record.arrival, Age::Any);
        match catch_unwind(AssertUnwindSafe(parse)) {
            Ok(inputs) => inputs.into_iter().map(|input| input.original).collect(),
            Err(_) => vec![Original {
                body: Cow::Borrowed(&record.body),
                arrival: Cow::Borrowed(&record.arrival),
                delivery: record.id.clone(),
                event: None,
            }],
        }
    }

    async fn work_on(&self, key: &ItemKey, invocation: &Invocation<'_>) -> Result<()> {
        match self.due.item(key).await? {
            Some(AnyItem::Record(record)) => self.advance(*record, invocation).await,
            Some(AnyItem::DeadLetter(letter)) => self.expiry.expire_dead_letter(*letter).await,
            Some(AnyItem::Upload(upload)) => self.due.expire_upload(upload).await,
            Some(AnyItem::Job(mut job)) => self.jobs.step(&mut job, invocation.deadline).await,
            Some(_) => dropped("malformed"),
            None => dropped("gone"),
        }
    }

    async fn advance(&self, mut record: Stored<Record>, invocation: &Invocation<'_>) -> Result<()> {
        let now = self.clock.now();
        let phase = record.ledger.as_ref().map(|ledger| &ledger.phase);
        match (record.message.as_ref().filter(|message| message.is_due(now)), phase) {
            (Some(message), _) if message.status() == Status::Sending => {
                self.dispatcher.abandon(&mut record).await
            }
            (Some(_), _) => {
                let event = self.payloads.upcast(&record).await?;
                invocation.attempt(&mut record, &event, Trigger::Worker).await.map(drop)
            }
            (_, Some(Phase::FanningOut(fan_out))) if !fan_out.leased || fan_out.due <= now => {
                self.fan_outs.resume(record, invocation).await
            }
            (_, Some(Phase::Expiring(at))) if *at <= now + SECOND => {
                self.expiry.expire_ledger(record).await
            }
            // Whoever made it wait has arranged another hint.
            _ => Ok(()),
        }
    }
}

async fn each<'a, F: Future<Output = Result<()>>>(
    invocation: &Invocation<'_>,
    records: &'a [QueueRecord],
    work: impl Fn(&'a QueueRecord) -> F,
) -> Vec<String> {
    let each = records.iter().map(|record| {
        let work = Box::pin(work(record));
        async move { (!invocation.guard(&record.id, work).await).then(|| record.id.clone()) }
    });
    let results = stream::iter(each.collect::<Vec<_>>()).buffer_unordered(CONCURRENCY);
    results.collect::<Vec<_>>().await.into_iter().flatten().collect()
}

fn dropped(why: &'static str) -> Result<()> {
    tracing::warn!(why, "hint dropped");
    Ok(())
}
