//! Readies a table that another stack left, or that was restored.

use tocsin_domain::{
    action::{Action, BY_AWS},
    pause::{Pause, PauseScope},
    time::{HOUR, Time},
};
use tocsin_store::{Result, Store};

/// It may not know of what was sent since, so everything is paused; and what its old stream never
/// delivered is reported again.
pub async fn adopt_table(store: &Store, at: Time) -> Result<()> {
    let action = Action::new(at, BY_AWS, None, "adopt_table", "and pause all messages");
    store.timeline.record_action(&action).await?;
    let note = Some("the table was adopted".to_owned());
    let pause =
        Pause { scope: PauseScope::EVERYTHING, at, by: BY_AWS.to_owned(), is_imposed: true, note };
    store.pauses.add(&pause).await?;
    store.outbox.ask_for_rebuild(store.outbox.last_relayed().await? - HOUR).await
}
