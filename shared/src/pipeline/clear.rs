//! Everything that must hold before a message is attempted, checked anew each time.

use std::sync::Arc;

use super::{Shift, attempt::Caller, gates::Gate, wishes::Addressee};
use crate::{
    catalog::Sender,
    channel::{Channel, Delivery, Provider, breaker::Breaker},
    clock::Time,
    event::{Event, Record},
    message::{AttemptStatus, Message, Reason, Status, Why},
    store::{Item, Key, StoreError, Stored, Write},
    trace::Trace,
};

pub(super) struct Cleared<'a> {
    pub delivery: Delivery,
    /// `None` for the inbox.
    pub route: Option<Route<'a>>,
    /// Must be committed with the start of the attempt.
    pub writes: Vec<Write>,
    /// The entry that says the endpoint is gone, which an operator is putting to the test.
    pub doubted: Option<Key>,
}

pub(super) struct Route<'a> {
    pub provider: &'a dyn Provider,
    pub gate: Arc<Gate>,
}

/// Why there is no attempt now.
pub(super) enum Stop {
    Wait(Why, Time),
    /// Wait for an unwilling provider, until at least this time.
    Hold(Why, Time),
    End(Status, Why),
    /// Someone else has written the record, which is now like this.
    Lost(Option<Box<Stored<Record>>>),
    Broken(StoreError),
}

impl From<StoreError> for Stop {
    fn from(error: StoreError) -> Stop {
        Stop::Broken(error)
    }
}

impl Stop {
    pub fn fail(reason: Reason, detail: impl AsRef<str>) -> Stop {
        Stop::End(Status::Failed, reason.because(detail))
    }

    pub fn skip(reason: Reason, detail: impl AsRef<str>) -> Stop {
        Stop::End(Status::Skipped, reason.because(detail))
    }
}

impl Shift<'_> {
    pub(super) async fn clear(
        &self,
        record: &mut Stored<Record>,
        event: &Event,
        caller: Caller,
    ) -> Result<Cleared<'_>, Stop> {
        let may_wait = caller != Caller::Operator;
        self.respect_cancellation(record).await?;
        self.respect_timing(record.message(), may_wait).await?;
        if may_wait {
            self.respect_pauses(record).await?;
        }
        self.gather_digest(record, may_wait).await?;

        let (message, head) = (record.message(), &record.event);
        let addressee = self.addressee(record, may_wait).await?;
        if may_wait {
            self.respect_quiet_hours(message, &addressee)?;
        }
        let links = self.links(record, true).await?;
        let content = self.render(record, event, &addressee, links.as_ref()).await?;
        let Addressee { tenant, to, doubted, .. } = addressee;
        let own_span =
            || Trace::of(head).of_attempt(message.intent.id, message.attempts().len() + 1);
        let writes = self
            .take_turn(record)
            .await?
            .into_iter()
            .chain(self.pass_throttle(message).await?)
            .collect();

        let mut delivery = Delivery {
            id: message.intent.id,
            tenant: head.tenant.clone(),
            to,
            from: tenant.from.clone().or_else(|| self.pipeline.catalog.settings.email.from.clone()),
            content,
            unsubscribe: links.map(|links| links.unsubscribe),
            traceparent: self.pipeline.is_traced().then(own_span).or(head.traceparent.clone()),
            at: self.now(),
            secrets: Vec::new(),
            credential: None,
        };
        if message.intent.channel == Channel::Webhook {
            delivery.secrets = self.pipeline.signing_secrets(&head.tenant, &delivery.to).await?;
        }
        let route = self.choose_route(record, &mut delivery, may_wait).await?;
        Ok(Cleared { delivery, route, writes, doubted })
    }

    /// The first provider that is willing, starting after the one that last failed this message.
    async fn choose_route(
        &self,
        record: &Stored<Record>,
        delivery: &mut Delivery,
        may_wait: bool,
    ) -> Result<Option<Route<'_>>, Stop> {
        let providers = self.worker.providers.of(record.message().intent.channel);
        let first = after_last_failure(record.message(), providers);
        let mut stop = None;
        for provider in providers.iter().cycle().skip(first).take(providers.len()) {
            match self.route_by(&**provider, record, delivery, may_wait).await {
                Err(held @ Stop::Hold(..)) => stop = stop.or(Some(held)),
                route => return route.map(Some),
            }
        }
        match stop {
            Some(Stop::Hold(why, _)) if !record.message().intent.terms.wakes.is_empty() => {
                Err(Stop::End(Status::Failed, why))
            }
            stop => stop.map_or(Ok(None), Err),
        }
    }

    async fn route_by<'a>(
        &self,
        provider: &'a dyn Provider,
        record: &Stored<Record>,
        delivery: &mut Delivery,
        may_wait: bool,
    ) -> Result<Route<'a>, Stop> {
        let intent = &record.message().intent;
        let tenant = self.pipeline.tenant(&delivery.tenant).await?;
        let sender =
            tenant.from.as_ref().filter(|_| intent.channel == Channel::Email).map(Sender::address);
        let closed = Breaker::closed(provider, &delivery.tenant, &delivery.to, sender.as_deref());
        let gate = self.worker.gates.gate(self.table, closed).await?;
        if may_wait {
            gate.pass(self.table).await?;
        }
        if let Some(name) = provider.secret() {
            match self.pipeline.secret(name).await {
                Ok(secret) => delivery.credential = Some(secret),
                Err(error) => {
                    gate.observe(self.table, &crate::channel::Reply::Unwilling(error.clone()))
                        .await?;
                    return Err(Stop::Hold(
                        Reason::BreakerOpen.because(error),
                        self.now() + crate::clock::MINUTE,
                    ));
                }
            }
        }
        if let Some(rate) = self.pipeline.catalog.settings.rate(intent.channel).filter(|_| may_wait)
        {
            // A repeat must not use up sends, or a place in line.
            if record.is_new()
                && let Some(existing) = self.table.get(&record.key()).await?
            {
                return Err(Stop::Lost(Some(Box::new(existing))));
            }
            self.worker
                .gates
                .pace(self.pipeline, provider.name(), rate, &delivery.tenant, &intent.terms)
                .await?;
        }
        Ok(Route { provider, gate })
    }
}

fn after_last_failure(message: &Message, providers: &[Arc<dyn Provider>]) -> usize {
    let attempts = message.attempts();
    let failed = attempts
        .last()
        .filter(|last| last.result.is_some_and(|result| result.status != AttemptStatus::Sent));
    failed
        .and_then(|last| providers.iter().position(|provider| provider.name() == last.provider))
        .map_or(0, |index| index + 1)
}
