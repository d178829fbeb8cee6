//! The envelope that SNS puts around a message.

use tocsin_domain::{
    arrival::{Arrival, Via},
    json::Json,
    text::shorten,
};

use super::{Contents, Malformed, add_attributes, text_in};

pub(super) fn open(json: &Json, arrival: &mut Arrival) -> Option<Result<Contents, Malformed>> {
    let (topic, message) = (text_in(json, "TopicArn")?, text_in(json, "Message")?);
    arrival.via.get_or_insert_with(|| Via::Topic(shorten(topic, 400)));
    arrival.enter(text_in(json, "MessageId"), text_in(json, "Timestamp"));
    arrival.supply("subject", text_in(json, "Subject"));
    add_attributes(arrival, json.get("MessageAttributes"), |attribute| text_in(attribute, "Value"));

    Some(match text_in(json, "Type") {
        Some("SubscriptionConfirmation") => Err(Malformed::UnconfirmedSubscription),
        _ if message.starts_with("Successfully validated SNS topic for Amazon SES") => {
            Ok(Contents::Ping("ses:TopicValidation"))
        }
        _ => Ok(Contents::Text(message.to_owned())),
    })
}
