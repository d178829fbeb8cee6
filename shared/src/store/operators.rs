//! What operators leave in the table: their actions, jobs and pauses.

use std::time::Duration;

use uuid::Uuid;

use super::{Item, Key, Kind, List, Listing, Place, Result, Stored, Table};
use crate::{
    action::{Action, BY_AWS},
    clock::{DAY, HOUR, Time},
    id::Digest,
    job::Job,
    pause::{Pause, Pauses, Scope},
    trail::Happening,
};

impl Item for Action {
    fn key(&self) -> Key {
        Kind::Action.alone(format!("{:016x}", self.id))
    }

    /// A yearly audit must still find it.
    fn expires(&self, retention: Duration) -> Option<Time> {
        Some(self.at + retention.max(DAY * 400))
    }

    fn listings(&self) -> Vec<Listing> {
        List::Actions.listings(&Place::new(self.at, self.tenant.as_deref(), &self.key()))
    }

    fn trail(&self) -> Vec<Happening<'_>> {
        Action::trail(self)
    }
}

impl Job {
    pub fn key_of(id: Uuid) -> Key {
        Kind::Job.alone(id)
    }
}

impl Item for Job {
    fn key(&self) -> Key {
        Job::key_of(self.id)
    }

    fn expires(&self, retention: Duration) -> Option<Time> {
        self.ended_at().map(|ended| ended + retention)
    }

    fn listings(&self) -> Vec<Listing> {
        let place = |at| Place::new(at, self.tenant.as_deref(), &self.key());
        let mut listings = List::Jobs.listings(&place(self.created));
        listings.extend(self.next_due().into_iter().flat_map(|at| List::Due.listings(&place(at))));
        listings
    }
}

impl Item for Pauses {
    fn key(&self) -> Key {
        let scope = Digest::of(&[self.tenant.as_deref().unwrap_or_default()]).hex(16);
        Key::new(format!("pauses#{scope}"), "pauses")
    }

    fn listings(&self) -> Vec<Listing> {
        let place = |first: &Pause| Place::new(first.at, self.tenant.as_deref(), &self.key());
        self.list.first().map_or(Vec::new(), |first| List::Pauses.listings(&place(first)))
    }
}

impl Table {
    pub async fn pauses(&self, tenant: Option<&str>) -> Result<Stored<Pauses>> {
        self.get_or(Pauses { tenant: tenant.map(str::to_owned), list: Vec::new() }).await
    }

    /// Readies a table that another stack left, or that was restored. It may not know of what was sent
    /// since, so everything is paused; and what its old stream never delivered is reported again.
    pub async fn adopt(&self) -> Result<()> {
        let (at, scope) = (self.now(), Scope::default());
        self.put(&Action::new(at, BY_AWS, None, "adopt_table", "and pause all messages")).await?;
        let note = Some("the table was adopted".to_owned());
        let _ =
            self.pause(Pause { scope, at, by: BY_AWS.to_owned(), is_imposed: true, note }).await?;
        self.ask_for_rebuild(self.last_relayed().await? - HOUR).await
    }

    /// Answers the pause that holds, which may be an earlier one. `None` if there is no room for it.
    pub async fn pause(&self, pause: Pause) -> Result<Option<Pause>> {
        let mut pauses = self.pauses(pause.scope.tenant.as_deref()).await?;
        let add = |pauses: &mut Pauses| {
            let alike = pauses.list.iter().filter(|other| other.is_imposed == pause.is_imposed);
            let stands =
                |other: &Pause| other.scope == pause.scope && other.is_imposed >= pause.is_imposed;
            let is_added = alike.count() < Pauses::MAX && !pauses.list.iter().any(stands);
            pauses.list.retain(|other| !is_added || other.scope != pause.scope);
            pauses.list.extend(is_added.then(|| pause.clone()));
            is_added
        };
        self.update(&mut pauses, add).await?;
        Ok(pauses.into_value().list.into_iter().find(|other| other.scope == pause.scope))
    }
}
