use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use reqwest::{Method, StatusCode, header};
use serde_json::json;
use tocsin_api::views::{Receipt, Receipts};
use tocsin_domain::{
    address::Address,
    id::{Hash, random_bytes},
    json::Json,
    text::count,
};

use crate::{
    output::{Output, plain},
    remote::{Answer, Remote, query},
};

#[derive(clap::Args)]
pub struct Send {
    /// Files that each hold an event or, with --type, its data. `-` is standard input
    #[arg(required_unless_present = "data")]
    files: Vec<PathBuf>,
    /// The event's data, in place of a file
    #[arg(long, requires = "type", conflicts_with = "files")]
    data: Option<String>,
    /// The event's type, when only its data is given
    #[arg(long, requires = "source")]
    r#type: Option<String>,
    /// For an event that is not a CloudEvent
    #[arg(long)]
    source: Option<String>,
    /// For an event that has no id. Without this, each run makes a new event
    #[arg(long)]
    id: Option<String>,
    /// For an event that names no tenant
    #[arg(long)]
    tenant: Option<String>,
    /// A test: send what the event would send to this email address, phone number or URL instead
    #[arg(long, value_name = "ADDRESS", conflicts_with = "id")]
    to: Option<String>,
}

impl Send {
    pub async fn run(self, output: Output) -> Result<bool> {
        let remote = Remote::from_env()?;
        let mut events = Vec::new();
        for path in &self.files {
            let event = read(path).and_then(|text| self.event(text));
            events.push(event.with_context(|| format!("cannot read {}", path.display()))?);
        }
        events.extend(self.data.clone().map(|data| self.event(data)).transpose()?);

        let mut answers = Vec::new();
        for event in events {
            if let Some(to) = &self.to {
                answers.push(self.test(&remote, &event, to).await?);
                continue;
            }
            let id = self.id.clone().unwrap_or_else(|| Hash(random_bytes()).uuid().to_string());
            let query = query([("tenant", self.tenant.clone()), ("source", self.source.clone())]);
            answers.push(publish(&remote, event, &id, &query).await?);
        }
        let bodies: Vec<_> = answers.iter().map(|answer| &answer.body).collect();
        let data = if let [one] = bodies[..] { one.clone() } else { json!(bodies) };
        let lines = answers.iter().map(describe).collect::<Result<Vec<_>>>()?;
        output.print(&data, || lines.join("\n"));
        Ok(answers.iter().all(|answer| answer.status.is_success()))
    }

    async fn test(&self, remote: &Remote, event: &str, to: &str) -> Result<Answer> {
        let field = match Address::any(to)? {
            Address::Phone(_) => "phone",
            Address::Url(url) if url.host_str() == Some("hooks.slack.com") => "slackUrl",
            Address::Url(_) => "webhookUrl",
            Address::Device(_) => "pushEndpoint",
            _ => "email",
        };
        let body = Json::object([
            ("event", Json::parse(event).context("the event is not valid JSON")?),
            ("source", self.source.as_deref().map_or(Json::Null, Json::from)),
            ("to", Json::object([("name", "Test".into()), (field, to.into())])),
        ]);
        let request = remote.request(
            Method::POST,
            &["events", "test"],
            &query([("tenant", self.tenant.clone())]),
        );
        remote.send(request.body(body.to_string())).await
    }

    fn event(&self, text: String) -> Result<String> {
        let (Some(kind), Some(source)) = (&self.r#type, &self.source) else { return Ok(text) };
        let event = Json::object([
            ("specversion", "1.0".into()),
            ("source", source.as_str().into()),
            ("type", kind.as_str().into()),
            ("data", Json::parse(&text).context("the data is not valid JSON")?),
        ]);
        Ok(event.to_string())
    }
}

fn read(path: &Path) -> Result<String> {
    if path == Path::new("-") {
        return Ok(std::io::read_to_string(std::io::stdin())?);
    }
    Ok(std::fs::read_to_string(path)?)
}

pub(super) async fn publish(
    remote: &Remote,
    event: String,
    id: &str,
    query: &[(&str, String)],
) -> Result<Answer> {
    let request = (remote.request(Method::POST, &["events"], query))
        .header(header::CONTENT_TYPE, "application/cloudevents+json")
        .header("idempotency-key", id);
    remote.send(request.body(event)).await
}

pub(super) fn describe(answer: &Answer) -> Result<String> {
    if !answer.status.is_success() {
        return Ok(format!("Refused ({}): {}", answer.status, answer.detail()));
    }
    let one = |receipt: Receipt| match receipt {
        Receipt::Event { event_id, r#type, message_count, .. } => {
            let event = format!("{} {}", plain(r#type), plain(event_id));
            match answer.status {
                StatusCode::OK => format!("Already had {event}: nothing is sent again."),
                _ => format!("Accepted {event}: {}.", count(message_count, "message")),
            }
        }
        Receipt::Ignored { .. } => "Ignored: it is of no interest to the catalog.".to_owned(),
        Receipt::Refused { detail, .. } => format!("Refused: {}", plain(detail)),
    };
    Ok(match answer.parse()? {
        Receipts::One(receipt) => one(receipt),
        Receipts::Several(receipts) => receipts.into_iter().map(one).collect::<Vec<_>>().join("\n"),
    })
}
