//! An aggregated API server for ImageStreams, after openshift-apiserver. It keeps them in memory.

mod admission;
mod rest;
mod store;

use std::{
    convert::Infallible,
    net::{IpAddr, SocketAddr},
    sync::Arc,
};

use anyhow::Context;
use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{Api, Client};
use rustls::{
    RootCertStore, ServerConfig,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    server::WebPkiClientVerifier,
};
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;

use crate::support::{Process, backoff, log, tls_provider};

#[derive(clap::Args)]
pub struct Options {
    /// The address to listen on.
    #[arg(long, default_value = "127.0.0.1")]
    bind: IpAddr,
    /// The port that the APIService names.
    #[arg(long)]
    port: u16,
}

pub async fn run(process: &Process, options: Options) -> anyhow::Result<()> {
    process.until_stopped(serve(&process.client, SocketAddr::new(options.bind, options.port))).await
}

async fn serve(client: &Client, address: SocketAddr) -> anyhow::Result<()> {
    let mut failures = 0;
    let aggregator = loop {
        match aggregator_authority(client).await {
            Ok(authority) => break authority,
            Err(error) => log(format_args!("cannot learn who the aggregator is: {error:#}")),
        }
        failures += 1;
        tokio::time::sleep(backoff(failures)).await;
    };
    let tls = acceptor(aggregator)?;
    let listener = TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))?;
    log(format_args!("serving imagestreams on {address}"));

    let server = Arc::new(rest::Server::new(client.clone()));
    loop {
        let (socket, _) = listener.accept().await?;
        let (tls, server) = (tls.clone(), server.clone());
        tokio::spawn(async move {
            let answer = service_fn(|request| async { Ok::<_, Infallible>(server.answer(request).await) });
            match tls.accept(socket).await {
                Ok(stream) => drop(http1::Builder::new().serve_connection(TokioIo::new(stream), answer).await),
                Err(error) => log(format_args!("refused a caller: {error}")),
            }
        });
    }
}

/// The authority behind the certificate with which kube-apiserver forwards requests that it has authorised.
async fn aggregator_authority(client: &Client) -> anyhow::Result<RootCertStore> {
    let maps = Api::<ConfigMap>::namespaced(client.clone(), "kube-system");
    let settings = maps.get("extension-apiserver-authentication").await?.data.unwrap_or_default();
    let pem = settings.get("requestheader-client-ca-file").context("the apiserver has no front-proxy authority")?;
    let mut roots = RootCertStore::empty();
    for certificate in CertificateDer::pem_slice_iter(pem.as_bytes()) {
        roots.add(certificate?)?;
    }
    Ok(roots)
}

/// Admits only the aggregator. Its own certificate is self-signed, so the APIService must skip verification.
fn acceptor(aggregator: RootCertStore) -> anyhow::Result<TlsAcceptor> {
    let own = rcgen::generate_simple_self_signed(["image-api".to_owned()])?;
    let key = PrivateKeyDer::Pkcs8(own.signing_key.serialize_der().into());
    let provider = Arc::new(tls_provider());
    let config = ServerConfig::builder_with_provider(provider.clone())
        .with_safe_default_protocol_versions()?
        .with_client_cert_verifier(WebPkiClientVerifier::builder_with_provider(aggregator.into(), provider).build()?)
        .with_single_cert(vec![own.cert.der().clone()], key)?;
    Ok(Arc::new(config).into())
}
