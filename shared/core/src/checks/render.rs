//! Renderer a message: with its rule as it is now, so that a fixed template takes effect, or else as
//! the rule last was.

use std::{borrow::Cow, sync::Arc, time::Duration};

use async_trait::async_trait;
use futures_util::{StreamExt, TryStreamExt, stream};
use tocsin_catalog::{
    Catalog,
    event_type::Templates,
    render::{Links, RenderInput},
};
use tocsin_domain::{
    content::Content,
    event::{Event, EventMeta},
    id::ItemKey,
    message::Reason,
    time::MINUTE,
    token::{Purpose, RecipientToken},
};
use tocsin_store::{CatalogStore, RecordStore, Result};

use super::{Blocked, Candidate, Check, candidate::Person};
use crate::{
    Resources,
    resources::{Payloads, Signing},
};

/// How long old and new catalogs are taken to run side by side.
const DEPLOY_TIME: Duration = Duration::from_secs(900);

pub(super) struct Renderer {
    copies: CatalogStore,
    records: RecordStore,
    catalog: Arc<Catalog>,
    payloads: Arc<Payloads>,
    signing: Arc<Signing>,
    url: String,
}

#[async_trait]
impl Check for Renderer {
    async fn run(&self, candidate: &mut Candidate<'_>) -> Result<(), Blocked> {
        let draft = self.draft(candidate).await?;
        candidate.content = Some(draft.render_with(candidate, [], [])?);
        candidate.links = draft.links;
        Ok(())
    }
}

impl Renderer {
    pub fn new(resources: &Resources) -> Self {
        Renderer {
            copies: resources.store.catalog.clone(),
            records: resources.store.records.clone(),
            catalog: resources.catalog.clone(),
            payloads: resources.payloads.clone(),
            signing: resources.signing.clone(),
            url: resources.url.clone(),
        }
    }

    /// In a dry run they open nothing: whoever has a real one can change the recipient's choices.
    async fn links(&self, candidate: &Candidate<'_>) -> Result<Option<Links>> {
        let (event, message) = (&candidate.record.event, candidate.message());
        // A test send has no category of its own, and nor has a message from before its rule had one.
        let of_rule = || self.catalog.rule(event, &message.spec.rule)?.category.as_deref();
        let category = message.spec.options.category.as_deref().or_else(of_rule);
        let Some((category, _)) = self.catalog.settings.optional_category(category) else {
            return Ok(None);
        };
        let purpose = Purpose::Preferences { category: category.to_owned() };
        let token =
            RecipientToken { tenant: event.tenant.clone(), recipient: message.person(), purpose };
        let mut token = self.signing.sign(&token).await?;
        if candidate.is_dry_run {
            // As long as a real one, which counts in an SMS.
            token = "x".repeat(token.len());
        }
        Ok(Some(Links::new(
            self.catalog.settings.public_url.as_deref().unwrap_or(&self.url),
            &token,
        )))
    }

    /// `None` if it has expired or been purged, which takes a digest that is retried very late.
    async fn carried_event(&self, key: &ItemKey) -> Result<Option<Event>> {
        let Some(ledger) = self.records.get(key).await?.filter(|it| !it.is_purged()) else {
            return Ok(None);
        };
        Ok(Some(Event::clone(&*self.payloads.upcast(&ledger).await?)))
    }

    pub async fn draft(&self, candidate: &Candidate<'_>) -> Result<Draft<'_>, Blocked> {
        let links = self.links(candidate).await?;
        let (message, event) = (candidate.message(), candidate.event);
        let rule = self.catalog.rule(&event.meta, &message.spec.rule);
        let templates = match rule {
            Some(rule) => Some(Cow::Borrowed(&rule.templates)),
            None => {
                let copy = self.copies.last_templates(&event.meta, &message.spec.rule).await?;
                copy.map(|sources| Cow::Owned(sources.into()))
            }
        };
        let Some(templates) = templates.filter(|it| it.lacks(message.spec.channel).is_none())
        else {
            let detail = format!("rule `{}` has no words for this channel", message.spec.rule);
            // A newer catalog than this instance's may have made the message.
            return Err(match candidate.now().since(message.created) < DEPLOY_TIME {
                true => Blocked::Wait(Reason::Deploying.because(detail), candidate.now() + MINUTE),
                false => Blocked::fail(Reason::RuleRemoved, detail),
            });
        };

        let carried = message.carried.as_ref();
        let keys = carried.map_or(&[][..], |carried| &carried.events);
        let (earlier, later) =
            keys.split_at(carried.and_then(|carried| carried.before).unwrap_or(0));
        Ok(Draft {
            catalog: &self.catalog,
            templates,
            links,
            is_digest: message.spec.options.digest.is_some()
                || rule.is_some_and(|rule| rule.digest.is_some()),
            earlier: self.carried_events(earlier).await?,
            later: self.carried_events(later).await?,
        })
    }

    async fn carried_events(&self, keys: &[ItemKey]) -> Result<Vec<Event>> {
        let read: Vec<_> = keys.iter().map(|key| self.carried_event(key)).collect();
        let events: Vec<_> = stream::iter(read).buffered(25).try_collect().await?;
        Ok(events.into_iter().flatten().collect())
    }
}

/// All that a message is rendered from, so that a digest can be tried with more events.
pub(super) struct Draft<'a> {
    catalog: &'a Catalog,
    templates: Cow<'a, Templates>,
    links: Option<Links>,
    is_digest: bool,
    /// The events that it carries already, before and after its own.
    earlier: Vec<Event>,
    later: Vec<Event>,
}

impl Draft<'_> {
    pub fn render_with<'e>(
        &'e self,
        candidate: &'e Candidate<'_>,
        earlier: impl IntoIterator<Item = &'e Event>,
        later: impl IntoIterator<Item = &'e Event>,
    ) -> Result<Content, Blocked> {
        let events = self
            .earlier
            .iter()
            .chain(earlier)
            .chain([candidate.event])
            .chain(&self.later)
            .chain(later);
        let events: Vec<_> = events.map(|event| self.in_current_version(event)).collect();
        let Person { recipient, tenant } = candidate.person();
        let input = RenderInput {
            event: &events[0],
            events: self.is_digest.then_some(&events),
            recipient,
            tenant,
            links: self.links.as_ref(),
        };
        let content =
            self.catalog.render(&self.templates, candidate.message().spec.channel, &input);
        content.map_err(|error| Blocked::fail(Reason::Template, error))
    }

    /// The data has been upcast, and must not go out under its old version.
    fn in_current_version(&self, event: &Event) -> Event {
        let upcast_to =
            self.catalog.type_of(&event.meta).and_then(|kind| kind.upcasts.keys().last());
        Event {
            meta: EventMeta {
                version: event.meta.version.max(upcast_to.copied()),
                ..event.meta.clone()
            },
            ..event.clone()
        }
    }
}
