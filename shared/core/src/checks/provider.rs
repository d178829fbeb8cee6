//! Finds a provider that will take a message now. Waiting for a breaker or a rate limit costs no attempt.

use std::sync::Arc;

use async_trait::async_trait;
use tocsin_catalog::Catalog;
use tocsin_domain::{
    breaker::Breaker,
    message::{AttemptStatus, Message, Reason},
    provider::{Provider, Providers, Reply},
    secrets::SecretName,
    sender::Sender,
    time::MINUTE,
};
use tocsin_store::{RecordStore, Result, record_key};

use super::{Blocked, Breakers, Candidate, Check, Route, SharedBreaker, rate_limit::RateLimits};
use crate::{Resources, resources::SecretCache};

pub(super) struct ChooseProvider {
    providers: Providers,
    breakers: Arc<Breakers>,
    rate_limits: RateLimits,
    records: RecordStore,
    catalog: Arc<Catalog>,
    secrets: Arc<SecretCache>,
}

#[async_trait]
impl Check for ChooseProvider {
    async fn run(&self, candidate: &mut Candidate<'_>) -> Result<(), Blocked> {
        if candidate.message().spec.channel.needs_provider() {
            let (route, credential) = self.choose(candidate).await?;
            candidate.credential = credential;
            candidate.route = Some(route);
        }
        Ok(())
    }
}

impl ChooseProvider {
    pub fn new(resources: &Resources, providers: Providers, breakers: Arc<Breakers>) -> Self {
        ChooseProvider {
            providers,
            breakers,
            rate_limits: RateLimits::new(resources),
            records: resources.store.records.clone(),
            catalog: resources.catalog.clone(),
            secrets: resources.secrets.clone(),
        }
    }

    /// The first provider that is taking messages, starting after the one that last failed this one.
    async fn choose(
        &self,
        candidate: &Candidate<'_>,
    ) -> Result<(Route, Option<Arc<String>>), Blocked> {
        let message = candidate.message();
        let providers = self.providers.of(message.spec.channel);
        let first = after_last_failure(message, providers);
        let mut held = None;
        for provider in providers.iter().cycle().skip(first).take(providers.len()) {
            match self.route_by(provider, candidate).await {
                Err(Blocked::Hold(why, until)) => held = held.or(Some((why, until))),
                route => return route,
            }
        }
        let (why, until) = held.expect("the channel has a provider");
        Err(Blocked::Hold(why, until))
    }

    /// With the provider's own credential, if it has one.
    async fn route_by(
        &self,
        provider: &Arc<dyn Provider>,
        candidate: &Candidate<'_>,
    ) -> Result<(Route, Option<Arc<String>>), Blocked> {
        let (record, spec) = (&*candidate.record, &candidate.message().spec);
        let (tenant, to) = (&candidate.person().tenant, candidate.to());
        let sender =
            tenant.from.as_ref().filter(|_| spec.channel.spec().has_sender).map(Sender::address);
        let closed = Breaker::closed(&**provider, &record.event.tenant, to, sender.as_deref());
        let breaker = self.breakers.get(closed).await?;
        if candidate.may_wait() {
            breaker.pass().await?;
        }
        let credential = match provider.secret() {
            Some(name) => Some(self.credential(name, &breaker, candidate).await?),
            None => None,
        };
        if let Some(rate) =
            self.catalog.settings.rate(spec.channel).filter(|_| candidate.may_wait())
        {
            // A repeat must not use up sends, or a place in line.
            if record.is_new()
                && let Some(existing) = self.records.get(&record_key(record)).await?
            {
                return Err(Blocked::Lost(Some(Box::new(existing))));
            }
            self.rate_limits
                .pace(provider.name(), rate, &record.event.tenant, &spec.options)
                .await?;
        }
        Ok((Route { provider: provider.clone(), breaker }, credential))
    }

    /// A secret that cannot be read opens the provider's breaker, so that someone hears of it.
    async fn credential(
        &self,
        name: &SecretName,
        breaker: &SharedBreaker,
        candidate: &Candidate<'_>,
    ) -> Result<Arc<String>, Blocked> {
        let error = match self.secrets.get(name).await {
            Ok(secret) => return Ok(secret),
            Err(error) => error,
        };
        breaker.observe(&Reply::AccountBlocked(error.to_string())).await?;
        Err(Blocked::Hold(Reason::BreakerOpen.because(error), candidate.now() + MINUTE))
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
