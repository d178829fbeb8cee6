//! The providers, the work queue and the outcomes topic, as a host reaches them.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use tocsin_core::relay::{Hint, OutcomeTopic, WorkQueue};
use tocsin_domain::{
    address::Address,
    id::MessageId,
    outcome::Outcome,
    provider::{Delivery, Provider, Reply},
    secrets::{SecretError, SecretName, Secrets},
    time::{SECOND, Time},
};

use super::{Call, Fault::*, host::Link, triggers::Queued};

const LATENCY: Duration = Duration::from_millis(25);

/// A call that really reached a provider.
#[derive(Debug, Clone, PartialEq)]
pub struct Received {
    pub message: MessageId,
    pub tenant: String,
    pub to: String,
    pub body: String,
    pub accepted: bool,
    pub at: Time,
    /// It was held up in the network long after its sender had given up on it.
    pub late: bool,
}

/// Describes itself as the real provider does, and sends into the world.
pub(super) struct FakeProvider {
    pub real: Arc<dyn Provider>,
    pub link: Link,
}

#[async_trait]
impl Provider for FakeProvider {
    fn name(&self) -> &str {
        self.real.name()
    }

    fn secret(&self) -> Option<&SecretName> {
        self.real.secret()
    }

    fn is_endpoint(&self, to: &Address) -> bool {
        self.real.is_endpoint(to)
    }

    async fn send(&self, delivery: &Delivery) -> Reply {
        let world = self.link.world();
        let (fault, reply) = {
            let mut state = world.state();
            let credential = delivery.credential.as_deref().cloned();
            state.credentials.extend(credential.map(|it| (self.name().to_owned(), it)));
            let call = Call {
                operation: if self.name() == "smtp" { "smtp" } else { "send" },
                text: delivery.to.expose(),
            };
            match state.fault_for(
                &call,
                3.0,
                &[CrashBefore, CrashAfter, LostReply, Throttled, Stall],
            ) {
                Some(Throttled) => (None, Reply::Throttled("slow down".to_owned())),
                Some(Denied) => (None, Reply::failed("down")),
                fault => (fault, (state.behaviour)(delivery)),
            }
        };
        let received = Received {
            message: delivery.id,
            tenant: delivery.tenant.clone(),
            to: delivery.to.expose().to_owned(),
            body: delivery.content.body.clone().unwrap_or_default(),
            accepted: matches!(reply, Reply::Accepted(_)),
            at: Time::default(),
            late: false,
        };
        let receive = move |late| {
            let at = world.now();
            world.state().received.push(Received { at, late, ..received });
            reply
        };
        let reply = self.link.call(LATENCY, fault, receive).await;
        reply.unwrap_or_else(|| Reply::Unknown("connection reset".to_owned()))
    }
}

#[async_trait]
impl WorkQueue for Link {
    async fn send(&self, hints: &[Hint]) -> usize {
        assert!(hints.len() <= 10);
        let (world, mut hints) = (self.world(), hints.to_vec());
        let possible = [CrashBefore, CrashAfter, Partial, Duplicated, Reordered, Lost, Lost];
        let fault = world.state().fault_for(&Call { operation: "hint", text: "" }, 6.0, &possible);
        let enqueue = move |_| {
            let mut state = world.state();
            match fault {
                _ if state.queue_down => hints.clear(),
                Some(Partial) => hints.truncate(hints.len() / 2),
                Some(Lost) => return hints.len(),
                _ => {}
            }
            for hint in &hints {
                for _ in 0..if fault == Some(Duplicated) { 3 } else { 1 } {
                    let delay = if fault == Some(Reordered) { state.dice.u32(..90) } else { 0 };
                    let queued = Queued::new(&mut state, hint.body(), hint.due + SECOND * delay);
                    state.work.push(queued);
                }
            }
            hints.len()
        };
        self.call(LATENCY, fault, enqueue).await.unwrap_or(0)
    }
}

#[async_trait]
impl OutcomeTopic for Link {
    async fn publish(&self, outcomes: &[Outcome]) -> Vec<bool> {
        assert!(outcomes.len() <= 10);
        let (world, batch) = (self.world(), outcomes.to_vec());
        let call = Call { operation: "publish", text: &outcomes[0].body };
        let fault =
            world.state().fault_for(&call, 4.0, &[CrashBefore, CrashAfter, LostReply, Partial]);
        let publish = move |_| {
            let mut state = world.state();
            let accept = |(index, outcome)| {
                let is_refused = state.topic_down || (fault == Some(Partial) && index % 2 == 0);
                state.outcomes.extend((!is_refused).then_some(outcome));
                !is_refused
            };
            batch.into_iter().enumerate().map(accept).collect()
        };
        self.call(LATENCY, fault, publish).await.unwrap_or_else(|| vec![false; outcomes.len()])
    }
}

#[async_trait]
impl Secrets for Link {
    async fn get(&self, name: &SecretName) -> Result<String, SecretError> {
        Ok(format!("https://example.com/{}", name.as_str()))
    }
}
