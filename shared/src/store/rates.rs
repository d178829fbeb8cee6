//! Send-rate limits, shared by every function instance.
//!
//! A repeated call only overcounts, which slows sending and never exceeds the limit.

use std::time::Duration;

use aws_sdk_dynamodb::{
    operation::update_item::{UpdateItemOutput, builders::UpdateItemFluentBuilder},
    types::ReturnValue,
};
use futures_util::FutureExt;

use super::{FORMAT, Key, Result, StoreError, Table, failed_to, row::number};
use crate::{
    clock::{DAY, HOUR, SECOND, Time},
    id::Digest,
};

impl Table {
    /// Asks for `wanted` more sends in the second of `now`. Answers how many are asked for in all.
    pub async fn ask_to_send(&self, provider: &str, now: Time, wanted: u32) -> Result<i64> {
        let key = Key::new(format!("rate#{provider}#{}", now.seconds()), "rate");
        let request = (self.counter(&key, now + HOUR))
            .update_expression("SET v = :format, #ttl = :ttl ADD n :wanted")
            .expression_attribute_values(":wanted", number(wanted));
        value_in(request.send().boxed().await.map_err(failed_to("count sends"))?, key)
    }

    /// The next free time in a tenant's own line for a provider, in which places are `step` apart.
    pub async fn take_place(&self, provider: &str, tenant: &str, step: Duration) -> Result<Time> {
        let key = Key::new(format!("line#{provider}#{}", Digest::of(&[tenant]).hex(8)), "rate");
        let micros = |time: Time| number(time.0 * 1000);
        let start = self.now() + SECOND;
        let request = || {
            self.counter(&key, start + DAY * 30)
                .expression_attribute_values(":start", micros(start))
        };
        for _ in 0..3 {
            let join = request()
                .update_expression("SET v = :format, #ttl = :ttl ADD n :step")
                .condition_expression("n >= :start")
                .expression_attribute_values(":step", number(step.as_micros()));
            let begin = request()
                .update_expression("SET v = :format, #ttl = :ttl, n = :start")
                .condition_expression("attribute_not_exists(n) OR n < :start");
            for request in [join, begin] {
                match request.send().boxed().await {
                    Ok(reply) => return value_in(reply, key).map(|micros| Time(micros / 1000)),
                    Err(error)
                        if error
                            .as_service_error()
                            .is_some_and(|e| e.is_conditional_check_failed_exception()) => {}
                    Err(error) => return Err(failed_to("take a place in line")(error)),
                }
            }
        }
        Err(StoreError::Busy("take a place in line"))
    }

    pub(super) fn counter(&self, key: &Key, expires: Time) -> UpdateItemFluentBuilder {
        (self.client.update_item().table_name(&self.name).set_key(Some(key.attributes())))
            .expression_attribute_names("#ttl", "ttl")
            .expression_attribute_values(":ttl", number(expires.seconds()))
            .expression_attribute_values(":format", number(FORMAT))
            .return_values(ReturnValue::AllNew)
    }
}

fn value_in(reply: UpdateItemOutput, key: Key) -> Result<i64> {
    let value = reply.attributes().and_then(|item| item.get("n")?.as_n().ok()?.parse().ok());
    value.ok_or(StoreError::Unreadable(key, 0))
}
