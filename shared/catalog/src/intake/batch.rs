//! A CloudEvents batch: an array of structured events.

use tocsin_domain::{arrival::Arrival, json::Json};

use super::{Contents, Malformed, cloudevent};

pub(super) fn open(json: &Json, arrival: &mut Arrival) -> Option<Result<Contents, Malformed>> {
    let events = json.items()?;
    let media_type = arrival.attributes.get("content-type");
    let is_declared =
        media_type.is_some_and(|media| media.to_lowercase().contains("cloudevents-batch"));
    match events {
        [] if is_declared => Some(Ok(Contents::Ping("empty batch"))),
        _ if is_declared || events.iter().any(cloudevent::is_structured) => {
            arrival.attributes.remove("content-type");
            Some(Ok(Contents::Several(events.to_vec())))
        }
        _ => None,
    }
}
