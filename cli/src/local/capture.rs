//! Stands in for the providers and the outcomes topic: keeps what they would have been given.

use std::{
    collections::VecDeque,
    fs,
    io::Write,
    path::Path,
    sync::{Arc, Mutex},
};

use anyhow::Result;
use async_trait::async_trait;
use rev_lines::RawRevLines;
use serde_json::{Value, json};
use tocsin_catalog::Catalog;
use tocsin_core::relay::OutcomeTopic;
use tocsin_domain::{
    address::{Address, AddressField},
    channel::Channel,
    outcome::Outcome,
    provider::{Delivery, Provider, Providers, Reply},
    text::shorten,
};

use crate::output::{plain, print};

/// How many of the latest outcomes are kept.
const MAX_OUTCOMES: usize = 100_000;

pub(super) struct Capture {
    path: std::path::PathBuf,
    /// One JSON object a line.
    file: Mutex<fs::File>,
    outcomes: Mutex<VecDeque<Outcome>>,
    echo: bool,
}

impl Capture {
    pub fn open(path: &Path, echo: bool) -> Result<Self> {
        let mut file = fs::File::options().create(true).append(true).open(path)?;
        // Ends a line that a killed process left unfinished.
        writeln!(file)?;
        Ok(Capture {
            path: path.to_owned(),
            file: Mutex::new(file),
            outcomes: Mutex::default(),
            echo,
        })
    }

    /// The real providers, with a stand-in for each that would need an account somewhere. URLs are
    /// really called, unless the stack is sealed.
    pub fn providers(self: &Arc<Self>, catalog: &Catalog, is_sealed: bool) -> Result<Providers> {
        let no_account = aws_config::SdkConfig::builder().build();
        Ok(tocsin_lambda::providers(&no_account, catalog)?.map(|channel, real| {
            let provider =
                match !is_sealed && channel.spec().address.is_some_and(AddressField::is_url) {
                    true => real,
                    false => Arc::new(Captured {
                        capture: self.clone(),
                        channel,
                        name: format!("local-{channel}"),
                    }),
                };
            Arc::new(Simulating(provider))
        }))
    }

    /// The `last` so many, oldest first.
    pub fn sent(&self, last: usize) -> Result<Vec<Value>> {
        let mut sent = RawRevLines::new(fs::File::open(&self.path)?)
            .filter_map(|line| line.map(|line| serde_json::from_slice(&line).ok()).transpose())
            .take(last)
            .collect::<Result<Vec<_>, _>>()?;
        sent.reverse();
        Ok(sent)
    }

    pub fn outcomes(&self) -> Vec<Value> {
        let outcomes = self.outcomes.lock().expect("not poisoned");
        outcomes.iter().filter_map(|outcome| serde_json::from_str(&outcome.body).ok()).collect()
    }
}

#[async_trait]
impl OutcomeTopic for Capture {
    async fn publish(&self, outcomes: &[Outcome]) -> Vec<bool> {
        let mut kept = self.outcomes.lock().expect("not poisoned");
        kept.extend(outcomes.iter().cloned());
        let excess = kept.len().saturating_sub(MAX_OUTCOMES);
        kept.drain(..excess);
        vec![true; outcomes.len()]
    }
}

struct Captured {
    capture: Arc<Capture>,
    channel: Channel,
    name: String,
}

#[async_trait]
impl Provider for Captured {
    fn name(&self) -> &str {
        &self.name
    }

    async fn send(&self, delivery: &Delivery) -> Reply {
        let content = &delivery.content;
        let sent = json!({
            "channel": self.channel,
            "to": delivery.to.expose(),
            "from": delivery.from.as_ref().filter(|_| self.channel.spec().has_sender).map(|from| from.as_written()),
            "unsubscribe": delivery.unsubscribe,
            "subject": content.subject,
            "text": content.body,
            "html": content.html,
            "messageId": delivery.id,
            "tenant": delivery.tenant,
            "sentAt": delivery.at.to_string(),
        });
        let line = format!("{sent}\n");
        if let Err(error) =
            self.capture.file.lock().expect("not poisoned").write_all(line.as_bytes())
        {
            return Reply::failed(error.to_string());
        }
        if self.capture.echo {
            let gist = if content.subject.is_some() { "subject" } else { "text" };
            let [channel, to, gist] = ["channel", "to", gist].map(|field| plain(&sent[field]));
            print(&format!("  {channel} to {to}: {}", shorten(&gist, 100)));
        }
        Reply::Accepted(None)
    }
}

/// Fails for the reserved test addresses.
struct Simulating(Arc<dyn Provider>);

fn simulated(to: &Address) -> Option<Reply> {
    let host = match to {
        Address::Phone(number) if number.starts_with("+1500555") => "fail.test",
        Address::Email(address) => address.rsplit('@').next()?,
        Address::Url(url) => url.host_str()?,
        Address::Device(arn) => arn.rsplit('/').next()?,
        _ => return None,
    };
    match host {
        "reject.fail.test" => Some(Reply::Rejected("simulated rejection".to_owned())),
        "gone.fail.test" => Some(Reply::Gone("simulated dead endpoint".to_owned())),
        "unknown.fail.test" => Some(Reply::Unknown("simulated lost reply".to_owned())),
        _ if format!(".{host}").ends_with(".fail.test") => Some(Reply::failed("simulated outage")),
        _ => None,
    }
}

#[async_trait]
impl Provider for Simulating {
    fn name(&self) -> &str {
        self.0.name()
    }

    /// A test address has a breaker of its own, so it never holds up a real one.
    fn is_endpoint(&self, to: &Address) -> bool {
        simulated(to).is_some() || self.0.is_endpoint(to)
    }

    async fn send(&self, delivery: &Delivery) -> Reply {
        match simulated(&delivery.to) {
            Some(reply) => reply,
            None => self.0.send(delivery).await,
        }
    }
}
