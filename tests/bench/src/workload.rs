//! The events that every program is given, and the SMS that each must become.

use jiff::Timestamp;
use serde_json::{Value, json};

const DATA_BYTES: usize = 200;

/// Events go to this many people in turn.
pub const PEOPLE: usize = 1000;

/// One way of giving Tocsin events. Each differs from the reference in one respect.
#[derive(Clone, Copy)]
pub struct Workload {
    pub name: &'static str,
    /// Events in one invocation of the consumer or the retrier.
    pub batch: usize,
    pub over_http: bool,
    pub stored_recipients: bool,
    /// How many event types take turns.
    pub types: usize,
    /// The stream is so quiet that the relay runs after every batch, and not on full ones.
    pub quiet_stream: bool,
}

impl Workload {
    pub const REFERENCE: Workload = Workload {
        name: "Reference",
        batch: 10,
        over_http: false,
        stored_recipients: false,
        types: 1,
        quiet_stream: false,
    };

    pub const HUNDREDS: Workload =
        Workload { name: "Batches of 100", batch: 100, ..Self::REFERENCE };

    pub const VARIANTS: [Workload; 5] = [
        Workload { name: "Quiet stream", quiet_stream: true, ..Self::REFERENCE },
        Workload { name: "Batches of one", batch: 1, quiet_stream: true, ..Self::REFERENCE },
        Workload { name: "Ten event types", types: 10, ..Self::REFERENCE },
        Workload { name: "Stored recipients", stored_recipients: true, ..Self::REFERENCE },
        Workload { name: "HTTP intake", over_http: true, ..Self::REFERENCE },
    ];

    pub fn event(&self, number: usize) -> Event {
        let person = Person::number(number % PEOPLE);
        let order = format!("A-{number:07}");
        let url = format!("https://example.com/track/{order}");
        let inline = json!({"name": person.name, "phone": person.phone});
        let mut data = json!({
            "orderId": order,
            "customer": if self.stored_recipients { json!(person.id) } else { inline },
            "items": 1 + number % 9,
            "trackingUrl": url,
            "note": "",
        });
        data["note"] = json!(".".repeat(DATA_BYTES - data.to_string().len()));
        let cloud_event = json!({
            "specversion": "1.0",
            "id": uuid(),
            "source": "orders",
            "type": type_name(number % self.types),
            "time": format!("{:.3}", Timestamp::now()),
            "data": data,
        });
        Event { sms: person.sms(&cloud_event["data"]), cloud_event }
    }
}

pub struct Event {
    pub cloud_event: Value,
    pub sms: Sms,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Sms {
    pub to: String,
    pub text: String,
}

pub struct Person {
    pub id: String,
    pub name: &'static str,
    pub phone: String,
}

impl Person {
    /// The phone numbers are from a range that is reserved for fiction.
    pub fn number(number: usize) -> Self {
        Person {
            id: format!("customer-{number}"),
            name: ["Ada", "Grace", "Edsger", "Barbara"][number % 4],
            phone: format!("+447700900{:03}", number % 1000),
        }
    }

    pub fn sms(self, data: &Value) -> Sms {
        let [order, url] =
            ["orderId", "trackingUrl"].map(|field| data[field].as_str().unwrap_or_default());
        Sms {
            to: self.phone,
            text: format!("Hello {}, order {order} has shipped. Track it at {url}", self.name),
        }
    }
}

pub fn type_name(number: usize) -> String {
    match number {
        0 => "OrderShipped".to_owned(),
        _ => format!("OrderShipped{number}"),
    }
}

pub fn uuid() -> String {
    uuid::Builder::from_random_bytes(fastrand::u128(..).to_be_bytes()).into_uuid().to_string()
}
