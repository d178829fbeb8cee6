//! The envelope that SNS puts around a message.

use super::{Arrival, Contents, Via, add_attributes, text_in};
use crate::json::Json;

pub(super) fn open(json: &Json, arrival: &mut Arrival) -> Option<Result<Contents, String>> {
    let (topic, message) = (text_in(json, "TopicArn")?, text_in(json, "Message")?);
    arrival.via.get_or_insert_with(|| Via::Topic(crate::text::shorten(topic, 400)));
    arrival.enter(text_in(json, "MessageId"), text_in(json, "Timestamp"));
    arrival.supply("subject", text_in(json, "Subject"));
    add_attributes(arrival, json.get("MessageAttributes"), |attribute| text_in(attribute, "Value"));

    Some(match text_in(json, "Type") {
        Some("SubscriptionConfirmation") => {
            Err("SNS asks for the subscription to be confirmed; open the SubscribeURL in it"
                .to_owned())
        }
        _ if message.starts_with("Successfully validated SNS topic for Amazon SES") => {
            Ok(Contents::Ping("ses:TopicValidation"))
        }
        _ => Ok(Contents::Text(message.to_owned())),
    })
}
