//! Events as real publishers send them.

use serde_json::{Value, json};
use tocsin_catalog::intake::amqp::Properties;

use crate::support::{App, column, email, file, sorted, with};

const SETTINGS: &str = r#"
[email]
from = "shop@example.com"
[sources.shop]
[sources.hr]
topic = "arn:aws:sns:eu-west-1:1:hr"
exchange = "hr"
ignore = ["Heartbeat", "Leave.debug.*"]
[sources.cloud]
bus = "default"
bus_sources = ["aws.s3"]
[sources.legacy]
topic = "arn:aws:sns:eu-west-1:1:legacy"
[sources.legacy.map]
id = "body.meta.ref"
type = "'Legacy' ~ attributes.kind"
tenant = "body.meta.org"
version = "1"
correlation = "headers['x-request']"
data = "body.payload"
"#;

/// Each type puts what it was taken as into an inbox.
async fn app() -> App {
    let types = [
        ("hr", "Leave*"),
        ("hr", "LeaveDenied"),
        ("hr", "*:Hired"),
        ("cloud", "Object*"),
        ("legacy", "LegacyA"),
    ];
    let file_for = |(n, (source, name)): (usize, (&str, &str))| {
        let rule = format!(
            "[[notify]]\nname = 'r'\nto = \"{{'id': 'x'}}\"\nchannels = ['inbox']\nsubject = '{name}'\n\
             body = '{{{{ event.type }}}} {{{{ event.id }}}} {{{{ event.correlationid }}}} {{{{ data|tojson }}}}'"
        );
        file(&format!("{n}/event.toml"), &format!("type = '{name}'\nsource = '{source}'\n{rule}"))
    };
    App::with(
        &types
            .into_iter()
            .enumerate()
            .map(file_for)
            .chain([file("tocsin.toml", SETTINGS)])
            .collect::<Vec<_>>(),
    )
    .await
}

async fn taken(app: &App) -> Vec<String> {
    sorted(column(&app.list("/notifications?channel=inbox").await, "body"))
}

fn in_sns(topic: &str, id: &str, message: impl ToString, attributes: &[(&str, &str)]) -> Value {
    let attributes: Value = attributes
        .iter()
        .map(|(name, value)| (*name, json!({"Type": "String", "Value": value})))
        .collect();
    json!({
        "Type": "Notification", "MessageId": id, "TopicArn": format!("arn:aws:sns:eu-west-1:1:{topic}"),
        "Message": message.to_string(), "MessageAttributes": attributes,
    })
}

fn in_eventbridge(id: &str, source: &str, kind: &str, detail: Value) -> Value {
    json!({"version": "0", "id": id, "source": source, "detail-type": kind, "detail": detail})
}

fn from_s3(keys: &[&str]) -> Value {
    let record = |key| json!({"eventSource": "aws:s3", "eventName": "ObjectCreated:Put", "s3": {"object": {"key": key}}});
    json!({"Records": keys.iter().map(record).collect::<Vec<_>>()})
}

#[tokio::test]
async fn each_format_and_nesting_gives_its_event_with_the_id_nearest_the_publisher() {
    let app = app().await;
    let masstransit = json!({
        "messageId": "mt", "conversationId": "talk", "messageType": ["urn:message:Acme.People:Hired"], "message": {"n": 3},
    });
    let binary =
        [("ce-specversion", "1.0"), ("ce-id", "bin"), ("ce-source", "hr"), ("ce-type", "LeaveB")];
    let structured = json!({"specversion": "1.0", "id": "ce", "source": "hr", "type": "LeaveC", "data_base64": "eyJuIjo1fQ=="});
    for body in [
        in_sns("hr", "sns", json!({"n": 1}), &[("eventType", "LeaveA")]),
        in_eventbridge("eb", "aws.s3", "Object Created", json!({"n": 2})),
        in_sns("hr", "outer", masstransit, &[]),
        in_sns("hr", "outer", json!({"n": 4}), &binary),
        in_sns("hr", "outer", in_eventbridge("middle", "hr", "Other", structured), &[]),
        in_sns(
            "legacy",
            "outer",
            json!({"meta": {"ref": 6, "org": "acme"}, "payload": {"n": 6}}),
            &[("Kind", "A"), ("X-Request", "req")],
        ),
    ] {
        app.enqueue(body).await;
    }
    assert_eq!(column(&app.list("/dead-letters").await, "detail"), [""; 0]);
    assert_eq!(
        taken(&app).await,
        [
            r#"Acme.People:Hired mt talk {"n":3}"#,
            r#"LeaveA sns sns {"n":1}"#,
            r#"LeaveB bin bin {"n":4}"#,
            r#"LeaveC ce ce {"n":5}"#,
            r#"LegacyA 6 req {"n":6}"#,
            r#"Object Created eb eb {"n":2}"#,
        ],
    );
    assert_eq!(app.message("6").await["tenant"], "acme");
}

