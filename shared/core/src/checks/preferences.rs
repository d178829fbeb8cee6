//! Whether the tenant and the recipient want a message.

use std::sync::Arc;

use async_trait::async_trait;
use tocsin_catalog::Catalog;
use tocsin_domain::message::Reason;
use tocsin_store::{PreferenceStore, Result};

use super::{Blocked, Candidate, Check};
use crate::Resources;

pub(super) struct IsWanted {
    preferences: PreferenceStore,
    catalog: Arc<Catalog>,
}

impl IsWanted {
    pub fn new(resources: &Resources) -> Self {
        IsWanted {
            preferences: resources.store.preferences.clone(),
            catalog: resources.catalog.clone(),
        }
    }
}

#[async_trait]
impl Check for IsWanted {
    async fn run(&self, candidate: &mut Candidate<'_>) -> Result<(), Blocked> {
        let (message, tenant) = (candidate.message(), &candidate.person().tenant);
        let channel = message.spec.channel;
        if tenant.disabled_channels.contains(&channel) {
            return Err(Blocked::skip(
                Reason::ChannelDisabled,
                "the tenant has turned this channel off",
            ));
        }
        let category =
            self.catalog.settings.optional_category(message.spec.options.category.as_deref());
        let Some((name, category)) = category else { return Ok(()) };

        let mut names = vec![message.person(), message.recipient()];
        names.dedup();
        let mut own = None;
        for who in &names {
            let chosen = self.preferences.get(&candidate.record.event.tenant, who).await?;
            // Where the two differ, a refusal wins.
            own = own.into_iter().chain(chosen.and_then(|it| it.choice(name, channel))).min();
        }
        if own.or(tenant.preferences.choice(name, channel)).unwrap_or(category.default) {
            return Ok(());
        }
        let choice = if own.is_some() { "has opted out of" } else { "has not opted in to" };
        Err(Blocked::skip(
            Reason::OptedOut,
            format!("the recipient {choice} `{name}` by {channel}"),
        ))
    }
}
