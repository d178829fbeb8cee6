//! The story of one event, or of one dead letter.

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};
use tocsin_core::operations::{Findings, FoundEvent};
use tocsin_domain::{
    dead_letter::{DeadLetter, DeadLetterReason, DeadLetterStatus, Handled},
    record::Ledger,
    text::count,
    time::Time,
    trace::Trace,
};
use utoipa::ToSchema;
use uuid::Uuid;

use crate::views::{Line, MessageStory, Tone};

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct EventStory {
    pub event_id: String,
    pub r#type: String,
    pub source: String,
    pub tenant: String,
    pub correlation_id: String,
    pub causation_id: Option<String>,
    pub trace_id: String,
    pub steps: Vec<Line>,
    pub messages: Vec<MessageStory>,
    /// How many it has, which may be more than are shown.
    pub message_count: usize,
}

impl EventStory {
    pub(super) fn of(found: &FoundEvent, findings: &Findings, now: Time) -> Self {
        let (record, event) = (&found.record, &found.record.event);
        let ledger = record.ledger.as_ref().expect("an event is found by its ledger");
        let mut steps = arrival(found, findings);
        steps.extend(rules(found, ledger));
        if record.fan_out().is_some() {
            steps.push(Tone::Waiting.line(None, "Its messages are still being recorded."));
        }
        if record.is_purged() {
            let text = "Its payload and messages have been purged. A repeat is still caught.";
            steps.push(Tone::Plain.line(None, text));
        }
        EventStory {
            event_id: event.id.clone(),
            r#type: event.kind.clone(),
            source: event.source.clone(),
            tenant: event.tenant.clone(),
            correlation_id: event.correlation_id().to_owned(),
            causation_id: record.cause().map(str::to_owned),
            trace_id: Trace::of(event).id,
            steps,
            messages: found.messages.iter().map(|it| MessageStory::of(it.message(), now)).collect(),
            message_count: if record.is_purged() {
                0
            } else {
                ledger.messages + ledger.group_messages
            },
        }
    }
}

fn arrival(FoundEvent { record, repeats, .. }: &FoundEvent, findings: &Findings) -> Vec<Line> {
    let event = &record.event;
    let mut lines =
        vec![Tone::Plain.line(record.created(), format!("Received from `{}`.", event.source))];
    lines.extend(repeats.iter().map(|repeats| {
        let times = count(repeats.count as usize, "more time");
        Tone::Plain.line(repeats.last, format!("It came {times}, which changed nothing."))
    }));
    lines.extend(
        record.cause().map(|cause| Tone::Plain.line(None, format!("Caused by event `{cause}`."))),
    );

    let effects =
        findings.events.iter().map(|found| &found.record).filter(|it| it.was_caused_by(event));
    lines.extend(effects.map(|effect| {
        Tone::Plain
            .line(None, format!("It led to event `{}` ({}).", effect.event.id, effect.event.kind))
    }));
    lines
}

/// As they were when it arrived, whatever the catalog says now.
fn rules(found: &FoundEvent, ledger: &Ledger) -> Vec<Line> {
    let matched: IndexSet<_> = found.messages.iter().map(|it| &it.message().spec.rule).collect();
    let mut lines: Vec<_> = matched
        .iter()
        .map(|rule| Tone::Good.line(None, format!("Rule `{rule}` matched.")))
        .collect();
    lines.extend(ledger.notes.iter().map(|note| {
        let tone = if note.intended { Tone::Plain } else { Tone::Bad };
        let verdict = match (note.unmatched, matched.contains(&note.rule)) {
            (true, _) => "did not match",
            (_, true) => "did not reach everyone",
            _ => "matched, but",
        };
        tone.line(None, format!("Rule `{}` {verdict}: {}.", note.rule, note.why))
    }));
    let nobody = ledger.why_nobody().filter(|_| ledger.notes.is_empty());
    lines.extend(nobody.map(|why| Tone::Plain.line(None, format!("It made no message: {why}."))));
    lines
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = LetterStory)]
pub struct DeadLetterStory {
    pub id: Uuid,
    pub status: DeadLetterStatus,
    pub reason: DeadLetterReason,
    pub event_id: Option<String>,
    pub r#type: Option<String>,
    pub tenant: Option<String>,
    pub steps: Vec<Line>,
    pub next: Option<Line>,
}

impl DeadLetterStory {
    pub(super) fn of(letter: &DeadLetter) -> Self {
        let refused = format!("Refused, and kept as a dead letter. {}", letter.refusal);
        let mut steps = vec![Tone::Bad.line(letter.at, refused)];
        steps.extend(letter.handlings.iter().map(|handling| {
            let (tone, what) = match &handling.result {
                Handled::Corrected => (Tone::Plain, "corrected it.".to_owned()),
                Handled::Replayed => (Tone::Good, "replayed it.".to_owned()),
                Handled::Discarded => (Tone::Plain, "discarded it.".to_owned()),
                Handled::RefusedAgain(why) => {
                    (Tone::Bad, format!("replayed it, and it was refused again. {why}"))
                }
            };
            tone.line(handling.at, format!("Key {} {what}", handling.by))
        }));
        let waits = "Nothing, until an operator replays or discards it.";
        DeadLetterStory {
            id: letter.id.0,
            status: letter.status(),
            reason: letter.current_refusal().reason,
            event_id: letter.event.as_ref().map(|event| event.id.clone()),
            r#type: letter.event.as_ref().map(|event| event.kind.clone()),
            tenant: letter.tenant().map(str::to_owned),
            steps,
            next: (letter.status() == DeadLetterStatus::Open)
                .then(|| Tone::Waiting.line(None, waits)),
        }
    }
}
