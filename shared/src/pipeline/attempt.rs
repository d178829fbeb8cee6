//! One attempt: write it down, call the provider, write down what came of it.

use std::time::Duration;

use super::{
    Shift,
    clear::{Cleared, Stop},
    tolerate,
};
use crate::{
    channel::{Delivery, Provider, Reply, SEND_TIMEOUT},
    clock::{SECOND, Time},
    event::{Event, Record},
    message::{InboxText, Message},
    store::{Race, Result, Stored},
    text::name_of,
};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Caller {
    /// Holds a queue message that will come back, so the attempt needs no entry in the due index.
    Queue,
    Worker,
    /// Asked for this attempt, so it does not wait for a breaker, a rate limit or quiet hours.
    Operator,
}

pub(super) fn message_in(record: &mut Record) -> &mut Message {
    record.message.as_mut().expect("only records with a message are attempted")
}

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
        let at = if is_fresh { message_in(record).changed_at() } else { self.now() };

        let cleared = self.clear(record, event, caller).await;
        let message = message_in(record);
        match cleared {
            Ok(cleared) => return self.send(record, at, cleared, caller).await,
            Err(Stop::Broken(error)) => return Err(error),
            Err(Stop::Exists(existing)) => return Ok(Race::Lost(Some(existing))),
            Err(Stop::Wait(why, until)) => message.wait(at, why, until),
            Err(Stop::Hold(why, until)) => message.hold(at, why, until, fastrand::f64()),
            Err(Stop::End(status, why)) => message.end(at, status, why),
        }
        self.save_progress(record).await
    }

    async fn send(
        &self,
        record: &mut Stored<Record>,
        at: Time,
        Cleared { delivery, route, lane }: Cleared<'_>,
        caller: Caller,
    ) -> Result<Race<Record>> {
        let schedule = self.pipeline.catalog.settings.schedule();
        let message = message_in(record);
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
            message.inbox = Some(InboxText { subject, body: body.unwrap_or_default() });
            message.finish(at, &Reply::Accepted(None), schedule, 0.0);
        }
        let claim = self.table.save_with(record, lane.into_iter().collect()).await?;
        if !claim.won() {
            return Ok(claim);
        }

        if let Some(route) = route {
            let reply = self.call(route.provider, &delivery).await;
            message_in(record).finish(self.now(), &reply, schedule, fastrand::f64());
            let (saved, observed) =
                tokio::join!(self.save_result(record), route.gate.observe(self.table, &reply));
            tolerate("update a breaker", observed);
            if !saved? {
                // A successor has called this attempt unknown, and its word stands.
                tracing::warn!(message_id = %delivery.id, "result came after the lease ran out");
                return Ok(Race::Won);
            }
        }
        log(record);
        self.pipeline.leave_lane_if_ended(record).await;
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
            self.pipeline.leave_lane_if_ended(record).await;
        }
        Ok(race)
    }
}

/// One line per attempt. Providers' errors can quote addresses, so only their class is logged.
fn log(record: &Record) {
    let Some(message) = &record.message else { return };
    let attempts = message.attempts();
    let result = attempts.last().and_then(|attempt| attempt.result);
    tracing::info!(
        message_id = %message.intent.id,
        tenant = record.event.tenant,
        r#type = record.event.kind,
        channel = name_of(message.intent.channel),
        attempt = attempts.len(),
        result = result.map(|result| name_of(result.status)),
        ms = result.map(|result| result.millis),
        status = name_of(message.status()),
        reason = message.why().map(|why| name_of(why.reason)),
        "attempt",
    );
}
