//! Reads what a publisher sent: takes off the envelopes, and finds the events inside.
//!
//! Each format is a module with one `open` function, listed in `ENVELOPES`. What is left when no
//! envelope fits is a CloudEvent or bare data, which `payload` makes an event of.

pub mod amqp;
mod batch;
mod cloudevent;
mod contract;
mod eventbridge;
mod feedback;
mod malformed;
mod masstransit;
mod payload;
mod records;
mod s3;
mod sns;
#[cfg(test)]
mod tests;

pub use contract::Checked;
pub use malformed::Malformed;
use tocsin_domain::{
    arrival::Arrival, dead_letter::Refusal, event::Event, feedback::Feedback, json::Json,
};

use crate::Catalog;

/// The largest input, in bytes: what SQS takes.
pub const MAX_BODY: usize = 1024 * 1024;

/// The most events in one input.
pub const MAX_EVENTS: usize = 1000;

const MAX_ENVELOPES: usize = 8;

/// An event and how it came.
pub struct Input {
    pub event: Event,
    pub arrival: Arrival,
    /// False if it was put under the default tenant for want of another.
    pub has_tenant: bool,
}

/// One of the things that an input holds.
pub struct InputPart {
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
type Envelope = fn(&Json, &mut Arrival) -> Option<Result<Contents, Malformed>>;

const ENVELOPES: &[Envelope] = &[
    sns::open,
    eventbridge::open,
    records::open,
    s3::open,
    masstransit::open,
    amqp::open,
    batch::open,
];

pub fn read(body: &str, arrival: &Arrival, catalog: &Catalog) -> Vec<InputPart> {
    let mut reader = Reader { catalog, parts: Vec::new() };
    let contents = match body.len() {
        0..=MAX_BODY => Ok(Contents::Text(body.to_owned())),
        _ => Err(Malformed::TooLarge),
    };
    reader.unwrap(contents, arrival.clone(), None, 0);
    if reader.parts.len() > MAX_EVENTS {
        reader.parts.clear();
        reader.unwrap(Err(Malformed::TooManyEvents), arrival.clone(), None, 0);
    }
    reader.parts
}

struct Reader<'a> {
    catalog: &'a Catalog,
    parts: Vec<InputPart>,
}

impl Reader<'_> {
    fn unwrap(
        &mut self,
        contents: Result<Contents, Malformed>,
        mut arrival: Arrival,
        alone: Option<(String, Arrival)>,
        depth: usize,
    ) {
        let delivery = arrival.id.clone();
        let reading = match contents {
            Err(problem) => Reading::Unreadable(problem.into()),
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
        self.parts.push(InputPart { reading, delivery, alone });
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
