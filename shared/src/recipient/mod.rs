//! Who a message is for.

mod address;
mod quiet_hours;

pub use address::Address;
use jiff::tz::TimeZone;
pub use quiet_hours::QuietHours;
use serde::{Deserialize, Serialize};

use crate::{channel::Channel, clock::Time, text::check_name};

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
    #[serde(skip_serializing_if = "Option::is_none")]
    pub locale: Option<String>,
    /// An IANA zone, like `Europe/Vienna`. Quiet hours are in UTC without one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time_zone: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quiet_hours: Option<QuietHours>,
}

impl Recipient {
    pub const FIELDS: [&str; 8] =
        ["id", "name", "email", "phone", "webhookUrl", "locale", "timeZone", "quietHours"];

    /// The address on `channel`: `None` if there is none, an error if it cannot be one.
    pub fn address(&self, channel: Channel) -> Option<Result<Address, String>> {
        match channel {
            Channel::Email => filled(&self.email).map(Address::email),
            Channel::Sms => filled(&self.phone).map(Address::phone),
            Channel::Webhook => filled(&self.webhook_url).map(Address::url),
            Channel::Inbox => Some(Ok(Address::Inbox)),
        }
    }

    /// The id or, without one, an address: the one on `channel` if there is one.
    pub fn identity(&self, channel: Channel) -> Option<String> {
        let by_address = |channel| {
            let (written, parse): (_, fn(&str) -> _) = match channel {
                Channel::Email => (&self.email, |text| Address::email(&text.to_lowercase())),
                Channel::Sms => (&self.phone, Address::phone),
                Channel::Webhook => (&self.webhook_url, Address::url),
                Channel::Inbox => return None,
            };
            let written = filled(written)?;
            Some(parse(written).map_or(written.to_owned(), |address| address.expose().to_owned()))
        };
        filled(&self.id)
            .map(str::to_owned)
            .or_else(|| [channel].into_iter().chain(Channel::ALL).find_map(by_address))
    }

    /// When the quiet hours that cover `now` end.
    pub fn quiet_until(&self, now: Time) -> Result<Option<Time>, String> {
        match &self.quiet_hours {
            Some(hours) => Ok(hours.until(now, &self.zone()?)),
            None => Ok(None),
        }
    }

    /// Checks every field, as is done before a recipient is stored.
    pub fn check(&self) -> Result<(), String> {
        for (what, value) in [("id", &self.id), ("name", &self.name), ("locale", &self.locale)] {
            filled(value).map_or(Ok(()), |value| check_name(what, value))?;
        }
        for channel in Channel::ALL {
            self.address(channel).transpose()?;
        }
        self.zone().map(drop)
    }

    fn zone(&self) -> Result<TimeZone, String> {
        filled(&self.time_zone).map_or(Ok(TimeZone::UTC), |name| {
            TimeZone::get(name.trim())
                .map_err(|_| "`timeZone` is not an IANA zone, like Europe/Vienna".to_owned())
        })
    }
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
}

impl Audience {
    pub fn identity(&self, channel: Channel) -> Option<String> {
        match self {
            Audience::Stored(id) => Some(id.clone()),
            Audience::Inline(recipient) => recipient.identity(channel),
        }
    }
}
