use anyhow::Result;
use tocsin_api::views::{Line, MessageStory, Story};

use crate::{
    output::{Output, plain},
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
        let story: Story = Remote::from_env()?.get(&["why"], &asked).await?;
        output.print(&story, || tell(&story).join("\n"));
        Ok(story.found)
    }
}

fn tell(story: &Story) -> Vec<String> {
    let mut lines: Vec<_> = story.summary.iter().map(plain).collect();
    for event in &story.events {
        let [id, kind, tenant] = [&event.event_id, &event.r#type, &event.tenant].map(plain);
        lines.push(format!("\nEvent {id}, {kind}, tenant {tenant}"));
        lines.extend(steps(&event.steps, None, "  "));
        for message in &event.messages {
            let MessageStory { channel, status, id, .. } = message;
            let to = plain(&message.recipient);
            lines.push(format!("\n  {channel} to {to}: {status}  (message {id})"));
            lines.extend(steps(&message.steps, message.next.as_ref(), "    "));
        }
        let hidden = event.message_count.saturating_sub(event.messages.len());
        lines.extend((hidden > 0).then(|| format!("\n  Messages not shown: {hidden}.")));
    }
    for letter in &story.dead_letters {
        lines.push(format!("\nDead letter {}: {}", letter.id, plain(letter.status)));
        lines.extend(steps(&letter.steps, letter.next.as_ref(), "  "));
    }
    lines
}

fn steps(past: &[Line], next: Option<&Line>, indent: &str) -> Vec<String> {
    let line = |step: &Line, lead: &str| {
        let at = step.at.map(|at| at.0.timestamp().strftime("%F %TZ").to_string());
        format!("{indent}{:20}  {lead}{}", at.unwrap_or_default(), plain(&step.text))
    };
    past.iter().map(|step| line(step, "")).chain(next.map(|next| line(next, "Next: "))).collect()
}
