//! `tocsin check`, `import` and `map`, and the subscriptions that `deploy` generates.

use std::{fs, path::Path};

use serde_json::{Value, json};

use crate::support::{file, tocsin, write_files};

const SHIPPED: &str = r#"type = "OrderShipped"
source = "orders"
[[notify]]
name = "customer"
to = "data.customer.id"
channels = ["inbox"]
body = "{{ data.total }}"
"#;

const ASYNCAPI: &str = "asyncapi: 2.6.0
info: {title: Orders, version: '1'}
channels:
  OrderShipped:
    bindings: {amqp: {is: routingKey, exchange: {name: orders}}}
    subscribe:
      message: {payload: {$ref: '#/components/schemas/Order'}}
  OrderLost:
    bindings: {amqp: {is: routingKey, exchange: {name: shipping}}}
    subscribe: {message: {}}
components:
  schemas:
    Order:
      type: object
      required: [customer]
      properties:
        totals: {type: number}
        customer: {properties: {id: {type: string}}}
        replaces: {$ref: '#/components/schemas/Order'}
";

fn folder(files: &[(&str, &str)]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    let usual = [
        ("catalog/tocsin.toml", "[sources.orders]\nexchange = 'orders'\n"),
        ("catalog/shipped/event.toml", SHIPPED),
    ];
    write_files(
        folder.path(),
        &usual.iter().chain(files).map(|(path, text)| file(path, text)).collect::<Vec<_>>(),
    );
    folder
}

