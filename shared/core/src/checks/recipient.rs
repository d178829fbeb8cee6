//! Finds whom a message goes to, and at which address.

use std::sync::Arc;

use async_trait::async_trait;
use tocsin_catalog::Catalog;
use tocsin_domain::{
    address::Address,
    message::{Message, Reason},
    recipient::{Audience, Recipient},
    record::Record,
};
use tocsin_store::{RecipientStore, Result, StoredRecipient, SuppressionStore};

use super::{Blocked, Candidate, Check, candidate::Person};
use crate::{Resources, resources::Tenants};

pub(super) struct FindRecipient {
    recipients: RecipientStore,
    suppressions: SuppressionStore,
    tenants: Arc<Tenants>,
}

impl FindRecipient {
    pub fn new(resources: &Resources) -> Self {
        FindRecipient {
            recipients: resources.store.recipients.clone(),
            suppressions: resources.store.suppressions.clone(),
            tenants: resources.tenants.clone(),
        }
    }

    pub async fn person(&self, record: &Record) -> Result<Person, Blocked> {
        let stored = match id_of(record.message().addressee()) {
            Some(id) => self.recipients.get(&record.event.tenant, id).await?,
            None => None,
        };
        self.person_with(record, stored).await
    }

    async fn person_with(
        &self,
        record: &Record,
        stored: Option<StoredRecipient>,
    ) -> Result<Person, Blocked> {
        let recipient =
            resolve(record.message().addressee(), stored.map(|stored| stored.recipient))?;
        Ok(Person { tenant: self.tenants.recent(&record.event.tenant).await?, recipient })
    }
}

fn id_of(to: &Audience) -> Option<&str> {
    match to {
        Audience::Inline(inline) => inline.id.as_deref(),
        Audience::Stored(id) => Some(id),
        Audience::Erased => None,
    }
}

/// The address that the event itself gives, if the suppression list applies to it.
fn suppressible_address(message: &Message) -> Option<Address> {
    let spec = &message.spec;
    match message.addressee() {
        Audience::Inline(inline) if spec.channel.spec().has_suppressions => {
            inline.address(spec.channel)?.ok()
        }
        _ => None,
    }
}

fn resolve(to: &Audience, stored: Option<Recipient>) -> Result<Recipient, Blocked> {
    match (to, stored) {
        (Audience::Inline(inline), stored) => {
            Ok(inline.clone().completed_by(stored.unwrap_or_default()))
        }
        (Audience::Erased, _) => {
            Err(Blocked::skip(Reason::Erased, "the recipient has been erased"))
        }
        (Audience::Stored(_), Some(stored)) => Ok(stored),
        (Audience::Stored(id), None) if id.contains('@') || id.starts_with('+') => {
            Err(Blocked::fail(
                Reason::UnknownRecipient,
                "no recipient has this id; to send to an address, `to` must give an object, \
                 like {'email': data.email}",
            ))
        }
        (Audience::Stored(_), None) => {
            Err(Blocked::fail(Reason::UnknownRecipient, "no recipient has this id"))
        }
    }
}

#[async_trait]
impl Check for FindRecipient {
    async fn run(&self, candidate: &mut Candidate<'_>) -> Result<(), Blocked> {
        let (record, message) = (&*candidate.record, candidate.message());
        let person = match id_of(message.addressee()).zip(suppressible_address(message)) {
            // The usual case, in which one call serves two checks.
            Some((id, address)) => {
                let (tenant, address) = (&record.event.tenant, address.fingerprint());
                let (entry, stored) =
                    self.suppressions.affecting_with_recipient(tenant, &address, id).await?;
                candidate.suppression = Some(entry);
                self.person_with(candidate.record, stored).await?
            }
            None => self.person(record).await?,
        };
        candidate.person = Some(Arc::new(person));
        Ok(())
    }
}

pub(super) struct HasAddress {
    catalog: Arc<Catalog>,
}

impl HasAddress {
    pub fn new(resources: &Resources) -> Self {
        HasAddress { catalog: resources.catalog.clone() }
    }
}

#[async_trait]
impl Check for HasAddress {
    async fn run(&self, candidate: &mut Candidate<'_>) -> Result<(), Blocked> {
        let channel = candidate.message().spec.channel;
        let Some(to) = candidate.person().recipient.address(channel) else {
            return Err(Blocked::skip(
                Reason::NoAddress,
                format!("the recipient has no {channel} address"),
            ));
        };
        let to = to.map_err(|problem| Blocked::fail(Reason::InvalidRecipient, problem))?;
        if !self.catalog.settings.may_reach(&to) {
            return Err(Blocked::skip(Reason::NotAllowed, "the address is not in `only_to`"));
        }
        candidate.to = Some(to);
        Ok(())
    }
}
