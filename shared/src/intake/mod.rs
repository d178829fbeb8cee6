//! Reads what a publisher sent: takes off the envelopes, and finds the event inside.

mod cloudevent;
mod sns;

use serde::{Deserialize, Serialize};

use crate::{
    clock::Time,
    dead_letter::{Reason, Refusal},
    event::Event,
    json::Json,
};

/// The largest input, in bytes: what SQS takes.
pub const MAX_BODY: usize = 1024 * 1024;

/// What the transport knows about an input. Envelopes nearer the publisher override it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Arrival {
    /// Stands in for the id of an event that has none.
    pub id: Option<String>,
    /// Stands in for its time, when judging its age.
    pub time: Option<Time>,
    /// The catalog source it is known to have come from.
    pub source: Option<String>,
    /// The SNS topic it came through.
    pub topic: Option<String>,
    /// The tenant of an event that names none.
    pub tenant: Option<String>,
}

/// An event and how it came.
pub struct Input {
    pub event: Event,
    pub arrival: Arrival,
}

/// An envelope format. `None` if the JSON is not in this format, and otherwise its contents.
type Envelope = fn(&Json, &mut Arrival) -> Option<Result<Json, String>>;

const ENVELOPES: &[Envelope] = &[sns::open];

pub fn read(body: &str, arrival: &Arrival) -> Result<Input, Refusal> {
    let mut arrival = arrival.clone();
    let event = unwrap(body, &mut arrival)
        .and_then(|json| cloudevent::read(&json, &arrival))
        .map_err(|problem| Reason::Malformed.because(problem))?;
    Ok(Input { event, arrival })
}

fn unwrap(body: &str, arrival: &mut Arrival) -> Result<Json, String> {
    if body.len() > MAX_BODY {
        return Err(format!("the body is larger than {MAX_BODY} bytes"));
    }
    let mut json = parse("the body", body)?;
    // Each layer is a JSON string within the last, so escaping bounds their number.
    while let Some(contents) = ENVELOPES.iter().find_map(|open| open(&json, arrival)) {
        json = contents?;
    }
    Ok(json)
}

fn parse(what: &str, text: &str) -> Result<Json, String> {
    if text.trim().is_empty() {
        return Err(format!("{what} is empty"));
    }
    Json::parse(text).map_err(|error| format!("{what} is not valid JSON: {error}"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read_json(body: serde_json::Value) -> Result<Input, Refusal> {
        read(&body.to_string(), &Arrival { id: Some("sqs-id".into()), ..Arrival::default() })
    }

    #[test]
    fn an_event_without_an_id_takes_the_one_nearest_its_publisher() {
        let event = json!({"specversion": "1.0", "source": "s", "type": "T"});
        assert_eq!(read_json(event.clone()).unwrap().event.head.id, "sqs-id");

        let envelope = json!({
            "Type": "Notification", "MessageId": "sns-id", "TopicArn": "arn:topic.fifo",
            "Timestamp": "1970-01-01T00:00:01Z", "Message": event.to_string(),
        });
        let input = read_json(envelope).unwrap();
        assert_eq!(input.event.head.id, "sns-id");
        assert_eq!(input.arrival.topic.as_deref(), Some("arn:topic.fifo"));
        assert_eq!(input.arrival.time, Some(Time(1000)));
    }

    #[test]
    fn attribute_case_and_numeric_ids_make_no_difference() {
        let input = read_json(json!({
            "specVersion": "1.0", "ID": 7, "Source": "s", "Type": "T", "dataVersion": "v2",
            "correlationId": "c", "Data": {"a": 1},
        }));
        assert_eq!(
            input.unwrap().event.to_json().to_string(),
            r#"{"specversion":"1.0","id":"7","source":"s","type":"T","tenant":"default","dataversion":2,"correlationid":"c","data":{"a":1}}"#,
        );
    }

    #[test]
    fn a_refusal_names_its_cause() {
        let base = json!({"specversion": "1.0", "id": "1", "source": "s", "type": "T"});
        for (field, value, cause) in [
            ("type", json!(null), "`type` is missing"),
            ("id", json!({}), "`id` is not a string"),
            ("tenant", json!(""), "`tenant` is empty"),
            ("Tenant", json!("a\nb"), "control character"),
            ("ID", json!("2"), "`id` is given twice"),
            ("time", json!("01/02/2027"), "`01/02/2027` is not a date"),
            ("specversion", json!("0.3"), "only 1.0"),
            ("data_base64", json!("?"), "not base64"),
        ] {
            let mut event = base.clone();
            event[field] = value;
            let detail = read_json(event).err().unwrap().detail;
            assert!(detail.contains(cause), "{detail}");
        }
    }
}
