//! What must outlive a catalog: its rules' templates, and since when each type is expected.

use std::collections::BTreeMap;

use futures_util::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use tocsin_domain::{
    content::TemplateSource,
    event::EventMeta,
    id::{Hash, ItemKey},
    time::Time,
};

use crate::{
    Result, Stored,
    table::{Item, Table},
};

/// Lets a message be rendered after a deploy has renamed or removed its rule.
#[derive(Serialize, Deserialize)]
pub struct RuleCopy {
    key: ItemKey,
    #[serde(rename = "wording")]
    templates: Vec<TemplateSource>,
}

impl RuleCopy {
    pub fn new(source: &str, kind: &str, rule: &str, templates: Vec<TemplateSource>) -> Self {
        RuleCopy { key: rule_key(source, kind, rule), templates }
    }
}

fn rule_key(source: &str, kind: &str, rule: &str) -> ItemKey {
    ItemKey::new(format!("rule#{}", Hash::of(&[source, kind, rule]).hex(16)), "rule")
}

impl Item for RuleCopy {
    fn key(&self) -> ItemKey {
        self.key.clone()
    }
}

/// The catalog whose rules were copied last.
#[derive(Serialize, Deserialize)]
pub(crate) struct Copied {
    #[serde(rename = "digest")]
    hash: String,
}

impl Item for Copied {
    fn key(&self) -> ItemKey {
        ItemKey::new("catalog", "copied")
    }
}

/// Since when each `expect_every` has been in the catalog, for types that have never arrived.
#[derive(Default, Serialize, Deserialize)]
pub struct Expectations(BTreeMap<String, Time>);

impl Item for Expectations {
    fn key(&self) -> ItemKey {
        ItemKey::new("catalog", "expectations")
    }
}

fn name(source: &str, kind: &str) -> String {
    Hash::of(&[source, kind]).hex(8)
}

impl Expectations {
    pub fn since(&self, source: &str, kind: &str) -> Option<Time> {
        self.0.get(&name(source, kind)).copied()
    }
}

#[derive(Clone)]
pub struct CatalogStore(pub(crate) Table);

impl CatalogStore {
    pub async fn has_copied(&self, hash: &str) -> Result<bool> {
        let copied = Copied { hash: hash.to_owned() };
        Ok(self.0.get::<Copied>(&copied.key()).await?.is_some_and(|last| last.hash == hash))
    }

    /// `expected` has the source and name of each type with `expect_every`.
    pub async fn copy(
        &self,
        hash: &str,
        rules: Vec<RuleCopy>,
        expected: &[(&str, &str)],
    ) -> Result<()> {
        let put = |copy| async move { self.0.put(&copy).await };
        stream::iter(rules).map(put).buffer_unordered(16).try_collect::<()>().await?;
        let note = |known: &mut Expectations| {
            let since = |source, kind| known.since(source, kind).unwrap_or(self.0.now());
            let current = expected
                .iter()
                .map(|(source, kind)| (name(source, kind), since(source, kind)))
                .collect();
            std::mem::replace(&mut known.0, current) != known.0
        };
        self.0.update(&mut self.0.get_or(Expectations::default()).await?, note).await?;
        self.0.put(&Copied { hash: hash.to_owned() }).await
    }

    pub async fn last_templates(
        &self,
        event: &EventMeta,
        rule: &str,
    ) -> Result<Option<Vec<TemplateSource>>> {
        let copy =
            self.0.get::<RuleCopy>(&rule_key(&event.source, event.declared_type(), rule)).await?;
        Ok(copy.map(|copy| copy.into_value().templates))
    }

    pub async fn expectations(&self) -> Result<Expectations> {
        self.0.get_or(Expectations::default()).await.map(Stored::into_value)
    }
}
