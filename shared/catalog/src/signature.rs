//! Webhooks that a source's owner signs, in place of holding an API key.

use hmac::{Hmac, KeyInit, Mac};
use serde::{Deserialize, Serialize};
use sha2::Sha256;
use tocsin_domain::{
    arrival::Arrival, json::Json, secrets::is_same_secret, signing::SigningSecret, time::Time,
};

/// How far a Standard Webhooks timestamp may be from now, in seconds.
const TOLERANCE: u64 = 300;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scheme {
    Github,
    Standard,
}

impl Scheme {
    /// Whether `secret` signed `body`. The headers are the arrival's attributes.
    pub fn verify(self, secret: &str, arrival: &Arrival, body: &str, now: Time) -> bool {
        let header = |name| arrival.attributes.get(name).map_or("", String::as_str);
        match self {
            Scheme::Github => {
                let mac =
                    Hmac::<Sha256>::new_from_slice(secret.as_bytes()).expect("HMAC takes any key");
                let expected = format!(
                    "sha256={}",
                    hex::encode(mac.chain_update(body).finalize().into_bytes())
                );
                is_same_secret(&header("x-hub-signature-256").to_lowercase(), &expected)
            }
            Scheme::Standard => {
                let timestamp = header("webhook-timestamp").parse::<i64>().ok();
                let timestamp = timestamp.filter(|sent| sent.abs_diff(now.seconds()) <= TOLERANCE);
                let secret = SigningSecret::try_from(secret.to_owned()).ok();
                secret.zip(timestamp).is_some_and(|(secret, timestamp)| {
                    let expected = secret.sign(header("webhook-id"), timestamp, body);
                    header("webhook-signature")
                        .split(' ')
                        .any(|given| is_same_secret(given, &expected))
                })
            }
        }
    }

    /// Takes the event's id and type from where the scheme has them. Returns the JSON to read.
    pub fn describe(self, arrival: &mut Arrival, body: String) -> String {
        let is_form = self == Scheme::Github && body.starts_with("payload=");
        let body = match is_form {
            true => {
                url::form_urlencoded::parse(body.as_bytes()).take(1).map(|(_, json)| json).collect()
            }
            false => body,
        };
        let json = Json::parse(&body).unwrap_or(Json::Null);
        let header = |name| arrival.attributes.get(name).cloned();
        let (id, kind) = match self {
            Scheme::Github => {
                let action =
                    json.get("action").and_then(Json::as_text).map(|action| format!(".{action}"));
                (
                    header("x-github-delivery"),
                    header("x-github-event").map(|kind| kind + &action.unwrap_or_default()),
                )
            }
            Scheme::Standard => {
                (header("webhook-id"), json.get("type").and_then(Json::as_text).map(str::to_owned))
            }
        };
        arrival.enter(id.as_deref(), None);
        arrival.supply("type", kind.as_deref());
        body
    }
}
