//! Pins what an event costs in calls and capacity, so that a regression fails the build.

use serde_json::json;
use tocsin_domain::{
    provider::Reply,
    time::{MINUTE, SECOND},
};

use crate::{
    digests::digest_rule,
    support::{catalog_with, event, event_file, note, with},
    world::{Usage, World, record},
};

/// Full batches, 200 bytes of data, one inline recipient, one channel, no correlation id.
async fn reference_workload(world: &World, batches: std::ops::Range<usize>) {
    for batch in batches {
        let one = |n: usize| {
            let id = format!("0f8fad5b-d9cb-469f-a165-{:012}", batch * 10 + n);
            let to = json!({"id": format!("customer-{n:08}"), "email": format!("some.customer.{n}@example.com")});
            let padding = "x".repeat(200 - json!({"to": to, "text": ""}).to_string().len());
            let fields =
                [("/data/text", json!(padding)), ("/time", json!(world.now().to_string()))];
            record(&id, with(event(&id, "Email", to), &fields))
        };
        assert!(world.consume(&(0..10).map(one).collect::<Vec<_>>()).await.is_empty());
        world.run(SECOND / 2).await;
    }
}

async fn metered(world: &World, work: impl Future<Output = ()>) -> Usage {
    world.state().usage = Usage { write_units: Some(0.0), ..Usage::default() };
    work.await;
    std::mem::take(&mut world.state().usage)
}

#[tokio::test(start_paused = true)]
async fn the_reference_workload_costs_two_writes_and_under_six_units_per_event() {
    let world = World::usual();
    // As long as the ids that SES gives.
    world.state().behaviour = Box::new(|_| Reply::Accepted(Some("0".repeat(60))));
    world.run(MINUTE * 2 + SECOND).await;

    let sending = metered(&world, reference_workload(&world, 0..20)).await;
    // Beside those: a counter batch for each relay batch, and a look at the breaker now and then.
    assert_eq!(sending.calls["PutItem"], 2 * 200 + 20);
    // Each email is checked against the suppression list.
    assert_eq!(sending.calls["BatchGetItem"], 200);
    assert!(sending.calls.values().sum::<usize>() <= 3 * 200 + 20 + 12, "{sending:?}");
    let counting = metered(&world, world.run(MINUTE)).await;
    assert_eq!(world.client().await.get("/notifications/stats").await["sentMessages"], 200);

    let units = (sending.write_units.unwrap() + counting.write_units.unwrap()) / 200.0;
    println!("{units} write units per event");
    assert!((5.0..6.0).contains(&units), "{units}");
}

#[tokio::test(start_paused = true)]
async fn a_digest_reads_a_few_items_per_event_though_all_come_due_at_once() {
    let world = World::new(0, catalog_with(&[event_file("Note", "", &digest_rule("1m"))]));
    let ids = (0..200).map(|n| n.to_string());
    world.consume(&ids.map(|id| record(&id, note(&id, "a"))).collect::<Vec<_>>()).await;
    let usage = metered(&world, world.run(MINUTE * 4)).await;
    assert_eq!(world.state().received.len(), 1);
    assert!(usage.items_read < 200 * 25, "{usage:?}");
}

/// One message in 20 fails, and the first thousand events include 50 dead letters.
async fn store(world: &World, batches: std::ops::Range<usize>) {
    for batch in batches {
        let one = |n: usize| {
            let (id, kind) =
                (format!("e-{n}"), if n % 20 == 1 && n < 1000 { "Unknown" } else { "Email" });
            let domain = if n.is_multiple_of(20) { "reject" } else { "example" };
            let to = json!({"id": format!("r-{}", n % 10), "email": format!("a@{domain}.com")});
            let correlation = [("/correlationid", json!(format!("c-{}", n / 5)))];
            record(&id, with(event(&id, kind, to), &correlation))
        };
        assert!(
            world
                .consume(&(batch * 100..batch * 100 + 100).map(one).collect::<Vec<_>>())
                .await
                .is_empty()
        );
        world.run(SECOND).await;
    }
    world.run(MINUTE * 2).await;
}

/// `STORED=100000` runs it at the size that `make soak` does.
#[tokio::test(start_paused = true)]
async fn reads_do_not_grow_with_the_table() {
    let stored: usize = std::env::var("STORED").map_or(4000, |stored| stored.parse().unwrap());
    let world = World::usual();
    world.state().behaviour = Box::new(|delivery| match delivery.to.expose().contains("reject") {
        true => Reply::Rejected("no".to_owned()),
        false => Reply::Accepted(None),
    });
    let client = world.client().await;
    let paths = [
        "/notifications/stats",
        "/notifications/stats/breakdown?by=tenant,date,type,channel",
        "/notifications?take=20",
        "/notifications?take=20&status=sent&tenant=default",
        "/notifications?take=20&status=pending",
        "/notifications?take=20&status=sending",
        "/notifications?take=20&recipient=r-3",
        "/notifications?take=20&type=Rare",
        "/notifications?eventId=e-7",
        "/notifications/failed?take=20",
        "/notifications/audit?take=20",
        "/notifications/audit?take=20&operators=true",
        "/notifications/audit?correlationId=c-1",
        "/dead-letters?take=20",
        "/archive?take=20",
        "/event-types",
        "/tenants",
        "/jobs",
        "/pauses",
        "/why?id=e-7",
        "/why?id=c-1",
        "/why?id=r-3",
        "/why?id=never-seen",
    ];
    let mut reads = Vec::new();
    for batches in [0..10, 10..stored / 100] {
        store(&world, batches).await;
        for path in paths {
            reads.push(metered(&world, async { drop(client.get(path).await) }).await.items_read);
        }
    }
    let (small, large) = reads.split_at(paths.len());
    let table: Vec<_> = paths.iter().zip(small.iter().zip(large)).collect();
    println!("items read with 1000 and with {stored} events stored: {table:?}");
    assert!(table.iter().all(|(_, (small, large))| **large <= **small * 2), "{table:?}");
}
