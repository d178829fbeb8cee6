//! Groups of recipients.

use futures_util::{StreamExt, TryStreamExt, stream};
use tocsin_domain::page::{Page, PageRequest};
use tocsin_store::{GroupStore, Membership, Result};

use crate::Resources;

pub struct Groups {
    store: GroupStore,
}

impl Groups {
    pub fn new(resources: &Resources) -> Self {
        Groups { store: resources.store.groups.clone() }
    }

    pub async fn members(
        &self,
        tenant: &str,
        group: &str,
        request: PageRequest<'_>,
    ) -> Result<Page<String>> {
        self.store.members(tenant, group, request).await
    }

    /// Safe to repeat.
    pub async fn change(
        &self,
        tenant: &str,
        group: &str,
        add: Vec<String>,
        remove: Vec<String>,
    ) -> Result<()> {
        let membership = |recipient| Membership {
            tenant: tenant.to_owned(),
            group: group.to_owned(),
            recipient,
        };
        let join = |id| async move { self.store.add(&membership(id)).await };
        let leave = |id| async move { self.store.remove(&membership(id)).await };
        stream::iter(add).map(join).buffer_unordered(25).try_collect::<()>().await?;
        stream::iter(remove).map(leave).buffer_unordered(25).try_collect().await
    }
}
