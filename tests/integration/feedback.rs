//! What SES reports afterwards, and the suppression list.

use serde_json::{Value, json};

use crate::support::{App, Client, column, email, with};

/// Sends an email, then queues `report` about it. Returns its fate and that of the next email.
async fn report(app: &App, id: &str, address: &str, report: Value) -> [String; 2] {
    app.publish(email(id, address)).await;
    let tag = json!({"tocsin-message": [app.message(id).await["id"]]});
    let report = with(report, &[("/mail/tags", tag), ("/mail/destination", json!([address]))]);
    for _ in 0..2 {
        app.enqueue(&report).await;
    }
    app.publish(email(&format!("{id}-next"), address)).await;
    [app.fates(id).await.remove(0), app.fates(&format!("{id}-next")).await.remove(0)]
}

#[tokio::test]
async fn only_a_permanent_bounce_or_a_real_complaint_suppresses_and_all_are_recorded() {
    let app = App::start().await;
    let to = |id| json!([{"emailAddress": format!("{id}@EXAMPLE.com")}]);
    let bounce = |id, class| {
        (
            id,
            json!({"eventType": "Bounce", "bounce": {"bounceType": class, "bounceSubType": "Novel", "bouncedRecipients": to(id)}}),
        )
    };
    let complaint = |id, class| {
        (
            id,
            json!({"eventType": "Complaint", "complaint": {"complaintFeedbackType": class, "complainedRecipients": to(id)}}),
        )
    };
    for ((id, body), recorded, expected) in [
        (
            bounce("hard", "Permanent"),
            "Novel",
            ["email failed bounced", "email skipped suppressed"],
        ),
        (bounce("soft", "Transient"), "Novel", ["email sent", "email sent"]),
        (complaint("abuse", "abuse"), "abuse", ["email sent", "email skipped suppressed"]),
        (complaint("kind", "not-spam"), "not-spam", ["email sent", "email sent"]),
    ] {
        assert_eq!(report(&app, id, &format!("{id}@example.com"), body).await, expected, "{id}");
        let audit =
            json!(app.list(&format!("/notifications/audit?eventId={id}")).await).to_string();
        assert!(audit.contains(recorded), "{audit}");
    }
    assert!(app.list("/dead-letters").await.is_empty());
    app.advance("5s").await;
    assert_eq!(app.get("/notifications/stats").await["failedMessages"], 1);
}

#[tokio::test]
async fn an_operator_adds_and_lifts_an_entry_and_a_tenants_holds_only_for_it() {
    let app = App::start().await;
    let shop: Client = app.with_new_key("operate", Some("shop")).await;
    let entry = shop.post("/suppressions", json!({"address": "A@example.com"})).await.expect(201);
    let own = |id| with(email(id, "a@example.com"), &[("/tenant", json!("shop"))]);
    app.publish(own("1")).await;
    app.publish(email("2", "a@example.com")).await;
    shop.call("DELETE", &format!("/suppressions/{}", entry["id"].as_str().unwrap()), "")
        .await
        .expect(204);
    app.publish(own("3")).await;
    assert_eq!(column(&app.sent().await, "subject"), ["About 2", "About 3"]);
}

#[cfg(feature = "corpus")]
#[tokio::test]
async fn every_ses_sample_has_the_effect_that_its_kind_calls_for() {
    use crate::support::{corpus, corpus_files};
    let files = corpus_files("ses-developer-guide");
    assert_eq!(files.len(), 15);
    for path in files {
        let (app, sample) =
            (App::start().await, serde_json::from_str::<Value>(&corpus(&path)).unwrap());
        let named = [
            "/bounce/bouncedRecipients/0/emailAddress",
            "/complaint/complainedRecipients/0/emailAddress",
        ];
        let address =
            named.iter().find_map(|at| sample.pointer(at)?.as_str()).unwrap_or("a@example.com");
        let expected = match () {
            () if path.contains("bounce") => ["email failed bounced", "email skipped suppressed"],
            () if path.contains("complaint") => ["email sent", "email skipped suppressed"],
            () if path.contains("reject") => ["email failed bounced", "email sent"],
            () => ["email sent", "email sent"],
        };
        assert_eq!(report(&app, "e", address, sample.clone()).await, expected, "{path}");
        assert!(app.list("/dead-letters").await.is_empty(), "{path}");
    }
}
