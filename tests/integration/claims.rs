//! Leases, lost replies and crashes, each staged on purpose.

use serde_json::json;
use tocsin_domain::{
    provider::Reply,
    time::{MINUTE, SECOND},
};

use crate::{
    support::{column, email, event},
    world::{Call, Fault, World, record},
};

const ADDRESS: &str = "a@example.com";

/// The statuses of the attempts, and how many of them a provider accepted.
async fn outcome(world: &World) -> (Vec<String>, usize) {
    world.run(MINUTE * 6).await;
    let client = world.client().await;
    (client.attempts(&client.message("e").await).await, world.delivered().len())
}

async fn with_fault(fault: Fault, times: usize, at: fn(&Call) -> bool) -> (Vec<String>, usize) {
    let world = World::usual();
    world.script(fault, times, at);
    world.enqueue(email("e", ADDRESS));
    let outcome = outcome(&world).await;
    assert_eq!(world.state().struck[&fault], times);
    outcome
}

fn statuses(statuses: &[&str], accepted: usize) -> (Vec<String>, usize) {
    (statuses.iter().map(|status| (*status).to_owned()).collect(), accepted)
}

#[tokio::test(start_paused = true)]
async fn a_worker_knows_its_own_claim_when_the_reply_is_lost() {
    assert_eq!(
        with_fault(Fault::LostReply, 1, |call| call.is_claim()).await,
        statuses(&["sent"], 1)
    );
}

#[tokio::test(start_paused = true)]
async fn when_recording_a_result_fails_the_record_is_retried_and_not_the_send() {
    for fault in [Fault::Denied, Fault::LostReply, Fault::Conflict] {
        assert_eq!(with_fault(fault, 5, |call| call.is_result()).await, statuses(&["sent"], 1));
    }
}

#[tokio::test(start_paused = true)]
async fn a_crash_at_each_step_repeats_a_send_only_with_a_recorded_doubt() {
    let claim: fn(&Call) -> bool = |call| call.is_claim();
    let send: fn(&Call) -> bool = |call| call.operation == "send";
    let result: fn(&Call) -> bool = |call| call.is_result();
    for (fault, step, expected) in [
        (Fault::CrashBefore, claim, statuses(&["sent"], 1)),
        (Fault::CrashAfter, claim, statuses(&["unknown", "sent"], 1)),
        (Fault::CrashBefore, send, statuses(&["unknown", "sent"], 1)),
        (Fault::CrashAfter, send, statuses(&["unknown", "sent"], 2)),
        (Fault::CrashBefore, result, statuses(&["unknown", "sent"], 2)),
        (Fault::CrashAfter, result, statuses(&["sent"], 1)),
    ] {
        assert_eq!(with_fault(fault, 1, step).await, expected);
    }
}

#[tokio::test(start_paused = true)]
async fn a_worker_that_outlives_its_lease_cannot_overwrite_its_successor() {
    let world = World::usual();
    let mut replies = vec![Reply::Accepted(None), Reply::Rejected("the late worker's".into())];
    world.state().behaviour = Box::new(move |_| replies.pop().unwrap());
    world.state().tick_every = SECOND * 10;
    world.script(Fault::Stall, 99, |call| call.text.contains("the late worker's"));
    world.enqueue(email("e", ADDRESS));
    assert_eq!(outcome(&world).await, statuses(&["unknown", "sent"], 1));
}

#[tokio::test(start_paused = true)]
async fn acknowledging_a_repeat_does_not_strand_the_attempt_that_relied_on_it() {
    let world = World::usual();
    world.script(Fault::CrashBefore, 1, |call| call.operation == "send");
    let batch = [record("sqs-1", email("e", ADDRESS))];
    assert!(
        world
            .invoke(async |host| host.consumer.consume(&batch, host.deadline()).await)
            .await
            .is_none()
    );
    assert!(world.consume(&batch).await.is_empty());
    assert_eq!(outcome(&world).await, statuses(&["unknown", "sent"], 1));
}

