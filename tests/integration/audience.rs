//! Whom a rule means: conditions on the recipient, groups that are left out, and inline recipients.

use serde_json::{Value, json};

use crate::support::{App, column, event, event_file, note, rule, sorted};

#[tokio::test]
async fn when_is_asked_for_each_person_if_it_reads_the_recipient() {
    let options = "when = \"recipient.data.plan == 'pro' and data.text\"\nescalate = { after = '1m', channels = ['inbox'] }";
    let app = App::with_rule("'email'", options).await;
    for (id, data) in
        [("pro", json!({"plan": "pro"})), ("free", json!({"plan": "free"})), ("none", json!(null))]
    {
        app.put_recipient(id, json!({"email": format!("{id}@example.com"), "data": data})).await;
    }
    app.post("/groups/all/members", json!({"add": ["pro", "free", "none"]})).await.expect(200);
    let inline = json!({"email": "inline@example.com", "data": {"plan": "pro"}});
    let foreign = json!({"id": "pro", "email": "other@example.com", "data": "the publisher's own"});
    app.publish(event("e", "Note", json!([{"group": "all"}, inline]))).await;
    app.publish(event("f", "Note", foreign)).await;
    app.advance("5m").await;
    assert_eq!(
        sorted(column(&app.sent().await, "to")),
        ["inline@example.com", "other@example.com", "pro@example.com"]
    );
    let of_free = app.list("/notifications?recipient=free").await;
    assert_eq!(sorted(column(&of_free, "reasonCode")), ["excluded", "not_needed"]);
}

#[tokio::test]
async fn a_group_in_except_leaves_out_whoever_is_in_it_when_the_message_goes() {
    let options = "except = \"['author', {'group': 'muted-' ~ event.id}]\"\ndelay = '1h'";
    let app = App::with_rule("'email'", options).await;
    let to = ["author", "muted", "mutes-later", "listens"]
        .map(|id| json!({"id": id, "email": format!("{id}@example.com")}));
    app.post("/groups/muted-e/members", json!({"add": ["muted"]})).await.expect(200);
    app.publish(event("e", "Note", json!(to))).await;
    app.post("/groups/muted-e/members", json!({"add": ["mutes-later"]})).await.expect(200);
    app.advance("2h").await;
    assert_eq!(column(&app.sent().await, "to"), ["listens@example.com"]);
}

#[tokio::test]
async fn an_inline_recipient_takes_the_stored_ones_quiet_hours_and_zone_but_no_address() {
    let app = App::with_rule_at("2027-03-02T03:00:00Z", "'email', 'sms'", "").await;
    let quiet = json!({"from": "22:00", "to": "08:00"});
    app.put_recipient("a", json!({"email": "stored@example.com", "phone": "+15550001111", "timeZone": "Europe/Vienna", "quietHours": quiet})).await;
    app.publish(note("e", "a")).await;
    app.advance("6h").await;
    assert_eq!(app.sent_at("to").await, ["2027-03-02T07:00 a@example.com"]);
}

#[tokio::test]
async fn a_patch_changes_only_its_fields_and_data_survives_an_export() {
    let app = App::start().await;
    app.put_recipient("a", json!({"name": "Ada", "locale": "de", "email": "a@example.com"})).await;
    let patch =
        async |id: &str, patch: Value| app.call("PATCH", &format!("/recipients/{id}"), patch).await;
    let patched = patch("a", json!({"locale": null, "data": {"tags": ["x, y"]}})).await.expect(200);
    assert_eq!(
        json!([patched["name"], patched["locale"], patched["data"]]),
        json!(["Ada", null, {"tags": ["x, y"]}])
    );
    for bad in [
        json!({"email": "no"}),
        json!({"id": "b"}),
        json!({"nmae": ""}),
        json!({"data": [1]}),
        json!({"data": {"a": "x".repeat(8192)}}),
    ] {
        patch("a", bad).await.expect(422);
    }
    patch("nobody", json!({"name": "X"})).await.expect(404);

    let csv = app.with_header("accept", "text/csv").call("GET", "/recipients", "").await.text;
    app.call("DELETE", "/recipients/a", "").await.expect(204);
    app.post("/imports/recipients", csv).await.expect(200);
    assert_eq!(app.get("/recipients/a").await["data"], patched["data"]);
}

#[tokio::test]
async fn a_dry_run_counts_every_message_of_a_large_event_and_of_a_group() {
    let app = App::start().await;
    let members: Vec<_> = (0..40).map(|n| format!("m{n}")).collect();
    let rows: String = members[..30].iter().map(|id| format!("{id},{id}@example.com\n")).collect();
    app.post("/imports/recipients", format!("id,email\n{rows}")).await.expect(200);
    app.post("/groups/all/members", json!({"add": members})).await.expect(200);
    let mut to: Vec<_> = (0..100).map(|n| json!({"email": format!("{n}@example.com")})).collect();
    to.extend([json!("m0"), json!({"group": "all"})]);
    app.enqueue(event("e", "Note", json!(to))).await;
    app.deploy(&[event_file("Note", "", &rule("rule", "'email'"))]).await;

    let dry_run = app.post("/dead-letters/replay", json!({"dryRun": true})).await.expect(200);
    let total = |outcome: &str| -> u64 {
        let rows =
            dry_run["preview"].as_array().unwrap().iter().filter(|row| row["outcome"] == outcome);
        rows.map(|row| row["count"].as_u64().unwrap()).sum()
    };
    assert_eq!([total("send"), total("fail")], [130, 10]);
    app.post("/dead-letters/replay", json!({})).await.expect(200);
    app.advance("1m").await;
    assert_eq!([app.sent().await.len(), app.list("/notifications/failed").await.len()], [130, 10]);
}

#[test]
fn options_that_cannot_take_effect_are_faults() {
    for (options, fault) in [
        ("unless_read = 'rule'", "no other rule `rule`"),
        ("delay = '-1h'", "counts back from `send_at`"),
        ("cancel_key = 'recipient.id'", "only `when` and templates"),
        ("digest = { window = '1h', at = '09:00' }", "either a `window`"),
        ("digest = { window = '1h', days = ['mon'] }", "either a `window`"),
        ("digest = { at = '25:00' }", "not a time of day"),
        ("digest = { at = '09:00', days = [] }", "`days` is empty"),
        ("digest = { at = '09:00', days = ['someday'] }", "not a day of the week"),
    ] {
        let folder = crate::support::catalog_dir(&[event_file(
            "Note",
            "",
            &(rule("rule", "'email'") + options),
        )]);
        let faults = tocsin::catalog::load(folder.path(), None).err().expect(options);
        assert!(faults[0].message.contains(fault), "{options}: {}", faults[0]);
    }
}
