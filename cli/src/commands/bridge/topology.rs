//! The bridge's queues, and their bindings to the catalog's exchanges.

use std::{collections::BTreeMap, sync::atomic::Ordering::Relaxed};

use anyhow::{Context, Result};
use lapin::{
    Channel, Connection,
    options::{QueueBindOptions, QueueDeclareOptions},
    types::{AMQPValue, FieldTable},
};
use reqwest::Method;
use serde_json::json;
use tocsin_api::views::BindingView;
use tocsin_catalog::Catalog;

use super::Session;

pub(super) struct Topology {
    pub sources: BTreeMap<String, Vec<BindingView>>,
    pub outcomes: Option<String>,
}

impl Topology {
    pub fn of(catalog: &Catalog) -> Self {
        let bindings = |name: &String, exchange: &String| {
            let types = catalog.event_types().filter(|event_type| event_type.source == *name);
            let keys = types
                .map(|kind| kind.routing_key.clone().unwrap_or_else(|| binding_key(&kind.name)));
            keys.map(|routing_key| BindingView { exchange: exchange.clone(), routing_key })
                .collect()
        };
        let sources = catalog.settings.sources.iter();
        let sources = sources.filter_map(|(name, source)| {
            Some((name.clone(), bindings(name, source.exchange.as_ref()?)))
        });
        Topology {
            sources: sources.collect(),
            outcomes: catalog.settings.outcomes.exchange.clone(),
        }
    }
}

/// AMQP's wildcards stand for whole words, so a pattern within a word binds more than it matches.
fn binding_key(kind: &str) -> String {
    kind.split('.')
        .map(|word| if word.contains('*') { "#" } else { word })
        .collect::<Vec<_>>()
        .join(".")
}

impl Session {
    pub(super) async fn declare(&self, channel: &Channel) -> Result<()> {
        let (queue, dead) = (self.options.queue.clone(), format!("{}.dead", self.options.queue));
        let text = |text: &str| AMQPValue::LongString(text.into());
        let mut arguments = FieldTable::default();
        if self.options.quorum {
            arguments.insert("x-queue-type".into(), text("quorum"));
        }
        let durable = QueueDeclareOptions { durable: true, ..QueueDeclareOptions::default() };
        channel.queue_declare(dead.as_str().into(), durable, arguments.clone()).await?;
        arguments.insert("x-dead-letter-exchange".into(), text(""));
        arguments.insert("x-dead-letter-routing-key".into(), text(&dead));
        channel.queue_declare(queue.into(), durable, arguments).await?;
        Ok(())
    }

    /// Binds every source and sends its heartbeat. One whose exchange is missing holds up no other.
    pub(super) async fn bind(&self, connection: &Connection) {
        let mut is_well = true;
        for (source, bindings) in &self.topology.sources {
            if let Err(error) = self.bind_source(connection, source, bindings).await {
                tracing::warn!("source `{source}` is not served: {error:#}");
                is_well = false;
            }
        }
        self.is_healthy.store(is_well, Relaxed);
    }

    async fn bind_source(
        &self,
        connection: &Connection,
        source: &str,
        bindings: &[BindingView],
    ) -> Result<()> {
        // An error closes its channel, so this is not the one that messages come on.
        let (channel, queue) = (connection.create_channel().await?, self.options.queue.as_str());
        for BindingView { exchange, routing_key } in bindings {
            let (to, key) = (exchange.as_str().into(), routing_key.as_str().into());
            let bound = channel.queue_bind(
                queue.into(),
                to,
                key,
                QueueBindOptions::default(),
                FieldTable::default(),
            );
            bound.await.with_context(|| format!("cannot bind to the exchange `{exchange}`"))?;
        }
        let beaten = self.unbind_stale_and_beat(&channel, source, bindings).await;
        let _ = channel.close(200, "done".into()).await;
        beaten
    }

    async fn unbind_stale_and_beat(
        &self,
        channel: &Channel,
        source: &str,
        bindings: &[BindingView],
    ) -> Result<()> {
        let beat = async |body| {
            self.tocsin
                .call::<Vec<BindingView>>(Method::POST, &["bridges", "heartbeat"], &body)
                .await
        };
        let before = beat(json!({"source": source})).await?;
        let is_wanted = |binding: &BindingView| {
            self.topology.sources.values().flatten().any(|wanted| wanted == binding)
        };
        for BindingView { exchange, routing_key } in
            before.into_iter().filter(|binding| !is_wanted(binding))
        {
            let queue = self.options.queue.as_str().into();
            channel
                .queue_unbind(queue, exchange.into(), routing_key.into(), FieldTable::default())
                .await?;
        }
        beat(json!({"source": source, "bindings": bindings})).await.map(drop)
    }
}
