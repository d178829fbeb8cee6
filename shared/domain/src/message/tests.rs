use proptest::{prelude::*, test_runner::RngSeed};

use super::{
    AttemptStatus, DeliveryOptions, MAX_HOLD, Message, MessageSpec, Reason, Retry, Status,
};
use crate::{
    channel::Channel,
    id::MessageId,
    provider::Reply,
    recipient::Audience,
    time::{HOUR, MINUTE, Period, SECOND, Time},
};

const SCHEDULE: &[Period] = &[Period(MINUTE), Period(HOUR)];
const START: Time = Time(1_000_000);

fn message() -> Message {
    let spec = MessageSpec {
        id: MessageId(uuid::Uuid::nil()),
        rule: "rule".into(),
        channel: Channel::Email,
        to: Audience::Stored("someone".into()),
        at_most_once: false,
        order: None,
        options: DeliveryOptions::default(),
    };
    Message::new(spec, START)
}

fn attempt(message: &mut Message, reply: &Reply, jitter: f64) -> Time {
    let now = message.next_due().unwrap();
    message.start(now, "provider", now + MINUTE);
    message.finish(now, reply, SCHEDULE, jitter);
    now
}

fn failure() -> Reply {
    Reply::failed("down")
}

#[test]
fn failures_follow_the_schedule_with_up_to_a_fifth_more_and_then_end() {
    let mut message = message();
    attempt(&mut message, &failure(), 0.0);
    assert_eq!(message.next_due(), Some(START + MINUTE));
    let second = attempt(&mut message, &failure(), 1.0);
    assert_eq!(message.next_due(), Some(second + MINUTE * 72));
    attempt(&mut message, &failure(), 0.0);
    assert_eq!(message.why().unwrap().to_string(), "retries_exhausted: down");
    assert_eq!((message.status(), message.attempts().len()), (Status::Failed, 3));
}

#[test]
fn retry_after_is_honoured_up_to_a_cap() {
    for (asked, waited) in [(SECOND, MINUTE), (MINUTE * 5, MINUTE * 5), (HOUR * 99, HOUR)] {
        let mut message = message();
        attempt(
            &mut message,
            &Reply::Failed { error: "429".into(), retry_after: Some(asked) },
            0.0,
        );
        assert_eq!(message.next_due(), Some(START + waited));
    }
}

#[test]
fn an_abandoned_attempt_is_unknown_and_ends_an_at_most_once_message() {
    for (at_most_once, status) in [(false, Status::Pending), (true, Status::Failed)] {
        let mut message = message();
        message.spec.at_most_once = at_most_once;
        message.start(START, "provider", START + MINUTE);
        assert!(!message.is_due(START + (MINUTE - SECOND / 2)));
        message.abandon(START + MINUTE, SCHEDULE, 0.0);
        assert_eq!(message.attempts()[0].result.unwrap().status, AttemptStatus::Unknown);
        assert_eq!(message.status(), status);
    }
}

#[test]
fn a_blocked_account_costs_no_attempts_but_only_holds_for_72_hours() {
    let mut message = message();
    let mut last = START;
    while message.status() == Status::Pending {
        last = attempt(&mut message, &Reply::AccountBlocked("paused".into()), 1.0);
    }
    assert_eq!(last, START + MAX_HOLD);
    assert_eq!(message.why().unwrap().reason, Reason::HeldTooLong);
}

#[test]
fn one_more_try_leaves_a_failed_message_failed_and_a_sent_one_sent() {
    for (first, status) in
        [(Reply::Rejected("no".into()), Status::Failed), (Reply::Accepted(None), Status::Sent)]
    {
        let mut message = message();
        attempt(&mut message, &first, 0.0);
        message.retry(START, "key", Retry::Once { force: true }).unwrap();
        attempt(&mut message, &failure(), 0.0);
        assert_eq!(message.status(), status);
    }
}

#[test]
fn a_fresh_retry_gets_the_whole_schedule() {
    let mut message = message();
    attempt(&mut message, &Reply::Rejected("no".into()), 0.0);
    message.retry(START, "key", Retry::Afresh).unwrap();
    attempt(&mut message, &failure(), 0.0);
    assert_eq!(message.next_due(), Some(START + MINUTE));
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_run_of_replies_ends_within_one_item(
        replies in prop::collection::vec(0..4usize, 1..8),
        jitter in 0.0..=1.0,
    ) {
        let error = || "e".repeat(5000);
        let kinds = [
            Reply::failed(error()),
            Reply::Unknown(error()),
            Reply::Throttled(error()),
            Reply::AccountBlocked(error()),
        ];
        let mut message = message();
        for kind in replies.iter().cycle().take(1000) {
            if message.status() == Status::Pending {
                attempt(&mut message, &kinds[*kind], jitter);
            }
        }
        prop_assert_eq!(message.status(), Status::Failed);
        prop_assert!(serde_json::to_string(&message).unwrap().len() < 200_000);
    }
}
