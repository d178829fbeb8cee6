//! Counts by tenant, date, type and channel.

use serde_json::{Value, json};

use crate::support::{App, catalog_with, column, email, event, sorted, with};

#[tokio::test]
async fn counts_break_down_by_tenant_date_type_and_channel() {
    let app = App::at(Some("2031-01-31T23:00:00Z"), catalog_with(&[])).await;
    let both = event("b", "Both", json!({"email": "a@reject.fail.test", "phone": "+15550001111"}));
    app.enqueue(with(both, &[("/tenant", json!("acme"))])).await;
    app.enqueue(email("january", "a@example.com")).await;
    app.advance("2h").await;
    app.enqueue(email("february", "a@example.com")).await;

    let show = |row: &Value| {
        let names = ["tenant", "date", "type", "channel"].map(|field| row[field].as_str());
        let names = names.into_iter().flatten().collect::<Vec<_>>().join(" ");
        format!("{names}: {} {} {}", row["events"], row["sent"], row["failed"])
    };
    for (query, rows) in [
        ("", vec![": 3 3 1"]),
        ("by=tenant", vec!["acme: 1 1 1", "default: 2 2 0"]),
        ("by=date", vec!["2031-01-31: 2 2 1", "2031-02-01: 1 1 0"]),
        (
            "by=Type,%20channel&tenant=acme",
            vec!["acme Both email: 0 0 1", "acme Both sms: 0 1 0", "acme Both: 1 0 0"],
        ),
        (
            "by=tenant,date&type=Email",
            vec!["default 2031-01-31: 1 1 0", "default 2031-02-01: 1 1 0"],
        ),
        ("channel=email&since=2031-01-01&until=2031-01-31T12:00:00Z", vec![": 0 1 1"]),
        ("since=2031-02-01", vec![": 1 1 0"]),
    ] {
        for take in [1, 100] {
            let listed =
                app.list(&format!("/notifications/stats/breakdown?{query}&take={take}")).await;
            assert_eq!(sorted(listed.iter().map(show).collect()), rows, "{query}");
        }
    }
    for query in ["by=colour", "since=2020-01-01", "since=01/02/2031", "since=2031-03-01"] {
        app.call("GET", &format!("/notifications/stats/breakdown?{query}"), "").await.expect(400);
    }
    assert_eq!(sorted(column(&app.list("/tenants").await, "id")), ["acme", "default"]);
}
