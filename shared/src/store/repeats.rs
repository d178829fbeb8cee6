//! How often an event came again. Counted beside its ledger, whose writer a repeat must not disturb.

use futures_util::FutureExt;

use super::{Key, Kind, Result, Table, failed_to, row::number};
use crate::{clock::Time, event::Head};

pub struct Repeats {
    /// A call whose reply was lost counts twice.
    pub count: i64,
    pub last: Time,
}

fn key(event: &Head) -> Key {
    Kind::Repeats.beside(&event.key(), "")
}

impl Table {
    pub async fn count_repeat(&self, event: &Head) -> Result<()> {
        let request = (self.counter(&key(event), self.now() + self.retention))
            .update_expression("SET v = :format, #ttl = :ttl, l = :now ADD n :one")
            .expression_attribute_values(":now", number(self.now().0))
            .expression_attribute_values(":one", number(1));
        request.send().boxed().await.map(drop).map_err(failed_to("count a repeat"))
    }

    pub async fn repeats(&self, event: &Head) -> Result<Option<Repeats>> {
        let item = self.attributes(&key(event)).await?;
        let number = |name| item.as_ref()?.get(name)?.as_n().ok()?.parse().ok();
        Ok(number("n").zip(number("l")).map(|(count, last)| Repeats { count, last: Time(last) }))
    }
}
