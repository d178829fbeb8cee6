//! How the SDK's requests reach AWS: hyper and rustls, set up for a cold start.
//!
//! The SDK's own client parses every system certificate before its first call, and opens each
//! handshake with P-384. Together those are over half of a cold function's CPU time.

use std::{io, sync::Arc, time::Duration};

use aws_smithy_runtime_api::client::{
    http::{HttpConnector, HttpConnectorFuture},
    orchestrator::{HttpRequest, HttpResponse},
    result::ConnectorError,
};
use aws_smithy_types::body::SdkBody;
use http_body_util::BodyExt;
use hyper_rustls::{ConfigBuilderExt, HttpsConnector, HttpsConnectorBuilder};
use hyper_util::{
    client::legacy::{Client, connect},
    rt::{TokioExecutor, TokioTimer},
};
use rustls::ClientConfig;
use tocsin_channels::crypto;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Debug, Clone)]
pub struct Connector(Client<HttpsConnector<connect::HttpConnector>, SdkBody>);

impl Connector {
    /// Trusts Mozilla's roots, which are compiled in, or else those that `SSL_CERT_FILE` names.
    pub fn new() -> io::Result<Self> {
        let tls = ClientConfig::builder_with_provider(Arc::new(crypto()))
            .with_safe_default_protocol_versions()
            .map_err(io::Error::other)?;
        let tls = match std::env::var_os("SSL_CERT_FILE") {
            Some(_) => tls.with_native_roots()?,
            None => tls.with_webpki_roots(),
        };
        let mut tcp = connect::HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
        let https = (HttpsConnectorBuilder::new().with_tls_config(tls.with_no_client_auth()))
            .https_or_http()
            .enable_http1()
            .wrap_connector(tcp);
        Ok(Connector(
            Client::builder(TokioExecutor::new()).pool_timer(TokioTimer::new()).build(https),
        ))
    }
}

impl HttpConnector for Connector {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let response = request.try_into_http1x().map(|request| self.0.request(request));
        HttpConnectorFuture::new(async move {
            let response = response.map_err(|error| ConnectorError::user(error.into()))?;
            let (head, body) = response.await.map_err(broken)?.into_parts();
            let body = SdkBody::from(body.collect().await.map_err(broken)?.to_bytes());
            HttpResponse::try_from(lambda_http::http::Response::from_parts(head, body))
                .map_err(|error| ConnectorError::other(error.into(), None))
        })
    }
}

fn broken(error: impl std::error::Error + Send + Sync + 'static) -> ConnectorError {
    ConnectorError::io(error.into())
}
