mod app;
#[cfg(feature = "system")]
mod certificate;
mod client;
mod process;
#[cfg(feature = "system")]
mod rabbit;
mod receiver;

use std::{fs, path::Path, time::Duration};

pub use app::App;
#[cfg(feature = "system")]
pub use certificate::write_certificate;
pub use client::Client;
pub use process::{Process, tocsin};
#[cfg(feature = "system")]
pub use rabbit::Rabbit;
pub use receiver::Receiver;
use serde_json::{Value, json};
use tempfile::TempDir;
use tocsin::catalog;
use tocsin_catalog::Catalog;

pub const SETTINGS: &str = r#"
[sources.shop]
[email]
from = "Shop <shop@example.com>"
[retry]
schedule = ["5s", "1m", "2h"]
[webhook]
allow_networks = ["127.0.0.0/8"]
"#;

/// A type for each channel, named `Email`, `Sms`, `Inbox` and `Webhook`, and one for `Both` of the
/// first two. Each sends `data.text` to `data.to`.
pub fn usual_files() -> Vec<(String, String)> {
    let types = [
        ("Email", r#""email""#),
        ("Sms", r#""sms""#),
        ("Inbox", r#""inbox""#),
        ("Webhook", r#""webhook""#),
        ("Both", r#""email", "sms""#),
    ];
    let mut files = vec![("tocsin.toml".to_owned(), SETTINGS.to_owned())];
    files.extend(types.map(|(name, channels)| event_file(name, "", &rule("rule", channels))));
    files
}

pub fn event_file(name: &str, settings: &str, rules: &str) -> (String, String) {
    (format!("{name}/event.toml"), format!("type = '{name}'\nsource = 'shop'\n{settings}\n{rules}"))
}

pub fn rule(name: &str, channels: &str) -> String {
    format!(
        "[[notify]]\nname = '{name}'\nto = 'data.to'\nchannels = [{channels}]\n\
         subject = 'About {{{{ event.id }}}}'\nbody = '{{{{ data.text }}}}'\n"
    )
}

pub fn file(path: &str, text: &str) -> (String, String) {
    (path.to_owned(), text.to_owned())
}

pub fn write_files(root: &Path, files: &[(String, String)]) {
    for (path, text) in files {
        fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
        fs::write(root.join(path), text).unwrap();
    }
}

/// A folder with the usual files, and `more` written over them.
pub fn catalog_dir(more: &[(String, String)]) -> TempDir {
    let dir = tempfile::tempdir().unwrap();
    write_files(dir.path(), &usual_files());
    write_files(dir.path(), more);
    dir
}

pub fn catalog_with(more: &[(String, String)]) -> Catalog {
    load_catalog(catalog_dir(more).path())
}

pub fn load_catalog(folder: &Path) -> Catalog {
    match catalog::load(folder, None) {
        Ok(loaded) => loaded.catalog,
        Err(faults) => panic!("{}", faults[0]),
    }
}

pub fn event(id: &str, kind: &str, to: Value) -> Value {
    json!({
        "specversion": "1.0", "id": id, "source": "shop", "type": kind,
        "data": {"to": to, "text": format!("text of {id}")},
    })
}

pub fn email(id: &str, address: &str) -> Value {
    event(id, "Email", json!({"email": address}))
}

/// A `Note` to someone with an id and an email address, both made from `name`.
pub fn note(id: &str, name: &str) -> Value {
    event(id, "Note", json!({"id": name, "email": format!("{name}@example.com")}))
}

pub fn webhook(id: &str, url: &str) -> Value {
    event(id, "Webhook", json!({"webhookUrl": url}))
}

/// `value` with the field at each JSON pointer set.
pub fn with(mut value: Value, fields: &[(&str, Value)]) -> Value {
    for (pointer, field) in fields {
        *pointer.split('/').skip(1).fold(&mut value, |value, key| &mut value[key]) = field.clone();
    }
    value
}

/// One field of each row, as text.
pub fn column(rows: &[Value], field: &str) -> Vec<String> {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    rows.iter().map(|row| text(&row[field])).collect()
}

pub fn sorted<T: Ord>(mut items: Vec<T>) -> Vec<T> {
    items.sort();
    items
}

pub async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    for _ in 0..1200 {
        if holds().await {
            return;
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    panic!("gave up waiting until {what}");
}

#[cfg(feature = "corpus")]
pub use samples::*;

/// The public sample files, which are not part of this repository.
#[cfg(feature = "corpus")]
mod samples {
    pub fn corpus_path(path: &str) -> String {
        format!(
            "{}/{path}",
            std::env::var("TOCSIN_CORPUS").expect("TOCSIN_CORPUS names the corpus folder")
        )
    }

    pub fn corpus(path: &str) -> String {
        std::fs::read_to_string(corpus_path(path)).unwrap()
    }

    pub fn corpus_files(folder: &str) -> Vec<String> {
        let files = std::fs::read_dir(corpus_path(folder)).unwrap();
        super::sorted(
            files.map(|file| format!("{folder}/{}", file.unwrap().file_name().display())).collect(),
        )
    }
}
