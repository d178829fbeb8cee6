//! Takes in a batch from an intake queue, and makes its first attempts.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
};

use futures_util::{StreamExt, stream};
use indexmap::{IndexMap, IndexSet};
use tocsin_domain::{message::Order, time::Time};

use super::QueueRecord;
use crate::{
    Resources,
    accept::{Acceptor, Age, ParseOptions, ParsedInput, Parser, Verdict},
    send::{CONCURRENCY, Dispatcher, Invocation},
};

/// A record and one of the things in it; `None` if parsing it panicked.
type Unit<'a> = (&'a QueueRecord, Option<ParsedInput<'a>>);

pub struct Consumer {
    parser: Parser,
    acceptor: Acceptor,
    dispatcher: Arc<Dispatcher>,
}

impl Consumer {
    pub fn new(resources: &Resources, dispatcher: Arc<Dispatcher>) -> Self {
        Consumer { parser: Parser::new(resources), acceptor: Acceptor::new(resources), dispatcher }
    }

    pub async fn consume(&self, records: &[QueueRecord], deadline: Time) -> Vec<String> {
        let invocation = Invocation::new(&self.dispatcher, deadline);
        let mut lines = IndexMap::<String, Vec<Unit>>::new();
        for record in records {
            let options =
                ParseOptions { is_shuffled: record.group.is_none(), ..Age::WithinRetention.into() };
            let parse = || self.parser.parse(&record.body, &record.arrival, options);
            let inputs = catch_unwind(AssertUnwindSafe(parse));
            for input in inputs.map_or(vec![None], |inputs| inputs.into_iter().map(Some).collect())
            {
                let unit = (record, input);
                lines.entry(line_of(&unit)).or_default().push(unit);
            }
        }
        let lines: Vec<_> =
            lines.into_values().map(|line| self.work_through(line, &invocation)).collect();
        let failed = stream::iter(lines).buffer_unordered(CONCURRENCY).concat().await;
        failed.into_iter().collect::<IndexSet<_>>().into_iter().collect()
    }

    /// One after another. After a failure the rest are left untouched, to keep their order.
    async fn work_through(
        &self,
        mut line: Vec<Unit<'_>>,
        invocation: &Invocation<'_>,
    ) -> Vec<String> {
        if line[0].0.group.is_none() {
            line.sort_by_cached_key(|unit| Some(order_of(unit)?.sequence.clone()));
        }
        let mut failed = Vec::new();
        for (record, input) in line {
            let done = match input {
                Some(input) if failed.is_empty() => {
                    let accept = self.acceptor.accept_and_send(input, invocation);
                    invocation.guard(&record.id, Box::pin(accept)).await
                }
                _ => false,
            };
            if !done {
                failed.push(record.id.clone());
            }
        }
        failed
    }
}

fn order_of<'a>(unit: &'a Unit) -> Option<&'a Order> {
    match &unit.1.as_ref()?.verdict {
        Verdict::Accept(planned) => planned.plan.order.as_ref(),
        _ => None,
    }
}

/// Units with the same name here must not run side by side.
fn line_of(unit: &Unit) -> String {
    let event = unit.1.as_ref().and_then(|input| input.original.event.as_ref());
    match (&unit.0.group, order_of(unit), event) {
        (Some(group), ..) => format!("group {group}"),
        (_, Some(order), _) => format!("order {}", order.lane),
        (_, _, Some(event)) => format!("event {} {} {}", event.tenant, event.source, event.id),
        _ => format!("record {}", unit.0.id),
    }
}
