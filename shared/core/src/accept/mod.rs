//! Takes events in. The conditional write of an event's ledger is the claim: whoever wins it fixes
//! the event's one set of messages, and everyone else has a repeat or a conflict.

mod fan_out;
mod feedback;
mod ledger;
mod messages;
mod parse;

use std::sync::Arc;

pub(crate) use fan_out::FanOuts;
use feedback::FeedbackHandler;
use futures_util::future::OptionFuture;
use ledger::new_ledger;
use messages::MessageRecorder;
pub use parse::{Age, ParseOptions, ParsedInput, Parser, PlannedEvent, Verdict};
use tocsin_domain::{
    counts::CountDeltas,
    dead_letter::Refusal,
    event::{DEFAULT_TENANT, Event, EventMeta},
    record::{Ledger, Record},
    time::{Clock, Time},
};
use tocsin_store::{CounterStore, Race, RecordStore, Result, StoreError, Stored, ledger_key};

use crate::{
    Resources,
    dead_letters::{DeadLetters, Original},
    logging::tolerate,
    resources::Tenants,
    send::{Invocation, Trigger},
};

pub enum Acceptance {
    New(Receipt),
    Repeat(Receipt),
    Ignored,
    Refused(Refusal),
}

/// The same for an event and all its repeats.
pub struct Receipt {
    pub event: EventMeta,
    pub received: Time,
    pub messages: usize,
}

/// When a new event's first attempts are made.
#[derive(Clone, Copy)]
pub(crate) enum FirstAttempts<'a> {
    /// By this invocation. It must hold a queue message that comes back if it does not return.
    Now(&'a Invocation<'a>),
    /// By the retrier, which the relay calls.
    Later,
}

impl<'a> FirstAttempts<'a> {
    fn invocation(self) -> Option<&'a Invocation<'a>> {
        match self {
            FirstAttempts::Now(invocation) => Some(invocation),
            FirstAttempts::Later => None,
        }
    }
}

pub struct Acceptor {
    records: RecordStore,
    counters: CounterStore,
    parser: Parser,
    recorder: MessageRecorder,
    fan_outs: FanOuts,
    feedback: FeedbackHandler,
    dead_letters: DeadLetters,
    tenants: Arc<Tenants>,
    clock: Arc<dyn Clock>,
}

impl Acceptor {
    pub fn new(resources: &Resources) -> Self {
        Acceptor {
            records: resources.store.records.clone(),
            counters: resources.store.counters.clone(),
            parser: Parser::new(resources),
            recorder: MessageRecorder::new(resources),
            fan_outs: FanOuts::new(resources),
            feedback: FeedbackHandler::new(resources),
            dead_letters: DeadLetters::new(resources),
            tenants: resources.tenants.clone(),
            clock: resources.clock.clone(),
        }
    }

    /// Carries out a verdict. What is refused is not kept: its sender is told.
    pub async fn accept(&self, input: ParsedInput<'_>) -> Result<Acceptance> {
        self.carry_out(input.verdict, &input.original, FirstAttempts::Later).await
    }

    /// Carries out a verdict, and keeps what is refused as a dead letter.
    pub async fn accept_or_dead_letter(&self, input: ParsedInput<'_>) -> Result<Acceptance> {
        self.carry_out_or_dead_letter(input.verdict, &input.original, FirstAttempts::Later).await
    }

    /// The same for an input from a queue, with its first attempts.
    pub(crate) async fn accept_and_send(
        &self,
        input: ParsedInput<'_>,
        invocation: &Invocation<'_>,
    ) -> Result<()> {
        let ParsedInput { verdict, original } = input;
        let acceptance = self
            .carry_out_or_dead_letter(verdict, &original, FirstAttempts::Now(invocation))
            .await?;
        // An attempt may be relying on this queue message, from before the catalog changed.
        match (acceptance, &original.event) {
            (Acceptance::Refused(_) | Acceptance::Ignored, Some(event)) => {
                self.records.watch(event).await
            }
            _ => Ok(()),
        }
    }

