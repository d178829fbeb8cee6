//! The envelope that SNS puts around a message it delivers to SQS.

use super::Arrival;
use crate::json::Json;

pub(super) fn open(json: &Json, arrival: &mut Arrival) -> Option<Result<Json, String>> {
    let field = |name| json.get(name).and_then(Json::as_text);
    let (topic, message) = (field("TopicArn")?, field("Message")?);
    arrival.topic = Some(topic.to_owned());
    arrival.id = field("MessageId").map(str::to_owned).or(arrival.id.take());
    arrival.time = field("Timestamp").and_then(|time| time.parse().ok()).or(arrival.time);
    Some(super::parse("the SNS message", message))
}
