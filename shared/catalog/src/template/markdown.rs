//! Makes an HTML email and its text part from one Markdown template.
//!
//! Markdown has no escape that works everywhere. So the template is rendered with a token in place
//! of each value, and the values are put in after the Markdown has been parsed.

use std::sync::LazyLock;

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use tocsin_domain::{content::Part, json::Json};

use super::{Template, TemplateError, TemplateScope, rendered::GARBLES};

/// Noncharacters, which Unicode keeps for a program's own use.
pub(super) const OPEN: char = '\u{fdd0}';
pub(super) const CLOSE: char = '\u{fdd1}';

/// A catalog's `templates/email.html` takes the place of the built-in layout.
const OWN_LAYOUT: &str = "email.html";

static LAYOUT: LazyLock<Template> =
    LazyLock::new(|| Template::new(Part::Html, include_str!("email.html").to_owned()));

pub struct Marked {
    pub html: String,
    pub text: String,
}

pub fn render(template: &Template, scope: &TemplateScope) -> Result<Marked, TemplateError> {
    let (source, values) = template.render_with_tokens(scope)?;
    let literal = |text: &str| fill(text, &values, str::to_owned);
    // What is left of a token was cut or turned about.
    if literal(&source).contains([OPEN, CLOSE]) {
        return Err(TemplateError::new(GARBLES.to_owned()));
    }
    let mut events = Vec::new();
    for event in Parser::new_ext(&source, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH) {
        events.push(match event {
            Event::Text(text) => Event::Text(literal(&text).into()),
            Event::Code(text) => Event::Code(literal(&text).into()),
            Event::Html(html) | Event::InlineHtml(html) => Event::Html(
                fill(&html, &values, |value| minijinja::HtmlEscape(value).to_string()).into(),
            ),
            Event::Start(mut tag) => {
                if let Tag::Link { dest_url, title, .. } | Tag::Image { dest_url, title, .. } =
                    &mut tag
                {
                    (*dest_url, *title) =
                        (checked_link(literal(dest_url))?.into(), literal(title).into());
                }
                Event::Start(tag)
            }
            other => other,
        });
    }
    let text = plain_text(&events);
    if text.is_empty() {
        return Err(TemplateError::new("the result is blank".to_owned()));
    }
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, events.into_iter());
    Ok(Marked { html, text })
}

/// Puts each value in the place of its token.
fn fill(text: &str, values: &[String], escape: fn(&str) -> String) -> String {
    let mut pieces = text.split(OPEN);
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |filled, piece| {
        let token = piece
            .split_once(CLOSE)
            .and_then(|(index, rest)| Some((values.get(index.parse::<usize>().ok()?)?, rest)));
        filled + &token.map_or(piece.to_owned(), |(value, rest)| escape(value) + rest)
    })
}

fn checked_link(url: String) -> Result<String, TemplateError> {
    match url::Url::parse(&url) {
        Ok(parsed) if !matches!(parsed.scheme(), "javascript" | "vbscript" | "data" | "file") => {
            Ok(url)
        }
        Err(_) if url.contains('@') && !url.contains(':') => Ok(url),
        _ => Err(TemplateError::new("a link does not lead to a whole, safe URL".to_owned())),
    }
}

fn plain_text(events: &[Event]) -> String {
    let (mut text, mut links, mut numbers) = (String::new(), Vec::new(), Vec::new());
    for event in events {
        match event {
            Event::Text(words) | Event::Code(words) => text += words,
            Event::SoftBreak
            | Event::HardBreak
            | Event::End(TagEnd::Item | TagEnd::TableHead | TagEnd::TableRow) => text.push('\n'),
            Event::Start(Tag::List(first)) => numbers.push(*first),
            Event::Start(Tag::Item) => match numbers.last_mut() {
                Some(Some(number)) => {
                    text += &format!("{}. ", std::mem::replace(number, *number + 1))
                }
                _ => text += "- ",
            },
            Event::Start(Tag::Link { dest_url, .. }) => links.push(dest_url),
            Event::End(TagEnd::Link) => match links.pop() {
                Some(url) if !text.ends_with(&**url) => text += &format!(" ({url})"),
                _ => {}
            },
            Event::End(TagEnd::TableCell) => text += "  ",
            Event::End(TagEnd::List(_)) => text.extend(numbers.pop().map(|_| '\n')),
            Event::End(TagEnd::Table | TagEnd::CodeBlock) => text.push('\n'),
            Event::End(TagEnd::Paragraph | TagEnd::Heading(_)) => text += "\n\n",
            _ => {}
        }
    }
    text.trim().to_owned()
}

pub fn lay_out(
    html: &str,
    subject: Option<&str>,
    scope: &TemplateScope,
) -> Result<String, TemplateError> {
    let scope = scope
        .clone()
        .with("subject", subject.map_or(Json::Null, Json::from))
        .with_markup("content", html);
    match scope.partials.and_then(|partials| partials.get(OWN_LAYOUT)) {
        Some(own) => Template::new(Part::Html, own.clone()).render(&scope),
        None => LAYOUT.render(&TemplateScope { partials: None, ..scope }),
    }
}

pub fn with_footer(text: String, scope: &TemplateScope) -> String {
    let links = scope.more.iter().find(|(name, _)| *name == "links");
    match links.and_then(|(_, links)| links.get("unsubscribe")?.as_text()) {
        Some(url) => format!("{text}\n\nUnsubscribe: {url}"),
        None => text,
    }
}
