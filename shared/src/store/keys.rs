//! API keys, console sessions, and the secret that webhook signing secrets derive from.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Item, Key, List, Listing, Place, Race, Result, StoreError, Stored, Table};
use crate::{
    channel::webhook::SigningSecret,
    clock::Time,
    key::{ApiKey, Session},
};

impl Item for ApiKey {
    fn key(&self) -> Key {
        Key::new(format!("key#{}", self.id), "key")
    }

    fn listings(&self) -> Vec<Listing> {
        List::Keys.listings(&Place::new(self.created, self.tenant.as_deref(), &self.key()))
    }
}

impl Session {
    pub fn key_of(hash: &str) -> Key {
        Key::new(format!("session#{hash}"), "session")
    }
}

impl Item for Session {
    fn key(&self) -> Key {
        Session::key_of(&self.hash)
    }

    fn expires(&self, _: Duration) -> Option<Time> {
        Some(self.until)
    }
}

#[derive(Serialize, Deserialize)]
struct RootSecret {
    secret: SigningSecret,
}

impl Item for RootSecret {
    fn key(&self) -> Key {
        Key::new("secret", "webhook")
    }
}

/// How often an endpoint's secret has been rotated.
#[derive(Clone, Serialize, Deserialize)]
pub struct Rotation {
    /// A hash of the tenant and the URL.
    pub endpoint: String,
    pub generation: u32,
    /// Until when the one before still signs.
    pub overlap: Time,
}

impl Item for Rotation {
    fn key(&self) -> Key {
        Key::new(format!("rotation#{}", self.endpoint), "rotation")
    }
}

impl Table {
    pub async fn api_key(&self, id: &str) -> Result<Option<Stored<ApiKey>>> {
        self.get(&Key::new(format!("key#{id}"), "key")).await
    }

    /// Made by whoever needs it first.
    pub async fn root_secret(&self) -> Result<SigningSecret> {
        let mut root = Stored::new(RootSecret { secret: SigningSecret::generate() });
        if let Some(existing) = self.get::<RootSecret>(&root.key()).await? {
            return Ok(existing.into_value().secret);
        }
        match self.save(&mut root).await? {
            Race::Won => Ok(root.into_value().secret),
            Race::Lost(Some(winner)) => Ok(winner.into_value().secret),
            Race::Lost(None) => Err(StoreError::Missing(root.key())),
        }
    }
}
