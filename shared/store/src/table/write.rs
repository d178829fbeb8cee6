//! Writes. Anything that two workers could fight over is conditional on its token.

use std::{collections::HashMap, time::Duration};

use aws_sdk_dynamodb::{
    operation::{
        put_item::PutItemError, transact_write_items::TransactWriteItemsError,
        update_item::builders::UpdateItemFluentBuilder,
    },
    types::{
        AttributeValue::S, Delete, Put, ReturnValue, ReturnValuesOnConditionCheckFailure::AllOld,
        TransactWriteItem,
    },
};
use futures_util::FutureExt;
use tocsin_domain::{id::ItemKey, time::Time};

use super::{
    Attributes, FIRST_FORMAT, Item, Row, Table, encode, item::new_token, key_attributes,
    marks::new_marks, number,
};
use crate::{Result, StoreError, Stored, error::failed_to};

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

    /// The same, for a change that is always written.
    pub async fn change<T: Item>(
        &self,
        item: &mut Stored<T>,
        change: impl Fn(&mut T),
    ) -> Result<()> {
        let always = |item: &mut T| {
            change(item);
            true
        };
        self.update(item, always).await
    }

    /// Writes without a condition, for items that never change or where the last write should win.
    pub async fn put(&self, item: &impl Item) -> Result<()> {
        let attributes = encode(item, &new_token(), 0, self.retention);
        let request = self.client.put_item().table_name(&self.name).set_item(Some(attributes));
        request.send().boxed().await.map(drop).map_err(failed_to("write an item"))
    }

    pub async fn delete(&self, key: &ItemKey) -> Result<()> {
        let request = self.client.delete_item().table_name(&self.name);
        let deleted = request.set_key(Some(key_attributes(key))).send().boxed().await;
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

    /// The same, for an item whose history has grown.
    pub async fn saving_marked<T: Item>(&self, item: &Stored<T>) -> Result<Write> {
        self.mark_new_moments(item).await.map(|()| self.saving(item))
    }

    /// The conditional deletion of `item`, for a transaction.
    pub fn deleting<T: Item>(&self, item: &Stored<T>) -> Write {
        let condition = self.unchanged(item);
        let delete = (Delete::builder().table_name(&self.name))
            .set_key(Some(key_attributes(&item.key())))
            .condition_expression(condition.expression)
            .set_expression_attribute_names(condition.names)
            .set_expression_attribute_values(Some(condition.values));
        Write(TransactWriteItem::builder().delete(delete.build().expect("it is complete")).build())
    }

    /// The deletion of whatever is at `key`, for a transaction.
    pub(crate) fn dropping(&self, key: &ItemKey) -> Write {
        let delete = Delete::builder().table_name(&self.name).set_key(Some(key_attributes(key)));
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

    /// Changes some of an item's attributes, and leaves its token as it is.
    pub async fn update_if_unchanged(
        &self,
        request: UpdateItemFluentBuilder,
        key: &ItemKey,
        token: &str,
    ) -> Result<()> {
        let request = (request.table_name(&self.name).set_key(Some(key_attributes(key))))
            .condition_expression("w = :token")
            .expression_attribute_values(":token", S(token.to_owned()));
        match request.send().boxed().await {
            Err(error)
                if !error
                    .as_service_error()
                    .is_some_and(|e| e.is_conditional_check_failed_exception()) =>
            {
                Err(failed_to("reschedule a record")(error))
            }
            _ => Ok(()),
        }
    }

    /// The start of a request that adds to an item which is only a number.
    pub fn counter(&self, key: &ItemKey, expires: Time) -> UpdateItemFluentBuilder {
        (self.client.update_item().table_name(&self.name).set_key(Some(key_attributes(key))))
            .expression_attribute_names("#ttl", "ttl")
            .expression_attribute_values(":ttl", number(expires.seconds()))
            .expression_attribute_values(":format", number(FIRST_FORMAT))
            .return_values(ReturnValue::AllNew)
    }

    async fn mark_new_moments<T: Item>(&self, item: &Stored<T>) -> Result<()> {
        for mark in new_marks(item) {
            self.put(&mark).await?;
        }
        Ok(())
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

impl<T> Stored<T> {
    fn written(&mut self) -> Race<T>
    where
        T: Item,
    {
        self.token = Some(std::mem::replace(&mut self.next_token, new_token()));
        self.known = self.value.history().len();
        Race::Won
    }

    /// A condition can fail against this very write, if its first reply was lost.
    fn compare(&mut self, current: Option<Row>) -> Result<Race<T>>
    where
        T: Item,
    {
        match current {
            Some(row) if row.token == self.next_token => Ok(self.written()),
            other => Ok(Race::Lost(other.map(|row| row.decode().map(Box::new)).transpose()?)),
        }
    }
}

async fn pause(round: u32) {
    tokio::time::sleep(Duration::from_millis(fastrand::u64(5..20 << round))).await;
}
