//! `tocsin.toml`. Each value is checked as it is read, so an error points at its line.

mod addresses;
mod source;

use std::{collections::BTreeMap, num::NonZeroU32, time::Duration};

use addresses::{Allowed, Collector};
use ipnet::IpNet;
use serde::{Deserialize, Serialize};
use source::Addresses;
pub use source::{Filter, InvalidSource, MapError, Source, Topic};
use tocsin_domain::{
    address::Address,
    channel::{Channel, UnknownChannel},
    preferences::{ANY, Preferences},
    provider::SmtpSettings,
    secrets::SecretName,
    sender::Sender,
    text::suggestion,
    time::{DAY, Period},
};

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub sources: BTreeMap<String, Source>,
    pub email: EmailSettings,
    pub sms: SmsSettings,
    pub webhook: WebhookSettings,
    pub retry: RetrySettings,
    pub retention: Retention,
    pub outcomes: OutcomeSettings,
    pub inbox: InboxSettings,
    pub traces: Option<TraceSettings>,
    pub categories: BTreeMap<String, Category>,
    /// What templates see as `brand`, unless the tenant has its own.
    pub branding: BTreeMap<String, String>,
    pub require_tenant: bool,
    /// Where links in emails lead, if not to the stack's own URL.
    pub public_url: Option<String>,
    /// If set, nobody else is sent anything. Usually set by an environment.
    only_to: Option<Vec<Allowed>>,
    env: BTreeMap<String, Environment>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OutcomeSettings {
    /// Where `tocsin bridge amqp` publishes them.
    pub exchange: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EmailSettings {
    pub from: Option<Sender>,
    rate: Option<NonZeroU32>,
    providers: Option<Vec<EmailProvider>>,
    pub smtp: Option<SmtpSettings>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EmailProvider {
    Ses,
    Smtp,
}

impl EmailSettings {
    /// In the order in which they are tried.
    pub fn providers(&self) -> Vec<EmailProvider> {
        let only = if self.smtp.is_some() { EmailProvider::Smtp } else { EmailProvider::Ses };
        self.providers.clone().unwrap_or(vec![only])
    }
}

#[derive(Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Category {
    /// What the preference page calls it.
    pub label: Option<String>,
    /// Nobody can opt out.
    pub mandatory: bool,
    /// Whether someone who has not chosen gets it.
    pub default: bool,
}

impl Default for Category {
    fn default() -> Self {
        Category { label: None, mandatory: false, default: true }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct InboxSettings {
    /// The web origins that may call the inbox routes, or `*`.
    pub allow_origins: Vec<String>,
    pub retention: Period,
}

impl Default for InboxSettings {
    fn default() -> Self {
        InboxSettings { allow_origins: Vec::new(), retention: Period(DAY * 180) }
    }
}

/// Where spans are exported to.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TraceSettings {
    endpoint: Collector,
    /// Holds `name=value` pairs, as `OTEL_EXPORTER_OTLP_HEADERS` would.
    pub headers: Option<SecretName>,
}

impl TraceSettings {
    /// Vendors give the endpoint both with and without this path.
    pub fn url(&self) -> String {
        let base = self.endpoint.0.trim_end_matches('/');
        format!("{}/v1/traces", base.trim_end_matches("/v1/traces"))
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SmsSettings {
    rate: Option<NonZeroU32>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct WebhookSettings {
    pub allow_networks: Vec<IpNet>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RetrySettings {
    schedule: Schedule,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Retention {
    records: Lifetime,
}

/// `[env.NAME]`: what differs in one deployment.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Environment {
    sources: BTreeMap<String, Addresses>,
    outcomes: OutcomeSettings,
    email: EmailSettings,
    sms: SmsSettings,
    webhook: Option<WebhookSettings>,
    inbox: Option<InboxSettings>,
    traces: Option<TraceSettings>,
    public_url: Option<String>,
    only_to: Option<Vec<Allowed>>,
}

/// A value that is refused as it is read.
#[derive(Debug, thiserror::Error)]
pub enum InvalidSetting {
    #[error("a schedule has at most 50 waits")]
    LongSchedule,
    #[error(
        "records are kept for at least 7 days, so that outcomes and counters can be rebuilt after \
         a long outage"
    )]
    ShortRetention,
}

#[derive(Debug, thiserror::Error)]
pub enum InvalidPreferences {
    #[error("there is no category `{name}`{hint}")]
    UnknownCategory { name: String, hint: String },
    #[error("`{0}` is mandatory")]
    Mandatory(String),
    #[error(transparent)]
    UnknownChannel(#[from] UnknownChannel),
}

#[derive(Debug, thiserror::Error)]
#[error("there is no `[env.{name}]`{hint}")]
pub struct UnknownEnvironment {
    name: String,
    hint: String,
}

impl Settings {
    pub fn schedule(&self) -> &[Period] {
        &self.retry.schedule.0
    }

    pub fn retention(&self) -> Duration {
        self.retention.records.0.0
    }

    /// Whether spans are exported.
    pub fn is_traced(&self) -> bool {
        self.traces.is_some()
    }

    /// Sends per second.
    pub fn rate(&self, channel: Channel) -> Option<NonZeroU32> {
        match channel {
            Channel::Email => self.email.rate,
            Channel::Sms => self.sms.rate,
            _ => None,
        }
    }

    /// A message's category, if its recipient has a say in it.
    pub fn optional_category<'a>(
        &'a self,
        name: Option<&'a str>,
    ) -> Option<(&'a str, &'a Category)> {
        // One that has left the catalog must not take its opt-outs with it.
        static REMOVED: Category = Category { label: None, mandatory: false, default: true };
        let name = name?;
        Some((name, self.categories.get(name).unwrap_or(&REMOVED)))
            .filter(|(_, category)| !category.mandatory)
    }

    /// Refuses names that mean nothing here, which would otherwise silently do nothing.
    pub fn check_preferences(&self, preferences: &Preferences) -> Result<(), InvalidPreferences> {
        for (name, channels) in &preferences.0 {
            match self.categories.get(name) {
                None if name != ANY => {
                    let hint = suggestion(name, self.categories.keys().map(String::as_str));
                    return Err(InvalidPreferences::UnknownCategory { name: name.clone(), hint });
                }
                Some(category) if category.mandatory && channels.values().any(|wanted| !wanted) => {
                    return Err(InvalidPreferences::Mandatory(name.clone()));
                }
                _ => {}
            }
            if let Some(unknown) = channels.keys().find(|channel| {
                *channel != ANY && Channel::all().all(|it| it.to_string() != **channel)
            }) {
                return Err(UnknownChannel(unknown.clone()).into());
            }
        }
        Ok(())
    }

    pub fn may_reach(&self, address: &Address) -> bool {
        let allows = |list: &Vec<Allowed>| list.iter().any(|entry| entry.covers(address));
        *address == Address::Inbox || self.only_to.as_ref().is_none_or(allows)
    }

    /// An environment and a source that it overrides but nothing declares.
    pub fn stray_override(&self) -> Option<(&str, &str)> {
        self.env.iter().find_map(|(name, env)| {
            let source = env.sources.keys().find(|source| !self.sources.contains_key(*source))?;
            Some((name.as_str(), source.as_str()))
        })
    }

    /// Applies `[env.NAME]`.
    pub fn enter(&mut self, name: &str) -> Result<(), UnknownEnvironment> {
        let Some(env) = self.env.remove(name) else {
            let hint = suggestion(name, self.env.keys().map(String::as_str));
            return Err(UnknownEnvironment { name: name.to_owned(), hint });
        };
        self.env.clear();
        for (name, addresses) in env.sources {
            self.sources.entry(name).or_default().move_to(addresses);
        }
        self.outcomes.exchange = env.outcomes.exchange.or(self.outcomes.exchange.take());
        self.email.from = env.email.from.or(self.email.from.take());
        self.email.rate = env.email.rate.or(self.email.rate);
        self.email.providers = env.email.providers.or(self.email.providers.take());
        self.email.smtp = env.email.smtp.or(self.email.smtp.take());
        self.public_url = env.public_url.or(self.public_url.take());
        self.inbox = env.inbox.unwrap_or(std::mem::take(&mut self.inbox));
        self.traces = env.traces.or(self.traces.take());
        self.sms.rate = env.sms.rate.or(self.sms.rate);
        self.only_to = env.only_to.or(self.only_to.take());
        if let Some(webhook) = env.webhook {
            self.webhook = webhook;
        }
        Ok(())
    }
}

#[derive(Serialize, Deserialize)]
#[serde(try_from = "Vec<Period>")]
struct Schedule(Vec<Period>);

impl Default for Schedule {
    fn default() -> Self {
        let seconds = [5, 60, 300, 1800, 2 * 3600, 5 * 3600, 10 * 3600, 10 * 3600];
        Schedule(seconds.map(|seconds| Period(Duration::from_secs(seconds))).into())
    }
}

impl TryFrom<Vec<Period>> for Schedule {
    type Error = InvalidSetting;
    fn try_from(waits: Vec<Period>) -> Result<Self, Self::Error> {
        (waits.len() <= 50).then_some(Schedule(waits)).ok_or(InvalidSetting::LongSchedule)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(try_from = "Period")]
struct Lifetime(Period);

impl Default for Lifetime {
    fn default() -> Self {
        Lifetime(Period(DAY * 30))
    }
}

impl TryFrom<Period> for Lifetime {
    type Error = InvalidSetting;
    fn try_from(period: Period) -> Result<Self, Self::Error> {
        (period.0 >= DAY * 7).then_some(Lifetime(period)).ok_or(InvalidSetting::ShortRetention)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_to_does_not_let_lookalikes_through() {
        let settings: Settings = toml::from_str(
            r#"only_to = ["@Example.com", "qa@other.org", "+1 555 000 1111", "https://a.example/hook"]"#,
        )
        .unwrap();
        let reaches = |address: Result<Address, tocsin_domain::address::InvalidAddress>| {
            settings.may_reach(&address.unwrap())
        };
        assert!(reaches(Address::email("x@EXAMPLE.com")));
        assert!(reaches(Address::email("QA@other.org")));
        assert!(reaches(Address::phone("+15550001111")));
        assert!(reaches(Address::url("https://a.example/hook/1")));
        assert!(!reaches(Address::email("x@notexample.com")));
        assert!(!reaches(Address::email("aqa@other.org")));
        assert!(!reaches(Address::phone("+155500011112")));
        assert!(!reaches(Address::url("https://a.example/hooks")));
    }
}
