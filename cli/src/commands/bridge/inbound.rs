//! From the broker to Tocsin.

use std::{sync::atomic::Ordering::Relaxed, time::Duration};

use anyhow::{Result, ensure};
use futures_util::{StreamExt, TryStreamExt};
use lapin::{
    Channel, Consumer,
    message::Delivery,
    options::{BasicAckOptions, BasicConsumeOptions, BasicQosOptions, BasicRejectOptions},
    types::{AMQPValue, FieldTable, ShortString},
};
use reqwest::{Method, StatusCode, header};
use tocsin_catalog::intake::{MAX_BODY, amqp::Properties};

use super::{LONGEST_PAUSE, Session};

impl Session {
    pub(super) async fn subscribe(&self, channel: &Channel) -> Result<Consumer> {
        channel.basic_qos(self.options.prefetch, BasicQosOptions::default()).await?;
        let (queue, options) = (self.options.queue.as_str().into(), BasicConsumeOptions::default());
        Ok(channel.basic_consume(queue, "".into(), options, FieldTable::default()).await?)
    }

    /// Ends without an error only after it has been told to stop, and what it had taken is done.
    pub(super) async fn consume(&self, consumer: Consumer) -> Result<()> {
        let deliveries = consumer.take_until(self.stopped()).err_into();
        deliveries.try_for_each_concurrent(None, |delivery| self.pass_on(delivery)).await?;
        ensure!(*self.stopping.borrow(), "the broker cancelled the consumer");
        Ok(())
    }

    /// Holds the message for as long as Tocsin cannot be reached. Prefetch bounds how many are held.
    async fn pass_on(&self, delivery: Delivery) -> Result<()> {
        let envelope = properties_of(&delivery).wrap(&delivery.data);
        let mut pause = Duration::from_millis(250);
        while envelope.len() <= MAX_BODY {
            let request = self.tocsin.request(Method::POST, &["events", "forward"], &[]);
            let request =
                request.header(header::CONTENT_TYPE, "application/json").body(envelope.clone());
            let error = match self.tocsin.send(request).await {
                Ok(answer) if answer.status == StatusCode::ACCEPTED => {
                    delivery.ack(BasicAckOptions::default()).await?;
                    return Ok(());
                }
                Ok(answer) => anyhow::anyhow!("it answers {}", answer.status),
                Err(error) => error,
            };
            self.is_healthy.store(false, Relaxed);
            tracing::warn!("Tocsin did not take a message: {error:#}");
            if tokio::time::timeout(pause, self.stopped()).await.is_ok() {
                return Ok(());
            }
            ensure!(delivery.acker.usable(), "the channel was closed");
            pause = LONGEST_PAUSE.min(pause * 2);
        }
        tracing::warn!(
            "a message is too large for Tocsin, and goes to {}.dead",
            self.options.queue
        );
        delivery.reject(BasicRejectOptions { requeue: false }).await?;
        Ok(())
    }
}

fn properties_of(delivery: &Delivery) -> Properties {
    let text = |value: &Option<ShortString>| value.as_ref().map(ShortString::to_string);
    let properties = &delivery.properties;
    let headers = properties.headers().iter().flat_map(|headers| headers.inner());
    Properties {
        exchange: delivery.exchange.to_string(),
        routing_key: delivery.routing_key.to_string(),
        message_id: text(properties.message_id()),
        r#type: text(properties.kind()),
        correlation_id: text(properties.correlation_id()),
        content_type: text(properties.content_type()),
        timestamp: *properties.timestamp(),
        headers: headers
            .filter_map(|(name, value)| Some((name.to_string(), header_text(value)?)))
            .collect(),
    }
}

fn header_text(value: &AMQPValue) -> Option<String> {
    Some(match value {
        AMQPValue::LongString(text) => String::from_utf8_lossy(text.as_bytes()).into_owned(),
        AMQPValue::ByteArray(bytes) => String::from_utf8_lossy(bytes.as_slice()).into_owned(),
        // Numbers, booleans and short strings are one-field enums when serialised.
        other => match serde_json::json!(other).as_object()?.values().next()? {
            serde_json::Value::String(text) => text.clone(),
            scalar if scalar.is_number() || scalar.is_boolean() => scalar.to_string(),
            _ => return None,
        },
    })
}
