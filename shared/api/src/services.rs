//! The services of the core that routes call.

use std::sync::Arc;

use axum::extract::State;
use tocsin_catalog::Catalog;
use tocsin_core::{
    Resources,
    accept::{Acceptor, Parser},
    dead_letters::DeadLetters,
    operations::{
        Activity, ApiKeys, AuditTrail, Bridges, DryRuns, Erasure, FailureCauses, Groups,
        HealthMonitor, Inboxes, Investigator, Jobs, Messages, Pauses, Recipients, Replays,
        Statistics, Suppressions,
    },
    resources::{Payloads, SecretCache, Signing, Tenants},
    rosters::Cancellations,
    send::Dispatcher,
};
use tocsin_domain::time::{Clock, Time};

pub(crate) type App = State<Arc<Services>>;

pub struct Services {
    pub(crate) catalog: Arc<Catalog>,
    pub(crate) url: String,
    pub(crate) payloads: Arc<Payloads>,
    pub(crate) secrets: Arc<SecretCache>,
    pub(crate) signing: Arc<Signing>,
    pub(crate) tenants: Arc<Tenants>,
    pub(crate) acceptor: Acceptor,
    pub(crate) activity: Activity,
    pub(crate) audit: AuditTrail,
    pub(crate) bridges: Bridges,
    pub(crate) cancellations: Cancellations,
    pub(crate) dead_letters: DeadLetters,
    pub(crate) erasure: Erasure,
    pub(crate) failure_causes: FailureCauses,
    pub(crate) groups: Groups,
    pub(crate) health: HealthMonitor,
    pub(crate) inboxes: Inboxes,
    pub(crate) investigator: Investigator,
    pub(crate) jobs: Jobs,
    pub(crate) keys: ApiKeys,
    pub(crate) messages: Messages,
    pub(crate) parser: Parser,
    pub(crate) pauses: Pauses,
    pub(crate) recipients: Recipients,
    pub(crate) replays: Replays,
    pub(crate) statistics: Statistics,
    pub(crate) suppressions: Suppressions,
    clock: Arc<dyn Clock>,
}

impl Services {
    pub(crate) fn new(resources: &Resources) -> Arc<Self> {
        Arc::new(Services {
            catalog: resources.catalog.clone(),
            url: resources.url.clone(),
            payloads: resources.payloads.clone(),
            secrets: resources.secrets.clone(),
            signing: resources.signing.clone(),
            tenants: resources.tenants.clone(),
            acceptor: Acceptor::new(resources),
            activity: Activity::new(resources),
            audit: AuditTrail::new(resources),
            bridges: Bridges::new(resources),
            cancellations: Cancellations::new(resources),
            dead_letters: DeadLetters::new(resources),
            erasure: Erasure::new(resources),
            failure_causes: FailureCauses::new(resources),
            groups: Groups::new(resources),
            health: HealthMonitor::new(resources),
            inboxes: Inboxes::new(resources),
            investigator: Investigator::new(resources),
            jobs: Jobs::new(resources),
            keys: ApiKeys::new(resources),
            messages: Messages::new(resources),
            parser: Parser::new(resources),
            pauses: Pauses::new(resources),
            recipients: Recipients::new(resources),
            replays: Replays::new(resources),
            statistics: Statistics::new(resources),
            suppressions: Suppressions::new(resources),
            clock: resources.clock.clone(),
        })
    }

    pub(crate) fn now(&self) -> Time {
        self.clock.now()
    }
}

/// The services that need providers, which the `ingest` function does not have.
pub(crate) struct Sending {
    pub dispatcher: Arc<Dispatcher>,
    pub dry_runs: DryRuns,
}

impl Sending {
    pub fn new(resources: &Resources, dispatcher: Arc<Dispatcher>) -> Arc<Self> {
        Arc::new(Sending { dry_runs: DryRuns::new(resources, dispatcher.clone()), dispatcher })
    }
}
