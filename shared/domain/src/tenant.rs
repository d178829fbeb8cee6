//! A tenant's own settings, which change without a deploy.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{channel::Channel, preferences::Preferences, sender::Sender};

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Tenant {
    /// The sender of its email. Only a key without a tenant may change this.
    pub from: Option<Sender>,
    /// Over the catalog's `[branding]`. The built-in layout uses `name`, `logoUrl`, `color` and `footer`.
    pub branding: BTreeMap<String, String>,
    /// For recipients who have none of their own.
    pub locale: Option<String>,
    pub time_zone: Option<String>,
    /// Replaces the channels of the rules of `TYPE`, or of the one rule `TYPE/RULE`.
    pub channels: BTreeMap<String, Vec<Channel>>,
    /// Nothing is sent on these, from the moment that they are set.
    pub disabled_channels: Vec<Channel>,
    /// What holds for a recipient who has not chosen.
    pub preferences: Preferences,
}

impl Tenant {
    pub fn channels_for(&self, kind: &str, rule: &str) -> Option<Vec<Channel>> {
        self.channels.get(&format!("{kind}/{rule}")).or(self.channels.get(kind)).cloned()
    }
}
