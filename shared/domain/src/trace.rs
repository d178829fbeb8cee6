//! W3C trace context, and the spans that tell an event's history to OpenTelemetry.
//!
//! Every id is derived from what is stored. So a worker can name its span in a webhook's header and
//! the relay can export that span later, with nothing kept or sent between them.

use std::time::Duration;

use serde_json::{Value, json};

use crate::{
    dead_letter::Handled,
    event::EventMeta,
    history::{Change, HistoryEntry},
    id::{Hash, MessageId},
    message::{AttemptStatus, Status, Step},
};

/// An event's place in a trace: its publisher's, or else one of its own.
pub struct Trace {
    pub id: String,
    publisher: Option<String>,
    is_sampled: bool,
    /// The span of its arrival, from which all its others hang.
    arrival: String,
}

impl Trace {
    pub fn of(event: &EventMeta) -> Trace {
        let identity = event.identity().hash.hex(16);
        let arrival = Hash::of(&[&identity]).hex(8);
        match event.traceparent.as_deref().and_then(parse) {
            Some((id, span, is_sampled)) => {
                Trace { id, publisher: Some(span), is_sampled, arrival }
            }
            None => Trace { id: identity, publisher: None, is_sampled: true, arrival },
        }
    }

    pub fn of_attempt(&self, message: MessageId, number: usize) -> String {
        self.traceparent(&attempt_span(message, number))
    }

    pub fn of_outcome(&self, entry: &HistoryEntry) -> String {
        self.traceparent(&entry.id().hex(8))
    }

    fn traceparent(&self, span: &str) -> String {
        format!("00-{}-{span}-0{}", self.id, u8::from(self.is_sampled))
    }
}

fn attempt_span(message: MessageId, number: usize) -> String {
    Hash::of(&[&message.to_string(), &number.to_string()]).hex(8)
}

/// The trace, the span, and whether it is sampled.
fn parse(traceparent: &str) -> Option<(String, String, bool)> {
    let text = traceparent.trim().to_ascii_lowercase();
    let [_, trace, span, flags, ..] = text.split('-').collect::<Vec<_>>()[..] else { return None };
    let is_id = |id: &str, digits| {
        id.len() == digits
            && id.bytes().all(|byte| byte.is_ascii_hexdigit())
            && id.bytes().any(|byte| byte != b'0')
    };
    let is_sampled = u8::from_str_radix(flags, 16).ok()? & 1 == 1;
    (is_id(trace, 32) && is_id(span, 16)).then(|| (trace.to_owned(), span.to_owned(), is_sampled))
}

/// OTLP's numbers for the kinds of span.
#[derive(Clone, Copy)]
enum SpanKind {
    Internal = 1,
    Client = 3,
    Producer = 4,
    Consumer = 5,
}

/// The span for `entry` in OTLP's JSON, if it has one. Like a log line, it holds no address or
/// payload, and so only the class of an error.
pub fn span(entry: &HistoryEntry) -> Option<Value> {
    let event = entry.event?;
    let trace = Some(Trace::of(event)).filter(|trace| trace.is_sampled)?;
    let (mut id, mut parent) = (entry.id().hex(8), Some(&trace.arrival));
    let (mut length, mut error) = (Duration::ZERO, None);
    let mut attributes = vec![
        ("cloudevents.event_id", event.id.clone()),
        ("cloudevents.event_source", event.source.clone()),
        ("cloudevents.event_type", event.kind.clone()),
        ("tocsin.tenant", event.tenant.clone()),
    ];
    if let Some(message) = entry.message() {
        attributes.push(("tocsin.message_id", message.spec.id.to_string()));
        attributes.push(("tocsin.rule", message.spec.rule.clone()));
    }
    let (name, kind) = match entry.change {
        Change::Received(_) => {
            (id, parent) = (trace.arrival.clone(), trace.publisher.as_ref());
            (format!("accept {}", event.declared_type()), SpanKind::Consumer)
        }
        Change::Step(message, index, Step::Result(result)) => {
            let number = message.attempts_before(index);
            id = attempt_span(message.spec.id, number);
            length = Duration::from_millis(result.millis);
            error = (result.status != AttemptStatus::Sent).then(|| result.status.to_string());
            attributes.push(("tocsin.attempt", number.to_string()));
            (format!("attempt {}", message.spec.channel), SpanKind::Client)
        }
        Change::Step(_, _, Step::End(status, why)) => {
            attributes.extend(why.iter().map(|why| ("tocsin.reason", why.reason.to_string())));
            error = (*status == Status::Failed).then(|| status.to_string());
            (format!("outcome {}", status), SpanKind::Producer)
        }
        Change::Step(_, _, Step::Read) => ("outcome read".to_owned(), SpanKind::Producer),
        Change::Step(_, _, Step::TooLate(_)) => {
            ("outcome cancel_too_late".to_owned(), SpanKind::Producer)
        }
        Change::Step(_, _, Step::Retry { .. }) => ("operator retry".to_owned(), SpanKind::Internal),
        Change::DeadLettered(letter) => {
            (parent, error) = (trace.publisher.as_ref(), Some(letter.refusal.reason.to_string()));
            ("dead letter".to_owned(), SpanKind::Consumer)
        }
        Change::Handled(_, _, handling) if handling.result == Handled::Replayed => {
            ("operator replay".to_owned(), SpanKind::Internal)
        }
        _ => return None,
    };
    let nanoseconds = |after: std::time::Duration| format!("{}000000", (entry.at + after).0);
    let status = error.map_or(json!({}), |error| json!({"code": 2, "message": error}));
    Some(json!({
        "traceId": trace.id,
        "spanId": id,
        "parentSpanId": parent.map_or("", String::as_str),
        "name": name,
        "kind": kind as u8,
        "startTimeUnixNano": nanoseconds(Duration::ZERO),
        "endTimeUnixNano": nanoseconds(length),
        "attributes": key_values(attributes),
        "status": status,
    }))
}

/// The body of one OTLP export.
pub fn export_request(spans: &[Value]) -> Value {
    let version = env!("CARGO_PKG_VERSION");
    json!({"resourceSpans": [{
        "resource": {"attributes": key_values(vec![("service.name", "tocsin".to_owned())])},
        "scopeSpans": [{"scope": {"name": "tocsin", "version": version}, "spans": spans}],
    }]})
}

fn key_values(attributes: Vec<(&str, String)>) -> Vec<Value> {
    let pair = |(key, value)| json!({"key": key, "value": {"stringValue": value}});
    attributes.into_iter().map(pair).collect()
}

#[test]
fn only_a_valid_traceparent_is_followed() {
    let (trace, span) = ("0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331");
    let parsed = |is_sampled| Some((trace.to_owned(), span.to_owned(), is_sampled));
    assert_eq!(parse(&format!("00-{trace}-{span}-01").to_uppercase()), parsed(true));
    assert_eq!(parse(&format!("01-{trace}-{span}-02-more")), parsed(false));
    for broken in [format!("00-{:032}-{span}-01", 0), format!("00-{trace}-é{span}-01"), "x".into()]
    {
        assert_eq!(parse(&broken), None, "{broken}");
    }
}
