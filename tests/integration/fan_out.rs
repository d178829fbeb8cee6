//! One event for very many people.

use serde_json::json;
use tocsin_domain::time::{MINUTE, SECOND};
use tocsin_store::ItemKind;

use crate::{support::event, world::World};

#[tokio::test(start_paused = true)]
async fn an_event_for_ten_thousand_recipients_fans_out_in_resumable_steps() {
    let world = World::usual();
    let crowd = event(
        "e",
        "Email",
        (0..10_000).map(|n| json!({"email": format!("{n}@example.com")})).collect(),
    );
    let batch = [crate::world::record("r", crowd)];
    // Time to start, but not to finish.
    assert!(world.host().consumer.consume(&batch, world.now() + SECOND * 21).await.is_empty());
    let ledger = world.stored(&[ItemKind::Event]).remove(0).into_record().unwrap();
    let done = ledger.fan_out().unwrap().recorded;
    assert!((1..10_000).contains(&done), "{done}");

    world.run(MINUTE * 3).await;
    let delivered = world.delivered();
    assert_eq!(delivered.len(), 10_000);
    assert_eq!(delivered.iter().collect::<std::collections::HashSet<_>>().len(), 10_000);
    assert_eq!(world.client().await.get("/notifications/stats").await["sentMessages"], 10_000);
}
