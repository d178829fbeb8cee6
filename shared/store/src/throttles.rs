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
    /// Keeps it within one item, however long a pause was.
    const MAX_KEPT: usize = 2000;

    /// Counts a message, as of `earlier` if that is given. False if some span would then be overfull.
    fn admit(&mut self, id: MessageId, earlier: Option<Time>, now: Time) -> bool {
        let (Throttle { limit, per, .. }, at) = (&self.throttle, earlier.unwrap_or(now));
        self.sent.retain(|(at, other)| *other != id && (earlier.is_some() || now < *at + per.0));
        self.sent.drain(..self.sent.len().saturating_sub(Self::MAX_KEPT));
        self.sent.push((at, id));
        self.sent.sort();
        self.changed = now;
        !self.sent.windows(limit + 1).any(|run| {
            let (first, last) = (run[0].0, run[*limit].0);
            (first..=last).contains(&at) && last < first + per.0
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

#[derive(Clone)]
pub struct ThrottleStore(pub(crate) Table);

impl ThrottleStore {
    /// The write that counts a message, as of `earlier` if that is given. `None` if it would be over
    /// the limit.
    pub async fn counting(
        &self,
        throttle: &Throttle,
        id: MessageId,
        earlier: Option<Time>,
    ) -> Result<Option<Write>> {
        let blank =
            ThrottleWindow { throttle: throttle.clone(), sent: Vec::new(), changed: self.0.now() };
        let mut window = self.0.get_or(blank).await?;
        window.throttle = throttle.clone();
        Ok(window.admit(id, earlier, self.0.now()).then(|| self.0.saving(&window)))
    }
}
