//! SMS, by SNS.

use async_trait::async_trait;
use aws_config::SdkConfig;
use aws_sdk_sns::types::MessageAttributeValue;
use tocsin_domain::provider::{Delivery, Provider, Reply};

use super::LazyClient;
use crate::aws::reply_to;

pub struct SnsSms(LazyClient);

impl SnsSms {
    pub fn new(config: &SdkConfig) -> Self {
        SnsSms(LazyClient::new(config))
    }
}

#[async_trait]
impl Provider for SnsSms {
    fn name(&self) -> &str {
        "sns"
    }

    fn prepare(&self) {
        self.0.get();
    }

    async fn send(&self, delivery: &Delivery) -> Reply {
        let transactional = MessageAttributeValue::builder()
            .data_type("String")
            .string_value("Transactional")
            .build()
            .expect("it has a data type");
        let request = (self.0.get().publish())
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
