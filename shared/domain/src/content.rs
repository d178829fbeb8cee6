//! What a message says, the templates that it is made from, and how much a channel takes.

use serde::{Deserialize, Serialize};

use crate::sms::sms_length;

/// What is said in one message. Has no `Debug`, because it holds payloads.
#[derive(Clone, Default, Serialize)]
pub struct Content {
    pub subject: Option<String>,
    /// Plain text or, for a webhook, JSON.
    pub body: Option<String>,
    pub html: Option<String>,
}

/// The place that a template's output lands in, which decides how values are escaped.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Part {
    Subject,
    Body,
    Html,
    Markdown,
    Json,
    Slack,
}

/// A template as it was written.
#[derive(Clone, Serialize, Deserialize)]
pub struct TemplateSource {
    pub part: Part,
    pub locale: Option<String>,
    pub source: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum SubjectUse {
    Required,
    Optional,
    Unused,
}

/// What a channel's body is.
#[derive(Clone, Copy, PartialEq)]
pub enum BodyFormat {
    Text,
    TextAndHtml,
    /// Text with Slack's markup.
    Slack,
    /// The rule's `json` or, without one, the event.
    Json,
}

impl BodyFormat {
    /// The templates that say its text in different forms. A rule needs one, if there are any.
    pub fn parts(self) -> &'static [Part] {
        match self {
            BodyFormat::Text => &[Part::Body, Part::Markdown],
            BodyFormat::TextAndHtml => &[Part::Body, Part::Markdown, Part::Html],
            BodyFormat::Slack => &[Part::Body, Part::Markdown, Part::Slack],
            BodyFormat::Json => &[],
        }
    }
}

/// How large the subject and the body may be together.
#[derive(Clone, Copy)]
pub enum SizeLimit {
    Bytes(usize),
    /// Once they are escaped as JSON.
    JsonBytes(usize),
    /// Depends on the characters in it.
    Sms,
}

#[derive(Debug, thiserror::Error)]
#[error("it has {size} {unit} and this channel takes {most}; use `truncate`")]
pub struct TooLarge {
    size: usize,
    most: usize,
    unit: &'static str,
}

impl SizeLimit {
    /// Nothing is cut to fit: what is cut off is usually the link.
    pub fn check(self, Content { subject, body, .. }: &Content) -> Result<(), TooLarge> {
        let (size, most, unit) = match self {
            SizeLimit::Bytes(most) => {
                (subject.iter().chain(body).map(String::len).sum(), most, "bytes")
            }
            SizeLimit::JsonBytes(most) => {
                (serde_json::json!([subject, body]).to_string().len(), most, "bytes")
            }
            SizeLimit::Sms => sms_length(body.as_deref().unwrap_or_default()),
        };
        if size > most { Err(TooLarge { size, most, unit }) } else { Ok(()) }
    }
}
