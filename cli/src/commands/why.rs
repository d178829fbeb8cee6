use anyhow::Result;
use serde_json::Value;

use crate::{
    output::{Output, items, number, plain},
    remote::{Remote, query},
};

#[derive(clap::Args)]
pub struct Why {
    /// Of an event, a correlation, a recipient, a message or a dead letter
    id: String,
    /// Show only this person's messages
    #[arg(long)]
    recipient: Option<String>,
    /// Only in this tenant
    #[arg(long)]
    tenant: Option<String>,
}

impl Why {
    /// False if nothing has the id.
    pub async fn run(self, output: Output) -> Result<bool> {
        let asked =
            query([("id", Some(self.id)), ("recipient", self.recipient), ("tenant", self.tenant)]);
        let story = Remote::from_env()?.get(&["why"], &asked).await?;
        output.print(&story, || tell(&story).join("\n"));
        Ok(story["found"] == true)
    }
}

fn tell(story: &Value) -> Vec<String> {
    let mut lines: Vec<_> = items(&story["summary"]).iter().map(plain).collect();
    for event in items(&story["events"]) {
        let [id, kind, tenant] = ["eventId", "type", "tenant"].map(|field| plain(&event[field]));
        lines.push(format!("\nEvent {id}, {kind}, tenant {tenant}"));
        lines.extend(steps(event, "  "));
        let messages = items(&event["messages"]);
        for message in messages {
            let [channel, to, status, id] =
                ["channel", "recipient", "status", "id"].map(|field| plain(&message[field]));
            lines.push(format!("\n  {channel} to {to}: {status}  (message {id})"));
            lines.extend(steps(message, "    "));
        }
        let hidden = number(&event["messageCount"]).saturating_sub(messages.len());
        lines.extend((hidden > 0).then(|| format!("\n  Messages not shown: {hidden}.")));
    }
    for letter in items(&story["deadLetters"]) {
        let [id, status] = ["id", "status"].map(|field| plain(&letter[field]));
        lines.push(format!("\nDead letter {id}: {status}"));
        lines.extend(steps(letter, "  "));
    }
    lines
}

fn steps(subject: &Value, indent: &str) -> Vec<String> {
    let line = |step: &Value, lead: &str| {
        let at = step["at"].as_str().and_then(|at| at.get(..19));
        let at = at.map_or(String::new(), |at| at.replace('T', " ") + "Z");
        format!("{indent}{at:20}  {lead}{}", plain(&step["text"]))
    };
    let next = subject.get("next").filter(|next| !next.is_null());
    let past = items(&subject["steps"]).iter().map(|step| line(step, ""));
    past.chain(next.map(|next| line(next, "Next: "))).collect()
}
