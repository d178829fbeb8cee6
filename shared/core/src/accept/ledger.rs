//! What is first written about an event.

use tocsin_domain::{
    channel::Channel,
    json::Json,
    message::Message,
    plan::Task,
    record::{FanOut, Ledger, Phase, Record},
    time::Time,
};
use tocsin_store::{Chunks, Stored, format_of_plan, ledger_key};

use super::{FirstAttempts, PlannedEvent};
use crate::send::Invocation;

/// Its ledger, with its message if it has only one, and the chunks that must be written first.
pub(super) fn new_ledger(
    planned: &PlannedEvent,
    now: Time,
    first: FirstAttempts<'_>,
) -> (Stored<Record>, Chunks) {
    let PlannedEvent { event, plan, version_assumed, .. } = planned;
    let mut chunks = Chunks::new(ledger_key(&event.meta));
    let about = plan.tasks.iter().find_map(|task| match task {
        Task::Remember(recipient) => recipient.id.clone(),
        _ => None,
    });
    let groups = plan.tasks.iter().filter(|task| matches!(task, Task::Group(..))).count();
    let mut people =
        plan.specs().map(|spec| spec.to.identity(Channel::Inbox)).chain(about.clone().map(Some));
    let shared =
        groups > 0 || people.next().is_some_and(|first| people.any(|other| other != first));
    drop(people);
    let mut ledger = Ledger {
        received: now,
        fingerprint: planned.fingerprint(),
        data: chunks.add(event.data.to_string()),
        attributes: (!event.attributes.is_empty())
            .then(|| chunks.add(Json::from(event.attributes.clone()).to_string())),
        messages: plan.specs().count(),
        groups,
        group_messages: 0,
        shared,
        about,
        cause: event.cause().map(str::to_owned),
        purged: None,
        notes: plan.notes.clone(),
        version_assumed: *version_assumed,
        phase: Phase::Whole,
    };
    let mut message = None;
    if matches!(plan.tasks[..], [] | [Task::Message(_)]) && chunks.is_empty() {
        message = plan.specs().next().map(|spec| Message::new(spec.clone(), now));
    } else {
        ledger.phase = Phase::FanningOut(FanOut {
            plan: chunks.add(serde_json::to_string(&plan.tasks).expect("plain data")),
            done: 0,
            cursor: None,
            recorded: 0,
            due: first.invocation().map_or(now, Invocation::lease),
            leased: first.invocation().is_some(),
            stalls: 0,
            format: format_of_plan(&plan.tasks),
        });
    }
    (Stored::new(Record { event: event.meta.clone(), ledger: Some(ledger), message }), chunks)
}
