//! Everything that must hold before a message is attempted, checked anew each time.

use std::{borrow::Cow, sync::Arc};

use super::{Shift, attempt::Caller, gates::Gate};
use crate::{
    catalog::Content,
    channel::{Channel, Delivery, Provider},
    clock::{MINUTE, Time},
    event::{Event, Head, Record},
    message::{Message, Reason, Status, Why},
    recipient::{Address, Audience, Recipient},
    store::{Item, StoreError, Stored, Write},
    template::Scope,
    text::name_of,
};

/// How long old and new catalogs are taken to run side by side.
const DEPLOY_TIME: std::time::Duration = std::time::Duration::from_secs(900);

pub(super) struct Cleared<'a> {
    pub delivery: Delivery,
    /// `None` for the inbox.
    pub route: Option<Route<'a>>,
    /// Must be committed with the start of the attempt.
    pub lane: Option<Write>,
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
    /// The record was to be new, and is not.
    Exists(Box<Stored<Record>>),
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
        record: &Stored<Record>,
        event: &Event,
        caller: Caller,
    ) -> Result<Cleared<'_>, Stop> {
        let message = record.message.as_ref().expect("only records with a message are attempted");
        let (intent, tenant) = (&message.intent, &event.head.tenant);
        let may_wait = caller != Caller::Operator;

        let recipient = self.recipient(tenant, &intent.to).await?;
        let to = self.address(&recipient, intent.channel)?;
        if may_wait {
            self.respect_quiet_hours(&recipient, intent.channel)?;
        }
        let content = self.render(message, event, &recipient).await?;
        let lane = self.take_turn(record, message).await?;
        let secrets = match intent.channel {
            Channel::Webhook => self.pipeline.signing_secrets(tenant, to.expose()).await?,
            _ => Vec::new(),
        };

        let mut route = None;
        if let Some(provider) = self.worker.providers.of(intent.channel) {
            let gate = self.worker.gates.gate(self.table, provider, tenant, &to).await?;
            if may_wait {
                gate.pass(self.table).await?;
                if let Some(rate) = self.pipeline.catalog.settings.rate(intent.channel) {
                    // A repeat must not use up sends, or a place in line.
                    if record.is_new()
                        && let Some(existing) = self.table.get(&record.key()).await?
                    {
                        return Err(Stop::Exists(Box::new(existing)));
                    }
                    self.worker.gates.pace(self.table, provider.name(), rate, tenant).await?;
                }
            }
            route = Some(Route { provider, gate });
        }
        let (tenant, traceparent) = (tenant.clone(), event.head.traceparent.clone());
        let delivery =
            Delivery { id: intent.id, tenant, to, content, traceparent, at: self.now(), secrets };
        Ok(Cleared { delivery, route, lane })
    }

    async fn recipient<'a>(
        &self,
        tenant: &str,
        to: &'a Audience,
    ) -> Result<Cow<'a, Recipient>, Stop> {
        match to {
            Audience::Inline(recipient) => Ok(Cow::Borrowed(recipient)),
            Audience::Stored(id) => match self.table.recipient(tenant, id).await? {
                Some(stored) => Ok(Cow::Owned(stored.into_value().recipient)),
                None if id.contains('@') || id.starts_with('+') => Err(Stop::fail(
                    Reason::UnknownRecipient,
                    "no recipient has this id; to send to an address, `to` must give an object, \
                     like {'email': data.email}",
                )),
                None => Err(Stop::fail(Reason::UnknownRecipient, "no recipient has this id")),
            },
        }
    }

    fn address(&self, recipient: &Recipient, channel: Channel) -> Result<Address, Stop> {
        let Some(address) = recipient.address(channel) else {
            let detail = format!("the recipient has no {} address", name_of(channel));
            return Err(Stop::skip(Reason::NoAddress, detail));
        };
        let address = address.map_err(|problem| Stop::fail(Reason::InvalidRecipient, problem))?;
        if !self.pipeline.catalog.settings.may_reach(&address) {
            return Err(Stop::skip(Reason::NotAllowed, "the address is not in `only_to`"));
        }
        Ok(address)
    }

    fn respect_quiet_hours(&self, recipient: &Recipient, channel: Channel) -> Result<(), Stop> {
        if matches!(channel, Channel::Inbox | Channel::Webhook) {
            return Ok(());
        }
        match recipient.quiet_until(self.now()) {
            Ok(Some(end)) => {
                let why = Reason::QuietHours.because("the recipient's quiet hours");
                Err(Stop::Wait(why, end))
            }
            Ok(None) => Ok(()),
            Err(problem) => Err(Stop::fail(Reason::InvalidRecipient, problem)),
        }
    }

    /// With the rule as it is now, so that a fixed template takes effect; or else as it last was.
    async fn render(
        &self,
        message: &Message,
        event: &Event,
        recipient: &Recipient,
    ) -> Result<Content, Stop> {
        let intent = &message.intent;
        let rule = self.pipeline.catalog.rule(&event.head, &intent.rule);
        let wording = match rule {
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
        // The data has been upcast, and must not go out under its old version.
        let upcast_to =
            self.pipeline.catalog.type_of(&event.head).and_then(|kind| kind.upcasts.keys().last());
        let version = event.head.version.max(upcast_to.copied());
        let event = &Event { head: Head { version, ..event.head.clone() }, ..event.clone() };
        let content = wording.render(intent.channel, &Scope::of(event).with_recipient(recipient));
        content.map_err(|problem| Stop::fail(Reason::Template, problem))
    }
}
