//! Reads what a publisher sent: takes off the envelopes, and finds the events inside.
//!
//! Each format is a module with one `open` function, listed in [`ENVELOPES`]. What is left when no
//! envelope fits is a CloudEvent or bare data, which [`payload`] makes an event of.

pub mod amqp;
mod batch;
mod cloudevent;
mod eventbridge;
mod feedback;
mod masstransit;
mod payload;
mod records;
mod s3;
pub mod signed;
mod sns;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

pub use feedback::Feedback;
use serde::{Deserialize, Serialize};

use crate::{
    catalog::Catalog,
    clock::Time,
    dead_letter::{Reason, Refusal},
    event::Event,
    json::Json,
};

/// The largest input, in bytes: what SQS takes.
pub const MAX_BODY: usize = 1024 * 1024;

/// The most events in one input.
pub const MAX_EVENTS: usize = 1000;

const MAX_ENVELOPES: usize = 8;

/// What is known about an input besides its body. Envelopes nearer the publisher override it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Arrival {
    /// Stands in for the id of an event that has none.
    pub id: Option<String>,
    /// Stands in for its time, when judging its age.
    pub time: Option<Time>,
    /// The catalog source it is known to have come from.
    pub source: Option<String>,
    /// The address that delivered it: the outermost envelope's.
    pub via: Option<Via>,
    /// Whether it came by a queue, where only AWS credentials get it, and not by HTTP.
    pub queued: bool,
    /// The tenant of an event that names none.
    pub tenant: Option<String>,
    /// Message attributes or headers, under lower-case names.
    pub attributes: BTreeMap<String, String>,
    /// CloudEvents attributes that the envelopes supply, for bare data.
    pub supplied: BTreeMap<String, String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Via {
    Topic(String),
    /// An EventBridge event does not name its bus, so this is its `source`.
    Bus(String),
    Exchange(String),
}

impl Arrival {
    /// Attributes are kept with a dead letter, so only a bounded number of short ones are read.
    pub fn add_attribute(&mut self, name: &str, value: &str) {
        if name.len() + value.len() <= 2048 && self.attributes.len() < 100 {
            self.attributes.insert(name.to_lowercase(), value.to_owned());
        }
    }

    fn supply(&mut self, name: &str, value: Option<&str>) {
        if let Some(value) = value.filter(|value| (1..=2048).contains(&value.len())) {
            self.supplied.insert(name.to_owned(), value.to_owned());
        }
    }

    /// Takes the id and time of an envelope that is nearer the publisher than those before it.
    fn enter(&mut self, id: Option<&str>, time: Option<&str>) {
        let id = id.filter(|id| (1..=2048).contains(&id.len()));
        self.id = id.map(str::to_owned).or(self.id.take());
        self.time = time.and_then(|time| time.parse().ok()).or(self.time);
    }
}

/// An event and how it came.
pub struct Input {
    pub event: Event,
    pub arrival: Arrival,
    /// False if it was put under the default tenant for want of another.
    pub has_tenant: bool,
}

/// One of the things that an input holds.
pub struct Part {
    pub reading: Reading,
    /// What the transport nearest the publisher calls it.
    pub delivery: Option<String>,
    /// If the input holds several: this part alone, and how it arrived.
    pub alone: Option<(String, Arrival)>,
}

