//! SMS, by SNS.

use std::sync::OnceLock;

use async_trait::async_trait;
use aws_config::SdkConfig;
use aws_sdk_sns::{Client, config::retry::RetryConfig, types::MessageAttributeValue};

use super::{Delivery, Provider, Reply, aws::reply_to};

pub struct Sns {
    config: SdkConfig,
    client: OnceLock<Client>,
}

impl Sns {
    pub fn new(config: &SdkConfig) -> Self {
        Sns { config: config.clone(), client: OnceLock::new() }
    }

    fn client(&self) -> &Client {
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
