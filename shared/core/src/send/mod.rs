//! One attempt: write it down, call the provider, write down what came of it.

mod invocation;
mod log;
mod warm;

use std::{sync::Arc, time::Duration};

pub use invocation::RESERVE;
pub(crate) use invocation::{CONCURRENCY, Invocation, LEASE_MARGIN};
use log::log_attempt;
use tocsin_catalog::Catalog;
use tocsin_domain::{
    event::Event,
    message::{InboxText, Retry, RetryRefused, Status},
    preferences::{Suppression, SuppressionCause},
    provider::{Delivery, Provider, Providers, Reply, SEND_TIMEOUT},
    record::Record,
    time::{Clock, SECOND, Time},
};
use tocsin_store::{Race, RecordStore, Result, Stored, SuppressionStore, Write};
use warm::Warmer;

use crate::{
    Resources,
    checks::{Blocked, Breakers, Candidate, Checks, Mode, ReadyToSend},
    logging::tolerate,
    resources::Payloads,
    rosters::Rosters,
};

/// Who is making an attempt.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Trigger {
    /// Holds a queue message that will come back, so the attempt needs no entry in the due index.
    Queue,
    Worker,
    Operator,
}

/// How often the checks are run again after losing to another message in a lane or throttle.
const MAX_ROUNDS: usize = 30;

/// Makes attempts. There is one for each function instance that has providers.
pub struct Dispatcher {
    pub(crate) checks: Checks,
    warmer: Warmer,
    records: RecordStore,
    suppressions: SuppressionStore,
    rosters: Rosters,
    payloads: Arc<Payloads>,
    catalog: Arc<Catalog>,
    clock: Arc<dyn Clock>,
}

impl Dispatcher {
    pub fn new(resources: &Resources, providers: Providers) -> Arc<Self> {
        let breakers = Arc::new(Breakers::new(resources));
        Arc::new(Dispatcher {
            checks: Checks::new(resources, providers.clone(), breakers.clone()),
            warmer: Warmer::new(resources, providers, breakers),
            records: resources.store.records.clone(),
            suppressions: resources.store.suppressions.clone(),
            rosters: Rosters::new(resources),
            payloads: resources.payloads.clone(),
            catalog: resources.catalog.clone(),
            clock: resources.clock.clone(),
        })
    }

    /// Attempts a message now, at the request of the key `by`.
    pub async fn retry_now(
        &self,
        record: &mut Stored<Record>,
        by: &str,
        retry: Retry,
        deadline: Time,
    ) -> Result<Result<(), RetryRefused>> {
        let now = self.clock.now();
        let event = self.payloads.upcast(record).await?;
        let message = record.message_mut();
        if message.status() == Status::Sending && message.is_due(now) {
            message.abandon(now, self.catalog.settings.schedule(), 0.0);
        }
        if let Err(refused) = self.rosters.reopen(record, by, retry).await? {
            return Ok(Err(refused));
        }
        let race = self.attempt(record, &event, Trigger::Operator, deadline).await?;
        Ok(if race.won() { Ok(()) } else { Err(RetryRefused::UnderWay) })
    }

    /// Records an attempt whose lease has run out as unknown.
    pub(crate) async fn abandon(&self, record: &mut Stored<Record>) -> Result<()> {
        record.message_mut().abandon(
            self.clock.now(),
            self.catalog.settings.schedule(),
            fastrand::f64(),
        );
        if self.save_progress(record).await?.won() {
            log_attempt(record, &self.catalog.settings);
        }
        Ok(())
    }

    /// Attempts the pending message in `record`, or records why not. A new record is created by the
    /// same write. If that write loses, nothing was sent.
    async fn attempt(
        &self,
        record: &mut Stored<Record>,
        event: &Event,
        trigger: Trigger,
        deadline: Time,
    ) -> Result<Race<Record>> {
        // Sharing a moment with the write that came before saves a mark on the timeline.
        let is_fresh = record.is_new() || trigger == Trigger::Operator;
        let at = if is_fresh { record.message().changed_at() } else { self.clock.now() };

        let mode = if trigger == Trigger::Operator { Mode::Operator } else { Mode::Usual };
        for _ in 0..MAX_ROUNDS {
            let mut candidate = Candidate::new(record, event, mode, &*self.clock);
            // Kept in case it is one of the writes beside the message's own that loses.
            let before;
            let race = match self.checks.run(&mut candidate).await {
                Ok(()) => {
                    let ready = candidate.into_ready();
                    before = (!ready.writes.is_empty()).then(|| record.clone());
                    self.send(record, at, ready, trigger, deadline).await?
                }
                Err(blocked) => {
                    let count = candidate.into_count();
                    before = count.is_some().then(|| record.clone());
                    self.record_block(record, at, blocked, count).await?
                }
            };
            match (race, before) {
                (Race::Lost(now), Some(before)) if before.is_same_version(now.as_deref()) => {
                    *record = before
                }
                (race, _) => return Ok(race),
            }
        }
        self.save_progress(record).await
    }