#[tokio::test]
async fn events_in_one_message_are_told_apart_by_position_and_fail_apart() {
    let app = app().await;
    let twins = from_s3(&["a+b%26c.jpg", "a+b%26c.jpg"]);
    let id =
        app.post("/dev/queue", twins).await.expect(202)["messageId"].as_str().unwrap().to_owned();
    let batch = json!([
        email("good", "a@example.com"),
        with(email("bad", ""), &[("/type", json!("New"))]),
        7
    ]);
    app.enqueue(batch).await;

    for (position, body) in taken(&app).await.iter().enumerate() {
        assert!(
            body.starts_with(&format!("ObjectCreated:Put {id}:{position} "))
                && body.contains(r#""key":"a b&c.jpg""#),
            "{body}"
        );
    }
    assert_eq!((taken(&app).await.len(), app.sent().await.len()), (2, 1));
    let letters = app.list("/dead-letters").await;
    assert_eq!(sorted(column(&letters, "reason")), ["malformed", "unknown_type"]);
    assert!(letters.iter().all(|letter| !letter["body"].to_string().contains("good")));
}

#[tokio::test]
async fn http_takes_binary_mode_batches_and_bare_json() {
    let app = app().await;
    let headers = [
        ("ce-specversion", "1.0"),
        ("ce-id", "caf%C3%A9"),
        ("ce-source", "hr"),
        ("ce-type", "LeaveA"),
        ("content-type", "text/plain"),
    ];
    let binary =
        headers.iter().fold(app.clone(), |client, (name, value)| client.with_header(name, value));
    binary.post("/events", "{ no JSON").await.expect(202);
    let bare = app.with_header("idempotency-key", "k").with_header("type", "LeaveB");
    bare.post("/events?source=hr", r#"{"n": 1}"#).await.expect(202);

    let broken =
        json!([email("1", "a@example.com"), with(email("2", ""), &[("/type", json!("New"))])]);
    assert_eq!(app.post("/events", broken).await.expect(422)["position"], 1);
    let batch = json!([email("1", "a@example.com"), email("2", "a@example.com")]);
    assert_eq!(
        column(app.post("/events", &batch).await.expect(202).as_array().unwrap(), "eventId"),
        ["1", "2"]
    );
    app.post("/events", &batch).await.expect(200);
    app.advance("1s").await;
    assert_eq!(taken(&app).await, [r#"LeaveA café café "{ no JSON""#, r#"LeaveB k k {"n":1}"#]);
}

#[tokio::test]
async fn an_exact_name_wins_over_a_pattern() {
    let app = app().await;
    for kind in ["LeaveDenied", "LeaveGranted"] {
        app.enqueue(in_sns("hr", kind, "{}", &[("type", kind)])).await;
    }
    assert_eq!(app.message("LeaveDenied").await["subject"], "LeaveDenied");
    assert_eq!(app.message("LeaveGranted").await["subject"], "Leave*");
}

#[tokio::test]
async fn test_messages_and_ignored_types_are_acknowledged_and_counted() {
    let app = app().await;
    for body in [
        json!({"Service": "Amazon S3", "Event": "s3:TestEvent"}),
        in_sns("hr", "1", "Successfully validated SNS topic for Amazon SES event publishing.", &[]),
        in_sns("hr", "2", "{}", &[("type", "Heartbeat")]),
        in_sns("hr", "3", "{}", &[("type", "Leave.debug.tick")]),
    ] {
        app.enqueue(body).await;
    }
    assert!(app.list("/dead-letters").await.is_empty() && taken(&app).await.is_empty());
    assert_eq!(app.get("/notifications/stats").await["ignoredEvents"], 4);
}

#[tokio::test]
async fn what_cannot_be_placed_says_why() {
    let app = app().await;
    for (body, reason, detail) in [
        (in_sns("hr", "1", "{}", &[]), "malformed", "nothing gives its type"),
        (
            in_sns("hr", "2", "{}", &[("type", "Object Created")]),
            "wrong_source",
            "declared for source `cloud`",
        ),
        (
            in_sns("elsewhere", "3", "{}", &[("type", "LeaveA")]),
            "wrong_source",
            "arn:aws:sns:eu-west-1:1:elsewhere",
        ),
        (in_eventbridge("4", "aws.s4", "Object Created", json!({})), "wrong_source", "aws.s4"),
        (
            in_sns("legacy", "5", json!({"meta": {}}), &[("kind", "A")]),
            "malformed",
            "its tenant is missing",
        ),
        (
            with(email("6", ""), &[("/time", json!("2027-01-01 09:00"))]),
            "malformed",
            "with an offset",
        ),
    ] {
        app.enqueue(body).await;
        let letter = app.list("/dead-letters").await.remove(0);
        assert!(
            letter["reason"] == reason && letter["detail"].to_string().contains(detail),
            "{letter}"
        );
        app.post("/dead-letters/discard", "{}").await.expect(200);
    }
}

#[tokio::test]
async fn an_amqp_message_takes_its_type_from_the_property_then_a_header_then_the_routing_key() {
    let app = app().await;
    for (id, property, header) in [
        (Some("1"), Some("LeaveP"), true),
        (Some("2"), None, true),
        (Some("3"), None, false),
        (None, None, false),
    ] {
        let properties = Properties {
            exchange: "hr".into(),
            routing_key: "LeaveK".into(),
            message_id: id.map(str::to_owned),
            r#type: property.map(str::to_owned),
            headers: header.then(|| ("Type".to_owned(), "LeaveH".to_owned())).into_iter().collect(),
            ..Properties::default()
        };
        app.post("/events/forward", properties.wrap(b"{}")).await.expect(202);
    }
    app.advance("1s").await;
    assert_eq!(taken(&app).await, ["LeaveH 2 2 {}", "LeaveK 3 3 {}", "LeaveP 1 1 {}"]);
    assert!(
        app.list("/dead-letters").await[0]["detail"]
            .to_string()
            .contains("set `message_id`, or map `id`")
    );
}
