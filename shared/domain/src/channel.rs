//! The channel table: all that the rest of Tocsin knows about each channel.

use serde::{Deserialize, Serialize};
use strum::VariantArray;

use crate::{
    address::AddressField,
    content::{BodyFormat, SizeLimit, SubjectUse},
    json::Json,
    text::shorten,
};

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    utoipa::ToSchema,
    strum::Display,
    VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Channel {
    Email,
    Sms,
    Push,
    Inbox,
    Webhook,
    Slack,
}

/// One row of the table.
pub struct ChannelSpec {
    /// Where a recipient has their address. Without one there is no provider either: storing the
    /// message delivers it.
    pub address: Option<AddressField>,
    pub subject: SubjectUse,
    pub body: BodyFormat,
    pub size_limit: Option<SizeLimit>,
    /// Whether it waits for the end of quiet hours.
    pub has_quiet_hours: bool,
    /// Whether the suppression list applies.
    pub has_suppressions: bool,
    /// Whether it goes from a sender, which may be the tenant's own.
    pub has_sender: bool,
    /// Whether it carries a Standard Webhooks signature.
    pub is_signed: bool,
}

/// What a row has unless it says otherwise.
const USUAL: ChannelSpec = ChannelSpec {
    address: None,
    subject: SubjectUse::Unused,
    body: BodyFormat::Text,
    size_limit: None,
    has_quiet_hours: true,
    has_suppressions: true,
    has_sender: false,
    is_signed: false,
};

#[derive(Debug, thiserror::Error)]
#[error("there is no channel `{0}`")]
pub struct UnknownChannel(pub String);

impl Channel {
    pub fn spec(self) -> &'static ChannelSpec {
        match self {
            Channel::Email => &ChannelSpec {
                address: Some(AddressField::Email),
                subject: SubjectUse::Required,
                body: BodyFormat::TextAndHtml,
                has_sender: true,
                ..USUAL
            },
            Channel::Sms => &ChannelSpec {
                address: Some(AddressField::Phone),
                size_limit: Some(SizeLimit::Sms),
                // SNS keeps the opt-outs from SMS itself.
                has_suppressions: false,
                ..USUAL
            },
            Channel::Push => &ChannelSpec {
                address: Some(AddressField::PushEndpoint),
                subject: SubjectUse::Optional,
                // Apple and Google take 4 KB, which must also hold the id and the field names.
                size_limit: Some(SizeLimit::JsonBytes(3900)),
                ..USUAL
            },
            Channel::Inbox => &ChannelSpec {
                subject: SubjectUse::Optional,
                // It is stored in the message's record.
                size_limit: Some(SizeLimit::Bytes(32 * 1024)),
                has_quiet_hours: false,
                has_suppressions: false,
                ..USUAL
            },
            Channel::Webhook => &ChannelSpec {
                address: Some(AddressField::WebhookUrl),
                body: BodyFormat::Json,
                has_quiet_hours: false,
                is_signed: true,
                ..USUAL
            },
            Channel::Slack => &ChannelSpec {
                address: Some(AddressField::SlackUrl),
                body: BodyFormat::Slack,
                ..USUAL
            },
        }
    }

    pub fn all() -> impl Iterator<Item = Channel> {
        Channel::VARIANTS.iter().copied()
    }

    pub fn needs_provider(self) -> bool {
        self.spec().address.is_some()
    }

    pub fn named(name: &str) -> Result<Channel, UnknownChannel> {
        let known = Channel::all().find(|it| it.to_string().eq_ignore_ascii_case(name.trim()));
        known.ok_or_else(|| UnknownChannel(shorten(name, 40)))
    }

    /// From `"email, sms"` or `["email", "sms"]`.
    pub fn list(listed: &Json) -> Result<Vec<Channel>, UnknownChannel> {
        let items = listed.items().unwrap_or(std::slice::from_ref(listed)).iter();
        let names = items.flat_map(|item| item.as_text().unwrap_or("?").split(','));
        names.filter(|name| !name.trim().is_empty()).map(Channel::named).collect()
    }
}
