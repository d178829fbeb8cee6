//! Reads what a rule's `to` gives.

use crate::{
    channel::Channel,
    json::{Fields, Json},
    recipient::{Audience, Recipient},
    text::check_name,
};

/// The largest inline recipient, in bytes.
const MAX_RECIPIENT: usize = 8192;

pub(super) enum Named {
    One(Audience),
    Group(String),
}

/// The error follows the name of the expression.
pub(super) fn audience(json: &Json) -> Result<Named, String> {
    let unusable = |problem| format!("is not a usable recipient: {problem}");
    let name = |name: &str| check_name("id", name).map(|()| name.to_owned()).map_err(unusable);
    match json {
        Json::Null => Err("is missing or null".to_owned()),
        Json::String(id) | Json::Number(id) => Ok(Named::One(Audience::Stored(name(id)?))),
        // Alone, since a person's own record may well have a field of that name.
        Json::Object(fields) if fields.len() == 1 && fields.contains_key("group") => {
            Ok(Named::Group(name(
                fields["group"].as_text().ok_or("has a group that is missing or null")?,
            )?))
        }
        Json::Object(_) => {
            // Publishers' objects have other fields too, and numbers where we keep text.
            let field = |name: &str| {
                let value = json.get(name)?;
                Some((
                    name.to_owned(),
                    if name == "quietHours" { value.clone() } else { value.as_text()?.into() },
                ))
            };
            let known =
                Json::from(Recipient::FIELDS.into_iter().filter_map(field).collect::<Fields>())
                    .to_string();
            if known.len() > MAX_RECIPIENT {
                return Err(unusable(format!("it is larger than {MAX_RECIPIENT} bytes")));
            }
            let recipient: Recipient =
                serde_json::from_str(&known).map_err(|error| unusable(error.to_string()))?;
            match recipient.identity(Channel::Inbox) {
                Some(_) => Ok(Named::One(Audience::Inline(Box::new(recipient)))),
                None => Err("has no id, email, phone or other address".to_owned()),
            }
        }
        Json::Bool(_) | Json::Array(_) => Err("is neither an id nor a recipient".to_owned()),
    }
}
