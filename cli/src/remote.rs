//! Calls a running stack: by its API or, with AWS credentials, straight at its table.

use std::{
    io::{self, Write},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail};
use reqwest::{Client, Method, RequestBuilder, Response, StatusCode, header};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tocsin_api::views::Now;
use tocsin_channels::http_client;
use tocsin_domain::time::Time;
use tocsin_lambda::{SystemClock, aws};
use tocsin_store::Store;
use url::Url;

use crate::output::plain;

/// Where `tocsin dev` listens unless it is told otherwise.
pub const DEFAULT_PORT: u16 = 4470;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    Csv,
    Jsonl,
}

pub struct Remote {
    client: Client,
    base: Url,
    key: String,
}

/// An answer that is JSON, whatever its status.
pub struct Answer {
    pub status: StatusCode,
    pub body: Value,
    next: Option<String>,
}

impl Answer {
    /// The body, unless the request was refused.
    pub fn success<T: DeserializeOwned>(self) -> Result<T> {
        if self.status.is_success() { self.parse() } else { Err(self.into_error()) }
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        T::deserialize(&self.body)
            .context("cannot read the answer; is this `tocsin` as new as the stack?")
    }

    /// What a refusal says.
    pub fn detail(&self) -> String {
        plain(self.body.get("detail").unwrap_or(&self.body))
    }

    fn into_error(self) -> anyhow::Error {
        anyhow!("{} ({})", self.detail(), self.status)
    }
}

impl Remote {
    pub fn from_env() -> Result<Self> {
        let local = format!("http://127.0.0.1:{DEFAULT_PORT}");
        let url = std::env::var("TOCSIN_URL").unwrap_or(local);
        let key = std::env::var("TOCSIN_API_KEY").ok().context(
            "set TOCSIN_API_KEY; `tocsin dev` prints one, and `tocsin keys bootstrap` makes one",
        )?;
        Remote::new(&url, &key)
    }

    pub fn new(url: &str, key: &str) -> Result<Self> {
        let base = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let base = base.with_context(|| format!("TOCSIN_URL is `{url}`, not an http(s) URL"))?;
        let mut client = http_client().timeout(Duration::from_secs(60));
        if matches!(base.host_str(), Some("127.0.0.1" | "localhost")) {
            client = client.no_proxy();
        }
        Ok(Remote { client: client.build()?, base, key: key.trim().to_owned() })
    }

    pub fn request(
        &self,
        method: Method,
        path: &[&str],
        query: &[(&str, String)],
    ) -> RequestBuilder {
        let mut url = self.base.clone();
        url.path_segments_mut().expect("an http URL has a path").pop_if_empty().extend(path);
        if !query.is_empty() {
            url.query_pairs_mut().extend_pairs(query);
        }
        self.client.request(method, url).bearer_auth(&self.key)
    }

    pub async fn send(&self, request: RequestBuilder) -> Result<Answer> {
        let response = request.send().await;
        read(response.with_context(|| format!("cannot reach {}", self.base))?).await
    }

    pub async fn get<T: DeserializeOwned>(
        &self,
        path: &[&str],
        query: &[(&str, String)],
    ) -> Result<T> {
        self.send(self.request(Method::GET, path, query)).await?.success()
    }

    pub async fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &[&str],
        body: &Value,
    ) -> Result<T> {
        let request =
            self.request(method, path, &[]).header(header::CONTENT_TYPE, "application/json");
        self.send(request.body(body.to_string())).await?.success()
    }

    pub async fn now(&self) -> Result<Time> {
        Ok(self.get::<Now>(&["clock"], &[]).await?.now.0)
    }

    /// Follows a list's pages until it ends or has given `limit` rows.
    pub async fn list<T: DeserializeOwned>(
        &self,
        path: &[&str],
        query: &[(&str, String)],
        limit: usize,
    ) -> Result<Vec<T>> {
        let mut rows = Vec::new();
        let mut after = None;
        loop {
            let mut query = query.to_vec();
            query.push(("take", (limit - rows.len()).min(500).to_string()));
            query.extend(after.map(|cursor| ("after", cursor)));
            let mut answer = self.send(self.request(Method::GET, path, &query)).await?;
            after = answer.next.take();
            rows.extend(answer.success::<Vec<T>>()?);
            if after.is_none() || rows.len() >= limit {
                return Ok(rows);
            }
        }
    }

    /// A reader that has gone, such as `head`, is no error.
    pub async fn print_all(
        &self,
        path: &[&str],
        query: &[(&str, String)],
        format: Format,
    ) -> Result<()> {
        match self.export(path, query, format, &mut std::io::stdout()).await {
            Err(error)
                if error.downcast_ref().map(io::Error::kind) == Some(io::ErrorKind::BrokenPipe) =>
            {
                Ok(())
            }
            result => result,
        }
    }

    /// Writes every page of a list.
    pub async fn export(
        &self,
        path: &[&str],
        query: &[(&str, String)],
        format: Format,
        out: &mut impl Write,
    ) -> Result<()> {
        let accept = if format == Format::Csv { "text/csv" } else { "application/x-ndjson" };
        let mut after = None;
        loop {
            let (is_first, mut query) = (after.is_none(), query.to_vec());
            query.extend(
                [("take", "500".to_owned())]
                    .into_iter()
                    .chain(after.map(|cursor| ("after", cursor))),
            );
            let response =
                self.request(Method::GET, path, &query).header(header::ACCEPT, accept).send().await;
            let response = response.with_context(|| format!("cannot reach {}", self.base))?;
            if !response.status().is_success() {
                return Err(read(response).await?.into_error());
            }
            after = next_of(&response);
            let text = response.text().await?;
            // Each page of CSV begins with the header.
            let rows = if format == Format::Csv && !is_first {
                text.split_once('\n').map_or("", |(_, rows)| rows)
            } else {
                &text
            };
            out.write_all(rows.as_bytes())?;
            if after.is_none() {
                return Ok(());
            }
        }
    }
}

fn next_of(response: &Response) -> Option<String> {
    let query = response.headers().get(header::LINK)?.to_str().ok()?.split(['?', '>']).nth(1)?;
    url::form_urlencoded::parse(query.as_bytes())
        .find(|(name, _)| name == "after")
        .map(|(_, cursor)| cursor.into_owned())
}

async fn read(response: Response) -> Result<Answer> {
    let (status, next) = (response.status(), next_of(&response));
    let text = response.text().await?;
    let body = match serde_json::from_str(&text) {
        Ok(body) => body,
        Err(_) if text.is_empty() => Value::Null,
        Err(_) => bail!("the answer ({status}) is not from Tocsin; check TOCSIN_URL"),
    };
    Ok(Answer { status, body, next })
}

/// The query parameters that have a value.
pub fn query<'a>(
    pairs: impl IntoIterator<Item = (&'a str, Option<String>)>,
) -> Vec<(&'a str, String)> {
    pairs.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
}

pub async fn store_in(table: &str) -> Result<Store> {
    let client = aws::dynamodb(&aws::loader()?.load().await);
    Ok(Store::new(client, table, Arc::new(SystemClock), Duration::ZERO))
}
