//! Email, by SES.

use std::sync::OnceLock;

use async_trait::async_trait;
use aws_config::SdkConfig;
use aws_sdk_sesv2::{
    Client,
    config::retry::RetryConfig,
    types::{Body, Content, Destination, EmailContent, Message, MessageTag},
};

use super::{Delivery, Provider, Reply, aws::reply_to};
use crate::catalog::Sender;

pub struct Ses {
    config: SdkConfig,
    /// The sender as a header, and its bare address.
    from: Option<(String, String)>,
    client: OnceLock<Client>,
}

impl Ses {
    pub fn new(config: &SdkConfig, from: Option<&Sender>) -> Self {
        let from = from.map(|sender| (sender.header(), sender.address()));
        Ses { config: config.clone(), from, client: OnceLock::new() }
    }

    fn client(&self) -> &Client {
        self.client.get_or_init(|| {
            let config = aws_sdk_sesv2::config::Builder::from(&self.config);
            // The SDK would repeat a send that may have been accepted, with nothing recorded.
            Client::from_conf(config.retry_config(RetryConfig::disabled()).build())
        })
    }
}

#[async_trait]
impl Provider for Ses {
    fn name(&self) -> &'static str {
        "ses"
    }

    async fn send(&self, delivery: &Delivery) -> Reply {
        let Some((from, sender)) = &self.from else {
            return Reply::Unwilling("the catalog has no `[email] from`".to_owned());
        };
        let utf8 = |text: &Option<String>| {
            Content::builder().data(text.as_ref()?).charset("UTF-8").build().ok()
        };
        let content = &delivery.content;
        let body = Body::builder().set_text(utf8(&content.body)).set_html(utf8(&content.html));
        let message = Message::builder().set_subject(utf8(&content.subject)).body(body.build());
        // SES replaces Message-ID, so a tag is what ties its feedback to the message.
        let tag = MessageTag::builder().name("tocsin-message").value(delivery.id.to_string());
        let request = (self.client().send_email())
            .from_email_address(from)
            .destination(Destination::builder().to_addresses(delivery.to.expose()).build())
            .content(EmailContent::builder().simple(message.build()).build())
            .set_email_tags(tag.build().ok().map(|tag| vec![tag]));
        match request.send().await {
            Ok(accepted) => Reply::Accepted(accepted.message_id),
            Err(error) => reply_to(&error, |code, text| classify(code, text, sender)),
        }
    }
}

fn classify(code: &str, text: String, sender: &str) -> Reply {
    match code.trim_end_matches("Exception") {
        "LimitExceeded" => Reply::Throttled(text),
        "SendingPaused" | "AccountSuspended" | "MailFromDomainNotVerified" | "NotFound" => {
            Reply::Unwilling(text)
        }
        // In the sandbox an unverified recipient is refused in the same words as a sender.
        "MessageRejected" if text.contains("not verified") && names(&text, sender) => {
            Reply::Unwilling(text)
        }
        "MessageRejected" | "BadRequest" => Reply::Rejected(text),
        _ => Reply::failed(text),
    }
}

fn names(text: &str, address: &str) -> bool {
    text.split([' ', ',', '<', '>']).any(|word| word.eq_ignore_ascii_case(address))
}
