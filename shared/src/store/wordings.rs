//! Copies of each rule's templates, so that a message can still be rendered after a deploy has
//! renamed or removed its rule.

use futures_util::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};

use super::{Item, Key, Result, Table};
use crate::{
    catalog::{Catalog, Wording},
    event::Head,
    id::Digest,
};

#[derive(Serialize, Deserialize)]
struct Copy {
    key: Key,
    wording: Wording,
}

fn key(source: &str, kind: &str, rule: &str) -> Key {
    Key::new(format!("rule#{}", Digest::of(&[source, kind, rule]).hex(16)), "rule")
}

impl Item for Copy {
    fn key(&self) -> Key {
        self.key.clone()
    }
}

/// The catalog whose rules were copied last.
#[derive(PartialEq, Serialize, Deserialize)]
struct Copied {
    digest: String,
}

impl Item for Copied {
    fn key(&self) -> Key {
        Key::new("catalog", "copied")
    }
}

impl Table {
    /// Keeps what must outlive this catalog. Does nothing if that is done already.
    pub async fn note_catalog(&self, catalog: &Catalog) -> Result<()> {
        let copied = Copied { digest: Digest::of(&[&catalog.pack()]).hex(16) };
        if self.get::<Copied>(&copied.key()).await?.is_some_and(|last| *last == copied) {
            return Ok(());
        }
        let mut copies = Vec::new();
        for kind in catalog.event_types() {
            copies.extend(kind.rules.iter().map(|rule| Copy {
                key: key(&kind.source, &kind.name, &rule.name),
                wording: rule.wording.clone(),
            }));
        }
        let put = |copy| async move { self.put(&copy).await };
        stream::iter(copies).map(put).buffer_unordered(16).try_collect::<()>().await?;
        self.note_expectations(catalog).await?;
        self.put(&copied).await
    }

    pub async fn last_wording(&self, event: &Head, rule: &str) -> Result<Option<Wording>> {
        let copy = self.get::<Copy>(&key(&event.source, event.declared_type(), rule)).await?;
        Ok(copy.map(|copy| copy.into_value().wording))
    }
}
