//! `{"Records": [...]}`, in which S3 notifies, and in which Lambda was handed SNS or SQS messages
//! that someone has passed on whole.

use tocsin_domain::{arrival::Arrival, json::Json};

use super::{Contents, Malformed, add_attributes, text_in};

pub(super) fn open(json: &Json, arrival: &mut Arrival) -> Option<Result<Contents, Malformed>> {
    let service = |record| text_in(record, "eventSource").or(text_in(record, "EventSource"));
    let is_known = |record| matches!(service(record), Some("aws:s3" | "aws:sns" | "aws:sqs"));
    let contents = match (json.get("Records").and_then(Json::items), service(json)) {
        (Some(records), _) if !records.is_empty() && records.iter().all(is_known) => {
            Contents::Several(records.to_vec())
        }
        (_, Some("aws:sns")) => Contents::Json(json.get("Sns")?.clone()),
        (_, Some("aws:sqs")) => {
            let body = text_in(json, "body")?;
            arrival.enter(text_in(json, "messageId"), None);
            add_attributes(arrival, json.get("messageAttributes"), |value| {
                text_in(value, "stringValue")
            });
            Contents::Text(body.to_owned())
        }
        _ => return None,
    };
    Some(Ok(contents))
}
