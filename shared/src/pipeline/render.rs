//! Gathers what a message's words need from the table.

use std::{borrow::Cow, time::Duration};

use futures_util::{StreamExt, TryStreamExt, stream};

use super::{Shift, clear::Stop, wishes::Addressee};
use crate::{
    catalog::Content,
    clock::MINUTE,
    compose::{Letter, Links},
    event::{Event, Head, Record},
    message::Reason,
    pass::{Pass, Purpose},
    store::{Key, Result},
};

/// How long old and new catalogs are taken to run side by side.
const DEPLOY_TIME: Duration = Duration::from_secs(900);

impl Shift<'_> {
    /// Unless `is_real`, they open nothing: whoever has a real one can change the recipient's choices.
    pub(super) async fn links(&self, record: &Record, is_real: bool) -> Result<Option<Links>> {
        let (settings, message) = (&self.pipeline.catalog.settings, record.message());
        // A test send has no category of its own, and nor has a message from before its rule had one.
        let of_rule =
            || self.pipeline.catalog.rule(&record.event, &message.intent.rule)?.category.as_deref();
        let category = message.intent.terms.category.as_deref().or_else(of_rule);
        let Some((category, _)) = settings.optional_category(category) else {
            return Ok(None);
        };
        let purpose = Purpose::Preferences { category: category.to_owned() };
        let pass =
            Pass { tenant: record.event.tenant.clone(), recipient: message.person(), purpose };
        let base = settings.public_url.as_deref().unwrap_or(&self.pipeline.url);
        let token = pass.sign(&*self.pipeline.root_secret().await?);
        // As long as a real one, which counts in an SMS.
        Ok(Some(Links::new(base, &if is_real { token } else { "x".repeat(token.len()) })))
    }

    /// With the rule as it is now, so that a fixed template takes effect; or else as it last was.
    pub(super) async fn render(
        &self,
        record: &Record,
        event: &Event,
        Addressee { recipient, tenant, .. }: &Addressee<'_>,
        links: Option<&Links>,
    ) -> Result<Content, Stop> {
        let message = record.message();
        let (intent, catalog) = (&message.intent, &self.pipeline.catalog);
        let wording = match catalog.rule(&event.head, &intent.rule) {
            Some(rule) => Some(Cow::Borrowed(&rule.wording)),
            None => self.table.last_wording(&event.head, &intent.rule).await?.map(Cow::Owned),
        };
        let Some(wording) = wording.filter(|wording| wording.lacks(intent.channel).is_none())
        else {
            let detail = format!("rule `{}` has no words for this channel", intent.rule);
            // A newer catalog than this instance's may have made the message.
            return Err(match self.now().since(message.created) < DEPLOY_TIME {
                true => Stop::Wait(Reason::Deploying.because(detail), self.now() + MINUTE),
                false => Stop::fail(Reason::RuleRemoved, detail),
            });
        };

        let mut events = vec![self.in_current_version(event)];
        if let Some(carried) = &message.carried {
            let read: Vec<_> = carried.events.iter().map(|key| self.carried_event(key)).collect();
            events.extend(
                stream::iter(read)
                    .buffered(25)
                    .try_collect::<Vec<_>>()
                    .await?
                    .into_iter()
                    .flatten(),
            );
        }
        let is_digest = intent.terms.digest.is_some()
            || catalog.rule(&event.head, &intent.rule).is_some_and(|rule| rule.digest.is_some());
        let letter = Letter {
            event: &events[0],
            events: is_digest.then_some(&events),
            recipient,
            tenant,
            links,
        };
        let content = catalog.compose(&wording, intent.channel, &letter);
        content.map_err(|problem| Stop::fail(Reason::Template, problem))
    }

    /// `None` if it has expired or been purged, which takes a digest that is retried very late.
    async fn carried_event(&self, key: &Key) -> Result<Option<Event>> {
        let Some(ledger) = self.table.get::<Record>(key).await?.filter(|it| !it.is_purged()) else {
            return Ok(None);
        };
        Ok(Some(self.in_current_version(&*self.pipeline.event_of(&ledger).await?)))
    }

    /// The data has been upcast, and must not go out under its old version.
    fn in_current_version(&self, event: &Event) -> Event {
        let upcast_to =
            self.pipeline.catalog.type_of(&event.head).and_then(|kind| kind.upcasts.keys().last());
        Event {
            head: Head {
                version: event.head.version.max(upcast_to.copied()),
                ..event.head.clone()
            },
            ..event.clone()
        }
    }
}
