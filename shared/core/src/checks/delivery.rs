//! Makes up what a provider is given.

use std::sync::Arc;

use async_trait::async_trait;
use tocsin_catalog::Catalog;
use tocsin_domain::{provider::Delivery, trace::Trace};
use tocsin_store::Result;

use super::{Blocked, Candidate, Check};
use crate::{Resources, resources::Signing};

pub(super) struct MakeDelivery {
    catalog: Arc<Catalog>,
    signing: Arc<Signing>,
}

impl MakeDelivery {
    pub fn new(resources: &Resources) -> Self {
        MakeDelivery { catalog: resources.catalog.clone(), signing: resources.signing.clone() }
    }
}

#[async_trait]
impl Check for MakeDelivery {
    async fn run(&self, candidate: &mut Candidate<'_>) -> Result<(), Blocked> {
        let content = candidate.content.take().expect("an earlier check renders it");
        let unsubscribe = candidate.links.take().map(|links| links.unsubscribe);
        let (event, message, to) = (&candidate.record.event, candidate.message(), candidate.to());
        let settings = &self.catalog.settings;
        let own_span =
            || Trace::of(event).of_attempt(message.spec.id, message.attempts().len() + 1);
        candidate.delivery = Some(Delivery {
            id: message.spec.id,
            tenant: event.tenant.clone(),
            to: to.clone(),
            from: candidate.person().tenant.from.clone().or_else(|| settings.email.from.clone()),
            content,
            unsubscribe,
            traceparent: settings.is_traced().then(own_span).or(event.traceparent.clone()),
            at: candidate.now(),
            secrets: match message.spec.channel.spec().is_signed {
                true => self.signing.webhook_secrets(&event.tenant, to).await?,
                false => Vec::new(),
            },
            credential: candidate.credential.clone(),
        });
        Ok(())
    }
}
