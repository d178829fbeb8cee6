//! Puts together what a message's templates see, and renders it. Sending, `check` and `preview` all
//! come through here.

use tocsin_domain::{
    channel::Channel,
    content::Content,
    event::Event,
    json::{Fields, Json},
    recipient::{Recipient, zone_named},
    tenant::Tenant,
};

use crate::{
    Catalog,
    event_type::{RenderError, Templates},
    template::{Style, TemplateScope},
};

pub struct RenderInput<'a> {
    pub event: &'a Event,
    /// Of a digest, oldest first.
    pub events: Option<&'a [Event]>,
    pub recipient: &'a Recipient,
    pub tenant: &'a Tenant,
    pub links: Option<&'a Links>,
}

/// For a message that its recipient can opt out of.
#[derive(Clone)]
pub struct Links {
    pub unsubscribe: String,
    pub preferences: String,
}

impl Links {
    pub fn new(base: &str, token: &str) -> Self {
        let base = base.trim_end_matches('/');
        Links {
            unsubscribe: format!("{base}/unsubscribe/{token}"),
            preferences: format!("{base}/preferences/{token}"),
        }
    }
}

impl Catalog {
    pub fn render(
        &self,
        templates: &Templates,
        channel: Channel,
        input: &RenderInput,
    ) -> Result<Content, RenderError> {
        let RenderInput { event, recipient, tenant, .. } = *input;
        let branding = self.settings.branding.iter().chain(&tenant.branding);
        let branding: Fields =
            branding.map(|(name, value)| (name.clone(), value.as_str().into())).collect();
        let links = input.links.map_or(Json::object([]), |links| {
            Json::object([
                ("unsubscribe", links.unsubscribe.as_str().into()),
                ("preferences", links.preferences.as_str().into()),
            ])
        });
        let mut scope = TemplateScope::of(event)
            .with_recipient(recipient)
            .with("brand", branding.into())
            .with("links", links);
        if let Some(events) = input.events {
            scope = scope.with("events", Json::Array(events.iter().map(Event::to_json).collect()));
        }
        let zone = zone_named(recipient.time_zone.as_deref().or(tenant.time_zone.as_deref())).ok();
        scope.style = Style::new(recipient.locale.as_deref().or(tenant.locale.as_deref()), zone);
        scope.partials = Some(&self.partials);
        templates.render(channel, &scope)
    }
}
