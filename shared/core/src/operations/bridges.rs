//! Takes the reports of bridges.

use std::sync::Arc;

use tocsin_domain::{
    bridge::{Binding, Bridge},
    time::Clock,
};
use tocsin_store::{BridgeStore, Result};

use crate::Resources;

pub struct Bridges {
    store: BridgeStore,
    clock: Arc<dyn Clock>,
}

impl Bridges {
    pub fn new(resources: &Resources) -> Self {
        Bridges { store: resources.store.bridges.clone(), clock: resources.clock.clone() }
    }

    /// Answers what was bound before. Without `bindings` the bridge is not consuming, and nothing is
    /// noted.
    pub async fn report(
        &self,
        source: String,
        bindings: Option<Vec<Binding>>,
    ) -> Result<Vec<Binding>> {
        let before = self.store.get(&source).await?;
        if let Some(bindings) = bindings {
            self.store.put(&Bridge { source, connected: Some(self.clock.now()), bindings }).await?;
        }
        Ok(before.map(|bridge| bridge.bindings).unwrap_or_default())
    }
}
