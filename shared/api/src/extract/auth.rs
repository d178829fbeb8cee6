//! Who is calling, and which tenant's data they may touch.

use std::sync::Arc;

use axum::{
    extract::FromRequestParts,
    http::{HeaderMap, StatusCode, header, request::Parts},
};
use strum::VariantArray;
use tocsin_domain::{
    action::Action,
    api_key::{ApiKey, KeySecret, Role},
    event::DEFAULT_TENANT,
    scope::TenantScope,
    text::check_name,
};

use super::{find_session, request::query_value, session::check_csrf};
use crate::{Problem, Services, problem::Result};

/// A request whose key has at least the role `ROLE`. A route without one has no way to data.
pub struct Caller<const ROLE: u8> {
    pub key: ApiKey,
    /// The key's tenant, or else `?tenant=`, or else all tenants.
    pub scope: TenantScope,
}

pub type Publish = Caller<{ Role::Publish as u8 }>;
pub type Read = Caller<{ Role::Read as u8 }>;
pub type Operate = Caller<{ Role::Operate as u8 }>;
pub type Admin = Caller<{ Role::Admin as u8 }>;

impl<const ROLE: u8> Caller<ROLE> {
    /// Whether it may see what an event says, and not only what became of it.
    pub fn may_read(&self, is_sensitive: bool) -> bool {
        !is_sensitive || self.key.role == Role::Admin
    }

    /// For things that always belong to one tenant.
    pub fn one_tenant(&self) -> &str {
        self.scope.tenant().unwrap_or(DEFAULT_TENANT)
    }

    /// The caller's scope, narrowed to a tenant that the request names.
    pub fn narrowed_to(&self, named: Option<String>) -> Result<TenantScope> {
        let Some(named) = named else { return Ok(self.scope.clone()) };
        check_name("tenant", &named).map_err(Problem::invalid)?;
        if !self.scope.covers(Some(&named)) {
            return Err(Problem::forbidden("this request may not name another tenant"));
        }
        Ok(TenantScope::One(named))
    }

    /// Enters what the caller is about to do to `tenant` in the audit trail.
    pub fn audit<'a>(
        &self,
        app: &'a Services,
        tenant: Option<&str>,
        name: &str,
        detail: impl ToString,
    ) -> impl Future<Output = Result<()>> + 'a {
        let action = Action::new(app.now(), &self.key.id, tenant, name, &detail.to_string());
        let action = Action { key_name: self.key.name.clone(), ..action };
        async move { Ok(app.audit.record(&action).await?) }
    }

    pub fn must_span_tenants(&self) -> Result<()> {
        match self.key.tenant {
            Some(_) => Err(Problem::forbidden("this needs a key without a tenant")),
            None => Ok(()),
        }
    }
}

impl<const ROLE: u8> FromRequestParts<Arc<Services>> for Caller<ROLE> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<Services>) -> Result<Self> {
        let key = key_of(app, &parts.headers).await?;
        if (key.role as u8) < ROLE {
            let needs = Role::VARIANTS[usize::from(ROLE)];
            let has = key.role;
            return Err(Problem::forbidden(format!("this needs the {needs} role, not {has}")));
        }
        let mut caller = Caller { scope: key.tenant.clone().into(), key };
        caller.scope = caller.narrowed_to(query_value(&parts.uri, "tenant"))?;
        Ok(caller)
    }
}

/// The key that the request carries, or else that of its console session.
async fn key_of(app: &Services, headers: &HeaderMap) -> Result<ApiKey> {
    let refuse = |detail| Problem::new(StatusCode::UNAUTHORIZED, detail);
    let Some(secret) = bearer(headers) else {
        let session = find_session(app, headers).await?;
        let (session, key) = session.ok_or_else(|| refuse("send `Authorization: Bearer KEY`"))?;
        return check_csrf(&session, headers).map(|()| key);
    };
    let key = app.keys.authenticate(&secret).await?;
    key.ok_or_else(|| refuse("this key is unknown, expired or revoked"))
}

pub(crate) fn bearer(headers: &HeaderMap) -> Option<KeySecret> {
    let (scheme, secret) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| secret.into())
}
