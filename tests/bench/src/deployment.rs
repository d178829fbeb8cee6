//! One program with its own table, queues and topic. Plays the part of Lambda's triggers, one
//! invocation at a time, and checks that every event became its SMS.

use std::{
    collections::{BTreeMap, btree_map::Entry},
    mem,
};

use anyhow::{Result, ensure};
use serde_json::json;

use crate::{
    aws::{Aws, Table},
    catalog,
    lambda::{Instance, Usage, payload},
    programs::{Program, Setup},
    seed,
    workload::{Event, Person, Sms, Workload},
};

pub struct Deployment<'a, T> {
    pub aws: Aws<T>,
    setup: &'a Setup,
    program: Program,
    workload: Workload,
    instances: BTreeMap<&'static str, Instance>,
    published: usize,
    expected: Vec<Sms>,
}

/// What it took to deliver some events.
pub struct Round {
    pub events: usize,
    pub functions: Vec<Usage>,
    pub table_calls: usize,
    pub topic_requests: usize,
    /// Those that the functions made themselves.
    pub queue_requests: usize,
}

impl<'a, T: Table> Deployment<'a, T> {
    pub fn new(
        setup: &'a Setup,
        aws: Aws<T>,
        program: Program,
        workload: Workload,
    ) -> Result<Self> {
        for item in seed::items(&workload) {
            aws.services().table.seed(item)?;
        }
        let (instances, expected) = (BTreeMap::new(), Vec::new());
        Ok(Deployment { aws, setup, program, workload, instances, published: 0, expected })
    }

    /// Started on first use.
    pub async fn function(&mut self, name: &'static str) -> Result<&mut Instance> {
        Ok(match self.instances.entry(name) {
            Entry::Occupied(running) => running.into_mut(),
            Entry::Vacant(slot) => {
                let command = self.setup.command(self.program, name, &self.aws.url);
                slot.insert(Instance::start(name, command).await?)
            }
        })
    }

    /// Takes `events` new events all the way, to their outcomes.
    pub async fn deliver(&mut self, events: usize) -> Result<Round> {
        let batches = events.div_ceil(self.workload.batch);
        for _ in 0..batches {
            self.publish_batch().await?;
            self.follow_up(self.workload.quiet_stream).await?;
        }
        self.follow_up(true).await?;

        let events = batches * self.workload.batch;
        let outcomes = mem::take(&mut self.aws.services().messaging.sent_outcomes);
        ensure!(self.program.is_peer() || outcomes == events, "{outcomes} outcomes of {events}");
        self.finish_round()
    }

    pub async fn publish_batch(&mut self) -> Result<()> {
        let mut bodies = Vec::new();
        for _ in 0..self.workload.batch {
            let event = self.next_event();
            bodies.push(event.cloud_event.to_string());
            self.expected.push(event.sms);
        }
        if !self.workload.over_http {
            return self.consume(bodies).await;
        }
        for body in bodies {
            let reply = self.function("ingest").await?.invoke(&payload::post_event(body)).await?;
            ensure!(reply["statusCode"] == 202, "ingest answered {reply}");
        }
        Ok(())
    }

    pub async fn consume(&mut self, bodies: Vec<String>) -> Result<()> {
        self.function("consumer").await?.process(&payload::sqs("intake", bodies)).await
    }

    /// Stores a group. Answers an event for it, which each member is then expected to hear of.
    pub fn make_group(&mut self, members: usize) -> Result<String> {
        let mut event = self.next_event().cloud_event;
        event["type"] = json!(catalog::ANNOUNCEMENT);
        for number in 0..members {
            self.expected.push(Person::number(number).sms(&event["data"]));
            for item in seed::member(number) {
                self.aws.services().table.seed(item)?;
            }
        }
        Ok(event.to_string())
    }

    /// Proves that the program validates and deduplicates: of a repeat, an event that breaks the
    /// schema and a new event, only the last may be sent.
    pub async fn check_guards(&mut self) -> Result<()> {
        let [first, mut broken, second] = [(); 3].map(|()| self.next_event());
        broken.cloud_event["data"]["items"] = json!(0);
        for batch in [vec![&first], vec![&first, &broken, &second]] {
            let bodies = batch.iter().map(|event| event.cloud_event.to_string());
            self.function("consumer").await?.invoke(&payload::sqs("intake", bodies)).await?;
        }
        self.expected.extend([first.sms, second.sms]);
        self.finish_round().map(drop)
    }

    /// Runs the relay and the retrier on what is waiting for them: on full batches, or on all of it.
    pub async fn follow_up(&mut self, all: bool) -> Result<()> {
        while !self.program.is_peer() {
            let relay_batch = self.setup.template.relay_batch;
            let hints =
                take_batch(&mut self.aws.services().messaging.work, self.workload.batch, all);
            if let Some(hints) = hints {
                self.function("retrier").await?.process(&payload::sqs("work", hints)).await?;
                continue;
            }
            let records = take_batch(self.aws.services().stream.records(), relay_batch, all);
            let Some(records) = records else { break };
            self.function("relay").await?.process(&json!({"Records": records})).await?;
        }
        Ok(())
    }

    /// Fails unless exactly the expected texts went to the expected numbers.
    pub fn finish_round(&mut self) -> Result<Round> {
        let services = &mut *self.aws.services();
        let messaging = mem::take(&mut services.messaging);
        let (mut sent, mut expected) = (messaging.sms, mem::take(&mut self.expected));
        sent.sort();
        expected.sort();
        ensure!(
            sent == expected,
            "{} sent {} messages for {} events; first difference: {:?}",
            self.program.name(),
            sent.len(),
            expected.len(),
            sent.iter().zip(&expected).find(|(sent, expected)| sent != expected),
        );
        Ok(Round {
            events: sent.len(),
            functions: self.instances.values_mut().map(Instance::usage).collect::<Result<_>>()?,
            table_calls: mem::take(&mut services.table_calls),
            topic_requests: messaging.topic_requests,
            queue_requests: messaging.queue_requests,
        })
    }

    fn next_event(&mut self) -> Event {
        self.published += 1;
        self.workload.event(self.published)
    }
}

fn take_batch<T>(waiting: &mut Vec<T>, size: usize, even_if_short: bool) -> Option<Vec<T>> {
    let least = if even_if_short { 1 } else { size };
    (waiting.len() >= least).then(|| waiting.drain(..size.min(waiting.len())).collect())
}
