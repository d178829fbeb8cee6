//! An outcome: a CloudEvent that Tocsin publishes about a message or a dead letter.

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    event::HOPS,
    history::{Change, HistoryEntry},
    message::{Explanation, Message, Step},
    time::Time,
    trace::Trace,
};

/// An event that descends from more outcomes than this is refused, which ends any feedback loop.
pub const MAX_HOPS: u32 = 3;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    pub id: String,
    pub at: Time,
    pub kind: String,
    pub tenant: Option<String>,
    /// The CloudEvent. The same bytes each time it is published.
    pub body: String,
}

impl Outcome {
    /// The outcome that reports `entry`, if it is of a kind that is reported. It names its own
    /// span if `is_traced`, and else passes on the publisher's.
    pub fn of(entry: &HistoryEntry, is_traced: bool) -> Option<Outcome> {
        let (kind, subject, mut data) = match entry.change {
            Change::Step(message, index, step) => {
                let (verb, why) = match step {
                    Step::End(status, why) => (status.to_string(), why.as_ref()),
                    Step::Read => ("read".to_owned(), None),
                    Step::TooLate(why) => ("cancel_too_late".to_owned(), Some(why)),
                    _ => return None,
                };
                let subject = message.spec.id.to_string();
                (format!("tocsin.message.{verb}"), subject, about(message, index, why))
            }
            Change::DeadLettered(letter) if letter.announce => {
                let data = json!({"deadLetterId": letter.id, "reason": letter.refusal.reason});
                ("tocsin.dead_lettered".to_owned(), letter.id.to_string(), data)
            }
            _ => return None,
        };

        let id = entry.id().uuid().to_string();
        let cause = entry.event;
        data["eventId"] = json!(cause.map(|event| &event.id));
        data["eventSource"] = json!(cause.map(|event| &event.source));
        data["eventType"] = json!(cause.map(|event| &event.kind));
        let mut event = json!({
            "specversion": "1.0",
            "id": id,
            "source": "tocsin",
            "type": kind,
            "subject": subject,
            "time": entry.at.to_string(),
            HOPS: cause.and_then(|event| event.hops).unwrap_or(0).saturating_add(1),
        });
        if let Some(cause) = cause {
            event["tenant"] = json!(cause.tenant);
            event["correlationid"] = json!(cause.correlation_id());
            event["causationid"] = json!(cause.id);
            let own = is_traced.then(|| Trace::of(cause).of_outcome(entry));
            if let Some(traceparent) = own.as_ref().or(cause.traceparent.as_ref()) {
                event["traceparent"] = json!(traceparent);
            }
        }
        event["data"] = data;

        // JSON allows these two characters as they are; SNS and SQS do not.
        let body = event.to_string().replace('\u{fffe}', "\\ufffe").replace('\u{ffff}', "\\uffff");
        Some(Outcome {
            id,
            at: entry.at,
            kind,
            tenant: cause.map(|event| event.tenant.clone()),
            body,
        })
    }
}

fn about(message: &Message, index: usize, why: Option<&Explanation>) -> serde_json::Value {
    json!({
        "messageId": message.spec.id,
        "rule": message.spec.rule,
        "recipient": message.recipient(),
        "channel": message.spec.channel,
        "attemptCount": message.attempts_before(index),
        "reason": why.map(|why| why.reason),
        "detail": why.map(|why| &why.detail),
    })
}
