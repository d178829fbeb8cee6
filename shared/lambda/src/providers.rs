//! Which providers carry each channel.

use std::sync::Arc;

use aws_config::SdkConfig;
use tocsin_catalog::{Catalog, settings::EmailProvider};
use tocsin_channels::{Ses, Slack, Smtp, SnsPush, SnsSms, Webhook};
use tocsin_domain::{
    channel::Channel,
    provider::{NoProvider, Provider, Providers},
};

/// The only place where providers are made. The local stack and the tests start from these, and
/// replace some with [`Providers::map`].
pub fn providers(aws: &SdkConfig, catalog: &Catalog) -> Result<Providers, NoProvider> {
    let settings = &catalog.settings;
    let networks = &settings.webhook.allow_networks;
    let email = |which| -> Arc<dyn Provider> {
        match (which, &settings.email.smtp) {
            (EmailProvider::Smtp, Some(smtp)) => Arc::new(Smtp::new(smtp.clone())),
            _ => Arc::new(Ses::new(aws, std::env::var("TOCSIN_CONFIGURATION_SET").ok())),
        }
    };
    Providers::new(|channel| match channel {
        Channel::Email => settings.email.providers().into_iter().map(email).collect(),
        Channel::Sms => vec![Arc::new(SnsSms::new(aws))],
        Channel::Push => vec![Arc::new(SnsPush::new(aws))],
        Channel::Webhook => vec![Arc::new(Webhook::new(networks))],
        Channel::Slack => vec![Arc::new(Slack::new(networks))],
        Channel::Inbox => vec![],
    })
}
