//! Other people's sample files, read where they lie.

use serde_json::{Value, json};
use tocsin_domain::time::{MINUTE, Time};
use tocsin_lambda as lambda;

use crate::{
    drift::{check, run},
    sources::{from_github, signed_source},
    support::{
        App, catalog_with, column, corpus, corpus_files, corpus_path, file, sorted, write_files,
    },
};

const TYPES: [(&str, &str); 8] = [
    ("/mycontext", "com.example.someevent"),
    ("/mycontext/9", "com.example.someotherevent"),
    ("aws", "Object*"),
    ("aws", "Lifecycle*"),
    ("aws", "* Event"),
    ("aws", "EC2 *"),
    ("bus", "*:*Message"),
    ("bus", "*:SubmitOrder"),
];

/// What a file becomes, with the clock set to its date. It arrives from a source that maps bare JSON.
async fn fate_of(path: &str) -> String {
    let text = corpus(path);
    let json: Value = serde_json::from_str(&text).unwrap();
    let mut files = vec![file(
        "tocsin.toml",
        "[email]\nfrom = 'a@example.com'\n[sources.shop]\n[sources.'/mycontext']\n[sources.'/mycontext/9']\n\
         [sources.aws]\n[sources.bus]\n[sources.bare]\nmap.type = \"'Bare'\"",
    )];
    let declare = |(n, (source, kind))| {
        file(&format!("{n}/event.toml"), &format!("type = '{kind}'\nsource = '{source}'"))
    };
    files.extend(TYPES.into_iter().chain([("bare", "Bare")]).enumerate().map(declare));
    let app = App::at(Some(&date_of(&text)), catalog_with(&files)).await;

    let marks = ["specversion", "detail-type", "aws:s3", "messageType"];
    let is_bare = json.is_object() && !marks.iter().any(|mark| text.contains(mark));
    if json["Records"][0]["eventSource"] == "aws:sqs" {
        let mut batch = json;
        for record in batch["Records"].as_array_mut().unwrap().iter_mut().filter(|_| is_bare) {
            record["messageAttributes"]["tocsin-source"] = json!({"stringValue": "bare"});
        }
        let deadline = app.stack.now() + MINUTE;
        let answer = lambda::consumer(
            &app.stack.deployment().consumer,
            serde_json::from_value(batch).unwrap(),
            deadline,
        )
        .await;
        assert!(answer.batch_item_failures.is_empty());
    } else {
        app.post(if is_bare { "/dev/queue?source=bare" } else { "/dev/queue" }, text)
            .await
            .expect(202);
    }
    app.stack.settle().await;

    let describe = |entry: &Value| match entry["action"].as_str().unwrap() {
        // An id that the local queue made up is not the same twice.
        "event.received" => {
            let id = entry["eventId"].as_str().unwrap();
            format!(
                "{} {}",
                entry["eventType"],
                if corpus(path).contains(id) { id } else { "(the queue's id)" }
            )
        }
        _ => entry["detail"].as_str().unwrap().to_owned(),
    };
    format!(
        "{path}: {}",
        sorted(app.list("/notifications/audit").await.iter().map(describe).collect()).join("; ")
    )
}

/// The first time in it that an envelope would be judged by.
fn date_of(text: &str) -> String {
    let text = text.replace(['\\', ' '], "");
    let after = |name: &str| {
        Some(text.split(&format!("\"{name}\":\"")).nth(1)?.split('"').next()?.to_owned())
    };
    let sent = after("SentTimestamp").map(|millis| Time(millis.parse().unwrap()).to_string());
    ["time", "eventTime", "sentTime", "Timestamp"]
        .into_iter()
        .find_map(after)
        .or(sent)
        .unwrap_or("2020-01-01T00:00:00Z".into())
}

#[tokio::test]
async fn every_envelope_sample_gives_the_right_event_or_dead_letter() {
    let folders = [
        "cloudevents-spec",
        "masstransit",
        "lambda-rust-runtime",
        "powertools-python",
        "powertools-typescript",
    ];
    let others = ["apigw", "apiGateway", "dynamo", "rabbit", ".schema.", "batch-response"];
    let mut fates = Vec::new();
    for path in folders
        .into_iter()
        .flat_map(corpus_files)
        .filter(|path| !others.iter().any(|other| path.contains(other)))
    {
        fates.push(fate_of(&path).await);
    }
    insta::assert_snapshot!(fates.join("\n"));
}

