//! Circuit breakers and send-rate limits, across function instances.

use serde_json::json;
use tocsin_domain::{
    provider::Reply,
    time::{HOUR, MINUTE, SECOND},
};

use crate::{
    support::{SETTINGS, catalog_with, column, email, file, webhook, with},
    world::{World, record},
};

#[tokio::test(start_paused = true)]
async fn a_dead_endpoint_is_left_alone_costs_no_attempts_and_delays_no_other() {
    let world = World::usual();
    world.state().behaviour = Box::new(|delivery| match delivery.to.expose() {
        "https://example.com/dead" => Reply::failed("down"),
        _ => Reply::Accepted(None),
    });
    for n in 0..30 {
        // Each on an instance of its own, which knows only what the table says.
        let batch = [record("r", webhook(&format!("dead-{n}"), "https://example.com/dead"))];
        world.host().consumer.consume(&batch, world.now() + MINUTE).await;
    }
    assert_eq!(world.state().received.len(), 10);
    world.consume(&[record("r", webhook("alive", "https://example.com/alive"))]).await;
    assert_eq!(world.delivered(), ["https://example.com/alive"]);

    let client = world.client().await;
    let held = client.message("dead-29").await;
    assert_eq!((&held["reasonCode"], &held["attemptCount"]), (&json!("breaker_open"), &json!(0)));
    world.run(MINUTE * 5).await;
    assert!(world.state().received.len() < 11 + 8, "only probes get through");
    assert_eq!(client.get("/health/report").await["openBreakers"][0]["provider"], "webhook");

    world.state().behaviour = Box::new(|_| Reply::Accepted(None));
    world.state().tick_every = MINUTE * 10;
    world.run(HOUR * 3).await;
    assert_eq!(world.delivered().len(), 31);
}

#[tokio::test(start_paused = true)]
async fn a_paused_account_holds_messages_turns_health_bad_and_fails_them_after_72_hours() {
    let world = World::usual();
    world.state().behaviour = Box::new(|_| Reply::AccountBlocked("SendingPausedException".into()));
    let client = world.client().await;
    for id in ["first", "second"] {
        world.enqueue(email(id, "a@example.com"));
        world.run(SECOND * 3).await;
    }
    assert_eq!(world.state().received.len(), 1);
    let report = client.call("GET", "/health/report", "").await.expect(503);
    assert_eq!(report["problems"], json!(["the breaker for ses is open"]));

    world.state().tick_every = HOUR;
    world.run(HOUR * 71).await;
    assert_eq!(client.list("/notifications?status=pending").await.len(), 2);
    world.run(HOUR * 3).await;
    assert_eq!(
        column(&client.list("/notifications/failed").await, "reasonCode"),
        ["held_too_long"; 2]
    );
    assert!(client.list("/suppressions").await.is_empty());

    world.state().behaviour = Box::new(|_| Reply::Accepted(None));
    assert_eq!(
        client.retry(&client.message("first").await, "").await.expect(200)["delivered"],
        true
    );
}

#[tokio::test(start_paused = true)]
async fn one_tenants_unverified_sender_holds_up_no_other_tenant() {
    let world = World::usual();
    world.state().behaviour = Box::new(|delivery| match delivery.tenant.as_str() {
        "acme" => Reply::AccountBlocked("not verified".into()),
        _ => Reply::Accepted(None),
    });
    let client = world.client().await;
    client.call("PUT", "/tenants/acme", json!({"from": "a@acme.example"})).await.expect(200);
    for tenant in ["acme", "other"] {
        world.enqueue(with(
            email(tenant, &format!("{tenant}@example.com")),
            &[("/tenant", json!(tenant))],
        ));
        world.run(SECOND * 3).await;
    }
    assert_eq!(world.delivered(), ["other@example.com"]);
    let report = client.call("GET", "/health/report", "").await.expect(503);
    assert_eq!(
        report["problems"],
        json!(["the breaker for ses is open for the sender of tenant `acme`"])
    );
}

#[tokio::test(start_paused = true)]
async fn a_rate_limit_holds_across_instances_and_a_noisy_tenant_waits_in_its_own_line() {
    let settings = SETTINGS.replace("[retry]", "rate = 5\n[retry]");
    let world = World::new(1, catalog_with(&[file("tocsin.toml", &settings)]));
    for n in 0..200 {
        world.enqueue(email(&format!("noisy-{n}"), "noisy@example.com"));
    }
    world.run(SECOND * 5).await;
    world.enqueue(with(email("quiet", "quiet@example.com"), &[("/tenant", json!("quiet"))]));
    world.run(SECOND * 4).await;
    assert!(world.delivered().contains(&"quiet@example.com".to_owned()));
    assert!(world.delivered().len() < 50);

    world.run(MINUTE * 2).await;
    // A send is allowed in one second, and may reach the provider early in the next.
    let seconds: Vec<_> = world.state().received.iter().map(|call| call.at.seconds()).collect();
    assert_eq!(seconds.len(), 201);
    assert!(seconds.windows(5 * 11 + 1).all(|run| run[5 * 11] - run[0] >= 10));
    assert_eq!(world.client().await.get("/notifications/stats").await["deliveryAttempts"], 201);
}

#[tokio::test(start_paused = true)]
async fn repeats_use_up_none_of_the_rate() {
    let settings = SETTINGS.replace("[retry]", "rate = 1\n[retry]");
    let world = World::new(1, catalog_with(&[file("tocsin.toml", &settings)]));
    for id in ["again"; 50].into_iter().chain(["new"]) {
        world.consume(&[record("r", email(id, "a@example.com"))]).await;
    }
    world.run(SECOND * 4).await;
    assert_eq!(world.delivered().len(), 2);
}
