use std::{fs, path::PathBuf};

use anyhow::{Context, Result, bail};

use crate::output::print;

macro_rules! starter {
    ($($path:literal),*) => { [$(($path, include_str!(concat!("../../starter/", $path)))),*] };
}

const STARTER: [(&str, &str); 4] = starter![
    "tocsin.toml",
    "order-shipped/event.toml",
    "order-shipped/v1.schema.json",
    "order-shipped/examples/shipped.json"
];

#[derive(clap::Args)]
pub struct Init {
    #[arg(default_value = "catalog")]
    dir: PathBuf,
}

impl Init {
    pub fn run(self) -> Result<()> {
        let files = STARTER.map(|(path, text)| (self.dir.join(path), text));
        if let Some((path, _)) = files.iter().find(|(path, _)| path.exists()) {
            bail!("{} exists already; nothing was written", path.display());
        }
        for (path, text) in files {
            fs::create_dir_all(path.parent().unwrap_or(&self.dir))
                .and_then(|()| fs::write(&path, text))
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
        let dir = self.dir.display();
        print(&format!(
            "Wrote a catalog in {dir}. Next:\n\n  tocsin dev --catalog {dir}\n\n\
             and, in another terminal, with the variables that it prints:\n\n  \
             tocsin send {dir}/order-shipped/examples/shipped.json"
        ));
        Ok(())
    }
}
