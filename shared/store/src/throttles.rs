//! The messages that each throttle has let through lately.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tocsin_domain::{
    id::{ItemKey, MessageId},
    message::Throttle,
    time::Time,
};

use crate::{
    Result, Write,
    table::{Item, Table},
};

#[derive(Serialize, Deserialize)]
pub(crate) struct ThrottleWindow {
    throttle: Throttle,
    sent: Vec<(Time, MessageId)>,
    changed: Time,
}

impl ThrottleWindow {
    /// Keeps it within one item, however many come late.
    const MAX_KEPT: usize = 2000;

    /// Counts a message as of `at`. If some span would then be overfull, answers when that ends.
    fn admit(&mut self, id: MessageId, at: Time, now: Time) -> Option<Time> {
        let Throttle { limit, per, .. } = &self.throttle;
        // A message that comes late, such as a replayed one, is compared with those of its own time.
        let is_late = at + per.0 < now;
        self.sent.retain(|(at, other)| *other != id && (is_late || now < *at + per.0 * 2));
        self.sent.drain(..self.sent.len().saturating_sub(Self::MAX_KEPT));
        self.sent.push((at, id));
        self.sent.sort();
        self.changed = now;
        self.sent.windows(limit + 1).find_map(|run| {
            let (first, last) = (run[0].0, run[*limit].0);
            ((first..=last).contains(&at) && last < first + per.0).then_some(first + per.0)
        })
    }
}

impl Item for ThrottleWindow {
    fn key(&self) -> ItemKey {
        ItemKey::new(format!("throttle#{}", self.throttle.counter), "throttle")
    }

    fn expires(&self, _retention: Duration) -> Option<Time> {
        Some(self.changed + self.throttle.per.0)
    }
}

pub enum Counting {
    /// With the write that counts it.
    Fits(Box<Write>),
    FullUntil(Time),
}

#[derive(Clone)]
pub struct ThrottleStore(pub(crate) Table);

impl ThrottleStore {
    /// Whether a message would be within the limit, as of `at`.
    pub async fn counting(&self, throttle: &Throttle, id: MessageId, at: Time) -> Result<Counting> {
        let blank =
            ThrottleWindow { throttle: throttle.clone(), sent: Vec::new(), changed: self.0.now() };
        let mut window = self.0.get_or(blank).await?;
        window.throttle = throttle.clone();
        Ok(match window.admit(id, at, self.0.now()) {
            None => Counting::Fits(Box::new(self.0.saving(&window))),
            Some(until) => Counting::FullUntil(until),
        })
    }
}
