//! Plays a scenario on a local stack of its own, through the API.

use std::{collections::HashSet, net::Ipv4Addr, sync::Arc};

use anyhow::{Context, Result, bail, ensure};
use reqwest::Method;
use serde::de::IgnoredAny;
use serde_json::{Map, Value, json};
use tocsin_api::views::MessageView;
use tocsin_catalog::Catalog;
use tocsin_domain::{
    message::{Reason, Status},
    text::suggestion,
    time::{SECOND, Time},
};
use tokio::net::TcpListener;

use super::{
    compare::differences,
    file::{Expected, Reading, Scenario, Step},
};
use crate::{
    catalog::Fault,
    local::{Options, Stack},
    output::plain,
    remote::Remote,
};

/// A Monday, so that a scenario with no `now` gives the same result on every day.
const USUAL_START: &str = "2029-01-01T12:00:00Z";

/// Answers the first step that fails, if one does.
pub async fn play(scenario: &Scenario, catalog: Catalog) -> Result<Option<Fault>> {
    let data = tempfile::tempdir()?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let types = catalog.event_types().map(|it| (it.name.clone(), it.source.clone())).collect();
    let options = Options {
        data: data.path().to_owned(),
        now: Some(scenario.now.map_or(USUAL_START.parse()?, Time::from)),
        key: None,
        url: "https://tocsin.example".to_owned(),
        echo: false,
        is_sealed: true,
    };
    let stack = Stack::start(catalog, options).await?;
    let remote = Remote::new(&format!("http://{}", listener.local_addr()?), stack.key.expose())?;
    let server = axum::serve(listener, stack.router()).into_future();
    let mut player = Player { stack, remote, types, published: 0, reported: HashSet::new() };
    let steps = async {
        for step in &scenario.steps {
            if let Err(error) = player.step(step.get_ref()).await {
                return Some(scenario.file.fault(step.span(), format!("{error:#}")));
            }
        }
        None
    };
    tokio::select! {
        served = server => served.map(|()| None).context("the stack stopped"),
        fault = steps => Ok(fault),
    }
}

struct Player {
    stack: Arc<Stack>,
    remote: Remote,
    /// Each type's name and source.
    types: Vec<(String, String)>,
    published: usize,
    /// The messages that an earlier `expect` covered.
    reported: HashSet<String>,
}

impl Player {
    async fn step(&mut self, step: &Step) -> Result<()> {
        for (id, recipient) in &step.recipients {
            self.call(Method::PUT, &["recipients", id], recipient).await?;
        }
        for (id, preferences) in &step.preferences {
            self.call(Method::PUT, &["recipients", id, "preferences"], preferences).await?;
        }
        for (group, ids) in &step.groups {
            self.call(Method::POST, &["groups", group, "members"], &json!({"add": ids})).await?;
        }
        for event in &step.publish {
            self.publish(event.clone()).await?;
        }
        for reading in &step.read {
            self.read(reading).await?;
        }
        // A second more, so that what is due after exactly this long has gone.
        let after = step.after.map(|after| after.0).unwrap_or_default();
        self.stack.advance(after + SECOND).await?;
        match &step.expect {
            Some(expected) => self.expect(expected).await,
            None => Ok(()),
        }
    }

    async fn call(&self, method: Method, path: &[&str], body: &Value) -> Result<()> {
        self.remote.call::<IgnoredAny>(method, path, body).await.map(drop)
    }

    async fn publish(&mut self, mut event: Map<String, Value>) -> Result<()> {
        self.published += 1;
        event.entry("specversion").or_insert(json!("1.0"));
        event.entry("id").or_insert(json!(format!("event-{}", self.published)));
        if !event.contains_key("source") {
            let kind =
                event.get("type").and_then(Value::as_str).context("an event needs a `type`")?;
            let sources: Vec<_> = self.types.iter().filter(|(name, _)| name == kind).collect();
            let source = match sources[..] {
                [(_, source)] => source,
                [] => bail!(
                    "the catalog has no type `{kind}`{}",
                    suggestion(kind, self.types.iter().map(|it| &*it.0))
                ),
                _ => bail!("several sources have the type `{kind}`; give the event a `source`"),
            };
            event.insert("source".to_owned(), json!(source));
        }
        self.call(Method::POST, &["events"], &event.into()).await?;
        self.stack.settle().await;
        Ok(())
    }

    async fn read(&self, Reading { recipient, event }: &Reading) -> Result<()> {
        let filters = [
            ("eventId", event.clone()),
            ("recipient", recipient.clone()),
            ("status", "sent".to_owned()),
        ];
        let sent: Vec<MessageView> =
            self.remote.list(&["notifications"], &filters, usize::MAX).await?;
        ensure!(!sent.is_empty(), "`{recipient}` has been sent nothing about event `{event}`");
        for message in sent {
            self.call(
                Method::POST,
                &["notifications", &message.id.to_string(), "read"],
                &json!({}),
            )
            .await?;
        }
        Ok(())
    }

    async fn expect(&mut self, expected: &[Expected]) -> Result<()> {
        let messages: Vec<MessageView> =
            self.remote.list(&["notifications"], &[], usize::MAX).await?;
        let captured: Vec<Value> = self.remote.get(&["dev", "sent"], &[]).await?;
        let (mut sent, mut others) = (Vec::new(), Vec::new());
        for message in messages.into_iter().rev() {
            let id = message.id.to_string();
            if message.status != Status::Sent {
                others.push(message);
            } else if self.reported.insert(id.clone()) {
                let capture = captured.iter().find(|it| it["messageId"] == id);
                let field = |name| Some(capture?[name].as_str()?.to_owned());
                let text = message.body.or(field("text"));
                sent.push(Expected {
                    channel: message.channel,
                    to: message.recipient,
                    subject: message.subject.or(field("subject")),
                    text,
                });
            }
        }
        let mut lines = differences(expected, &sent);
        if lines.is_empty() {
            return Ok(());
        }
        let is_news = |message: &&MessageView| {
            !matches!(message.reason_code, Some(Reason::Digested | Reason::NotNeeded))
        };
        lines.extend(others.iter().filter(is_news).map(|message| {
            let MessageView { channel, recipient, status, reason, .. } = message;
            format!("  {channel} to {} is {status}: {}", plain(recipient), plain(reason))
        }));
        bail!("other messages were sent by {}\n{}", self.stack.now(), lines.join("\n"))
    }
}
