//! Shortens a cold instance's first send.

use std::{pin::pin, sync::Arc, time::Duration};

use futures_util::future::{OptionFuture, join, pending, select};
use tocsin_catalog::Catalog;
use tocsin_domain::{
    address::Address, breaker::Breaker, event::EventMeta, message::MessageSpec, provider::Providers,
};

use crate::{Resources, checks::Breakers, resources::RecentPauses};

pub(super) struct Warmer {
    providers: Providers,
    breakers: Arc<Breakers>,
    recent_pauses: Arc<RecentPauses>,
    catalog: Arc<Catalog>,
}

impl Warmer {
    pub fn new(resources: &Resources, providers: Providers, breakers: Arc<Breakers>) -> Self {
        Warmer {
            providers,
            breakers,
            recent_pauses: resources.recent_pauses.clone(),
            catalog: resources.catalog.clone(),
        }
    }

    /// Reads the pauses and a provider's breaker beside whatever else a cold instance must read
    /// first. Whoever needs them will try again, and report any error.
    pub async fn warm(&self, event: &EventMeta, spec: &MessageSpec) {
        let provider = self.providers.of(spec.channel).first();
        let breaker = provider.map(|it| Breaker::closed(&**it, "", &Address::Inbox, None));
        let breaker = breaker.filter(|it| !it.is_endpoint).map(|it| self.breakers.get(it));
        let reads = join(self.recent_pauses.affecting(&event.tenant), OptionFuture::from(breaker));
        // Once the requests have left, the wait is free for what a first send must set up.
        let meanwhile = async {
            tokio::time::sleep(Duration::from_millis(1)).await;
            provider.inspect(|provider| provider.prepare());
            let catalog = &self.catalog;
            catalog
                .rule(event, &spec.rule)
                .inspect(|rule| rule.templates.prepare(&catalog.partials));
            pending::<()>().await
        };
        select(pin!(reads), pin!(meanwhile)).await;
    }
}