pub fn run(folder: &Path, arguments: &[&str]) -> (bool, String) {
    let output = tocsin(folder).args(arguments).output().unwrap();
    (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

/// What `check` finds, one line each.
pub fn check(folder: &Path, arguments: &[&str]) -> (Vec<String>, Value) {
    let (passed, printed) = run(folder, &[&["check", "catalog", "--json"], arguments].concat());
    let found: Value = serde_json::from_str(&printed).expect(&printed);
    let line = |f: &Value| {
        format!("{}:{}: {}", f["file"].as_str().unwrap(), f["line"], f["message"].as_str().unwrap())
    };
    let faults: Vec<_> = found["faults"].as_array().unwrap().iter().map(line).collect();
    assert_eq!(passed, faults.is_empty());
    (faults, found["information"].clone())
}

#[test]
fn a_variable_that_the_schema_lacks_is_found_through_references() {
    let schema = r##"{"properties": {"totals": {}, "customer": {"$ref": "#/$defs/c"}}, "$defs": {"c": {"allOf": [{"properties": {"id": {}}}]}}}"##;
    let folder = folder(&[("catalog/shipped/v1.schema.json", schema)]);
    assert_eq!(
        check(folder.path(), &[]).0,
        [
            "catalog/shipped/event.toml:7: v1.schema.json has no `data.total`; did you mean `totals`?"
        ],
    );
}

#[test]
fn breaking_changes_to_a_published_version_are_found_and_compatible_ones_are_not() {
    let published = json!({"required": ["total"], "properties": {
        "total": {"type": "number", "maximum": 9}, "customer": {"type": "object"},
        "lines": {"items": {"properties": {"kind": {"enum": ["a", "b"]}}}},
    }});
    let changed = |changes: &[(&str, Value)]| {
        let (old, new) =
            (published.to_string(), crate::support::with(published.clone(), changes).to_string());
        let folder = folder(&[
            ("catalog/shipped/v1.schema.json", &new),
            ("old/tocsin.toml", "[sources.orders]"),
            ("old/shipped/event.toml", SHIPPED),
            ("old/shipped/v1.schema.json", &old),
        ]);
        check(folder.path(), &["--against", "old"]).0.join("\n")
    };
    let kinds = "/properties/lines/items/properties/kind/enum";
    assert_eq!(
        changed(&[
            ("/properties/note", json!({})),
            ("/properties/total/maximum", json!(99)),
            (kinds, json!(["a", "b", "c"]))
        ]),
        ""
    );
    for (pointer, value, expected) in [
        ("/required", json!(["total", "customer"]), "`data.customer` becomes required"),
        ("/required", json!([]), "`data.total` is no longer required"),
        ("/properties/total/type", json!("string"), "`data.total` changes from number to string"),
        ("/properties/total/maximum", json!(5), "stricter `maximum`"),
        ("/properties/lines/items/properties", json!({}), "`data.lines[].kind` is removed"),
        (kinds, json!(["a"]), "allows fewer values"),
        ("/additionalProperties", json!(false), "no longer allows other fields"),
    ] {
        let found = changed(&[(pointer, value)]);
        assert!(found.contains(expected), "{expected}: {found}");
    }

    let removed = folder(&[
        ("old/tocsin.toml", "[sources.orders]"),
        ("old/e/event.toml", "type = 'Gone'\nsource = 'orders'"),
    ]);
    assert!(
        check(removed.path(), &["--against", "old"]).0[0].contains("would become dead letters")
    );
}

#[test]
fn an_estate_shows_a_wrong_address_a_missing_field_and_what_nobody_consumes() {
    let from_windows = format!("\u{feff}{}", ASYNCAPI.replace('\n', "\r\n"));
    let folder = folder(&[
        ("orders.yaml", &from_windows),
        ("catalog/lost/event.toml", "type = 'OrderLost'\nsource = 'orders'"),
    ]);
    let (faults, information) = check(folder.path(), &["--estate", "orders.yaml"]);
    assert_eq!(
        faults,
        [
            "catalog/lost/event.toml:1: tocsin subscribes to `OrderLost` on `orders`; nobody publishes it there, \
             but it is published on `shipping` by Orders",
            "catalog/shipped/event.toml:7: Orders's `OrderShipped` has no field `total`; did you mean `totals`?",
        ],
    );
    assert_eq!(information, json!(["nobody consumes Orders's `OrderLost` on `shipping`"]));
    insta::assert_snapshot!(run(folder.path(), &["map", "--estate", "orders.yaml"]).1);
}

#[test]
fn import_writes_what_is_new_keeps_the_rules_and_can_be_run_twice() {
    let sample = json!({"id": "1", "source": "aws.s3", "detail-type": "Object Created", "detail": {"key": "a", "tags": ["x"]}});
    let other =
        crate::support::with(sample.clone(), &[("/detail", json!({"key": null}))]).to_string();
    let folder =
        folder(&[("orders.yaml", ASYNCAPI), ("a.json", &sample.to_string()), ("b.json", &other)]);
    let import = || run(folder.path(), &["import", "orders.yaml", "a.json", "b.json"]);
    assert!(import().0);
    assert_eq!(import(), (true, "Nothing new to import.\n".to_owned()));

    let read = |path| fs::read_to_string(folder.path().join("catalog").join(path)).unwrap();
    assert_eq!(read("shipped/event.toml"), SHIPPED);
    insta::assert_snapshot!(
        ["tocsin.toml", "order-lost/event.toml", "object-created/v1.schema.json"]
            .map(read)
            .join("---\n")
    );
    // The imported schema refers to itself, and is good enough to show the rule's mistake.
    let (faults, _) = check(folder.path(), &[]);
    assert!(matches!(&faults[..], [only] if only.contains("has no `data.total`")), "{faults:?}");

    fs::write(folder.path().join("export.json"), run(folder.path(), &["map", "--asyncapi"]).1)
        .unwrap();
    let (faults, _) = check(folder.path(), &["--estate", "export.json", "--estate", "orders.yaml"]);
    assert_eq!(
        faults.iter().filter(|fault| fault.starts_with("export.json")).count(),
        1,
        "{faults:?}"
    );
}

#[test]
fn subscriptions_rules_and_filters_are_generated_with_dead_letter_destinations() {
    let settings = "[sources.orders]\ntopic = 'arn:aws:sns:eu-west-1:1:orders'\nfilter = 'attributes.type'\n\
                    [sources.plain]\ntopic = 'arn:aws:sns:eu-west-1:1:plain.fifo'\n\
                    [sources.cloud]\nbus = 'default'\nbus_sources = ['aws.s3']\nfilter = true\n\
                    [outcomes]\nexchange = 'outcomes'";
    let manifest =
        json!({"version": env!("CARGO_PKG_VERSION"), "architecture": "arm64"}).to_string();
    let folder = folder(&[
        ("catalog/tocsin.toml", settings),
        ("catalog/object/event.toml", "type = 'Object *'\nsource = 'cloud'"),
        ("bundle/bundle.json", &manifest),
        ("bundle/template.yaml", "Resources:"),
    ]);
    for function in ["consumer", "retrier", "admin", "ingest", "relay", "scheduler"] {
        write_files(folder.path(), &[file(&format!("bundle/functions/{function}/bootstrap"), "")]);
    }
    let (staged, said) = run(
        folder.path(),
        &["deploy", "--stack", "s", "--alarm-topic", "t", "--bundle", "bundle", "--out", "out"],
    );
    assert!(staged, "{said}");
    insta::assert_snapshot!(fs::read_to_string(folder.path().join("out/template.yaml")).unwrap());
}
