//! Whether a message may go to its recipient. Asked at each attempt, so a retry or a replay respects
//! what they have said since.

use std::{borrow::Cow, sync::Arc};

use super::{Shift, clear::Stop};
use crate::{
    channel::Channel,
    event::Record,
    message::{Message, Reason},
    preferences::{Cause, Preferences},
    recipient::{Address, Audience, Recipient, zone_named},
    store::{Choices, Item, Key, Write},
    tenant::Tenant,
    text::name_of,
};

/// Whom a message goes to, once nothing they have said stands in its way.
pub(super) struct Addressee<'a> {
    pub tenant: Arc<Tenant>,
    pub recipient: Cow<'a, Recipient>,
    pub to: Address,
    /// The entry that says the endpoint is gone, which an operator is putting to the test.
    pub doubted: Option<Key>,
}

impl Shift<'_> {
    pub(super) async fn addressee<'a>(
        &self,
        record: &'a Record,
        may_wait: bool,
    ) -> Result<Addressee<'a>, Stop> {
        let (name, intent) = (&record.event.tenant, &record.message().intent);
        let tenant = self.pipeline.tenant(name).await?;
        let recipient = self.recipient(name, &intent.to).await?;
        let to = self.address(&recipient, intent.channel)?;
        let doubted = self.respect_wishes(record, &tenant, &to, may_wait).await?;
        Ok(Addressee { tenant, recipient, to, doubted })
    }

    async fn recipient<'a>(
        &self,
        tenant: &str,
        to: &'a Audience,
    ) -> Result<Cow<'a, Recipient>, Stop> {
        match to {
            Audience::Inline(recipient) => Ok(Cow::Borrowed(recipient)),
            Audience::Erased => Err(Stop::skip(Reason::Erased, "the recipient has been erased")),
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
            return Err(Stop::skip(
                Reason::NoAddress,
                format!("the recipient has no {} address", name_of(channel)),
            ));
        };
        let address = address.map_err(|problem| Stop::fail(Reason::InvalidRecipient, problem))?;
        if !self.pipeline.catalog.settings.may_reach(&address) {
            return Err(Stop::skip(Reason::NotAllowed, "the address is not in `only_to`"));
        }
        Ok(address)
    }

    /// An operator may try an endpoint that is gone; then its entry is returned.
    async fn respect_wishes(
        &self,
        record: &Record,
        tenant: &Tenant,
        to: &Address,
        may_wait: bool,
    ) -> Result<Option<Key>, Stop> {
        let (message, tenant_id) = (record.message(), &record.event.tenant);
        let channel = message.intent.channel;
        if tenant.disabled_channels.contains(&channel) {
            return Err(Stop::skip(
                Reason::ChannelDisabled,
                "the tenant has turned this channel off",
            ));
        }
        if let Some((name, category)) = self
            .pipeline
            .catalog
            .settings
            .optional_category(message.intent.terms.category.as_deref())
        {
            let (mut names, mut own) = (vec![message.person(), message.recipient()], None);
            names.dedup();
            for who in &names {
                // Where the two differ, a refusal wins.
                let choice =
                    self.table.choices(tenant_id, who).await?.preferences.choice(name, channel);
                own = own.into_iter().chain(choice).min();
            }
            if !own.or(tenant.preferences.choice(name, channel)).unwrap_or(category.default) {
                let who = if own.is_some() {
                    "the recipient has opted out of"
                } else {
                    "the recipient has not opted in to"
                };
                return Err(Stop::skip(
                    Reason::OptedOut,
                    format!("{who} `{name}` by {}", name_of(channel)),
                ));
            }
        }
        // SNS keeps the opt-outs from SMS itself.
        if matches!(channel, Channel::Inbox | Channel::Sms) {
            return Ok(None);
        }
        let Some(entry) = self.table.suppression(tenant_id, &to.fingerprint()).await? else {
            return Ok(None);
        };
        match entry.cause {
            Cause::Gone if may_wait => {
                Err(Stop::fail(Reason::EndpointDisabled, format!("since {}", entry.at)))
            }
            Cause::Gone => Ok(Some(entry.key())),
            cause => {
                Err(Stop::skip(Reason::Suppressed, format!("{} at {}", name_of(cause), entry.at)))
            }
        }
    }

    pub(super) fn respect_quiet_hours(
        &self,
        message: &Message,
        Addressee { recipient, tenant, .. }: &Addressee,
    ) -> Result<(), Stop> {
        let disturbs = matches!(
            message.intent.channel,
            Channel::Email | Channel::Sms | Channel::Push | Channel::Slack
        );
        let Some(hours) =
            recipient.quiet_hours.as_ref().filter(|_| disturbs && !message.intent.terms.urgent)
        else {
            return Ok(());
        };
        let zone = zone_named(recipient.time_zone.as_deref().or(tenant.time_zone.as_deref()));
        match hours.until(
            self.now(),
            &zone.map_err(|problem| Stop::fail(Reason::InvalidRecipient, problem))?,
        ) {
            Some(end) => {
                Err(Stop::Wait(Reason::QuietHours.because("the recipient's quiet hours"), end))
            }
            None => Ok(()),
        }
    }

    /// The write that counts this message against its throttle, unless an earlier attempt has.
    pub(super) async fn pass_throttle(&self, message: &Message) -> Result<Option<Write>, Stop> {
        let Some(throttle) =
            message.intent.terms.throttle.as_ref().filter(|_| message.attempts().is_empty())
        else {
            return Ok(None);
        };
        // A pause bunches messages up, and must not cost any that the throttle would have let by.
        let paused = message.waiting_since(&[Reason::Paused]);
        let mut recent = self.table.recent(throttle).await?;
        if !recent.admit(message.intent.id, paused, self.now()) {
            return Err(Stop::skip(
                Reason::OverLimit,
                format!("the recipient has had {} of these lately", throttle.limit),
            ));
        }
        Ok(Some(self.table.saving(&recent)))
    }
}

impl super::Pipeline {
    /// Changes what a recipient has chosen.
    pub async fn choose(
        &self,
        tenant: &str,
        recipient: &str,
        change: impl Fn(&mut Preferences),
    ) -> crate::store::Result<()> {
        let always = |choices: &mut Choices| {
            change(&mut choices.preferences);
            true
        };
        self.table.update(&mut self.table.choices(tenant, recipient).await?, always).await
    }
}
