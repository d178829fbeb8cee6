//! Importing, exporting, remembering, grouping and erasing recipients.

use serde_json::{Value, json};
use tocsin_domain::{counts::Counter, time::MINUTE};

use crate::{
    cli::folder_with_catalog,
    digests::digest_rule,
    support::{App, Process, catalog_with, column, event, event_file, note, rule, sorted, with},
    world::{World, record},
};

async fn imported(text: &str) -> (Value, Vec<String>) {
    let app = App::start().await;
    let answer = app.post("/imports/recipients", text).await.json;
    let fields =
        |one: &Value| json!([one["id"], one["name"], one["phone"], one["timeZone"]]).to_string();
    (answer, sorted(app.list("/recipients").await.iter().map(fields).collect()))
}

#[tokio::test]
async fn a_file_as_a_spreadsheet_saves_it_imports_like_a_clean_one() {
    let clean =
        imported("id,name,phone,timeZone\n007,\"Café, Zürich\",+15550001111,Europe/Zurich\nb,,,\n")
            .await;
    assert_eq!(
        clean.1,
        [r#"["007","Café, Zürich","+15550001111","Europe/Zurich"]"#, r#"["b",null,null,null]"#]
    );
    for variant in [
        "\u{feff}ID;Name;Phone;Time Zone\r\n007;Café, Zürich;+15550001111;Europe/Zurich\r\n;;;\r\n\r\nb;;;\r\n",
        "sep=;\r\n\"id\";\"name\";\"phone\";\"time_zone\";\r\n007 ; Café, Zürich ;'+15550001111;Europe/Zurich;\r\nb",
        "\nname\tid\tphone\tTIMEZONE\rCafé, Zürich\t007\t+15550001111\tEurope/Zurich\r\tb\r",
        "\u{feff}{\"id\":\"007\",\"name\":\"Café, Zürich\",\"phone\":\"+15550001111\",\"timeZone\":\"Europe/Zurich\"}\r\n\r\n{\"id\":\"b\"}",
    ] {
        assert_eq!(imported(variant).await, clean, "{variant:?}");
    }
}

#[tokio::test]
async fn errors_name_their_row_or_the_column() {
    let (answer, stored) = imported(
        "id,email\r\n\r\na,a@example.com\r\nb,nope\r\na,\r\n1.2E+17,\r\nc,c@example.com,more\r\n",
    )
    .await;
    assert_eq!(
        column(answer["errors"].as_array().unwrap(), "row"),
        ["4", "5", "6", "7"],
        "{answer}"
    );
    assert_eq!(stored.len(), 1);
    let (answer, _) = imported("id,emial\na,a@example.com").await;
    assert!(answer["detail"].as_str().unwrap().contains("`email`"), "{answer}");
}

#[tokio::test]
async fn the_cli_imports_a_large_file_into_a_group_and_its_export_imports_again() {
    let folder = folder_with_catalog();
    let rows: String = (0..250).map(|n| format!("u{n},=1+{n},+1555000{n:04}\n")).collect();
    std::fs::write(folder.path().join("in.csv"), format!("id,name,phone\n{rows}")).unwrap();
    let dev = Process::start(folder.path());
    let run = |arguments: &[&str]| {
        let (succeeded, said) = dev.run(&[&["recipients"], arguments].concat());
        assert!(succeeded, "{said}");
        said
    };
    run(&["import", "in.csv", "--group", "all"]);
    assert_eq!(dev.get("/groups/all/members?take=500").await.as_array().unwrap().len(), 250);
    for format in ["csv", "jsonl"] {
        let exported = run(&["export", "--format", format, "--tenant", "default"]);
        assert!(!exported.contains(",=1"));
        std::fs::write(folder.path().join("out"), exported).unwrap();
        run(&["import", "out", "--tenant", format]);
        let copy = dev.get(&format!("/recipients/u249?tenant={format}")).await;
        assert_eq!([&copy["name"], &copy["phone"]], ["=1+249", "+15550000249"]);
    }
    std::fs::write(folder.path().join("out"), run(&["export"])).unwrap();
    assert!(dev.run(&["recipients", "import", "out"]).1.contains("several tenants"));
}

#[tokio::test]
async fn an_event_updates_a_recipient_before_its_rules_run() {
    let by_id = rule("rule", "'email', 'sms'").replace("'data.to'", "'data.to.id'");
    let app = App::with(&[event_file("Note", "recipient = 'data.to'", &by_id)]).await;
    app.put_recipient("known", json!({"email": "old@example.com", "phone": "+15550001111"})).await;
    app.publish(note("1", "known")).await;
    app.publish(note("2", "new")).await;
    assert_eq!(
        sorted(column(&app.sent().await, "to")),
        ["+15550001111", "known@example.com", "new@example.com"]
    );
}

#[tokio::test]
async fn each_member_of_a_group_gets_one_message_except_who_acted() {
    let app = App::with_rule("'email'", "except = 'data.actor'").await;
    let rows: String = (0..130).map(|n| format!("u{n},u{n}@example.com\n")).collect();
    app.post("/imports/recipients", format!("id,email\n{rows}")).await.expect(200);
    let members: Vec<_> = (0..131).map(|n| format!("u{n}")).collect();
    app.post("/groups/all/members", json!({"add": members})).await.expect(200);
    app.post("/groups/all/members", json!({"remove": ["u1"]})).await.expect(200);
    app.publish(with(
        event("e", "Note", json!([{"group": "all"}, "u2"])),
        &[("/data/actor", json!("u0"))],
    ))
    .await;
    app.advance("2m").await;
    let expected = (2..130).map(|n| format!("u{n}@example.com")).collect();
    assert_eq!(sorted(column(&app.sent().await, "to")), sorted(expected));

    assert_eq!(app.get("/notifications/processed/e").await["messageCount"], 129);

    let failed = app.list("/notifications?status=failed").await;
    assert_eq!(column(&failed, "reasonCode"), ["unknown_recipient"]);
    app.put_recipient("u130", json!({"email": "u130@example.com"})).await;
    assert_eq!(app.retry(&failed[0], "").await.json["status"], "sent");
}

#[tokio::test(start_paused = true)]
async fn erasing_leaves_nothing_of_a_person_and_spoils_nothing_for_others() {
    let world = World::new(0, catalog_with(&[event_file("Note", "", &digest_rule("5m"))]));
    let client = world.client().await;
    client
        .call("PUT", "/recipients/a", json!({"name": "private", "email": "private@example.com"}))
        .await
        .expect(200);
    let private = |id, kind, to| with(event(id, kind, to), &[("/data/text", json!("private"))]);
    let events = [
        private("sent", "Email", json!("a")),
        private("inbox", "Inbox", json!("a")),
        private("inline", "Email", json!({"id": "a", "email": "private-2@example.com"})),
        with(
            private("large", "Email", json!("a")),
            &[("/data/more", json!("private ".repeat(9000)))],
        ),
        private("waiting-1", "Note", json!("a")),
        private("waiting-2", "Note", json!("a")),
        note("other", "b"),
    ];
    world.consume(&events.map(|event| record(event["id"].as_str().unwrap(), &event))).await;
    world.run(MINUTE).await;
    let holding = || {
        world
            .items()
            .iter()
            .map(Value::to_string)
            .filter(|row| row.contains("private"))
            .collect::<Vec<_>>()
    };
    assert!(holding().len() >= 7);

    let erased = client.post("/recipients/a/erase", "").await.expect(200);
    assert_eq!(erased, json!({"done": true, "found": true}));
    assert_eq!(holding(), [""; 0]);
    world.run(MINUTE * 10).await;
    assert_eq!(client.fates("waiting-1").await, ["email cancelled erased"]);
    assert_eq!(
        (world.delivered().len(), client.fates("other").await),
        (4, vec!["email sent".to_owned()])
    );
}

#[tokio::test(start_paused = true)]
async fn erasing_goes_on_through_more_dead_letters_than_one_request_can_read() {
    let world = World::usual();
    let client = world.client().await;
    for batch in 0..15 {
        let ids = (0..100).map(|number| format!("{batch}-{number}"));
        let refused = |id: String| record(&id, event(&id, "Unknown", json!("ann@example.com")));
        world.consume(&ids.map(refused).collect::<Vec<_>>()).await;
    }
    let holding = || world.items().iter().filter(|row| row.to_string().contains("ann@")).count();

    let path = "/recipients/ann@example.com/erase";
    let first = client.post(path, "").await.expect(200);
    assert_eq!(first["done"], false);
    let left = holding();
    assert!((2..750).contains(&left), "{left}");

    world.state().usage.items_read = 0;
    let rest = format!("{path}?after={}", first["after"].as_str().unwrap());
    assert_eq!(client.post(&rest, "").await.expect(200), json!({"done": true, "found": true}));
    assert!(world.state().usage.items_read < 1500, "it started over");
    assert_eq!(holding(), 0);
}

#[tokio::test]
async fn erasing_by_address_covers_every_channel_and_spares_those_who_only_resemble_them() {
    let app = App::with_rule("'email', 'sms'", "delay = '1h'").await;
    let person = json!({"name": "Will", "email": "ann@example.com", "phone": "+15550001111"});
    let text = [("/data/text", json!("Will it rain? Ask Ann@example.com."))];
    app.publish(with(event("shared", "Note", json!([person, {"email": "b@example.com"}])), &text))
        .await;
    app.publish(event("same phone", "Note", json!({"name": "Another", "phone": "+15550001111"})))
        .await;
    app.enqueue(event("theirs", "Unknown", person)).await;
    app.enqueue(event(
        "similar",
        "Unknown",
        json!({"name": "Will", "email": "mary.ann@example.com"}),
    ))
    .await;

    assert_eq!(app.post("/recipients/Ann@example.com/erase", "").await.expect(200)["done"], true);
    app.advance("61m").await;
    assert_eq!(
        sorted(column(&app.sent().await, "text")),
        ["Will it rain? Ask [erased].", "text of same phone"]
    );
    for id in column(&app.list("/dead-letters").await, "id") {
        let letter = app.get(&format!("/dead-letters/{id}")).await.to_string();
        assert_eq!(
            [letter.contains("Will"), letter.contains("ann@")],
            [letter.contains("similar"); 2],
            "{letter}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn the_scheduler_reports_events_that_reach_nobody_once() {
    let world = World::usual();
    world.state().scheduler_stopped = true;
    for (id, to) in [
        ("unknown", json!("u")),
        ("null", json!(null)),
        ("fine", json!({"email": "a@example.com"})),
    ] {
        world.enqueue(event(id, "Email", to));
    }
    let mut reported = 0;
    for _ in 0..3 {
        world.run(MINUTE).await;
        let tick = world.invoke(async |host| host.scheduler.tick(host.deadline()).await).await;
        reported += tick.unwrap().unwrap().1.get(Counter::Unreached);
    }
    assert_eq!(reported, 2);
}
