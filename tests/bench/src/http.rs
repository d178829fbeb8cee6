//! A loopback HTTP server, with or without TLS, that stops when it is dropped.

use std::{convert::Infallible, net::SocketAddr, time::Instant};

use anyhow::Result;
use http_body_util::{BodyExt, Full};
use hyper::{
    body::{Bytes, Incoming},
    http::request::Parts,
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::TokioIo;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpSocket,
    task::{JoinHandle, JoinSet},
};
use tokio_rustls::TlsAcceptor;

pub struct Request {
    pub head: Parts,
    pub body: Bytes,
    pub arrived: Instant,
}

pub type Response = hyper::Response<Full<Bytes>>;

pub trait Handler: Clone + Send + Sync + 'static {
    fn handle(&self, request: Request) -> impl Future<Output = Response> + Send;
}

pub struct Server {
    pub address: SocketAddr,
    accepting: JoinHandle<()>,
}

impl Server {
    pub fn start(handler: impl Handler, tls: Option<TlsAcceptor>) -> Result<Self> {
        let socket = TcpSocket::new_v4()?;
        socket.bind(([127, 0, 0, 1], 0).into())?;
        // A batch of 100 opens as many connections at once.
        let listener = socket.listen(1024)?;
        let address = listener.local_addr()?;
        let accepting = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((stream, _)) = listener.accept().await {
                let (handler, tls) = (handler.clone(), tls.clone());
                connections.spawn(async move {
                    stream.set_nodelay(true)?;
                    match tls {
                        Some(tls) => converse(tls.accept(stream).await?, handler).await,
                        None => converse(stream, handler).await,
                    }
                });
            }
        });
        Ok(Server { address, accepting })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.accepting.abort();
    }
}

async fn converse(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    handler: impl Handler,
) -> Result<()> {
    let service = service_fn(|request: hyper::Request<Incoming>| {
        let handler = handler.clone();
        async move {
            let arrived = Instant::now();
            let (head, body) = request.into_parts();
            let body = body.collect().await.map(|body| body.to_bytes()).unwrap_or_default();
            Ok::<_, Infallible>(handler.handle(Request { head, body, arrived }).await)
        }
    });
    Ok(http1::Builder::new().serve_connection(TokioIo::new(stream), service).await?)
}

pub fn respond(status: u16, headers: &[(&str, &str)], body: impl Into<Bytes>) -> Response {
    let response = hyper::Response::builder().status(status);
    let response = headers.iter().fold(response, |response, &(n, v)| response.header(n, v));
    response.body(Full::new(body.into())).expect("a valid status and headers")
}
