use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::{Value, json};

use super::*;

fn read_text(body: &str) -> Vec<Result<String, String>> {
    let catalog = r#"{"settings": {"sources": {"s": {}}}, "types": {}, "rules": 0}"#;
    let arrival = Arrival { id: Some("sqs-id".into()), ..Arrival::default() };
    let describe = |part: InputPart| match part.reading {
        Reading::Event(input) => Ok(input.event.to_json().to_string()),
        Reading::Ping(what) => Err(what.to_owned()),
        Reading::Feedback(feedback) => Err(feedback.kind),
        Reading::Unreadable(refusal) => Err(refusal.detail),
    };
    read(body, &arrival, &Catalog::unpack(catalog).unwrap()).into_iter().map(describe).collect()
}

fn in_sns(message: &str) -> String {
    json!({"Type": "Notification", "MessageId": "sns-id", "TopicArn": "arn:t", "Message": message})
        .to_string()
}

#[test]
fn attribute_case_and_numeric_ids_make_no_difference() {
    let event = json!({
        "specVersion": "1.0", "ID": 7, "Source": "s", "Type": "T", "dataVersion": "v2",
        "correlationId": "c", "Data": {"a": 1},
    });
    assert_eq!(
        read_text(&event.to_string())[0].as_deref().unwrap(),
        r#"{"specversion":"1.0","id":"7","source":"s","type":"T","tenant":"default","dataversion":2,"correlationid":"c","data":{"a":1}}"#,
    );
}

#[test]
fn a_refusal_names_its_cause() {
    for (field, value, cause) in [
        ("type", json!(null), "`type` is missing"),
        ("id", json!({}), "`id` is not a string"),
        ("tenant", json!(""), "`tenant` is empty"),
        ("Tenant", json!("a\nb"), "control character"),
        ("ID", json!("2"), "`id` is given twice"),
        ("specversion", json!("0.3"), "only 1.0"),
        ("data_base64", json!("?"), "not base64"),
    ] {
        let mut event = json!({"specversion": "1.0", "id": "1", "source": "s", "type": "T"});
        event[field] = value;
        let detail = read_text(&event.to_string()).remove(0).unwrap_err();
        assert!(detail.contains(cause), "{detail}");
    }
}

#[test]
fn an_input_with_too_many_events_is_refused_whole() {
    let batch = json!(vec![json!({"specversion": "1.0", "type": "T"}); MAX_EVENTS + 1]);
    assert_eq!(read_text(&batch.to_string()), [Err("it holds more than 1000 events".to_owned())]);
}

/// JSON made of the names and values that the formats look for, so that it gets deep into them.
fn envelope_like() -> impl Strategy<Value = Value> {
    let words = "specversion 1.0 id type source data data_base64 time tenant dataversion TopicArn Message \
                 MessageAttributes Value ce-specversion Records eventSource aws:s3 aws:sns aws:sqs Sns body \
                 eventName s3 object key %zz+é detail detail-type resources messageType urn:message:é message \
                 headers tocsinAmqp timestamp routingKey Event s3:TestEvent";
    let word = prop::sample::select(words.split_whitespace().collect::<Vec<_>>());
    let leaf = prop_oneof![
        4 => word.clone().prop_map(Value::from),
        1 => any::<String>().prop_map(Value::from),
        1 => any::<i64>().prop_map(Value::from),
        1 => Just(Value::Null),
    ];
    leaf.prop_recursive(5, 200, 30, move |inner| {
        prop_oneof![
            4 => prop::collection::vec((word.clone(), inner.clone()), 0..30).prop_map(Value::from_iter),
            1 => prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            1 => inner.prop_map(|inner| inner.to_string().into()),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_bytes_give_something_and_never_a_panic(
        bytes in any::<Vec<u8>>(),
        json in envelope_like(),
        cut in any::<prop::sample::Index>(),
    ) {
        let json = json.to_string();
        let cut_short = &json[..json.floor_char_boundary(cut.index(json.len()))];
        for body in [&String::from_utf8_lossy(&bytes), json.as_str(), cut_short, &in_sns(&json)] {
            prop_assert!(!read_text(body).is_empty());
        }
    }

    #[test]
    fn the_spelling_of_an_event_makes_no_difference(text in "[a-zé ü🔔]{1,20}", bom: bool, escaped: bool) {
        let event = json!({"specversion": "1.0", "id": "1", "source": "s", "type": "T", "data": {"text": text}});
        let mut respelled = format!("{}{event:#}\n", if bom { "\u{feff}" } else { "" }).replace('\n', "\r\n\t");
        if escaped {
            respelled = respelled.replace('é', "\\u00e9").replace('🔔', "\\ud83d\\udd14");
        }
        let clean = read_text(&event.to_string());
        prop_assert!(clean[0].is_ok());
        prop_assert_eq!(&read_text(&respelled), &clean);
        prop_assert_eq!(&read_text(&in_sns(&respelled)), &clean);
    }
}
