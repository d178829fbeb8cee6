//! Email, by SES.

use std::sync::OnceLock;

use async_trait::async_trait;
use aws_config::SdkConfig;
use aws_sdk_sesv2::{
    Client,
    config::retry::RetryConfig,
    types::{Body, Content, Destination, EmailContent, Message, MessageHeader, MessageTag},
};
use tocsin_domain::provider::{Delivery, Provider, Reply};

use crate::{aws::reply_to, mail::unsubscribe_headers};

pub struct Ses {
    config: SdkConfig,
    /// Through which bounces and complaints come back.
    configuration_set: Option<String>,
    client: OnceLock<Client>,
}

impl Ses {
    pub fn new(config: &SdkConfig, configuration_set: Option<String>) -> Self {
        Ses { config: config.clone(), configuration_set, client: OnceLock::new() }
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
    fn name(&self) -> &str {
        "ses"
    }

    fn prepare(&self) {
        self.client();
    }

    async fn send(&self, delivery: &Delivery) -> Reply {
        let Some(from) = &delivery.from else {
            return Reply::AccountBlocked("the catalog has no `[email] from`".to_owned());
        };
        let utf8 = |text: &Option<String>| {
            Content::builder().data(text.as_ref()?).charset("UTF-8").build().ok()
        };
        let content = &delivery.content;
        let body = Body::builder().set_text(utf8(&content.body)).set_html(utf8(&content.html));
        let message = Message::builder().set_subject(utf8(&content.subject)).body(body.build());
        let header = |(name, value)| MessageHeader::builder().name(name).value(value).build().ok();
        let headers: Vec<_> =
            unsubscribe_headers(delivery).into_iter().filter_map(header).collect();
        let message = message.set_headers((!headers.is_empty()).then_some(headers));
        // SES replaces Message-ID, so a tag is what ties its feedback to the message.
        let tag = MessageTag::builder().name("tocsin-message").value(delivery.id.to_string());
        let request = (self.client().send_email())
            .from_email_address(from.header())
            .set_configuration_set_name(self.configuration_set.clone())
            .destination(Destination::builder().to_addresses(delivery.to.expose()).build())
            .content(EmailContent::builder().simple(message.build()).build())
            .set_email_tags(tag.build().ok().map(|tag| vec![tag]));
        match request.send().await {
            Ok(accepted) => Reply::Accepted(accepted.message_id),
            Err(error) => reply_to(&error, |code, text| classify(code, text, &from.address())),
        }
    }
}

fn classify(code: &str, text: String, sender: &str) -> Reply {
    match code.trim_end_matches("Exception") {
        "LimitExceeded" => Reply::Throttled(text),
        "SendingPaused" | "AccountSuspended" | "MailFromDomainNotVerified" | "NotFound" => {
            Reply::AccountBlocked(text)
        }
        // In the sandbox an unverified recipient is refused in the same words as a sender.
        "MessageRejected" if text.contains("not verified") && names(&text, sender) => {
            Reply::AccountBlocked(text)
        }
        "MessageRejected" | "BadRequest" => Reply::Rejected(text),
        _ => Reply::failed(text),
    }
}

fn names(text: &str, address: &str) -> bool {
    text.split([' ', ',', '<', '>']).any(|word| word.eq_ignore_ascii_case(address))
}
