//! Who a message is for.

mod address;
mod quiet_hours;
mod sheet;
mod traces;

pub use address::Address;
use jiff::tz::TimeZone;
pub use quiet_hours::QuietHours;
use serde::{Deserialize, Serialize};
pub use sheet::{Patch, SheetRow, read_sheet};
pub use traces::Traces;

use crate::{channel::Channel, text::check_name};

/// How to reach someone. Has no `Debug`, because it holds addresses.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Recipient {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub email: Option<String>,
    /// With `+` and the country code.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub phone: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub webhook_url: Option<String>,
    /// A Slack incoming webhook.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub slack_url: Option<String>,
    /// The ARN of an SNS platform endpoint.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub push_endpoint: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub locale: Option<String>,
    /// An IANA zone, like `Europe/Vienna`. Quiet hours are in UTC without one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time_zone: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quiet_hours: Option<QuietHours>,
}

impl Recipient {
    pub const FIELDS: [&str; 10] = [
        "id",
        "name",
        "email",
        "phone",
        "webhookUrl",
        "slackUrl",
        "pushEndpoint",
        "locale",
        "timeZone",
        "quietHours",
    ];

    fn written(&self, channel: Channel) -> Option<&str> {
        filled(match channel {
            Channel::Email => &self.email,
            Channel::Sms => &self.phone,
            Channel::Push => &self.push_endpoint,
            Channel::Webhook => &self.webhook_url,
            Channel::Slack => &self.slack_url,
            Channel::Inbox => &None,
        })
    }

    /// The address on `channel`: `None` if there is none, an error if it cannot be one.
    pub fn address(&self, channel: Channel) -> Option<Result<Address, String>> {
        match channel {
            Channel::Inbox => Some(Ok(Address::Inbox)),
            _ => self.written(channel).map(|text| Address::on(channel, text)),
        }
    }

    pub fn addresses(&self) -> impl Iterator<Item = Address> {
        Channel::ALL
            .into_iter()
            .filter_map(|channel| Address::on(channel, self.written(channel)?).ok())
    }

    /// The id or, without one, an address: the one on `channel` if there is one.
    pub fn identity(&self, channel: Channel) -> Option<String> {
        let by_address = |channel| {
            let written = self.written(channel)?;
            Some(match Address::on(channel, written) {
                // Whoever has a Slack URL can post with it.
                Ok(address) if channel == Channel::Slack => {
                    format!("slack-{}", address.fingerprint())
                }
                Ok(address) => address.identity(),
                Err(_) => written.to_owned(),
            })
        };
        filled(&self.id)
            .map(str::to_owned)
            .or_else(|| [channel].into_iter().chain(Channel::ALL).find_map(by_address))
    }

    pub fn as_patch(&self) -> Patch {
        serde_json::json!(self).as_object().cloned().unwrap_or_default()
    }

    pub fn patched(&self, patch: &Patch) -> Result<Recipient, String> {
        let mut fields = self.as_patch();
        fields.extend(patch.clone());
        serde_json::from_value(fields.into()).map_err(|error| error.to_string())
    }

    /// Checks every field, as is done before the API stores a recipient.
    pub fn check(&self) -> Result<(), String> {
        for (what, value) in [("id", &self.id), ("name", &self.name), ("locale", &self.locale)] {
            filled(value).map_or(Ok(()), |value| check_name(what, value))?;
        }
        for channel in Channel::ALL {
            self.address(channel).transpose()?;
        }
        zone_named(self.time_zone.as_deref()).map(drop)
    }
}

/// UTC, if there is no name.
pub fn zone_named(name: Option<&str>) -> Result<TimeZone, String> {
    name.map(str::trim).filter(|name| !name.is_empty()).map_or(Ok(TimeZone::UTC), |name| {
        TimeZone::get(name)
            .map_err(|_| "`timeZone` is not an IANA zone, like Europe/Vienna".to_owned())
    })
}

/// Forms and databases write "none" as an empty string as often as they write null.
fn filled(field: &Option<String>) -> Option<&str> {
    field.as_deref().filter(|text| !text.trim().is_empty())
}

/// What a rule's `to` named.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Audience {
    /// Looked up at each attempt, so a corrected address takes effect.
    #[serde(rename = "id")]
    Stored(String),
    #[serde(rename = "in")]
    Inline(Box<Recipient>),
    #[serde(rename = "erased")]
    Erased,
}

impl Audience {
    pub fn identity(&self, channel: Channel) -> Option<String> {
        match self {
            Audience::Stored(id) => Some(id.clone()),
            Audience::Inline(recipient) => recipient.identity(channel),
            Audience::Erased => None,
        }
    }
}