#[tokio::test]
async fn all_sixteen_github_payloads_validate_and_notify() {
    let mut files = Vec::new();
    for path in corpus_files("octokit-webhooks/schemas") {
        let kind =
            path.rsplit('/').next().unwrap().replace(".event", "").replace(".schema.json", "");
        let rule = "[[notify]]\nname = 'r'\nto = \"{'email': 'a@example.com'}\"\nchannels = ['email']\n\
                    subject = '{{ event.type }}'\nbody = '{{ data.sender.login }} in {{ data.repository.full_name }}'";
        files.push(file(
            &format!("{kind}/event.toml"),
            &format!("type = '{kind}'\nsource = 'hub'\n{rule}"),
        ));
        files.push(file(&format!("{kind}/v1.schema.json"), &corpus(&path)));
    }
    let (app, keyless, secret) = signed_source("github", &files).await;
    for path in corpus_files("octokit-webhooks/payloads") {
        let (event, body) =
            (path.rsplit('/').next().unwrap().split('.').next().unwrap(), corpus(&path));
        let receipt = from_github(&keyless, &secret, (&path, event), &body)
            .post("/events/webhook/hub", &body)
            .await;
        assert_eq!(receipt.json[0]["messageCount"], 1, "{path}: {}", receipt.text);
    }
    app.advance("1s").await;
    assert_eq!(
        column(&app.sent().await, "text").iter().filter(|text| text.contains('/')).count(),
        16
    );
}

#[test]
fn pacco_has_exactly_two_dead_subscriptions() {
    let catalog = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
    let (faults, _) = check(catalog.as_ref(), &["--estate", &corpus_path("pacco/map.json")]);
    assert_eq!(
        faults.iter().map(|fault| fault.split_once(": ").unwrap().1).collect::<Vec<_>>(),
        [
            "orders-service subscribes to `parcel_deleted` on `deliveries`; nobody publishes it there, \
             but it is published on `parcels` by parcels-service",
            "operations-service subscribes to `reserve_resource_rejected` on `availability`; nobody publishes \
             it there, or anywhere else; did you mean `release_resource_rejected`?",
        ],
    );
}

#[test]
fn asyncapi_2_and_3_documents_import_as_the_same_catalog_and_it_checks_clean() {
    for name in ["simple", "streetlights-kafka", "rpc-server"] {
        let import = |version| {
            let folder = tempfile::tempdir().unwrap();
            write_files(
                folder.path(),
                &[file("api.json", &corpus(&format!("asyncapi/{version}-{name}.json")))],
            );
            let (imported, said) = run(folder.path(), &["import", "api.json"]);
            assert!(imported && said.contains("v1.schema.json"), "{said}");
            assert_eq!(check(folder.path(), &[]).0, [""; 0]);
            run(folder.path(), &["map"]).1
        };
        assert_eq!(import("v2.6"), import("v3.0"));
    }
}

#[tokio::test(start_paused = true)]
async fn the_relay_takes_every_stream_sample() {
    let world = crate::world::World::usual();
    let folders = ["lambda-rust-runtime", "powertools-python", "powertools-typescript"];
    let paths: Vec<_> =
        folders.into_iter().flat_map(corpus_files).filter(|path| path.contains("dynamo")).collect();
    assert_eq!(paths.len(), 4);
    for path in paths {
        // One of them is a record on its own.
        let sample: Value = serde_json::from_str(&corpus(&path)).unwrap();
        let batch =
            if sample["Records"].is_array() { sample } else { json!({"Records": [sample]}) };
        let batch = serde_json::from_value(batch).unwrap();
        let answer = world.invoke(async |host| lambda::relay(&host.relay, batch).await).await;
        assert!(answer.unwrap().batch_item_failures.is_empty(), "{path}");
    }
}
