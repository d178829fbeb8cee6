//! A rule's templates, and what each channel makes of them.

use serde::{Deserialize, Serialize};
use tocsin_domain::{
    channel::Channel,
    content::{BodyFormat, Content, Part, SubjectUse, TemplateSource, TooLarge},
};

use crate::template::{Partials, Template, TemplateError, TemplateScope, markdown, slack};

#[derive(Clone, Serialize, Deserialize)]
pub struct Templates(pub Vec<Template>);

#[derive(Debug, thiserror::Error)]
pub enum RenderError {
    #[error("{0}: {1}")]
    Template(Part, TemplateError),
    #[error(transparent)]
    TooLarge(#[from] TooLarge),
}

impl From<Vec<TemplateSource>> for Templates {
    fn from(sources: Vec<TemplateSource>) -> Self {
        Templates(sources.into_iter().map(Template::from).collect())
    }
}

impl Templates {
    pub fn sources(&self) -> Vec<TemplateSource> {
        self.0.iter().map(Template::to_source).collect()
    }

    /// The template that `channel` cannot do without, if it is absent.
    pub fn lacks(&self, channel: Channel) -> Option<Part> {
        let has =
            |parts: &[Part]| self.0.iter().any(|t| t.locale.is_none() && parts.contains(&t.part));
        let spec = channel.spec();
        if spec.subject == SubjectUse::Required && !has(&[Part::Subject]) {
            return Some(Part::Subject);
        }
        let forms = spec.body.parts();
        (!forms.is_empty() && !has(forms)).then_some(Part::Body)
    }

    /// Compiles now what the first message in the default locale otherwise would.
    pub fn prepare(&self, partials: &Partials) {
        self.0.iter().filter(|it| it.locale.is_none()).for_each(|it| it.prepare(partials));
    }

    pub fn locales(&self) -> std::collections::BTreeSet<&str> {
        self.0.iter().filter_map(|template| template.locale.as_deref()).collect()
    }

    /// Renders only what `channel` uses, so a fault in the HTML cannot fail an SMS.
    pub fn render(&self, channel: Channel, scope: &TemplateScope) -> Result<Content, RenderError> {
        let spec = channel.spec();
        // These say the same thing in different forms, so they are taken from one locale together.
        let forms = spec.body.parts();
        let find = |part: Part| {
            let together = if forms.contains(&part) { forms } else { &[part] };
            let locale = self.best_locale(together, &scope.style.locale);
            self.0
                .iter()
                .find(|template| template.part == part && template.locale.as_deref() == locale)
        };
        let named = |part: Part| move |error| RenderError::Template(part, error);
        let text = |part| {
            find(part).map(|template| template.render(scope)).transpose().map_err(named(part))
        };
        let marked = || {
            find(Part::Markdown)
                .map(|t| markdown::render(t, scope))
                .transpose()
                .map_err(named(Part::Markdown))
        };
        let plain = || -> Result<_, RenderError> {
            match text(Part::Body)? {
                Some(body) => Ok(Some(body)),
                None => Ok(marked()?.map(|marked| marked.text)),
            }
        };

        let mut content = Content::default();
        if spec.subject != SubjectUse::Unused {
            content.subject = text(Part::Subject)?;
        }
        match spec.body {
            BodyFormat::Text => content.body = plain()?,
            BodyFormat::Json => {
                content.body = text(Part::Json)?.or_else(|| Some(scope.webhook_body()))
            }
            BodyFormat::Slack => {
                content.body = match text(Part::Slack)? {
                    Some(own) => Some(own),
                    None => plain()?.as_deref().map(slack::escape),
                }
            }
            BodyFormat::TextAndHtml => {
                content.body = text(Part::Body)?;
                content.html = text(Part::Html)?;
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
        if let Some(limit) = spec.size_limit {
            limit.check(&content)?;
        }
        Ok(content)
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
