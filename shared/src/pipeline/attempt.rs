//! One attempt: write it down, call the provider, write down what came of it.

use std::{pin::pin, time::Duration};

use futures_util::future::{OptionFuture, join, pending, select};

use super::{
    Shift,
    clear::{Cleared, Stop},
    tolerate,
};
use crate::{
    channel::{Delivery, Provider, Reply, SEND_TIMEOUT, breaker::Breaker},
    clock::{SECOND, Time},
    event::{Event, Head, Record},
    message::{InboxText, Intent},
    preferences::{Cause, Suppression},
    recipient::Address,
    store::{Key, Race, Result, Stored},
    text::name_of,
    trace::Trace,
};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Caller {
    /// Holds a queue message that will come back, so the attempt needs no entry in the due index.
    Queue,
    Worker,
    /// Asked for this attempt, so it does not wait for a breaker, a rate limit or quiet hours.
    Operator,
}

/// How often an attempt is cleared again after losing to another message in its lane or throttle.
const MAX_ROUNDS: usize = 30;

impl Shift<'_> {
    /// Attempts the pending message in `record`, or records why not. A new record is created by the
    /// same write. If that write loses, nothing was sent.
    pub(super) async fn attempt(
        &self,
        record: &mut Stored<Record>,
        event: &Event,
        caller: Caller,
    ) -> Result<Race<Record>> {
        let _slot = self.slots.acquire().await;
        if caller != Caller::Operator && !self.has_time() {
            // Saving a pending message is what calls another worker to it.
            return self.table.save(record).await;
        }
        // Sharing a moment with the write that came before saves a mark on the timeline.
        let is_fresh = record.is_new() || caller == Caller::Operator;
        let at = if is_fresh { record.message_mut().changed_at() } else { self.now() };

        for _ in 0..MAX_ROUNDS {
            let cleared = self.clear(record, event, caller).await;
            let message = record.message_mut();
            match cleared {
                Ok(cleared) => {
                    let before = (!cleared.writes.is_empty()).then(|| record.clone());
                    match (self.send(record, at, cleared, caller).await?, before) {
                        (Race::Lost(now), Some(before))
                            if before.is_same_version(now.as_deref()) =>
                        {
                            *record = before
                        }
                        (race, _) => return Ok(race),
                    }
                    continue;
                }
                Err(Stop::Broken(error)) => return Err(error),
                Err(Stop::Lost(current)) => return Ok(Race::Lost(current)),
                Err(Stop::Wait(why, until)) => message.wait(at, why, until),
                Err(Stop::Hold(why, until)) => message.hold(at, why, until, fastrand::f64()),
                Err(Stop::End(status, why)) => message.end(at, status, why),
            }
            break;
        }
        self.save_progress(record).await
    }

    async fn send(
        &self,
        record: &mut Stored<Record>,
        at: Time,
        Cleared { delivery, route, writes, doubted }: Cleared<'_>,
        caller: Caller,
    ) -> Result<Race<Record>> {
        let schedule = self.pipeline.catalog.settings.schedule();
        let message = record.message_mut();
        message.start(
            at,
            route.as_ref().map_or("inbox", |route| route.provider.name()),
            self.lease(),
        );
        if caller == Caller::Queue {
            message.rely_on_queue();
        }
        if route.is_none() {
            let (subject, body) = (delivery.content.subject.clone(), delivery.content.body.clone());
            message.inbox = Some(InboxText {
                subject,
                body: body.unwrap_or_default(),
                kept: self.pipeline.catalog.settings.inbox.retention,
            });
            message.finish(at, &Reply::Accepted(None), schedule, 0.0);
        }
        let claim = self.table.save_with(record, writes).await?;
        if !claim.won() {
            return Ok(claim);
        }

        if let Some(route) = route {
            let reply = self.call(route.provider, &delivery).await;
            record.message_mut().finish(self.now(), &reply, schedule, fastrand::f64());
            let (saved, observed, noted) = tokio::join!(
                self.save_result(record),
                route.gate.observe(self.table, &reply),
                self.note_endpoint(&delivery, &reply, doubted)
            );
            tolerate("update the suppression list", noted);
            tolerate("update a breaker", observed);
            if !saved? {
                // A successor has called this attempt unknown, and its word stands.
                tracing::warn!(message_id = %delivery.id, "result came after the lease ran out");
                return Ok(Race::Won);
            }
        }
        self.log_attempt(record);
        self.pipeline.after_ending(record).await;
        Ok(Race::Won)
    }

    async fn call(&self, provider: &dyn Provider, delivery: &Delivery) -> Reply {
        let limit = (self.deadline - SECOND * 3).since(self.now()).min(SEND_TIMEOUT);
        if limit < SECOND {
            // A successor may already have taken over; sending now could overtake it.
            return Reply::Throttled("no time was left to call the provider".to_owned());
        }
        let reply = tokio::time::timeout(limit, provider.send(delivery)).await;
        reply.unwrap_or_else(|_| Reply::Unknown(format!("no answer in {} s", limit.as_secs())))
    }

    /// Disables an endpoint that is gone, and enables one that an operator has found to be back.
    async fn note_endpoint(
        &self,
        delivery: &Delivery,
        reply: &Reply,
        doubted: Option<Key>,
    ) -> Result<()> {
        match (reply, doubted) {
            (Reply::Gone(said), _) => {
                self.table
                    .put(&Suppression::new(
                        Some(&delivery.tenant),
                        &delivery.to,
                        Cause::Gone,
                        said,
                        self.now(),
                    ))
                    .await
            }
            (Reply::Accepted(_), Some(entry)) => self.table.delete(&entry).await,
            _ => Ok(()),
        }
    }

    /// Reads the pauses and a provider's breaker beside whatever else a cold instance must read
    /// first. Whoever needs them will try again, and report any error.
    pub(super) async fn warm(&self, event: &Head, intent: &Intent) {
        let provider = self.worker.providers.of(intent.channel).first();
        let breaker = provider.map(|it| Breaker::closed(&**it, "", &Address::Inbox, None));
        let gate =
            breaker.filter(|it| !it.is_endpoint).map(|it| self.worker.gates.gate(self.table, it));
        let reads = join(self.pipeline.recent_pauses(&event.tenant), OptionFuture::from(gate));
        // Once the requests have left, the wait is free for what a first send must set up.
        let meanwhile = async {
            tokio::time::sleep(Duration::from_millis(1)).await;
            provider.inspect(|provider| provider.prepare());
            let catalog = &self.pipeline.catalog;
            catalog
                .rule(event, &intent.rule)
                .inspect(|rule| rule.wording.prepare(&catalog.partials));
            pending::<()>().await
        };
        select(pin!(reads), pin!(meanwhile)).await;
    }

    /// Keeps trying while there is time: giving up turns a known result into a second send.
    async fn save_result(&self, record: &mut Stored<Record>) -> Result<bool> {
        let mut pause = Duration::from_millis(100);
        loop {
            match self.table.save(record).await {
                Err(_) if self.now() + pause + SECOND * 2 < self.deadline => {
                    tokio::time::sleep(pause).await;
                    pause *= 2;
                }
                saved => return saved.map(|race| race.won()),
            }
        }
    }

    /// Saves a change that called no provider.
    pub(super) async fn save_progress(&self, record: &mut Stored<Record>) -> Result<Race<Record>> {
        let race = self.table.save(record).await?;
        if race.won() {
            self.pipeline.after_ending(record).await;
        }
        Ok(race)
    }

    /// One line per attempt. Providers' errors can quote addresses, so only their class is logged.
    pub(super) fn log_attempt(&self, record: &Record) {
        let (event, message) = (&record.event, record.message());
        let attempts = message.attempts();
        let result = attempts.last().and_then(|attempt| attempt.result);
        let has_trace = event.traceparent.is_some() || self.pipeline.is_traced();
        tracing::info!(
            message_id = %message.intent.id,
            trace_id = has_trace.then(|| Trace::of(event).id),
            tenant = event.tenant,
            r#type = event.kind,
            channel = name_of(message.intent.channel),
            provider = attempts.last().map(|attempt| attempt.provider),
            attempt = attempts.len(),
            result = result.map(|result| name_of(result.status)),
            ms = result.map(|result| result.millis),
            status = name_of(message.status()),
            reason = message.why().map(|why| name_of(why.reason)),
            "attempt",
        );
    }
}