    async fn carry_out_or_dead_letter(
        &self,
        verdict: Verdict,
        original: &Original<'_>,
        first: FirstAttempts<'_>,
    ) -> Result<Acceptance> {
        let acceptance = self.carry_out(verdict, original, first).await?;
        if let Acceptance::Refused(refusal) = &acceptance {
            self.dead_letters.add_input(original, refusal.clone()).await?;
        }
        Ok(acceptance)
    }

    async fn carry_out(
        &self,
        verdict: Verdict,
        original: &Original<'_>,
        first: FirstAttempts<'_>,
    ) -> Result<Acceptance> {
        match verdict {
            Verdict::Accept(planned) => self.claim(*planned, first).await,
            Verdict::Refuse(refusal) => Ok(Acceptance::Refused(refusal)),
            Verdict::Feedback(feedback) => {
                self.feedback.apply(&feedback).await.map(|()| Acceptance::Ignored)
            }
            Verdict::Ignore => self.count_ignored(original).await.map(|()| Acceptance::Ignored),
        }
    }

    async fn count_ignored(
        &self,
        Original { event, arrival, delivery, .. }: &Original<'_>,
    ) -> Result<()> {
        let tenant = event.as_ref().map(|event| &event.tenant).or(arrival.tenant.as_ref());
        let at = arrival.time.unwrap_or(self.clock.now());
        let mut deltas = CountDeltas::default();
        deltas.add_ignored(at, tenant.map_or(DEFAULT_TENANT, String::as_str), delivery);
        self.counters.report(deltas).await
    }

    async fn claim(
        &self,
        mut planned: PlannedEvent,
        first: FirstAttempts<'_>,
    ) -> Result<Acceptance> {
        let meta = planned.meta();
        let warm = first.invocation().zip(planned.plan.specs().next());
        let warm = warm.map(|(invocation, spec)| invocation.warm(meta, spec));
        let tenant = tokio::join!(self.tenants.recent(&meta.tenant), OptionFuture::from(warm)).0?;
        if let Err(refusal) = self.parser.fit_to_tenant(&mut planned, &tenant) {
            return Ok(Acceptance::Refused(refusal));
        }
        let (mut record, chunks) = new_ledger(&planned, self.clock.now(), first);
        let receipt = Receipt::of(&record)?;
        let PlannedEvent { current, plan, .. } = planned;
        // Its messages record the version that it came in.
        let event = Event { meta: record.event.clone(), ..current };

        if !chunks.is_empty() {
            // A repeat would pay for the chunks again, and a conflict would strand them.
            if let Some(existing) = self.records.ledger_of(&event.meta).await? {
                return self.compare(&record, &existing, first).await;
            }
            self.records.put_chunks(chunks).await?;
        }
        match self.recorder.create(&mut record, &event, first, Trigger::Queue).await? {
            Race::Won => {}
            Race::Lost(Some(existing)) => return self.compare(&record, &existing, first).await,
            Race::Lost(None) => return Err(StoreError::Busy("claim an event")),
        }
        if record.fan_out().is_some() {
            self.fan_outs.start(record, &plan.tasks, &event, first).await?;
        }
        Ok(Acceptance::New(receipt))
    }

    async fn compare(
        &self,
        ours: &Record,
        theirs: &Stored<Record>,
        first: FirstAttempts<'_>,
    ) -> Result<Acceptance> {
        if let Some(conflict) = theirs.conflict_with(&ledger_in(ours)?.fingerprint) {
            return Ok(Acceptance::Refused(conflict));
        }
        if let FirstAttempts::Now(_) = first {
            // This may be the very queue message that an unfinished attempt is relying on.
            self.records.watch_if_unchanged(theirs).await?;
        }
        tolerate("count a repeat", self.records.count_repeat(&theirs.event).await);
        Ok(Acceptance::Repeat(Receipt::of(theirs)?))
    }
}

impl Receipt {
    fn of(record: &Record) -> Result<Self> {
        let ledger = ledger_in(record)?;
        Ok(Receipt {
            event: record.event.clone(),
            received: ledger.received,
            messages: ledger.messages,
        })
    }
}

fn ledger_in(record: &Record) -> Result<&Ledger> {
    record.ledger.as_ref().ok_or_else(|| StoreError::Missing(ledger_key(&record.event)))
}
