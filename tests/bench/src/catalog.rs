//! Generates a catalog of any size, and packs it as a deploy would.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::Result;

use crate::{programs::output_of, seed::GROUP, workload::type_name};

/// The Python peer reads the same file.
const SCHEMA: &str = include_str!("../peers/python/order.schema.json");

/// The one type whose rule is for a group.
pub const ANNOUNCEMENT: &str = "Announcement";

const RULE: &str = r#"
source = "orders"

[[notify]]
name = "customer"
to = "data.customer"
channels = ["sms"]
body = "Hello {{ recipient.name }}, order {{ data.orderId }} has shipped. Track it at {{ data.trackingUrl }}"
"#;

/// Answers where the packed catalog is.
pub fn generate(tocsin: &Path, scratch: &Path, types: usize) -> Result<PathBuf> {
    let catalog = scratch.join(format!("catalog-{types}"));
    let to_group = RULE.replace("data.customer", &format!("{{'group': '{GROUP}'}}"));
    let usual = (0..types - 1).map(|number| (type_name(number), RULE));
    for (name, rule) in usual.chain([(ANNOUNCEMENT.to_owned(), to_group.as_str())]) {
        let folder = catalog.join(&name);
        fs::create_dir_all(&folder)?;
        fs::write(folder.join("event.toml"), format!("type = \"{name}\"{rule}"))?;
        fs::write(folder.join("v1.schema.json"), SCHEMA)?;
    }
    fs::write(catalog.join("tocsin.toml"), "[sources.orders]\n")?;
    let packed = catalog.with_extension("json");
    output_of(Command::new(tocsin).arg("pack").arg(&catalog).arg("--out").arg(&packed))?;
    Ok(packed)
}
