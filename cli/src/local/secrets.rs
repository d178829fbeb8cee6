//! Stands in for Secrets Manager.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use async_trait::async_trait;
use tocsin_domain::{
    secrets::{SecretError, SecretName, Secrets},
    signing::SigningSecret,
};

pub(super) struct LocalSecrets {
    folder: PathBuf,
}

impl LocalSecrets {
    pub fn new(folder: PathBuf) -> Self {
        LocalSecrets { folder }
    }
}

#[async_trait]
impl Secrets for LocalSecrets {
    /// From `TOCSIN_SECRET_NAME`, or else made up and kept.
    async fn get(&self, name: &SecretName) -> Result<String, SecretError> {
        let variable = format!("TOCSIN_SECRET_{}", name.as_str().to_uppercase().replace('-', "_"));
        let made_up =
            |_| kept(&self.folder.join(name.as_str()), || SigningSecret::generate().into());
        std::env::var(variable).or_else(made_up).map_err(|error| SecretError::Unreadable {
            id: name.as_str().to_owned(),
            cause: error.into(),
        })
    }
}

/// What is in the file, which is first written, for its owner's eyes only, if it is not there.
pub(super) fn kept(path: &Path, make: impl FnOnce() -> String) -> io::Result<String> {
    if !path.exists() {
        let folder = path.with_file_name("");
        fs::create_dir_all(&folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(make().as_bytes())?;
        file.persist(path)?;
    }
    fs::read_to_string(path)
}
