//! SNS and SQS. They accept everything, and keep it for the checks and the bill.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::not_served;
use crate::workload::Sms;

pub(super) const ANY_ID: &str = "5f0c1e0a-7d1b-4c55-9a53-2b8e6f3d9c41";

/// Both services bill a request for every so many bytes.
const BILLED_BYTES: usize = 64 * 1024;

#[derive(Default)]
pub struct Messaging {
    pub sms: Vec<Sms>,
    /// How many `tocsin.message.sent` outcomes were published.
    pub sent_outcomes: usize,
    /// The bodies waiting in the work queue.
    pub work: Vec<String>,
    pub topic_requests: usize,
    pub queue_requests: usize,
}

impl Messaging {
    pub(super) fn sns(&mut self, body: &[u8]) -> (u16, String) {
        let form: HashMap<_, _> = form_urlencoded::parse(body).collect();
        let field = |name: &str| form.get(name).map(|value| value.to_string());
        let action = field("Action").unwrap_or_default();
        let result = match (action.as_str(), field("PhoneNumber"), field("Message")) {
            ("Publish", Some(to), Some(text)) => {
                self.sms.push(Sms { to, text });
                format!("<MessageId>{ANY_ID}</MessageId>")
            }
            ("PublishBatch", ..) => {
                self.topic_requests += body.len().div_ceil(BILLED_BYTES);
                let entry = |number: usize| {
                    let member = format!("PublishBatchRequestEntries.member.{number}");
                    field(&format!("{member}.Id")).zip(field(&format!("{member}.Message")))
                };
                let mut members = String::new();
                for (id, message) in (1..).map_while(entry) {
                    self.sent_outcomes += usize::from(message.contains("tocsin.message.sent"));
                    members +=
                        &format!("<member><Id>{id}</Id><MessageId>{ANY_ID}</MessageId></member>");
                }
                format!("<Successful>{members}</Successful><Failed/>")
            }
            _ => return not_served(&action),
        };
        let result = format!("<{action}Result>{result}</{action}Result>");
        let about = format!("<ResponseMetadata><RequestId>{ANY_ID}</RequestId></ResponseMetadata>");
        (200, format!("<{action}Response>{result}{about}</{action}Response>"))
    }

    pub(super) fn sqs(&mut self, operation: &str, request: &Value, bytes: usize) -> (u16, String) {
        let ("SendMessageBatch", Some(entries)) = (operation, request["Entries"].as_array()) else {
            return not_served(operation);
        };
        self.queue_requests += bytes.div_ceil(BILLED_BYTES);
        let bodies = entries.iter().filter_map(|entry| entry["MessageBody"].as_str());
        self.work.extend(bodies.map(str::to_owned));
        let accept =
            |entry: &Value| json!({"Id": entry["Id"], "MessageId": ANY_ID, "MD5OfMessageBody": ""});
        let accepted: Vec<_> = entries.iter().map(accept).collect();
        (200, json!({"Successful": accepted, "Failed": []}).to_string())
    }
}
