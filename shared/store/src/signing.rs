//! The secret that tokens and webhooks' secrets derive from, and each endpoint's rotations.

use serde::{Deserialize, Serialize};
use tocsin_domain::{id::ItemKey, signing::SigningSecret, time::Time};

use crate::{
    Race, Result, StoreError, Stored,
    table::{Item, Table},
};

#[derive(Serialize, Deserialize)]
pub(crate) struct RootSecret {
    secret: SigningSecret,
}

impl Item for RootSecret {
    fn key(&self) -> ItemKey {
        ItemKey::new("secret", "webhook")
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
    fn key(&self) -> ItemKey {
        ItemKey::new(format!("rotation#{}", self.endpoint), "rotation")
    }
}

#[derive(Clone)]
pub struct SigningStore(pub(crate) Table);

impl SigningStore {
    /// Made by whoever needs it first.
    pub async fn root_secret(&self) -> Result<SigningSecret> {
        let mut root = Stored::new(RootSecret { secret: SigningSecret::generate() });
        if let Some(existing) = self.0.get::<RootSecret>(&root.key()).await? {
            return Ok(existing.into_value().secret);
        }
        match self.0.save(&mut root).await? {
            Race::Won => Ok(root.into_value().secret),
            Race::Lost(Some(winner)) => Ok(winner.into_value().secret),
            Race::Lost(None) => Err(StoreError::Missing(root.key())),
        }
    }

    pub async fn rotation(&self, endpoint: &str) -> Result<Rotation> {
        self.stored_rotation(endpoint).await.map(Stored::into_value)
    }

    /// The secret before it still signs until `overlap`.
    pub async fn rotate(&self, endpoint: &str, overlap: Time) -> Result<()> {
        let rotate = |rotation: &mut Rotation| {
            rotation.generation += 1;
            rotation.overlap = overlap;
        };
        self.0.change(&mut self.stored_rotation(endpoint).await?, rotate).await
    }

    async fn stored_rotation(&self, endpoint: &str) -> Result<Stored<Rotation>> {
        let first =
            Rotation { endpoint: endpoint.to_owned(), generation: 0, overlap: Time::default() };
        self.0.get_or(first).await
    }
}
