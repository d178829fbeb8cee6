//! Renders a catalog's examples, as `check`, `preview` and the console do.

use serde::Serialize;
use tocsin_domain::{
    arrival::Arrival,
    channel::Channel,
    content::Content,
    dead_letter::Refusal,
    event::DEFAULT_TENANT,
    recipient::{Audience, Recipient},
    tenant::Tenant,
    time::Time,
};

use crate::{
    Catalog, Example,
    event_type::{RenderError, Rule},
    intake,
    intake::{Input, Reading},
    render::{Links, RenderInput},
    routing,
    routing::PlanContext,
    template::TemplateScope,
};

#[derive(Debug, thiserror::Error)]
pub enum PreviewError {
    #[error("it is not an event")]
    NotAnEvent,
    #[error("{}", .0.detail)]
    Refused(Refusal),
    /// `place` is the channel, and the locale if it is not the default.
    #[error("rule `{rule}`, {place}: {error}")]
    Render { rule: String, place: String, error: RenderError },
}

impl Example {
    pub fn inputs(&self, catalog: &Catalog) -> Result<Vec<Input>, PreviewError> {
        let (id, source) = (Some(self.id.clone()), Some(self.source.clone()));
        let parts = intake::read(
            &self.body,
            &Arrival { id, source, tenant: Some(DEFAULT_TENANT.to_owned()), ..Arrival::default() },
            catalog,
        );
        let input = |part: intake::InputPart| match part.reading {
            Reading::Event(input) => Ok(*input),
            Reading::Ping(_) | Reading::Feedback(_) => Err(PreviewError::NotAnEvent),
            Reading::Unreadable(refusal) => Err(PreviewError::Refused(refusal)),
        };
        parts.into_iter().map(input).collect()
    }

    /// Renders each rule that applies, on each of its channels, for its inline recipient or else a
    /// stand-in: in `locale`, or else in every locale that the rule has.
    pub fn preview(
        &self,
        catalog: &Catalog,
        locale: Option<&str>,
        now: Time,
    ) -> Result<Vec<Preview>, PreviewError> {
        let mut previews = Vec::new();
        for mut input in self.inputs(catalog)? {
            let checked = catalog.check_contract(&mut input).map_err(PreviewError::Refused)?;
            let (event, tenant) = (&checked.current, &Tenant::default());
            let context = PlanContext { now, ..PlanContext::default() };
            let plan =
                routing::plan(checked.event_type, event, context).map_err(PreviewError::Refused)?;
            let applies = |rule: &&Rule| {
                rule.when
                    .as_ref()
                    .is_none_or(|when| when.holds(&TemplateScope::of(event)) == Ok(true))
            };
            for rule in checked.event_type.rules.iter().filter(applies) {
                let inline = plan.specs().find_map(|spec| match &spec.to {
                    Audience::Inline(recipient) if spec.rule == rule.name => {
                        Some((**recipient).clone())
                    }
                    _ => None,
                });
                let mut locales = vec![locale];
                locales.extend(
                    rule.templates.locales().into_iter().filter(|_| locale.is_none()).map(Some),
                );
                let is_optional = rule
                    .category
                    .as_ref()
                    .is_some_and(|name| !catalog.settings.categories[name].mandatory);
                let links = is_optional.then(|| Links::new("https://example.com", "example"));
                let events = rule.digest.as_ref().map(|_| vec![event.clone(); 2]);

                for locale in locales {
                    let recipient = Recipient {
                        locale: locale.map(str::to_owned),
                        ..inline.clone().unwrap_or_else(stand_in)
                    };
                    let render_input = RenderInput {
                        event,
                        events: events.as_deref(),
                        recipient: &recipient,
                        tenant,
                        links: links.as_ref(),
                    };
                    for channel in rule.all_channels().collect::<indexmap::IndexSet<_>>() {
                        let place = [Some(channel.to_string().as_str()), locale]
                            .into_iter()
                            .flatten()
                            .collect::<Vec<_>>()
                            .join(", ");
                        let content = catalog.render(&rule.templates, channel, &render_input);
                        let content = content.map_err(|error| PreviewError::Render {
                            rule: rule.name.clone(),
                            place,
                            error,
                        })?;
                        previews.push(Preview {
                            rule: rule.name.clone(),
                            channel,
                            locale: recipient.locale.clone(),
                            content,
                        });
                    }
                }
            }
        }
        Ok(previews)
    }
}

#[derive(Serialize)]
pub struct Preview {
    pub rule: String,
    pub channel: Channel,
    pub locale: Option<String>,
    #[serde(flatten)]
    pub content: Content,
}

/// Takes the place of a stored recipient, with every field filled in.
fn stand_in() -> Recipient {
    let text = |text: &str| Some(text.to_owned());
    Recipient {
        id: text("example"),
        name: text("Example"),
        email: text("someone@example.com"),
        phone: text("+15555550100"),
        webhook_url: text("https://example.com/hook"),
        locale: text("en"),
        time_zone: text("UTC"),
        ..Recipient::default()
    }
}
