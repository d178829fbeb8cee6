//! Writes. Anything that two workers could fight over is conditional on its token.

use std::{collections::HashMap, time::Duration};

use aws_sdk_dynamodb::{
    operation::{put_item::PutItemError, transact_write_items::TransactWriteItemsError},
    types::{
        AttributeValue::S, Delete, Put, ReturnValuesOnConditionCheckFailure::AllOld,
        TransactWriteItem,
    },
};
use futures_util::FutureExt;

use super::{
    Item, Key, Result, Row, StoreError, Stored, Table, failed_to, new_token,
    row::{Attributes, encode, number},
};

/// How often a write is tried when it collides with a transaction. The SDK does not retry that.
const COLLISIONS: u32 = 6;

#[must_use]
pub enum Race<T> {
    Won,
    /// Someone else wrote first. This is what is there now.
    Lost(Option<Box<Stored<T>>>),
}

impl<T> Race<T> {
    pub fn won(&self) -> bool {
        matches!(self, Race::Won)
    }
}

/// One part of a transaction.
pub struct Write(TransactWriteItem);

struct Condition {
    expression: &'static str,
    names: Option<HashMap<String, String>>,
    values: Attributes,
}

impl Table {
    /// Writes `item` if it is unchanged since it was read or, for a new one, if none exists.
    pub async fn save<T: Item>(&self, item: &mut Stored<T>) -> Result<Race<T>> {
        self.mark_new_moments(item).await?;
        for round in 0..COLLISIONS {
            let condition = self.unchanged(item);
            let request = (self.client.put_item().table_name(&self.name))
                .set_item(Some(self.encode(item)))
                .condition_expression(condition.expression)
                .set_expression_attribute_names(condition.names)
                .set_expression_attribute_values(Some(condition.values))
                .return_values_on_condition_check_failure(AllOld);
            let Err(error) = request.send().boxed().await else { return Ok(item.written()) };
            match error.as_service_error() {
                Some(PutItemError::ConditionalCheckFailedException(failure)) => {
                    return item.compare(failure.item.clone().map(Row::from));
                }
                Some(PutItemError::TransactionConflictException(_)) => pause(round).await,
                _ => return Err(failed_to("write an item")(error)),
            }
        }
        Err(StoreError::Busy("write an item"))
    }

    /// Like [`Table::save`], together with `others`: all of it happens or none.
    pub async fn save_with<T: Item>(
        &self,
        item: &mut Stored<T>,
        others: Vec<Write>,
    ) -> Result<Race<T>> {
        if others.is_empty() {
            return self.save(item).await;
        }
        self.mark_new_moments(item).await?;
        if self.commit([self.saving(item)].into_iter().chain(others)).await? {
            return Ok(item.written());
        }
        item.compare(self.row(&item.key()).await?)
    }

    /// Applies `change` to the current item until the write wins. `change` says whether to write.
    pub async fn update<T: Item>(
        &self,
        item: &mut Stored<T>,
        mut change: impl FnMut(&mut T) -> bool,
    ) -> Result<()> {
        for _ in 0..10 {
            if !change(item) {
                return Ok(());
            }
            match self.save(item).await? {
                Race::Won => return Ok(()),
                Race::Lost(Some(current)) => *item = *current,
                Race::Lost(None) => item.token = None,
            }
        }
        Err(StoreError::Busy("update an item"))
    }

    /// Writes without a condition, for items that never change or where the last write should win.
    pub async fn put(&self, item: &impl Item) -> Result<()> {
        let attributes = encode(item, &new_token(), 0, self.retention);
        let request = self.client.put_item().table_name(&self.name).set_item(Some(attributes));
        request.send().boxed().await.map(drop).map_err(failed_to("write an item"))
    }

    pub async fn delete(&self, key: &Key) -> Result<()> {
        let request = self.client.delete_item().table_name(&self.name);
        let deleted = request.set_key(Some(key.attributes())).send().boxed().await;
        deleted.map(drop).map_err(failed_to("delete an item"))
    }

