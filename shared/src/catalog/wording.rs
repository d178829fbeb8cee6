//! A rule's templates, and what each channel makes of them.

use serde::{Deserialize, Serialize};

use crate::{
    channel::{Channel, push, slack, sms},
    template::{Part, Partials, Scope, Template, markdown},
};

/// The largest inbox message, in bytes. It is stored in the message's record.
const MAX_INBOX: usize = 32 * 1024;

#[derive(Clone, Serialize, Deserialize)]
pub struct Wording(pub Vec<Template>);

/// What is said in one message. Has no `Debug`, because it holds payloads.
#[derive(Clone, Default, Serialize)]
pub struct Content {
    pub subject: Option<String>,
    /// Plain text or, for a webhook, JSON.
    pub body: Option<String>,
    pub html: Option<String>,
}

/// These say the same thing in different forms, so they are taken from one locale together.
const MAIN: [Part; 4] = [Part::Body, Part::Markdown, Part::Html, Part::Slack];

impl Wording {
    /// The template that `channel` cannot do without, if it is absent.
    pub fn lacks(&self, channel: Channel) -> Option<Part> {
        let has =
            |parts: &[Part]| self.0.iter().any(|t| t.locale.is_none() && parts.contains(&t.part));
        let forms: &[Part] = match channel {
            Channel::Webhook => return None,
            Channel::Email if !has(&[Part::Subject]) => return Some(Part::Subject),
            Channel::Email => &[Part::Body, Part::Markdown, Part::Html],
            Channel::Slack => &[Part::Body, Part::Markdown, Part::Slack],
            Channel::Sms | Channel::Push | Channel::Inbox => &[Part::Body, Part::Markdown],
        };
        (!has(forms)).then_some(Part::Body)
    }

    /// Compiles now what the first message in the default locale otherwise would.
    pub fn prepare(&self, partials: &Partials) {
        self.0.iter().filter(|it| it.locale.is_none()).for_each(|it| it.prepare(partials));
    }

    pub fn locales(&self) -> std::collections::BTreeSet<&str> {
        self.0.iter().filter_map(|template| template.locale.as_deref()).collect()
    }

    /// Renders only what `channel` uses, so a fault in the HTML cannot fail an SMS.
    pub fn render(&self, channel: Channel, scope: &Scope) -> Result<Content, String> {
        let usable = |part: &Part| match part {
            Part::Html => channel == Channel::Email,
            Part::Slack => channel == Channel::Slack,
            _ => true,
        };
        let main: Vec<_> = MAIN.into_iter().filter(usable).collect();
        let find = |part: Part| {
            let together = if main.contains(&part) { &main[..] } else { &[part] };
            let locale = self.best_locale(together, &scope.style.locale);
            self.0
                .iter()
                .find(|template| template.part == part && template.locale.as_deref() == locale)
        };
        let named = |part: Part| move |error| format!("{}: {error}", part.name());
        let text = |part| {
            find(part).map(|template| template.render(scope)).transpose().map_err(named(part))
        };
        let marked = || {
            find(Part::Markdown)
                .map(|t| markdown::render(t, scope))
                .transpose()
                .map_err(named(Part::Markdown))
        };
        let plain = || -> Result<_, String> {
            match text(Part::Body)? {
                Some(body) => Ok(Some(body)),
                None => Ok(marked()?.map(|marked| marked.text)),
            }
        };

        let mut content = Content::default();
        match channel {
            Channel::Webhook => {
                content.body = text(Part::Json)?.or_else(|| Some(scope.webhook_body()))
            }
            Channel::Slack => {
                content.body = text(Part::Slack)?.map_or_else(
                    || plain().map(|body| body.as_deref().map(slack::escape)),
                    |own| Ok(Some(own)),
                )?
            }
            Channel::Sms => content.body = plain()?,
            Channel::Push | Channel::Inbox => {
                (content.subject, content.body) = (text(Part::Subject)?, plain()?)
            }
            Channel::Email => {
                (content.subject, content.body, content.html) =
                    (text(Part::Subject)?, text(Part::Body)?, text(Part::Html)?);
                if let Some(marked) = marked()? {
                    let laid_out =
                        || markdown::lay_out(&marked.html, content.subject.as_deref(), scope);
                    content.html = Some(
                        content.html.map_or_else(laid_out, Ok).map_err(named(Part::Markdown))?,
                    );
                    content.body =
                        content.body.or_else(|| Some(markdown::with_footer(marked.text, scope)));
                }
            }
        }
        content.check_size(channel).map(|()| content)
    }

    /// For `de-AT`: `de-at`, then `de`, then the default.
    fn best_locale(&self, parts: &[Part], wanted: &str) -> Option<&str> {
        let fits = |locale: &&str| {
            wanted.strip_prefix(locale).is_some_and(|rest| rest.is_empty() || rest.starts_with('-'))
        };
        let locales =
            self.0.iter().filter(|t| parts.contains(&t.part)).filter_map(|t| t.locale.as_deref());
        locales.filter(fits).max_by_key(|locale| locale.len())
    }
}

impl Content {
    /// Nothing is cut to fit: what is cut off is usually the link.
    fn check_size(&self, channel: Channel) -> Result<(), String> {
        let bytes: usize = self.subject.iter().chain(&self.body).map(String::len).sum();
        let (size, most, unit) = match channel {
            Channel::Inbox => (bytes, MAX_INBOX, "bytes"),
            Channel::Push => (push::size(self), push::MAX_BYTES, "bytes"),
            Channel::Sms => sms::length(self.body.as_deref().unwrap_or_default()),
            _ => return Ok(()),
        };
        if size > most {
            return Err(format!(
                "it has {size} {unit} and this channel takes {most}; use `truncate`"
            ));
        }
        Ok(())
    }
}
