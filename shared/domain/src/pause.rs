//! A pause: messages in its scope are made as usual, and wait until it is lifted.

use serde::{Deserialize, Serialize};

use crate::{channel::Channel, filter::allows, record::Record, scope::TenantScope, time::Time};

/// The messages that a pause holds. What is not given is not narrowed.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct PauseScope {
    #[serde(rename = "tenant")]
    pub tenants: TenantScope,
    pub kind: Option<String>,
    pub channel: Option<Channel>,
}

impl PauseScope {
    pub const EVERYTHING: PauseScope =
        PauseScope { tenants: TenantScope::All, kind: None, channel: None };

    pub fn covers(&self, record: &Record) -> bool {
        let event = &record.event;
        self.tenants.covers(Some(&event.tenant))
            && allows(&self.channel, &record.message().spec.channel)
            && (self.kind.as_ref())
                .is_none_or(|kind| *kind == event.kind || kind == event.declared_type())
    }
}

impl std::fmt::Display for PauseScope {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("all messages")?;
        self.channel.iter().try_for_each(|channel| write!(f, " by {channel}"))?;
        self.kind.iter().try_for_each(|kind| write!(f, " of type `{kind}`"))?;
        self.tenants.tenant().iter().try_for_each(|tenant| write!(f, " for tenant `{tenant}`"))
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Pause {
    pub scope: PauseScope,
    pub at: Time,
    /// A key's id.
    pub by: String,
    /// Whether that key spans tenants. Then no tenant's key can lift the pause or get past it.
    pub is_imposed: bool,
    pub note: Option<String>,
}

/// One tenant's pauses or, without a tenant, those that hold for all.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct PauseList {
    pub tenant: Option<String>,
    pub list: Vec<Pause>,
}

impl PauseList {
    /// How many may be imposed, and how many others there may be. They share an item, which workers read every few seconds.
    pub const MAX: usize = 100;

    /// False if the list is full, or has a pause with this scope that is no easier to lift.
    pub fn add(&mut self, pause: &Pause) -> bool {
        let alike = self.list.iter().filter(|other| other.is_imposed == pause.is_imposed);
        let stands =
            |other: &Pause| other.scope == pause.scope && other.is_imposed >= pause.is_imposed;
        if alike.count() >= PauseList::MAX || self.list.iter().any(stands) {
            return false;
        }
        self.list.retain(|other| other.scope != pause.scope);
        self.list.push(pause.clone());
        true
    }
}
