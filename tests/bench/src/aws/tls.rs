//! A certificate authority for one run, trusted beside the system's own.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::Arc,
};

use anyhow::{Context, Result};
use tokio_rustls::{
    TlsAcceptor,
    rustls::{
        ServerConfig,
        crypto::ring,
        pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    },
};

use crate::programs::output_of;

const SYSTEM_BUNDLES: [&str; 3] =
    ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem"];

const AUTHORITY: &str = "-subj /CN=tocsin-bench -keyout ca.key -out ca.pem \
    -addext keyUsage=critical,keyCertSign";
const SERVER: &str = "-subj /CN=127.0.0.1 -keyout server.key -out server.pem \
    -CA ca.pem -CAkey ca.key \
    -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE";

pub struct Authority {
    pub(super) acceptor: TlsAcceptor,
    pub certificate: PathBuf,
    /// The system's roots and this one, so that a program has as many to load as usual.
    pub bundle: PathBuf,
}

impl Authority {
    pub fn create(folder: &Path) -> Result<Self> {
        for subject in [AUTHORITY, SERVER] {
            let request = "req -x509 -days 1 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256";
            let arguments = request.split(' ').chain(subject.split(' '));
            output_of(Command::new("openssl").args(arguments).current_dir(folder))?;
        }
        let (certificate, bundle) = (folder.join("ca.pem"), folder.join("bundle.pem"));
        let roots = SYSTEM_BUNDLES.iter().find_map(|path| fs::read(path).ok());
        let roots = roots.context("this system has no bundle of root certificates")?;
        fs::write(&bundle, [roots, fs::read(&certificate)?].join(&b'\n'))?;

        #[allow(deprecated, reason = "the functions use ring too, and one TLS stack builds faster")]
        let provider = Arc::new(ring::default_provider());
        let config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(
                vec![CertificateDer::from_pem_file(folder.join("server.pem"))?],
                PrivateKeyDer::from_pem_file(folder.join("server.key"))?,
            )?;
        Ok(Authority { acceptor: Arc::new(config).into(), certificate, bundle })
    }
}