#[tokio::test(start_paused = true)]
async fn a_message_that_kills_every_worker_still_ends() {
    let world = World::usual();
    world.script(Fault::CrashBefore, 99, |call| call.operation == "send");
    world.enqueue(email("e", ADDRESS));
    world.state().tick_every = MINUTE * 10;
    world.run(MINUTE * 200).await;
    assert_eq!(outcome(&world).await, statuses(&["unknown"; 4], 0));
    assert_eq!(world.client().await.message("e").await["status"], "failed");
}

#[tokio::test(start_paused = true)]
async fn lost_hints_are_made_up_for_by_the_sweep() {
    let world = World::usual();
    world.script(Fault::Lost, 3, |call| call.operation == "hint");
    world.client().await.post("/events", email("e", ADDRESS)).await.expect(202);
    assert_eq!(outcome(&world).await, statuses(&["sent"], 1));
}

#[tokio::test(start_paused = true)]
async fn a_fan_out_that_is_cut_short_is_finished_by_another_worker() {
    let world = World::usual();
    world.script(Fault::CrashAfter, 1, |call| {
        call.text.contains(r#"\"in\":{\"email\":\"150@"#) && call.text.contains("m#")
    });
    world.enqueue(event(
        "e",
        "Email",
        (0..250).map(|n| json!({"email": format!("{n}@example.com")})).collect(),
    ));
    world.run(SECOND * 30).await;
    assert_eq!(
        world.client().await.get("/notifications/processed/e").await["messagesRecorded"],
        100
    );
    world.run(MINUTE * 3).await;
    let delivered = world.delivered();
    assert_eq!(
        (delivered.len(), delivered.iter().collect::<std::collections::HashSet<_>>().len()),
        (250, 250)
    );
}

#[tokio::test(start_paused = true)]
async fn work_that_keeps_failing_ends_as_a_dead_letter_and_replay_resumes_it() {
    for is_over_http in [false, true] {
        let world = World::usual();
        let client = world.client().await;
        world.script(Fault::Denied, 999, |call| call.is_claim());
        if is_over_http {
            client.post("/events", email("e", ADDRESS)).await.expect(202);
        } else {
            world.enqueue(email("e", ADDRESS));
        }
        world.run(MINUTE * 10).await;
        assert_eq!(column(&client.list("/dead-letters").await, "reason"), ["exhausted"]);
        let failures = world.state().struck[&Fault::Denied];
        world.run(MINUTE * 5).await;
        assert_eq!(world.state().struck[&Fault::Denied], failures, "it is not tried for ever");

        world.end_script();
        assert_eq!(
            client.post("/dead-letters/replay", "{}").await.expect(200)["job"]["changed"],
            1
        );
        assert_eq!(outcome(&world).await, statuses(&["sent"], 1));
    }
}

#[tokio::test(start_paused = true)]
async fn discarding_work_that_was_set_aside_cancels_its_message() {
    let world = World::usual();
    let client = world.client().await;
    world.script(Fault::Denied, 999, |call| call.is_claim());
    client.post("/events", email("e", ADDRESS)).await.expect(202);
    world.run(MINUTE * 10).await;
    assert_eq!(client.post("/dead-letters/discard", "{}").await.expect(200)["job"]["changed"], 1);
    assert_eq!(client.message("e").await["status"], "cancelled");
}

#[tokio::test(start_paused = true)]
async fn an_attempt_is_not_stranded_when_a_deploy_makes_its_redelivery_a_dead_letter() {
    let world = World::usual();
    world.script(Fault::CrashBefore, 1, |call| call.operation == "send");
    world.enqueue(email("e", ADDRESS));
    world.run(SECOND * 5).await;
    let stricter = crate::support::file("Email/v1.schema.json", r#"{"required": ["more"]}"#);
    world.deploy(vec![crate::support::catalog_with(&[stricter]).into()]);
    assert_eq!(outcome(&world).await, statuses(&["unknown", "sent"], 1));
}