    async fn record_block(
        &self,
        record: &mut Stored<Record>,
        at: Time,
        blocked: Blocked,
        count: Option<Write>,
    ) -> Result<Race<Record>> {
        let message = record.message_mut();
        match blocked {
            Blocked::Broken(error) => return Err(error),
            Blocked::Lost(current) => return Ok(Race::Lost(current)),
            Blocked::Wait(why, until) => message.wait(at, why, until),
            Blocked::Hold(why, until) => message.hold(at, why, until, fastrand::f64()),
            Blocked::End(status, why) => message.end(at, status, why),
        }
        match count.filter(|_| message.is_unfinished() && !message.is_gathering()) {
            Some(count) => {
                message.spec.options.throttle = None;
                self.records.save_together_if_unchanged(record, vec![count]).await
            }
            None => self.save_progress(record).await,
        }
    }

    async fn send(
        &self,
        record: &mut Stored<Record>,
        at: Time,
        ReadyToSend { delivery, route, writes, gives_way, probed_suppression }: ReadyToSend,
        trigger: Trigger,
        deadline: Time,
    ) -> Result<Race<Record>> {
        let schedule = if gives_way { &[] } else { self.catalog.settings.schedule() };
        let message = record.message_mut();
        message.start(
            at,
            route.as_ref().map_or("inbox", |route| route.provider.name()),
            deadline + LEASE_MARGIN,
        );
        if trigger == Trigger::Queue {
            message.rely_on_queue();
        }
        if route.is_none() {
            let (subject, body) = (delivery.content.subject.clone(), delivery.content.body.clone());
            message.inbox = Some(InboxText {
                subject,
                body: body.unwrap_or_default(),
                kept: self.catalog.settings.inbox.retention,
            });
            message.finish(at, &Reply::Accepted(None), schedule, 0.0);
        }
        let claim = self.records.save_together_if_unchanged(record, writes).await?;
        if !claim.won() {
            return Ok(claim);
        }

        if let Some(route) = route {
            let reply = self.call(&*route.provider, &delivery, deadline).await;
            record.message_mut().finish(self.clock.now(), &reply, schedule, fastrand::f64());
            let (saved, observed, noted) = tokio::join!(
                self.save_result(record, deadline),
                route.breaker.observe(&reply),
                self.note_endpoint(&delivery, &reply, probed_suppression)
            );
            tolerate("update the suppression list", noted);
            tolerate("update a breaker", observed);
            if !saved? {
                // A successor has called this attempt unknown, and its word stands.
                tracing::warn!(message_id = %delivery.id, "result came after the lease ran out");
                return Ok(Race::Won);
            }
        }
        log_attempt(record, &self.catalog.settings);
        self.rosters.after_ending(record).await;
        Ok(Race::Won)
    }

    async fn call(&self, provider: &dyn Provider, delivery: &Delivery, deadline: Time) -> Reply {
        let limit = (deadline - SECOND * 3).since(self.clock.now()).min(SEND_TIMEOUT);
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
        probed: Option<Suppression>,
    ) -> Result<()> {
        match (reply, probed) {
            (Reply::Gone(said), _) => {
                let (tenant, cause) = (Some(delivery.tenant.as_str()), SuppressionCause::Gone);
                self.suppressions
                    .add(&Suppression::new(tenant, &delivery.to, cause, said, self.clock.now()))
                    .await
            }
            (Reply::Accepted(_), Some(entry)) => self.suppressions.lift(&entry).await,
            _ => Ok(()),
        }
    }

    /// Keeps trying while there is time: giving up turns a known result into a second send.
    async fn save_result(&self, record: &mut Stored<Record>, deadline: Time) -> Result<bool> {
        let mut pause = Duration::from_millis(100);
        loop {
            match self.records.save_if_unchanged(record).await {
                Err(_) if self.clock.now() + pause + SECOND * 2 < deadline => {
                    tokio::time::sleep(pause).await;
                    pause *= 2;
                }
                saved => return saved.map(|race| race.won()),
            }
        }
    }

    /// Saves a change that called no provider.
    async fn save_progress(&self, record: &mut Stored<Record>) -> Result<Race<Record>> {
        let race = self.records.save_if_unchanged(record).await?;
        if race.won() {
            self.rosters.after_ending(record).await;
        }
        Ok(race)
    }
}
