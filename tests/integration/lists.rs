//! Paging, order and formats.

use serde_json::json;
use tocsin_domain::time::MINUTE;
use tocsin_store::ItemKind;

use crate::{
    support::{App, column, email, event, sorted, with},
    world::{World, record},
};

#[tokio::test]
async fn pages_of_any_size_give_the_same_rows_newest_first() {
    let app = App::start().await;
    for n in 0..12 {
        let to = json!({"id": n % 2, "email": "a@example.com", "phone": "+15005550001"});
        app.enqueue(with(
            event(&format!("e-{n}"), ["Email", "Both"][n % 2], to),
            &[("/correlationid", json!("e-0"))],
        ))
        .await;
        app.advance("1s").await;
    }
    app.advance("4d").await;

    for (path, time, rows) in [
        ("/notifications?", Some("createdAt"), 18),
        ("/notifications?recipient=1&", Some("createdAt"), 12),
        ("/notifications?eventId=e-1&", None, 2),
        ("/notifications/failed?", Some("updatedAt"), 6),
        ("/notifications/audit?eventId=e-0&", Some("at"), 5),
    ] {
        let whole = app.list(&format!("{path}take=500")).await;
        assert_eq!(
            (whole.len(), &app.list(&format!("{path}take=1")).await),
            (rows, &whole),
            "{path}"
        );
        assert!(time.is_none_or(|time| column(&whole, time).iter().rev().is_sorted()), "{path}");
    }
    let audit = app.list("/notifications/audit?take=1000").await;
    assert!(column(&audit, "at").iter().rev().is_sorted());
    assert_eq!(audit[0]["action"], "message.failed");
    assert_eq!(app.list("/notifications/audit?take=7").await, audit);
    assert_eq!(app.list("/notifications/audit?correlationId=e-0&take=7").await, audit);
}

#[tokio::test]
async fn take_is_clamped_and_nonsense_is_refused() {
    let app = App::start().await;
    app.enqueue(event("e", "Inbox", (0..501).map(|id| json!({"id": id})).collect())).await;
    for (query, rows) in
        [("", 100), ("take=0", 1), ("take=-5", 1), ("take=99999999999999999999", 500)]
    {
        assert_eq!(
            app.get(&format!("/notifications/?{query}")).await.as_array().unwrap().len(),
            rows
        );
    }
    for (query, rows) in [("", 200), ("take=5000", 1000)] {
        assert_eq!(
            app.get(&format!("/notifications/audit?{query}")).await.as_array().unwrap().len(),
            rows
        );
    }
    assert_eq!(app.list("/notifications/audit?eventId=e&take=1000").await.len(), 1 + 501 * 4);
    for query in ["take=many", "after=nonsense", "eventid=e", "status=lost", "since=yesterday"] {
        app.call("GET", &format!("/notifications?{query}"), "").await.expect(400);
    }
    for path in
        ["/notifications/nonsense", "/notifications/00000000-0000-0000-0000-000000000000/attempts"]
    {
        assert_eq!(app.call("GET", path, "").await.expect(404)["found"], false);
    }
}

#[tokio::test]
async fn each_status_lists_only_its_own_messages() {
    let app = App::start().await;
    app.enqueue(email("sent", "a@example.com")).await;
    app.enqueue(email("failed", "a@reject.fail.test")).await;
    app.enqueue(event("skipped", "Sms", json!({"id": "a"}))).await;
    app.enqueue(email("pending", "a@fail.test")).await;
    for status in ["sent", "failed", "skipped", "pending"] {
        for tenant in ["", "default"] {
            let listed = app.list(&format!("/notifications?status={status}&tenant={tenant}")).await;
            assert_eq!(sorted(column(&listed, "eventId")), [status]);
        }
    }
}

#[tokio::test]
async fn csv_keeps_text_as_text() {
    let app = App::start().await;
    app.put_recipient("c-1", json!({"name": "=SUM(1,\"2\")", "phone": "+15550001111"})).await;
    let csv = app.with_header("accept", "text/csv").call("GET", "/recipients", "").await.text;
    assert!(csv.starts_with("id,tenant,name,email,phone,"), "{csv}");
    assert!(csv.contains("\nc-1,default,\"'=SUM(1,\"\"2\"\")\",,'+15550001111,"), "{csv}");
}

#[tokio::test]
async fn a_request_through_a_named_stage_is_routed() {
    let app = App::start().await;
    let request = json!({
        "version": "2.0", "rawPath": "/prod/health/", "rawQueryString": "", "headers": {},
        "requestContext": {"stage": "prod", "timeEpoch": 0, "http": {"method": "GET", "path": "/prod/health/"}},
    });
    let request =
        tocsin_lambda::without_stage(lambda_http::request::from_str(&request.to_string()).unwrap());
    assert_eq!(app.get(&request.uri().to_string()).await["status"], "ok");
}

#[tokio::test]
async fn a_page_of_large_messages_fits_in_a_lambda_response() {
    let app = App::start().await;
    let crowd = event("e", "Inbox", (0..250).map(|id| json!({"id": id})).collect());
    app.enqueue(with(crowd, &[("/data/text", json!("x".repeat(30_000)))])).await;
    assert!(app.call("GET", "/notifications?take=500", "").await.text.len() < 3_000_000);
    assert_eq!(app.messages("e").await.len(), 250);
}

#[tokio::test]
async fn an_address_finds_its_messages_however_it_is_spelled() {
    let app = App::start().await;
    app.enqueue(event("e", "Both", json!({"email": "Ada@example.com", "phone": "+15550001111"})))
        .await;
    for recipient in ["Ada@example.com", "ada@EXAMPLE.com", "%2B1%20555%20000%201111"] {
        assert_eq!(app.list(&format!("/notifications?recipient={recipient}")).await.len(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn an_item_that_cannot_be_read_is_left_out_of_a_list() {
    let world = World::usual();
    for id in ["before", "damaged", "after"] {
        world.consume(&[record(id, email(id, "a@example.com"))]).await;
    }
    world.damage(ItemKind::Event, "damaged");

    let client = world.client().await;
    for path in ["/notifications?take=1", "/notifications?recipient=a@example.com"] {
        assert_eq!(column(&client.list(path).await, "eventId"), ["after", "before"], "{path}");
    }
    // An archive comes before a purge, so it must not look complete when it is not.
    client.call("GET", "/archive", "").await.expect(500);
    client.call("GET", "/notifications/processed/damaged", "").await.expect(500);
}

#[tokio::test(start_paused = true)]
async fn a_message_that_cannot_be_read_does_not_keep_other_events_from_being_purged() {
    let world = World::usual();
    world.enqueue(event("damaged", "Both", json!({"email": "a@example.com"})));
    world.enqueue(email("fine", "a@example.com"));
    world.run(MINUTE * 3).await;
    world.damage(ItemKind::Message, "damaged");

    let client = world.client().await;
    client.post("/purge", json!({"until": world.now().to_string()})).await.expect(200);
    world.run(MINUTE * 10).await;
    assert!(client.messages("fine").await.is_empty());
}
