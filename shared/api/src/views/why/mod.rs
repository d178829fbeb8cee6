//! What became of an event, a message or a person's notifications, told in plain words.

mod event;
mod message;

use std::time::Duration;

pub use event::{DeadLetterStory, EventStory};
pub use message::MessageStory;
use serde::{Deserialize, Serialize};
use tocsin_core::operations::{Findings, FoundPerson};
use tocsin_domain::{
    message::Status,
    text::count,
    time::{DAY, Time},
};
use utoipa::ToSchema;

use super::Timestamp;

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Story {
    /// Whether anything has this id. A dead letter that only mentions it does not count.
    pub found: bool,
    pub summary: Vec<String>,
    /// With their causes and effects, oldest first. At most 20, or a recipient's latest 10.
    pub events: Vec<EventStory>,
    pub dead_letters: Vec<DeadLetterStory>,
}

/// One sentence of a story.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Line {
    pub at: Option<Timestamp>,
    pub tone: Tone,
    pub text: String,
}

#[derive(Clone, Copy, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Tone {
    Plain,
    Good,
    Waiting,
    Bad,
}

impl Tone {
    fn line(self, at: impl Into<Option<Time>>, text: impl Into<String>) -> Line {
        Line { at: at.into().map(Timestamp), tone: self, text: text.into() }
    }
}

impl Story {
    pub(crate) fn of(id: &str, findings: &Findings, retention: Duration, now: Time) -> Self {
        let found = !findings.events.is_empty()
            || !findings.letters.is_empty()
            || findings.person.is_some();
        let mut summary = summary(id, findings);
        if !found {
            let days = retention.as_secs().div_ceil(DAY.as_secs()) as usize;
            summary.insert(0, format!("Tocsin has no event, message or recipient `{id}`."));
            summary.extend(findings.mentions.is_empty().then(|| format!(
            "It was never published, went to an address or type that the catalog does not take, \
             was purged, or finished over {} ago. A recipient who has an id goes by that, and not by address.",
            count(days, "day"),
        )));
        }
        let letters = findings.letters.iter().chain(&findings.mentions);
        Story {
            found,
            summary,
            events: findings.events.iter().map(|it| EventStory::of(it, findings, now)).collect(),
            dead_letters: letters.map(DeadLetterStory::of).collect(),
        }
    }
}

fn summary(id: &str, findings: &Findings) -> Vec<String> {
    let mut sentences: Vec<_> =
        findings.person.iter().flat_map(|person| about(id, person)).collect();
    let messages = || findings.events.iter().flat_map(|found| &found.messages);
    let tally = |status| {
        let number = messages().filter(|record| record.message().status() == status).count();
        (number > 0).then(|| format!("{number} {status}"))
    };
    use Status::*;
    let tallies = [Sent, Pending, Sending, Failed, Skipped, Cancelled].map(tally);
    let tallies = tallies.into_iter().flatten().collect::<Vec<_>>().join(", ");
    let events = count(findings.events.len(), "event");
    match (findings.events.len(), messages().count()) {
        (0, _) if findings.person.is_some() => {
            sentences.push("No message for them is on record.".to_owned())
        }
        (0, _) => {}
        (_, 0) => sentences.push(format!("{events}, and no message to show.")),
        (_, messages) => {
            sentences.push(format!("{events} and {}: {tallies}.", count(messages, "message")))
        }
    }
    sentences.extend(
        findings.is_cut_short.then(|| "There are more events than are shown here.".to_owned()),
    );
    for (letters, how) in
        [(&findings.letters, "With this id"), (&findings.mentions, "Mentioning it")]
    {
        sentences.extend(
            (!letters.is_empty())
                .then(|| format!("{how}: {}.", count(letters.len(), "dead letter"))),
        );
    }
    sentences
}

fn about(
    id: &str,
    FoundPerson { tenant, stored, preferences, suppressions }: &FoundPerson,
) -> Vec<String> {
    let mut sentences = vec![match stored {
        Some(_) => format!("`{id}` is a stored recipient of tenant `{tenant}`."),
        None => format!("`{id}` is a recipient of tenant `{tenant}`, and is not stored."),
    }];
    let any =
        |name: &str, all: &str| if name == "*" { all.to_owned() } else { format!("`{name}`") };
    for (category, channels) in &preferences.0 {
        sentences.extend(channels.iter().filter(|(_, wanted)| !**wanted).map(|(channel, _)| {
            let (what, how) = (any(category, "all that is optional"), any(channel, "any channel"));
            format!("They have opted out of {what} by {how}.")
        }));
    }
    sentences.extend(suppressions.iter().map(|entry| {
        format!("An address of theirs has been suppressed since {} ({}).", entry.at, entry.cause)
    }));
    sentences
}
