//! One record of an S3 notification: its `eventName` is the type, and the record the data.

use tocsin_domain::{arrival::Arrival, json::Json};
use url::form_urlencoded;

use super::{Contents, Malformed, text_in};

const KEY: [&str; 3] = ["s3", "object", "key"];

pub(super) fn open(json: &Json, arrival: &mut Arrival) -> Option<Result<Contents, Malformed>> {
    if text_in(json, "Event") == Some("s3:TestEvent") {
        return Some(Ok(Contents::Ping("s3:TestEvent")));
    }
    let kind =
        text_in(json, "eventName").filter(|_| text_in(json, "eventSource") == Some("aws:s3"))?;
    arrival.supply("type", Some(kind));
    arrival.supply("time", text_in(json, "eventTime"));

    let mut record = json.clone();
    // S3 form-encodes the key, which would otherwise be printed as `Happy+Face.jpg`.
    if let Some(encoded) = json.at(&KEY).and_then(Json::as_text) {
        let encoded = format!("key={}", encoded.replace('&', "%26"));
        let key: String = form_urlencoded::parse(encoded.as_bytes()).map(|(_, key)| key).collect();
        arrival.supply("subject", Some(&key));
        record.set(&KEY, Some(key.as_str().into()));
    }
    Some(Ok(Contents::Data(record)))
}
