//! Checks a tenant's settings against the catalog.

use tocsin_domain::{
    channel::Channel,
    content::Part,
    recipient::{UnknownZone, zone_named},
    tenant::Tenant,
};

use crate::{Catalog, settings::InvalidPreferences};

/// In bytes. The settings are read before most sends.
const MAX_SIZE: usize = 32 * 1024;

#[derive(Debug, thiserror::Error)]
pub enum InvalidTenant {
    #[error("a tenant's settings are at most {MAX_SIZE} bytes")]
    TooLarge,
    #[error(transparent)]
    Zone(#[from] UnknownZone),
    #[error(transparent)]
    Preferences(#[from] InvalidPreferences),
    #[error("`{0}` is neither a type with rules, nor TYPE/RULE")]
    UnknownRule(String),
    #[error("rule `{rule}` has no `{part}`, which {channel} needs")]
    MissingTemplate { rule: String, part: Part, channel: Channel },
}

pub fn check_tenant(tenant: &Tenant, catalog: &Catalog) -> Result<(), InvalidTenant> {
    if serde_json::json!(tenant).to_string().len() > MAX_SIZE {
        return Err(InvalidTenant::TooLarge);
    }
    zone_named(tenant.time_zone.as_deref())?;
    catalog.settings.check_preferences(&tenant.preferences)?;
    tenant.channels.iter().try_for_each(|(name, channels)| check_channels(name, channels, catalog))
}

/// `name` is `TYPE` or `TYPE/RULE`.
fn check_channels(
    name: &str,
    channels: &[Channel],
    catalog: &Catalog,
) -> Result<(), InvalidTenant> {
    let mut rules = Vec::new();
    for kind in catalog.event_types() {
        rules.extend(
            kind.rules
                .iter()
                .filter(|rule| name == kind.name || name == format!("{}/{}", kind.name, rule.name)),
        );
    }
    if rules.is_empty() {
        return Err(InvalidTenant::UnknownRule(name.to_owned()));
    }
    for rule in rules {
        for &channel in channels {
            if let Some(part) = rule.templates.lacks(channel) {
                return Err(InvalidTenant::MissingTemplate {
                    rule: rule.name.clone(),
                    part,
                    channel,
                });
            }
        }
    }
    Ok(())
}
