//! From Tocsin's outcomes queue to the broker. An outcome leaves the queue only once the broker has
//! confirmed it and routed it somewhere.

use std::time::Duration;

use anyhow::Result;
use lapin::{
    BasicProperties, Channel, Confirmation, Connection,
    options::{BasicPublishOptions, ConfirmSelectOptions},
};
use serde_json::Value;
use tocsin_domain::text::with_causes;
use tocsin_lambda::aws;

use super::Session;

impl Session {
    /// Ends only if the broker fails.
    pub(super) async fn publish_outcomes(&self, connection: &Connection) -> Result<()> {
        let (Some(queue), Some(exchange)) = (&self.options.outcomes_queue, &self.topology.outcomes)
        else {
            return std::future::pending().await;
        };
        let sqs = aws_sdk_sqs::Client::new(&aws::loader()?.load().await);
        let channel = connection.create_channel().await?;
        channel.confirm_select(ConfirmSelectOptions::default()).await?;
        loop {
            let receive = sqs
                .receive_message()
                .queue_url(queue)
                .max_number_of_messages(10)
                .wait_time_seconds(20);
            let messages = match receive.send().await {
                Ok(received) => received.messages.unwrap_or_default(),
                Err(error) => {
                    tracing::warn!("cannot read outcomes: {}", with_causes(&error));
                    tokio::time::sleep(Duration::from_secs(5)).await;
                    continue;
                }
            };
            let pass_on = async |message: aws_sdk_sqs::types::Message| {
                if publish(&channel, exchange, message.body().unwrap_or_default()).await? {
                    // If this fails the outcome is published again, with the same id.
                    let _ = sqs
                        .delete_message()
                        .queue_url(queue)
                        .set_receipt_handle(message.receipt_handle)
                        .send()
                        .await;
                }
                anyhow::Ok(())
            };
            futures_util::future::try_join_all(messages.into_iter().map(pass_on)).await?;
        }
    }
}

async fn publish(channel: &Channel, exchange: &str, body: &str) -> Result<bool> {
    let outcome: Value = serde_json::from_str(body).unwrap_or_default();
    let [id, kind] = ["id", "type"].map(|name| outcome[name].as_str().unwrap_or_default());
    let properties = (BasicProperties::default().with_delivery_mode(2))
        .with_content_type("application/cloudevents+json".into())
        .with_message_id(id.into())
        .with_type(kind.into());
    let mandatory = BasicPublishOptions { mandatory: true, ..BasicPublishOptions::default() };
    let confirmation = channel
        .basic_publish(exchange.into(), kind.into(), mandatory, body.as_bytes(), properties)
        .await?
        .await?;
    let is_routed = matches!(confirmation, Confirmation::Ack(None));
    if !is_routed {
        tracing::warn!("nothing on `{exchange}` took a `{kind}` outcome; it will be tried again");
    }
    Ok(is_routed)
}
