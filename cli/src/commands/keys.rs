use anyhow::{Context, Result, ensure};
use reqwest::Method;
use serde_json::json;
use tocsin_api::views::{EndpointSecret, KeyView, NewKey};
use tocsin_domain::{
    action::{Action, BY_AWS},
    api_key::{ApiKey, KeySecret, Role},
    time::{Clock, MINUTE},
};
use tocsin_lambda::{SystemClock, aws};

use crate::{
    output::{Column, Output, columns, plain},
    remote::{Remote, query, store_in},
    when::When,
};

const COLUMNS: &[Column<KeyView>] =
    columns!(KeyView: id, name, tenant, role, created_at, expires_at, revoked_at);

#[derive(clap::Subcommand)]
pub enum Keys {
    /// Make an admin key with AWS credentials alone: the first key, or one after a lockout
    Bootstrap {
        #[arg(long, value_name = "NAME", required_unless_present = "table")]
        stack: Option<String>,
        /// For a stack that adopted its table
        #[arg(long, value_name = "NAME", conflicts_with = "stack")]
        table: Option<String>,
    },
    /// Make a key, and show it this once
    Create {
        #[arg(long, value_parser = ["publish", "read", "operate", "admin"])]
        role: String,
        /// Without this, the key has the scope of the key that makes it
        #[arg(long)]
        tenant: Option<String>,
        /// What it is for. Shown in the audit trail
        #[arg(long)]
        name: Option<String>,
        /// A time, a UTC date, or how long from now (90d)
        #[arg(long)]
        expires: Option<When>,
    },
    /// List keys
    List,
    /// Set when a key stops working
    Expire {
        id: String,
        /// A time, a UTC date, or how long from now (24h)
        #[arg(long)]
        at: When,
    },
    /// Stop a key working, for good
    Revoke { id: String },
    /// Show the secret with which a webhook receiver verifies calls to its URL
    WebhookSecret {
        url: String,
        /// The tenant, for a key that spans them [default: default]
        #[arg(long)]
        tenant: Option<String>,
        /// Make a new secret. The old one signs beside it for this long (24h)
        #[arg(long, value_name = "OVERLAP")]
        rotate: Option<String>,
    },
}

impl Keys {
    pub async fn run(self, output: Output) -> Result<()> {
        let remote = Remote::from_env;
        match self {
            Keys::Bootstrap { stack, table } => {
                let is_named = table.is_some();
                let table =
                    table.unwrap_or_else(|| aws::table_of_stack(&stack.unwrap_or_default()));
                let (secret, key) = bootstrap(&table, is_named).await?;
                let data = json!({"key": secret.expose(), "id": key.id, "role": key.role});
                output.print(&data, || secret.expose().to_owned());
            }
            Keys::Create { role, tenant, name, expires } => {
                let now = remote()?.now().await?;
                let expires = expires.map(|when| when.after(now).to_string());
                let request =
                    json!({"role": role, "tenant": tenant, "name": name, "expiresAt": expires});
                let made: NewKey = remote()?.call(Method::POST, &["keys"], &request).await?;
                output.print(&made, || plain(&made.key));
            }
            Keys::List => output.table(&remote()?.list(&["keys"], &[], usize::MAX).await?, COLUMNS),
            Keys::Expire { id, at } => {
                let request = json!({"expiresAt": at.after(remote()?.now().await?).to_string()});
                output.table(
                    &[remote()?.call(Method::PATCH, &["keys", &id], &request).await?],
                    COLUMNS,
                );
            }
            Keys::Revoke { id } => {
                output.table(
                    &[remote()?.call(Method::DELETE, &["keys", &id], &json!({})).await?],
                    COLUMNS,
                );
            }
            Keys::WebhookSecret { url, tenant, rotate } => {
                let remote = remote()?;
                let request = remote.request(
                    Method::POST,
                    &["webhooks", "secret"],
                    &query([("tenant", tenant)]),
                );
                let body = json!({"url": url, "rotate": rotate}).to_string();
                let shown: EndpointSecret = remote.send(request.body(body)).await?.success()?;
                output.print(&shown, || plain(&shown.secret));
            }
        }
        Ok(())
    }
}

async fn bootstrap(name: &str, is_named: bool) -> Result<(KeySecret, ApiKey)> {
    let store = store_in(name).await?;
    let now = SystemClock.now();
    let unreachable =
        || format!("cannot use the table {name}; check the name, region and credentials");
    // A stack that has adopted another table leaves this one behind.
    let heartbeat = store.outbox.last_heartbeat().await.with_context(unreachable)?;
    ensure!(
        is_named || heartbeat.is_none_or(|heartbeat| now.since(heartbeat.at) < MINUTE * 10),
        "no scheduler has used {name} lately; name the stack's table with --table",
    );
    let secret = KeySecret::generate();
    let mut key = ApiKey::new(&secret, Role::Admin, now);
    key.name = Some("bootstrap".to_owned());
    let action = Action::new(
        key.created,
        BY_AWS,
        None,
        "create_key",
        &format!("key {}, with the admin role", key.id),
    );
    let write = async {
        store.timeline.record_action(&action).await?;
        store.keys.add(&key).await
    };
    write.await.with_context(unreachable)?;
    Ok((secret, key))
}
