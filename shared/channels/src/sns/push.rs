//! Mobile push, by SNS, to an endpoint that the user's own app has registered.

use async_trait::async_trait;
use aws_config::SdkConfig;
use serde_json::json;
use tocsin_domain::provider::{Delivery, Provider, Reply};

use super::LazyClient;
use crate::aws::reply_to;

pub struct SnsPush(LazyClient);

impl SnsPush {
    pub fn new(config: &SdkConfig) -> Self {
        SnsPush(LazyClient::new(config))
    }
}

#[async_trait]
impl Provider for SnsPush {
    fn name(&self) -> &str {
        "sns-push"
    }

    async fn send(&self, delivery: &Delivery) -> Reply {
        let (content, id) = (&delivery.content, delivery.id);
        let alert =
            json!({"title": content.subject.as_deref().unwrap_or_default(), "body": content.body});
        // SNS wants each platform's JSON as a string.
        let apple = json!({"aps": {"alert": alert}, "messageId": id}).to_string();
        let google = json!({"fcmV1Message": {"message": {"notification": alert, "data": {"messageId": id}}}}).to_string();
        let message =
            json!({"default": content.body, "APNS": apple, "APNS_SANDBOX": apple, "GCM": google});
        let request =
            self.0.get().publish().target_arn(delivery.to.expose()).message_structure("json");
        match request.message(message.to_string()).send().await {
            Ok(accepted) => Reply::Accepted(accepted.message_id),
            Err(error) => reply_to(&error, |code, text| match code {
                "EndpointDisabled" | "NotFound" => Reply::Gone(text),
                "InvalidParameter" if text.contains("No endpoint found") => Reply::Gone(text),
                "InvalidParameter" | "ParameterValueInvalid" => Reply::Rejected(text),
                _ => Reply::failed(text),
            }),
        }
    }
}
