//! What became of an event, a message or a person's notifications, told in plain words.

mod event;
mod message;

use axum::Json;
use event::{EventStory, LetterStory};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::{App, Params, Problem, Read, Result, Routes, Stamp};
use crate::{
    clock::{DAY, Time},
    message::Status,
    pipeline::{Findings, Person, Question},
    text::{check_name, count, name_of},
};

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(why))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Asked {
    /// Of an event, a correlation, a recipient, a message or a dead letter. A recipient who has no
    /// id goes by their address.
    id: String,
    /// Shows only this person's messages, which helps with an event that has many.
    recipient: Option<String>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct Story {
    /// Whether anything has this id. A dead letter that only mentions it does not count.
    found: bool,
    summary: Vec<String>,
    /// With their causes and effects, oldest first. At most 20, or a recipient's latest 10.
    events: Vec<EventStory>,
    dead_letters: Vec<LetterStory>,
}

/// One sentence of a story.
#[derive(Serialize, ToSchema)]
struct Line {
    at: Option<Stamp>,
    tone: Tone,
    text: String,
}

#[derive(Clone, Copy, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum Tone {
    Plain,
    Good,
    Waiting,
    Bad,
}

impl Tone {
    fn line(self, at: impl Into<Option<Time>>, text: impl Into<String>) -> Line {
        Line { at: at.into().map(Stamp), tone: self, text: text.into() }
    }
}

/// Tell what became of something, and what happens next.
#[utoipa::path(
    get, path = "/why", security(("key" = ["read"])), params(Asked),
    responses((status = 200, description = "Also for an id that was never seen", body = Story)),
)]
async fn why(
    app: App,
    caller: Read,
    Params(Asked { id, recipient }): Params<Asked>,
) -> Result<Json<Story>> {
    let id = id.trim().to_owned();
    check_name("id", &id).map_err(Problem::bad_request)?;
    let (tenant, sees_sensitive) = (caller.tenant.clone(), caller.may_read(true));
    let findings = app.why(&Question { id: id.clone(), tenant, recipient, sees_sensitive }).await?;

    let found =
        !findings.events.is_empty() || !findings.letters.is_empty() || findings.person.is_some();
    let mut summary = summary(&id, &findings);
    if !found {
        let days = app.catalog.settings.retention().as_secs().div_ceil(DAY.as_secs()) as usize;
        summary.insert(0, format!("Tocsin has no event, message or recipient `{id}`."));
        summary.extend(findings.mentions.is_empty().then(|| format!(
            "It was never published, went to an address or type that the catalog does not take, \
             was purged, or finished over {} ago. A recipient who has an id goes by that, and not by address.",
            count(days, "day"),
        )));
    }
    let letters = findings.letters.iter().chain(&findings.mentions);
    Ok(Json(Story {
        found,
        summary,
        events: findings.events.iter().map(|it| EventStory::of(it, &findings, app.now())).collect(),
        dead_letters: letters.map(LetterStory::of).collect(),
    }))
}

fn summary(id: &str, findings: &Findings) -> Vec<String> {
    let mut sentences: Vec<_> =
        findings.person.iter().flat_map(|person| about(id, person)).collect();
    let messages = || findings.events.iter().flat_map(|found| &found.messages);
    let tally = |status| {
        let number = messages().filter(|record| record.message().status() == status).count();
        (number > 0).then(|| format!("{number} {}", name_of(status)))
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

fn about(id: &str, Person { tenant, stored, preferences, suppressions }: &Person) -> Vec<String> {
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
        format!(
            "An address of theirs has been suppressed since {} ({}).",
            entry.at,
            name_of(entry.cause)
        )
    }));
    sentences
}
