//! Send-rate limits, shared by every function instance.
//!
//! A repeated call only overcounts, which slows sending and never exceeds the limit.

use std::time::Duration;

use aws_sdk_dynamodb::operation::update_item::UpdateItemOutput;
use futures_util::FutureExt;
use tocsin_domain::{
    id::{Hash, ItemKey},
    time::{DAY, HOUR, SECOND, Time},
};

use crate::{
    Result, StoreError,
    error::failed_to,
    table::{Table, number},
};

#[derive(Clone)]
pub struct RateStore(pub(crate) Table);

impl RateStore {
    /// Asks for `wanted` more sends in the second of `now`. Answers how many are asked for in all.
    pub async fn ask_to_send(&self, provider: &str, now: Time, wanted: u32) -> Result<i64> {
        let key = ItemKey::new(format!("rate#{provider}#{}", now.seconds()), "rate");
        let request = (self.0.counter(&key, now + HOUR))
            .update_expression("SET v = :format, #ttl = :ttl ADD n :wanted")
            .expression_attribute_values(":wanted", number(wanted));
        value_in(request.send().boxed().await.map_err(failed_to("count sends"))?, key)
    }

    /// The next free time in a tenant's own line for a provider, in which places are `step` apart.
    pub async fn take_place(&self, provider: &str, tenant: &str, step: Duration) -> Result<Time> {
        let key = ItemKey::new(format!("line#{provider}#{}", Hash::of(&[tenant]).hex(8)), "rate");
        let micros = |time: Time| number(time.0 * 1000);
        let start = self.0.now() + SECOND;
        let request = || {
            self.0
                .counter(&key, start + DAY * 30)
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
}

fn value_in(reply: UpdateItemOutput, key: ItemKey) -> Result<i64> {
    let value = reply.attributes().and_then(|item| item.get("n")?.as_n().ok()?.parse().ok());
    value.ok_or(StoreError::Unreadable(key, 0))
}
