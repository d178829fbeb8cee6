//! Finds whom a message goes to, and at which address.

use std::sync::Arc;

use async_trait::async_trait;
use tocsin_catalog::Catalog;
use tocsin_domain::{
    message::Reason,
    recipient::{Audience, Recipient},
};
use tocsin_store::{RecipientStore, Result};

use super::{Blocked, Candidate, Check, candidate::Addressee};
use crate::{Resources, resources::Tenants};

pub(super) struct HasAddress {
    recipients: RecipientStore,
    tenants: Arc<Tenants>,
    catalog: Arc<Catalog>,
}

impl HasAddress {
    pub fn new(resources: &Resources) -> Self {
        HasAddress {
            recipients: resources.store.recipients.clone(),
            tenants: resources.tenants.clone(),
            catalog: resources.catalog.clone(),
        }
    }

    async fn recipient(&self, tenant: &str, to: &Audience) -> Result<Recipient, Blocked> {
        match to {
            Audience::Inline(recipient) => Ok((**recipient).clone()),
            Audience::Erased => Err(Blocked::skip(Reason::Erased, "the recipient has been erased")),
            Audience::Stored(id) => match self.recipients.get(tenant, id).await? {
                Some(stored) => Ok(stored.recipient),
                None if id.contains('@') || id.starts_with('+') => Err(Blocked::fail(
                    Reason::UnknownRecipient,
                    "no recipient has this id; to send to an address, `to` must give an object, \
                     like {'email': data.email}",
                )),
                None => Err(Blocked::fail(Reason::UnknownRecipient, "no recipient has this id")),
            },
        }
    }
}

#[async_trait]
impl Check for HasAddress {
    async fn run(&self, candidate: &mut Candidate<'_>) -> Result<(), Blocked> {
        let (name, spec) = (&candidate.record.event.tenant, &candidate.message().spec);
        let tenant = self.tenants.recent(name).await?;
        let recipient = self.recipient(name, &spec.to).await?;
        let Some(to) = recipient.address(spec.channel) else {
            let detail = format!("the recipient has no {} address", spec.channel);
            return Err(Blocked::skip(Reason::NoAddress, detail));
        };
        let to = to.map_err(|problem| Blocked::fail(Reason::InvalidRecipient, problem))?;
        if !self.catalog.settings.may_reach(&to) {
            return Err(Blocked::skip(Reason::NotAllowed, "the address is not in `only_to`"));
        }
        candidate.addressee = Some(Addressee { tenant, recipient, to });
        Ok(())
    }
}
