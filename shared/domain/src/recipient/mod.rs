//! Who a message is for.

mod personal_data;
mod quiet_hours;
mod sheet;

use jiff::tz::TimeZone;
pub use personal_data::PersonalData;
pub use quiet_hours::QuietHours;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
pub use sheet::{InvalidRow, InvalidSheet, Patch, SheetRow, UnknownField, read_sheet};

use crate::{
    address::{Address, AddressField, InvalidAddress},
    channel::Channel,
    text::{InvalidName, check_name},
};

/// The most `data` that a recipient has, in bytes of JSON.
pub const MAX_DATA: usize = 8192;

/// How to reach someone. Has no `Debug`, because it holds addresses.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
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
    /// The user's own, for templates and conditions.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data: Option<Map<String, Value>>,
}

#[derive(Debug, thiserror::Error)]
pub enum InvalidRecipient {
    #[error(transparent)]
    Field(#[from] serde_json::Error),
    #[error(transparent)]
    Name(#[from] InvalidName),
    #[error(transparent)]
    Address(#[from] InvalidAddress),
    #[error(transparent)]
    Zone(#[from] UnknownZone),
    #[error("`data` is larger than {MAX_DATA} bytes")]
    DataTooLarge,
}

#[derive(Debug, thiserror::Error)]
#[error("`timeZone` is not an IANA zone, like Europe/Vienna")]
pub struct UnknownZone;

impl Recipient {
    pub const FIELDS: [&str; 11] = [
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
        "data",
    ];

    fn written(&self, field: AddressField) -> Option<&str> {
        filled(match field {
            AddressField::Email => &self.email,
            AddressField::Phone => &self.phone,
            AddressField::PushEndpoint => &self.push_endpoint,
            AddressField::WebhookUrl => &self.webhook_url,
            AddressField::SlackUrl => &self.slack_url,
        })
    }

    /// The address on `channel`: `None` if there is none, an error if it cannot be one.
    pub fn address(&self, channel: Channel) -> Option<Result<Address, InvalidAddress>> {
        match channel.spec().address {
            Some(field) => self.written(field).map(|text| field.parse(text)),
            None => Some(Ok(Address::Inbox)),
        }
    }

    pub fn addresses(&self) -> impl Iterator<Item = Address> {
        let fields = Channel::all().filter_map(|channel| channel.spec().address);
        fields.filter_map(|field| field.parse(self.written(field)?).ok())
    }

    /// The id or, without one, an address: the one on `channel` if there is one.
    pub fn identity(&self, channel: Channel) -> Option<String> {
        let by_address = |channel: Channel| {
            let field = channel.spec().address?;
            let written = self.written(field)?;
            Some(match field.parse(written) {
                Ok(address) if field.is_credential() => {
                    format!("{channel}-{}", address.fingerprint())
                }
                Ok(address) => address.identity(),
                Err(_) => written.to_owned(),
            })
        };
        filled(&self.id)
            .map(str::to_owned)
            .or_else(|| [channel].into_iter().chain(Channel::all()).find_map(by_address))
    }

    /// Takes what it lacks from the stored recipient with its id. Its addresses stay its own.
    pub fn completed_by(self, stored: Recipient) -> Recipient {
        let either =
            |own: Option<String>, stored| own.filter(|it| !it.trim().is_empty()).or(stored);
        Recipient {
            locale: either(self.locale, stored.locale),
            time_zone: either(self.time_zone, stored.time_zone),
            quiet_hours: self.quiet_hours.or(stored.quiet_hours),
            data: self.data.or(stored.data),
            ..self
        }
    }

    pub fn as_patch(&self) -> Patch {
        serde_json::json!(self).as_object().cloned().unwrap_or_default()
    }

    pub fn patched(&self, patch: &Patch) -> Result<Recipient, InvalidRecipient> {
        let mut fields = self.as_patch();
        fields.extend(patch.clone());
        Ok(serde_json::from_value(fields.into())?)
    }

    /// Checks every field, as is done before the API stores a recipient.
    pub fn check(&self) -> Result<(), InvalidRecipient> {
        for (what, value) in [("id", &self.id), ("name", &self.name), ("locale", &self.locale)] {
            filled(value).map_or(Ok(()), |value| check_name(what, value))?;
        }
        for channel in Channel::all() {
            self.address(channel).transpose()?;
        }
        zone_named(self.time_zone.as_deref())?;
        if self
            .data
            .as_ref()
            .is_some_and(|data| serde_json::json!(data).to_string().len() > MAX_DATA)
        {
            return Err(InvalidRecipient::DataTooLarge);
        }
        Ok(())
    }
}

/// UTC, if there is no name.
pub fn zone_named(name: Option<&str>) -> Result<TimeZone, UnknownZone> {
    name.map(str::trim)
        .filter(|name| !name.is_empty())
        .map_or(Ok(TimeZone::UTC), |name| TimeZone::get(name).map_err(|_| UnknownZone))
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
