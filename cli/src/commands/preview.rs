use std::{fs, path::PathBuf};

use anyhow::{Context, Result, ensure};
use tocsin_catalog::preview;
use tocsin_domain::time::Clock;
use tocsin_lambda::SystemClock;

use super::check::{loaded, refuse};
use crate::output::{Output, plain};

#[derive(clap::Args)]
pub struct Preview {
    /// A file in a type's examples/
    example: PathBuf,
    /// The catalog that it is in
    #[arg(long, value_name = "DIR", default_value = "catalog")]
    catalog: PathBuf,
    /// Without this, every locale that each rule has
    #[arg(long)]
    locale: Option<String>,
    /// Write each email's HTML into this folder
    #[arg(long, value_name = "DIR")]
    html: Option<PathBuf>,
}

impl Preview {
    pub fn run(self, output: Output) -> Result<()> {
        ensure!(
            self.catalog.is_dir(),
            "there is no folder {}; pass --catalog",
            self.catalog.display()
        );
        let loaded = loaded(&self.catalog, None)?;
        let example = loaded.example_at(&self.example).with_context(|| {
            format!("{} is not an example in {}", self.example.display(), self.catalog.display())
        })?;
        let example = example.map_err(|fault| refuse(&[fault]))?;
        let previews =
            example.preview(&loaded.catalog, self.locale.as_deref(), SystemClock.now())?;
        let shown: Vec<_> =
            previews.iter().map(|preview| self.show(preview)).collect::<Result<_>>()?;
        output.print(&previews, || {
            if shown.is_empty() { "No rule applies.".to_owned() } else { shown.join("\n\n") }
        });
        Ok(())
    }

    fn show(
        &self,
        preview::Preview { rule, channel, locale, content }: &preview::Preview,
    ) -> Result<String> {
        let name: Vec<_> = [Some(rule.clone()), Some(channel.to_string()), locale.clone()]
            .into_iter()
            .flatten()
            .collect();
        let mut lines = vec![format!("── {}", name.join(" · "))];
        lines.extend(content.subject.iter().map(|subject| format!("Subject: {subject}")));
        lines.extend(content.body.iter().flat_map(|body| body.lines()).map(plain));
        if let (Some(html), Some(folder)) = (&content.html, &self.html) {
            let path =
                folder.join(name.join("-").replace(|c: char| !c.is_alphanumeric(), "-") + ".html");
            fs::create_dir_all(folder)
                .and_then(|()| fs::write(&path, html))
                .with_context(|| format!("cannot write {}", path.display()))?;
            lines.push(format!("HTML: {}", path.display()));
        }
        Ok(lines.join("\n"))
    }
}
