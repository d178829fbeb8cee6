//! What each source's bridge last reported.

use tocsin_domain::{
    bridge::Bridge,
    id::{Hash, ItemKey},
};

use crate::{
    Result, Stored,
    table::{Item, Table},
};

fn bridge_key(source: &str) -> ItemKey {
    ItemKey::new("bridge", Hash::of(&[source]).hex(16))
}

impl Item for Bridge {
    fn key(&self) -> ItemKey {
        bridge_key(&self.source)
    }
}

#[derive(Clone)]
pub struct BridgeStore(pub(crate) Table);

impl BridgeStore {
    /// Those that have ever reported, in no order.
    pub async fn of_sources(&self, sources: &[&str]) -> Result<Vec<Bridge>> {
        let rows = self.0.rows(sources.iter().copied().map(bridge_key).collect()).await?;
        rows.values().map(|row| row.decode().map(Stored::into_value)).collect()
    }

    pub async fn get(&self, source: &str) -> Result<Option<Bridge>> {
        Ok(self.0.get(&bridge_key(source)).await?.map(Stored::into_value))
    }

    pub async fn put(&self, bridge: &Bridge) -> Result<()> {
        self.0.put(bridge).await
    }
}
