//! Reads from the table itself. All are strongly consistent.

use std::{collections::HashMap, sync::Arc, time::Duration};

use aws_sdk_dynamodb::types::KeysAndAttributes;
use futures_util::{FutureExt, future::try_join_all};
use tocsin_domain::id::ItemKey;

use super::{Attributes, Entries, Item, Query, Row, Table, key_attributes};
use crate::{Result, StoreError, Stored, error::failed_to, layout::Partitions};

impl Table {
    pub(crate) async fn attributes(&self, key: &ItemKey) -> Result<Option<Attributes>> {
        let request = self.client.get_item().table_name(&self.name).consistent_read(true);
        let found = request.set_key(Some(key_attributes(key))).send().boxed().await;
        Ok(found.map_err(failed_to("read an item"))?.item)
    }

    pub async fn row(&self, key: &ItemKey) -> Result<Option<Row>> {
        Ok(self.attributes(key).await?.map(Row::from).filter(|row| row.is_live(self.now())))
    }

    pub async fn get<T: Item>(&self, key: &ItemKey) -> Result<Option<Stored<T>>> {
        self.row(key).await?.map(|row| row.decode()).transpose()
    }

    /// What is stored under `blank`'s key, or else `blank`, to be created.
    pub async fn get_or<T: Item>(&self, blank: T) -> Result<Stored<T>> {
        Ok(self.get(&blank.key()).await?.unwrap_or_else(|| Stored::new(blank)))
    }

    /// Reads an item that something else refers to.
    pub async fn require<T: Item>(&self, key: &ItemKey) -> Result<Stored<T>> {
        self.get(key).await?.ok_or_else(|| StoreError::Missing(key.clone()))
    }

    pub async fn rows(&self, mut keys: Vec<ItemKey>) -> Result<HashMap<ItemKey, Row>> {
        // DynamoDB refuses a batch that names a key twice.
        keys.sort();
        keys.dedup();
        let batches = try_join_all(keys.chunks(100).map(|keys| self.batch(keys)));
        let rows = batches.await?.into_iter().flatten().filter(|row| row.is_live(self.now()));
        Ok(rows.map(|row| (row.key.clone(), row)).collect())
    }

    pub async fn all(&self, partitions: Partitions) -> Result<Vec<Arc<Row>>> {
        let mut entries = Entries::read(self, &Query::internal(partitions), None, 500);
        Ok(entries.take(usize::MAX).await?.into_iter().filter_map(|entry| entry.row).collect())
    }

    async fn batch(&self, keys: &[ItemKey]) -> Result<Vec<Row>> {
        let mut wanted = KeysAndAttributes::builder()
            .set_keys(Some(keys.iter().map(key_attributes).collect()))
            .consistent_read(true)
            .build()
            .expect("it has keys");
        let mut rows = Vec::new();
        for round in 0..8 {
            let request = self.client.batch_get_item().request_items(&self.name, wanted);
            let reply = request.send().boxed().await.map_err(failed_to("read items"))?;
            rows.extend(
                reply.responses.into_iter().flat_map(HashMap::into_values).flatten().map(Row::from),
            );
            let left = reply.unprocessed_keys.and_then(|mut tables| tables.remove(&self.name));
            match left.filter(|left| !left.keys.is_empty()) {
                Some(left) => wanted = left,
                None => return Ok(rows),
            }
            tokio::time::sleep(Duration::from_millis(10 << round)).await;
        }
        Err(StoreError::Busy("read items"))
    }
}
