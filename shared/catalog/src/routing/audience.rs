//! Reads what a rule's `to` gives.

use tocsin_domain::{
    channel::Channel,
    json::{Fields, Json},
    recipient::{Audience, MAX_DATA, Recipient},
    text::{InvalidName, check_name},
};

/// The largest inline recipient, in bytes.
const MAX_RECIPIENT: usize = 8192;

pub(super) enum Named {
    One(Audience),
    Group(String),
}

/// Each reads on from the name of the expression.
#[derive(Debug, thiserror::Error)]
pub(super) enum InvalidAudience {
    #[error("is missing or null")]
    Missing,
    #[error("has a group that is missing or null")]
    MissingGroup,
    #[error("has no id, email, phone or other address")]
    Nameless,
    #[error("is neither an id nor a recipient")]
    WrongShape,
    #[error("is not a usable recipient: it is larger than {MAX_RECIPIENT} bytes")]
    TooLarge,
    #[error("is not a usable recipient: {0}")]
    Id(#[from] InvalidName),
    #[error("is not a usable recipient: {0}")]
    Field(#[from] serde_json::Error),
}

pub(super) fn read_audience(json: &Json) -> Result<Named, InvalidAudience> {
    let name = |name: &str| check_name("id", name).map(|()| name.to_owned());
    match json {
        Json::Null => Err(InvalidAudience::Missing),
        Json::String(id) | Json::Number(id) => Ok(Named::One(Audience::Stored(name(id)?))),
        // Alone, since a person's own record may well have a field of that name.
        Json::Object(fields) if fields.len() == 1 && fields.contains_key("group") => {
            Ok(Named::Group(name(fields["group"].as_text().ok_or(InvalidAudience::MissingGroup)?)?))
        }
        Json::Object(_) => {
            // Publishers' objects have other fields too, and numbers where we keep text.
            let field = |name: &str| {
                let value = match (name, json.get(name)?) {
                    ("data", _) => return None,
                    ("quietHours", value) => value.clone(),
                    (_, value) => value.as_text()?.into(),
                };
                Some((name.to_owned(), value))
            };
            let known =
                Json::from(Recipient::FIELDS.into_iter().filter_map(field).collect::<Fields>())
                    .to_string();
            if known.len() > MAX_RECIPIENT {
                return Err(InvalidAudience::TooLarge);
            }
            // Anything else by this name is the publisher's own field, and must not cost the message.
            let data = json.get("data").map(Json::to_string).filter(|data| data.len() <= MAX_DATA);
            let data = data.and_then(|data| serde_json::from_str(&data).ok());
            let recipient = Recipient { data, ..serde_json::from_str(&known)? };
            match recipient.identity(Channel::Inbox) {
                Some(_) => Ok(Named::One(Audience::Inline(Box::new(recipient)))),
                None => Err(InvalidAudience::Nameless),
            }
        }
        Json::Bool(_) | Json::Array(_) => Err(InvalidAudience::WrongShape),
    }
}
