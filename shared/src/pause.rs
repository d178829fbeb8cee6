//! A pause: messages in its scope are made as usual, and wait until it is lifted.

use serde::{Deserialize, Serialize};

use crate::{channel::Channel, clock::Time, event::Record, filter::allows, text::name_of};

/// What is not given is not narrowed: the default scope is everything.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Scope {
    pub tenant: Option<String>,
    pub kind: Option<String>,
    pub channel: Option<Channel>,
}

impl Scope {
    pub fn covers(&self, record: &Record) -> bool {
        let event = &record.event;
        allows(&self.tenant, &event.tenant)
            && allows(&self.channel, &record.message().intent.channel)
            && (self.kind.as_ref())
                .is_none_or(|kind| *kind == event.kind || kind == event.declared_type())
    }
}

impl std::fmt::Display for Scope {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("all messages")?;
        self.channel.iter().try_for_each(|channel| write!(f, " by {}", name_of(channel)))?;
        self.kind.iter().try_for_each(|kind| write!(f, " of type `{kind}`"))?;
        self.tenant.iter().try_for_each(|tenant| write!(f, " for tenant `{tenant}`"))
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Pause {
    pub scope: Scope,
    pub at: Time,
    /// A key's id.
    pub by: String,
    /// Whether that key spans tenants. Then no tenant's key can lift the pause or get past it.
    pub is_imposed: bool,
    pub note: Option<String>,
}

/// One tenant's pauses or, without a tenant, those that hold for all.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Pauses {
    pub tenant: Option<String>,
    pub list: Vec<Pause>,
}

impl Pauses {
    /// Of those imposed, and of the others. They share an item, which workers read every few seconds.
    pub const MAX: usize = 100;
}
