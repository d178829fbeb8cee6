//! Keeps in the table what must outlive a catalog.

use std::sync::Arc;

use tocsin_catalog::{Catalog, event_type::Rule};
use tocsin_domain::id::Hash;
use tocsin_store::{CatalogStore, Result, RuleCopy};

use crate::Resources;

pub struct CatalogCopier {
    store: CatalogStore,
    catalog: Arc<Catalog>,
}

impl CatalogCopier {
    pub fn new(resources: &Resources) -> Self {
        CatalogCopier { store: resources.store.catalog.clone(), catalog: resources.catalog.clone() }
    }

    /// Does nothing if this catalog was the last to be copied.
    pub async fn copy(&self) -> Result<()> {
        let hash = Hash::of(&[&self.catalog.pack()]).hex(16);
        if self.store.has_copied(&hash).await? {
            return Ok(());
        }
        let (mut rules, mut expected) = (Vec::new(), Vec::new());
        for kind in self.catalog.event_types() {
            let copy = |rule: &Rule| {
                RuleCopy::new(&kind.source, &kind.name, &rule.name, rule.templates.sources())
            };
            rules.extend(kind.rules.iter().map(copy));
            expected.extend(kind.expect_every.map(|_| (kind.source.as_str(), kind.name.as_str())));
        }
        self.store.copy(&hash, rules, &expected).await
    }
}
