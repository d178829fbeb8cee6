//! The pages that links in emails lead to. The link's signature stands in for a key.
//!
//! A GET changes nothing, since scanners and previews follow every link.

use std::sync::Arc;

use axum::{
    Router,
    http::{StatusCode, header},
    response::{Html, IntoResponse, Response},
    routing::get,
};
use serde_json::json;
use tocsin_catalog::{
    Catalog,
    template::{Template, TemplateScope},
};
use tocsin_domain::{
    channel::Channel,
    content::Part,
    json::Json,
    preferences::Preferences,
    token::{Purpose, RecipientToken},
};

use crate::{Services, extract::Id, problem::Result, services::App};

pub(crate) fn router() -> Router<Arc<Services>> {
    Router::new()
        .route("/unsubscribe/{token}", get(ask).post(unsubscribe))
        .route("/preferences/{token}", get(show).post(save))
}

struct Visit {
    token: String,
    tenant: String,
    recipient: String,
    category: String,
}

async fn visit(app: &App, Id(token): Id) -> Result<Option<Visit>> {
    Ok(match app.signing.verify(&token).await? {
        Some(RecipientToken { tenant, recipient, purpose: Purpose::Preferences { category } }) => {
            Some(Visit { token, tenant, recipient, category })
        }
        _ => None,
    })
}

async fn ask(app: App, token: Id) -> Result<Response> {
    page(&app, visit(&app, token).await?, "ask").await
}

async fn show(app: App, token: Id) -> Result<Response> {
    page(&app, visit(&app, token).await?, "choose").await
}

/// Whatever the body is: mail programs differ in how they encode it.
async fn unsubscribe(app: App, token: Id) -> Result<Response> {
    let visit = visit(&app, token).await?;
    if let Some(Visit { tenant, recipient, category, .. }) = &visit {
        app.recipients
            .change_preferences(tenant, recipient, |chosen| {
                chosen.set(category, Channel::Email, false)
            })
            .await?;
    }
    page(&app, visit, "unsubscribed").await
}

async fn save(app: App, token: Id, form: axum::body::Bytes) -> Result<Response> {
    let visit = visit(&app, token).await?;
    if let Some(Visit { tenant, recipient, .. }) = &visit {
        let fields: Vec<_> = url::form_urlencoded::parse(&form).collect();
        let has = |name: &str, choice: &str| {
            fields.iter().any(|field| field.0 == name && field.1 == choice)
        };
        let choose = |chosen: &mut Preferences| {
            for (category, channel) in choices(&app.catalog) {
                // A box that is not ticked is not sent, so the form also names each box it showed.
                let choice = format!("{category}/{channel}");
                if has("shown", &choice) {
                    chosen.set(category, channel, has("wanted", &choice));
                }
            }
        };
        app.recipients.change_preferences(tenant, recipient, choose).await?;
    }
    page(&app, visit, "saved").await
}

/// Each category that can be opted out of, with each channel that a rule sends it on.
fn choices(catalog: &Catalog) -> std::collections::BTreeSet<(&str, Channel)> {
    let rules = catalog.event_types().flat_map(|event_type| &event_type.rules);
    let rules = rules.filter_map(|rule| Some((rule.category.as_deref()?, rule)));
    let optional = rules.filter(|(category, _)| !catalog.settings.categories[*category].mandatory);
    optional
        .flat_map(|(category, rule)| rule.all_channels().map(move |channel| (category, channel)))
        .collect()
}

async fn page(app: &App, visit: Option<Visit>, state: &str) -> Result<Response> {
    let settings = &app.catalog.settings;
    let label = |name: &str| {
        settings
            .categories
            .get(name)
            .and_then(|category| category.label.clone())
            .unwrap_or(name.to_owned())
    };
    let mut data = json!({"state": "invalid", "brand": settings.branding});
    if let Some(Visit { token, tenant, recipient, category }) = &visit {
        let (chosen, tenant) = tokio::try_join!(
            app.recipients.preferences(tenant, recipient),
            app.tenants.recent(tenant)
        )?;
        let row = |(name, channel): (&str, Channel)| {
            let choice = chosen.choice(name, channel).or(tenant.preferences.choice(name, channel));
            json!({"category": name, "label": label(name), "channel": channel, "wanted": choice.unwrap_or(settings.categories[name].default)})
        };
        let mandatory = settings
            .categories
            .iter()
            .filter(|(_, category)| category.mandatory)
            .map(|(name, _)| label(name));
        data = json!({
            "state": state,
            "token": token,
            "label": label(category),
            "brand": settings.branding.iter().chain(&tenant.branding).collect::<std::collections::BTreeMap<_, _>>(),
            "choices": choices(&app.catalog).into_iter().map(row).collect::<Vec<_>>(),
            "mandatory": mandatory.collect::<Vec<_>>(),
        });
    }
    let scope = TemplateScope::default()
        .with("page", Json::parse(&data.to_string()).expect("just written"));
    let html = Template::new(Part::Html, include_str!("preferences.html").to_owned())
        .render(&scope)
        .expect("it renders");
    let headers = [
        (
            header::CONTENT_SECURITY_POLICY,
            "default-src 'none'; style-src 'unsafe-inline'; form-action 'self'; frame-ancestors 'none'",
        ),
        // The URL is the credential.
        (header::REFERRER_POLICY, "no-referrer"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    Ok((if visit.is_some() { StatusCode::OK } else { StatusCode::NOT_FOUND }, headers, Html(html))
        .into_response())
}
