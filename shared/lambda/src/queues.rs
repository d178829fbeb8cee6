//! The work queue on SQS, and the outcomes topic on SNS.
//!
//! Both services can answer 200 and still refuse some entries of a batch.

use async_trait::async_trait;
use aws_config::SdkConfig;
use aws_sdk_sns::types::{MessageAttributeValue, PublishBatchRequestEntry};
use aws_sdk_sqs::types::SendMessageBatchRequestEntry;
use tocsin_core::relay::{Hint, MAX_DELAY, OutcomeTopic, WorkQueue};
use tocsin_domain::{outcome::Outcome, text::with_causes, time::Clock};

use crate::{SystemClock, aws::timeouts};

pub struct SqsQueue {
    client: aws_sdk_sqs::Client,
    url: String,
}

impl SqsQueue {
    pub fn new(config: &SdkConfig, url: String) -> Self {
        let config = aws_sdk_sqs::config::Builder::from(config).timeout_config(timeouts());
        SqsQueue { client: aws_sdk_sqs::Client::from_conf(config.build()), url }
    }
}

#[async_trait]
impl WorkQueue for SqsQueue {
    async fn send(&self, hints: &[Hint]) -> usize {
        let entry = |(index, hint): (usize, &Hint)| {
            (SendMessageBatchRequestEntry::builder().id(index.to_string()))
                .message_body(hint.body())
                .message_group_id(&hint.group)
                .delay_seconds(
                    hint.due.since(SystemClock.now()).min(MAX_DELAY).as_secs_f64().ceil() as i32,
                )
                .build()
                .expect("it has an id and a body")
        };
        let entries = hints.iter().enumerate().map(entry).collect();
        let request =
            self.client.send_message_batch().queue_url(&self.url).set_entries(Some(entries));
        let (accepted, error) = match request.send().await {
            Ok(reply) => (reply.successful().len(), reply.failed().first().map(|f| f.code.clone())),
            Err(error) => (0, Some(with_causes(&error))),
        };
        if let Some(error) = error {
            tracing::warn!(error, count = hints.len() - accepted, "hints left to the sweep");
        }
        accepted
    }
}

pub struct SnsTopic {
    client: aws_sdk_sns::Client,
    arn: String,
}

impl SnsTopic {
    pub fn new(config: &SdkConfig, arn: String) -> Self {
        let config = aws_sdk_sns::config::Builder::from(config).timeout_config(timeouts());
        SnsTopic { client: aws_sdk_sns::Client::from_conf(config.build()), arn }
    }
}

#[async_trait]
impl OutcomeTopic for SnsTopic {
    async fn publish(&self, outcomes: &[Outcome]) -> Vec<bool> {
        let entry = |(index, outcome): (usize, &Outcome)| {
            let attributes = [("type", Some(&outcome.kind)), ("tenant", outcome.tenant.as_ref())];
            let attributes = attributes.into_iter().filter_map(|(name, value)| {
                let value =
                    MessageAttributeValue::builder().data_type("String").string_value(value?);
                Some((name.to_owned(), value.build().ok()?))
            });
            (PublishBatchRequestEntry::builder().id(index.to_string()))
                .message(&outcome.body)
                .set_message_attributes(Some(attributes.collect()))
                .build()
                .expect("it has an id and a body")
        };
        let entries = outcomes.iter().enumerate().map(entry).collect();
        let request = self.client.publish_batch().topic_arn(&self.arn);
        let (accepted, error) = match request
            .set_publish_batch_request_entries(Some(entries))
            .send()
            .await
        {
            Ok(reply) => {
                let error = reply.failed().first().map(|failed| failed.code.clone());
                (
                    reply.successful.into_iter().flatten().filter_map(|entry| entry.id).collect(),
                    error,
                )
            }
            Err(error) => (Vec::new(), Some(with_causes(&error))),
        };
        if let Some(error) = error {
            tracing::warn!(
                error,
                count = outcomes.len() - accepted.len(),
                "outcomes not published"
            );
        }
        (0..outcomes.len()).map(|index| accepted.contains(&index.to_string())).collect()
    }
}
