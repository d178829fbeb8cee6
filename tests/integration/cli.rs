//! The `tocsin` program.

use std::fs;

use serde_json::json;
use tempfile::TempDir;

use crate::support::{
    Process, column, event, event_file, eventually, rule, tocsin, usual_files, write_files,
};

pub fn folder_with_catalog() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    write_files(&folder.path().join("catalog"), &usual_files());
    folder
}

#[tokio::test]
async fn init_dev_and_send_lead_to_a_delivered_message() {
    let folder = tempfile::tempdir().unwrap();
    let run = |command| tocsin(folder.path()).arg(command).output().unwrap().status.code();
    assert_eq!([run("init"), run("check"), run("init")], [Some(0), Some(0), Some(1)]);

    let dev = Process::start(folder.path());
    let send = ["send", "catalog/order-shipped/examples/shipped.json", "--id", "e-1"];
    assert_eq!(dev.run(&send), (true, "Accepted OrderShipped e-1: 2 messages.\n".to_owned()));
    assert!(dev.run(&send).1.starts_with("Already had"));
    let (succeeded, said) =
        dev.run(&["send", "--source", "orders", "--type", "OrderShipped", "--data", "{}"]);
    assert!(!succeeded && said.contains("\"orderId\" is a required property"), "{said}");

    dev.advance("1s").await;
    assert_eq!(dev.get("/dev/sent").await[0]["subject"], "Order 1042 has shipped");
    assert_eq!(column(dev.json(&["messages"]).as_array().unwrap(), "status"), ["sent", "sent"]);
    assert_eq!(
        tocsin(folder.path()).args(["dev", "--port", "0"]).output().unwrap().status.code(),
        Some(1)
    );
}

#[test]
fn check_points_at_the_line_and_exits_with_1() {
    let folder = folder_with_catalog();
    fs::write(folder.path().join("catalog/Sms/event.toml"), "type = 'Sms'\nsorce = 'shop'\n")
        .unwrap();
    let output = tocsin(folder.path()).arg("check").output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    insta::assert_snapshot!(String::from_utf8(output.stdout).unwrap());
}

#[tokio::test]
async fn dlq_replays_once_the_catalog_has_been_reloaded_and_is_safe_to_run_twice() {
    let folder = folder_with_catalog();
    let dev = Process::start(folder.path());
    let bodies = (0..60)
        .map(|n| event(&format!("e-{n}"), "New", json!({"email": "a@example.com"})).to_string());
    for body in bodies.chain(["\u{1b}[2Jnonsense".to_owned()]) {
        dev.post("/dev/queue", body).send().await.unwrap();
    }
    dev.advance("1s").await;
    let malformed = dev.json(&["dlq", "list", "--reason", "malformed", "--since", "1h"]);
    let (_, shown) = dev.run(&["dlq", "show", malformed[0]["id"].as_str().unwrap()]);
    assert!(shown.ends_with("\n [2Jnonsense\n"), "{shown}");
    let replay = ["dlq", "replay", "--type", "New"];
    assert!(matches!(dev.run(&replay), (false, said) if said.contains("60 refused again")));

    write_files(&folder.path().join("catalog"), &[event_file("New", "", &rule("rule", "'email'"))]);
    eventually("the catalog is reloaded", async || {
        dev.get("/notifications/stats").await["templates"] == 6
    })
    .await;
    assert_eq!(dev.json(&["dlq", "replay", "--type", "New", "--dry-run"])["matched"], 60);
    assert_eq!(dev.json(&replay)["changed"], 60);
    assert_eq!(dev.json(&replay)["matched"], 0);
    dev.advance("1s").await;
    assert_eq!(dev.get("/dev/sent").await.as_array().unwrap().len(), 60);

    assert!(!dev.run(&["dlq", "discard"]).0 && !dev.run(&["dlq", "replay"]).0);
    // Lengths count from the stack's clock.
    dev.advance("3h").await;
    assert_eq!(dev.json(&["dlq", "list", "--since", "2h"]), json!([]));
    assert_eq!(
        dev.run(&["dlq", "discard", "--all"]),
        (true, "1 dead letter discarded.\n".to_owned())
    );
}

#[tokio::test]
async fn keys_are_made_listed_expired_and_revoked() {
    let folder = folder_with_catalog();
    let dev = Process::start(folder.path());
    let made = dev.json(&["keys", "create", "--role", "read", "--tenant", "acme", "--name", "ci"]);
    let id = made["id"].as_str().unwrap();
    assert!(dev.json(&["keys", "expire", id, "--at", "24h"])[0]["expiresAt"].is_string());
    assert!(dev.json(&["keys", "revoke", id])[0]["revokedAt"].is_string());
    assert_eq!(column(dev.json(&["keys", "list"]).as_array().unwrap(), "name"), ["ci", "dev"]);
    assert!(
        dev.run(&["keys", "webhook-secret", "https://example.com/hook"]).1.starts_with("whsec_")
    );
}

#[tokio::test]
async fn an_export_is_whole_across_pages_and_a_purge_waits_for_its_archive() {
    let folder = folder_with_catalog();
    let dev = Process::start(folder.path());
    let crowd: serde_json::Value = (0..520).map(|n| json!({"id": format!("={n}")})).collect();
    assert!(dev.run(&["pause", "--channel", "SMS"]).0);
    dev.post("/events", event("e", "Sms", crowd)).send().await.unwrap();
    dev.advance("1s").await;
    assert_eq!(
        dev.run(&["resume", "--channel", "sms"]),
        (true, "520 messages woken.\n".to_owned())
    );
    dev.advance("1s").await;

    let (_, csv) = dev.run(&["export", "messages", "--status", "skipped"]);
    assert_eq!((csv.lines().count(), csv.matches(",'=").count()), (521, 520));
    assert!(
        dev.run(&["export", "recipients", "--status", "sent"])
            .1
            .contains("no query parameter `status`")
    );
    assert_eq!(dev.json(&["stats", "--by", "channel", "--channel", "sms"])[0]["skipped"], 520);

    let purge = ["purge", "--until", "0s", "--archive", "old.jsonl"];
    assert_eq!(dev.json(&purge)["changed"], 1);
    let archive = std::fs::read_to_string(folder.path().join("old.jsonl")).unwrap();
    assert_eq!((archive.lines().count(), dev.json(&["messages"])), (521, json!([])));
    assert!(matches!(dev.run(&purge), (false, said) if said.contains("nothing was purged")));
}

#[tokio::test]
async fn erasing_in_the_wrong_tenant_fails() {
    let folder = folder_with_catalog();
    let dev = Process::start(folder.path());
    fs::write(folder.path().join("one.csv"), "id,email\nu_1,a@example.com").unwrap();
    assert!(dev.run(&["recipients", "import", "one.csv", "--tenant", "acme"]).0);
    let erase = ["recipients", "erase", "u_1", "--tenant", "acme"];
    assert!(matches!(dev.run(&erase[..3]), (false, said) if said.contains("nothing on `u_1`")));
    assert_eq!(dev.run(&erase), (true, "Erased.\n".to_owned()));
    assert!(!dev.run(&erase).0);
}
