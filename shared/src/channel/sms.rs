//! SMS, by SNS.

use std::sync::OnceLock;

use async_trait::async_trait;
use aws_config::SdkConfig;
use aws_sdk_sns::{Client, config::retry::RetryConfig, types::MessageAttributeValue};

use super::{Delivery, Provider, Reply, aws::reply_to};

/// GSM 03.38. A character of the second set takes two places.
const GSM: &str = "@£$¥èéùìòÇ\nØø\rÅåΔ_ΦΓΛΩΠΨΣΘΞÆæßÉ !\"#¤%&'()*+,-./0123456789:;<=>?¡ABCDEFGHIJKLMNOPQRSTUVWXYZÄÖÑÜ§¿abcdefghijklmnopqrstuvwxyzäöñüà";
const GSM_EXTENDED: &str = "\x0c^{}\\[~]|€";

/// How long a text is, the most it may be, and in what. One character outside GSM switches it all.
pub fn length(text: &str) -> (usize, usize, &'static str) {
    let places = |c: char| {
        if c.is_ascii_alphanumeric() || GSM.contains(c) {
            Some(1)
        } else {
            GSM_EXTENDED.contains(c).then_some(2)
        }
    };
    match text.chars().map(places).sum() {
        Some(places) => (places, 1530, "GSM characters"),
        None => (text.encode_utf16().count(), 630, "Unicode characters"),
    }
}

pub struct Sns {
    config: SdkConfig,
    client: OnceLock<Client>,
}

impl Sns {
    pub fn new(config: &SdkConfig) -> Self {
        Sns { config: config.clone(), client: OnceLock::new() }
    }

    pub(super) fn client(&self) -> &Client {
        self.client.get_or_init(|| {
            let config = aws_sdk_sns::config::Builder::from(&self.config);
            // The SDK would repeat a send that may have been accepted, with nothing recorded.
            Client::from_conf(config.retry_config(RetryConfig::disabled()).build())
        })
    }
}

#[async_trait]
impl Provider for Sns {
    fn name(&self) -> &'static str {
        "sns"
    }

    fn prepare(&self) {
        self.client();
    }

    async fn send(&self, delivery: &Delivery) -> Reply {
        let transactional = MessageAttributeValue::builder()
            .data_type("String")
            .string_value("Transactional")
            .build()
            .expect("it has a data type");
        let request = (self.client().publish())
            .phone_number(delivery.to.expose())
            .set_message(delivery.content.body.clone())
            .message_attributes("AWS.SNS.SMS.SMSType", transactional);
        match request.send().await {
            Ok(accepted) => Reply::Accepted(accepted.message_id),
            Err(error) => reply_to(&error, |code, text| match code {
                "InvalidParameter" | "ParameterValueInvalid" | "ValidationException" => {
                    Reply::Rejected(text)
                }
                _ => Reply::failed(text),
            }),
        }
    }
}