    /// The conditional write of `item`, for a transaction.
    pub fn saving<T: Item>(&self, item: &Stored<T>) -> Write {
        let condition = self.unchanged(item);
        let put = (Put::builder().table_name(&self.name))
            .set_item(Some(self.encode(item)))
            .condition_expression(condition.expression)
            .set_expression_attribute_names(condition.names)
            .set_expression_attribute_values(Some(condition.values));
        Write(TransactWriteItem::builder().put(put.build().expect("it is complete")).build())
    }

    /// The same, for an item whose trail has grown.
    pub async fn saving_marked<T: Item>(&self, item: &Stored<T>) -> Result<Write> {
        self.mark_new_moments(item).await.map(|()| self.saving(item))
    }

    /// The conditional deletion of `item`, for a transaction.
    pub fn deleting<T: Item>(&self, item: &Stored<T>) -> Write {
        let condition = self.unchanged(item);
        let delete = (Delete::builder().table_name(&self.name))
            .set_key(Some(item.key().attributes()))
            .condition_expression(condition.expression)
            .set_expression_attribute_names(condition.names)
            .set_expression_attribute_values(Some(condition.values));
        Write(TransactWriteItem::builder().delete(delete.build().expect("it is complete")).build())
    }

    /// The deletion of whatever is at `key`, for a transaction.
    pub(super) fn dropping(&self, key: &Key) -> Write {
        let delete = Delete::builder().table_name(&self.name).set_key(Some(key.attributes()));
        Write(TransactWriteItem::builder().delete(delete.build().expect("it is complete")).build())
    }

    /// Runs a transaction. False if a condition did not hold.
    pub async fn commit(&self, writes: impl IntoIterator<Item = Write>) -> Result<bool> {
        let writes: Vec<_> = writes.into_iter().map(|write| write.0).collect();
        for round in 0..COLLISIONS {
            let request =
                self.client.transact_write_items().set_transact_items(Some(writes.clone()));
            let Err(error) = request.send().boxed().await else { return Ok(true) };
            let reasons: Vec<_> = match error.as_service_error() {
                Some(TransactWriteItemsError::TransactionCanceledException(cancelled)) => {
                    cancelled.cancellation_reasons().iter().filter_map(|r| r.code()).collect()
                }
                _ => Vec::new(),
            };
            if reasons.contains(&"ConditionalCheckFailed") {
                return Ok(false);
            }
            if reasons.is_empty() || reasons.contains(&"ValidationError") {
                return Err(failed_to("run a transaction")(error));
            }
            pause(round).await;
        }
        Err(StoreError::Busy("run a transaction"))
    }

    fn encode<T: Item>(&self, item: &Stored<T>) -> Attributes {
        encode(&item.value, &item.next_token, item.known, self.retention)
    }

    fn unchanged<T>(&self, item: &Stored<T>) -> Condition {
        match &item.token {
            Some(token) => Condition {
                expression: "w = :token",
                names: None,
                values: HashMap::from([(":token".into(), S(token.clone()))]),
            },
            None => Condition {
                expression: "attribute_not_exists(pk) OR #ttl <= :now",
                names: Some(HashMap::from([("#ttl".into(), "ttl".into())])),
                values: HashMap::from([(":now".into(), number(self.now().seconds()))]),
            },
        }
    }
}

impl<T: Item> Stored<T> {
    fn written(&mut self) -> Race<T> {
        self.token = Some(std::mem::replace(&mut self.next_token, new_token()));
        self.known = self.value.trail().len();
        Race::Won
    }

    /// A condition can fail against this very write, if its first reply was lost.
    fn compare(&mut self, current: Option<Row>) -> Result<Race<T>> {
        match current {
            Some(row) if row.token == self.next_token => Ok(self.written()),
            other => Ok(Race::Lost(other.map(|row| row.decode().map(Box::new)).transpose()?)),
        }
    }
}

async fn pause(round: u32) {
    tokio::time::sleep(Duration::from_millis(fastrand::u64(5..20 << round))).await;
}