pub enum Reading {
    Event(Box<Input>),
    /// A service checking that it can reach us.
    Ping(&'static str),
    Feedback(Feedback),
    Unreadable(Refusal),
}

/// What is inside an envelope.
enum Contents {
    /// Not parsed yet, and perhaps not JSON.
    Text(String),
    Json(Json),
    /// Data that is not to be searched for more envelopes.
    Data(Json),
    Several(Vec<Json>),
    Ping(&'static str),
    Feedback(Feedback),
}

/// `None` if the JSON is not in this format.
type Envelope = fn(&Json, &mut Arrival) -> Option<Result<Contents, String>>;

const ENVELOPES: &[Envelope] = &[
    sns::open,
    eventbridge::open,
    records::open,
    s3::open,
    masstransit::open,
    amqp::open,
    batch::open,
];

pub fn read(body: &str, arrival: &Arrival, catalog: &Catalog) -> Vec<Part> {
    let mut reader = Reader { catalog, parts: Vec::new() };
    let contents = match body.len() {
        0..=MAX_BODY => Ok(Contents::Text(body.to_owned())),
        _ => Err(format!("the body is larger than {MAX_BODY} bytes")),
    };
    reader.unwrap(contents, arrival.clone(), None, 0);
    if reader.parts.len() > MAX_EVENTS {
        reader.parts.clear();
        reader.unwrap(
            Err(format!("it holds more than {MAX_EVENTS} events")),
            arrival.clone(),
            None,
            0,
        );
    }
    reader.parts
}

struct Reader<'a> {
    catalog: &'a Catalog,
    parts: Vec<Part>,
}

impl Reader<'_> {
    fn unwrap(
        &mut self,
        contents: Result<Contents, String>,
        mut arrival: Arrival,
        alone: Option<(String, Arrival)>,
        depth: usize,
    ) {
        let delivery = arrival.id.clone();
        let reading = match contents {
            Err(problem) => Reading::Unreadable(Reason::Malformed.because(problem)),
            Ok(Contents::Ping(what)) => Reading::Ping(what),
            Ok(Contents::Feedback(feedback)) => Reading::Feedback(feedback),
            Ok(Contents::Text(text)) => {
                let contents = payload::decode(&text, &arrival).map(Contents::Json);
                return self.unwrap(contents, arrival, alone, depth);
            }
            Ok(Contents::Several(items)) => return self.split(items, &arrival, alone, depth),
            Ok(Contents::Json(json)) => {
                let is_sealed = depth == MAX_ENVELOPES || cloudevent::is_one(&json, &arrival);
                let envelopes = if is_sealed { &[] } else { ENVELOPES };
                // Feedback changes the suppression list, so it is not taken from a publisher.
                let may_be_feedback =
                    arrival.queued && !is_sealed && !self.catalog.is_from_a_source(&arrival);
                let envelopes = envelopes
                    .iter()
                    .chain(may_be_feedback.then_some(&(feedback::open as Envelope)));
                let contents = envelopes.into_iter().find_map(|open| open(&json, &mut arrival));
                return self.unwrap(
                    contents.unwrap_or(Ok(Contents::Data(json))),
                    arrival,
                    alone,
                    depth + 1,
                );
            }
            Ok(Contents::Data(json)) => match payload::event(json, &arrival, self.catalog) {
                Ok((event, has_tenant)) => {
                    Reading::Event(Box::new(Input { event, arrival, has_tenant }))
                }
                Err(refusal) => Reading::Unreadable(refusal),
            },
        };
        self.parts.push(Part { reading, delivery, alone });
    }

    fn split(
        &mut self,
        mut items: Vec<Json>,
        arrival: &Arrival,
        alone: Option<(String, Arrival)>,
        depth: usize,
    ) {
        if items.len() == 1 {
            return self.unwrap(Ok(Contents::Json(items.remove(0))), arrival.clone(), alone, depth);
        }
        for (position, item) in items.into_iter().enumerate() {
            if self.parts.len() > MAX_EVENTS {
                return;
            }
            let id = arrival.id.as_ref().map(|id| format!("{id}:{position}"));
            let arrival = Arrival { id, ..arrival.clone() };
            let alone = Some((item.to_string(), arrival.clone()));
            self.unwrap(Ok(Contents::Json(item)), arrival, alone, depth);
        }
    }
}

fn text_in<'a>(json: &'a Json, name: &str) -> Option<&'a str> {
    json.get(name)?.as_text()
}

/// The string and number values of an object, as attributes.
fn add_attributes(arrival: &mut Arrival, object: Option<&Json>, value: fn(&Json) -> Option<&str>) {
    for (name, attribute) in object.and_then(Json::fields).into_iter().flatten() {
        if let Some(value) = value(attribute) {
            arrival.add_attribute(name, value);
        }
    }
}
