//! Who is calling, and which tenant's data they may touch.

use std::sync::Arc;

use axum::{
    extract::FromRequestParts,
    http::{HeaderMap, StatusCode, header, request::Parts},
};

use super::{Problem, Result, console::session, request::query_value};
use crate::{
    action::Action,
    event::DEFAULT_TENANT,
    filter,
    key::{ApiKey, Role, Secret},
    pipeline::Pipeline,
    text::{check_name, name_of},
};

/// A request whose key has at least the role `ROLE`. A route without one has no way to data.
pub struct Caller<const ROLE: u8> {
    pub key: ApiKey,
    /// The key's tenant, or else `?tenant=`. `None` spans all tenants.
    pub tenant: Option<String>,
}

pub type Publish = Caller<{ Role::Publish as u8 }>;
pub type Read = Caller<{ Role::Read as u8 }>;
pub type Operate = Caller<{ Role::Operate as u8 }>;
pub type Admin = Caller<{ Role::Admin as u8 }>;

impl<const ROLE: u8> Caller<ROLE> {
    pub fn sees(&self, tenant: Option<&str>) -> bool {
        filter::sees(self.tenant.as_deref(), tenant)
    }

    /// Whether it may see what an event says, and not only what became of it.
    pub fn may_read(&self, is_sensitive: bool) -> bool {
        !is_sensitive || self.key.role == Role::Admin
    }

    /// For things that always belong to one tenant.
    pub fn one_tenant(&self) -> &str {
        self.tenant.as_deref().unwrap_or(DEFAULT_TENANT)
    }

    /// The caller's scope, narrowed to a tenant that the request names.
    pub fn narrowed_to(&self, named: Option<String>) -> Result<Option<String>> {
        let Some(named) = named else { return Ok(self.tenant.clone()) };
        check_name("tenant", &named).map_err(Problem::invalid)?;
        if !self.sees(Some(&named)) {
            return Err(Problem::forbidden("this request may not name another tenant"));
        }
        Ok(Some(named))
    }

    /// Enters what the caller is about to do to `tenant` in the audit trail.
    pub fn act<'a>(
        &self,
        app: &'a Pipeline,
        tenant: Option<&str>,
        name: &str,
        detail: impl ToString,
    ) -> impl Future<Output = Result<()>> + 'a {
        let action = Action::new(app.now(), &self.key.id, tenant, name, &detail.to_string());
        let action = Action { key_name: self.key.name.clone(), ..action };
        async move { Ok(app.table.put(&action).await?) }
    }

    pub fn must_span_tenants(&self) -> Result<()> {
        match self.key.tenant {
            Some(_) => Err(Problem::forbidden("this needs a key without a tenant")),
            None => Ok(()),
        }
    }
}

impl<const ROLE: u8> FromRequestParts<Arc<Pipeline>> for Caller<ROLE> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, pipeline: &Arc<Pipeline>) -> Result<Self> {
        let key = key_of(pipeline, &parts.headers).await?;
        if (key.role as u8) < ROLE {
            let roles = [Role::Publish, Role::Read, Role::Operate, Role::Admin];
            let (has, needs) = (name_of(key.role), name_of(roles[usize::from(ROLE)]));
            return Err(Problem::forbidden(format!("this needs the {needs} role, not {has}")));
        }
        let mut caller = Caller { tenant: key.tenant.clone(), key };
        caller.tenant = caller.narrowed_to(query_value(&parts.uri, "tenant"))?;
        Ok(caller)
    }
}

/// The key that the request carries, or else that of its console session.
async fn key_of(pipeline: &Pipeline, headers: &HeaderMap) -> Result<ApiKey> {
    let refuse = |detail| Problem::new(StatusCode::UNAUTHORIZED, detail);
    let Some(secret) = bearer(headers) else {
        let session = session::find(pipeline, headers).await?;
        let (session, key) = session.ok_or_else(|| refuse("send `Authorization: Bearer KEY`"))?;
        return session::check_csrf(&session, headers).map(|()| key);
    };
    let key = pipeline.live_key(&secret.id()).await?.filter(|key| key.opens_with(&secret));
    key.ok_or_else(|| refuse("this key is unknown, expired or revoked"))
}

pub(super) fn bearer(headers: &HeaderMap) -> Option<Secret> {
    let (scheme, secret) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| secret.into())
}
