//! Pins what an event costs in calls and capacity, so that a regression fails the build.

use serde_json::json;
use tocsin_core::{
    channel::Reply,
    clock::{MINUTE, SECOND},
};

use crate::{
    support::{event, with},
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
    // Beside those: a slip of facts for each relay batch, and a look at the breaker now and then.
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
async fn reads_do_not_grow_with_the_table() {
    let world = World::usual();
    let client = world.client().await;
    let mut reads = Vec::new();
    for batches in [0..15, 15..150] {
        reference_workload(&world, batches).await;
        world.run(MINUTE).await;
        for path in [
            "/notifications/stats",
            "/notifications?take=20",
            "/notifications/audit?take=20",
            "/notifications/failed",
        ] {
            reads.push(metered(&world, async { drop(client.get(path).await) }).await.items_read);
        }
    }
    let (small, large) = reads.split_at(4);
    assert!(small.iter().zip(large).all(|(small, large)| *large <= small * 2), "{reads:?}");
}
