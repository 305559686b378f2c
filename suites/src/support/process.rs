//! An operator's connection, identity and end.

use anyhow::Context;
use futures::{
    FutureExt,
    future::{BoxFuture, Shared},
};
use kube::{Client, Config};
use tokio::signal::unix::{SignalKind, signal};

use super::log;

/// The cryptography behind all TLS here.
#[allow(deprecated, reason = "kube is built on ring")]
pub fn tls_provider() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// This run of an operator.
pub struct Process {
    pub client: Client,
    /// Differs between replicas and between restarts.
    pub identity: String,
    told_to_stop: Shared<BoxFuture<'static, ()>>,
}

impl Process {
    /// Reads the configuration. It sends no request, so it works while the apiserver is away.
    pub async fn start() -> anyhow::Result<Self> {
        let mut terminate = signal(SignalKind::terminate())?;
        let mut interrupt = signal(SignalKind::interrupt())?;
        let told_to_stop = async move {
            tokio::select! {
                _ = terminate.recv() => log("stopping on SIGTERM"),
                _ = interrupt.recv() => log("stopping on SIGINT"),
            }
        };

        let _already_chosen = tls_provider().install_default();
        let mut config = Config::infer().await.context("cannot find a cluster; set KUBECONFIG")?;
        // kube would retry a 503 for minutes, where client-go hands it to the caller.
        config.default_retry = false;
        Ok(Self {
            client: Client::try_from(config)?,
            identity: format!("test-operator_{:016x}", rand::random::<u64>()),
            told_to_stop: told_to_stop.boxed().shared(),
        })
    }

    /// Does `work` until it ends or a signal says to stop.
    pub async fn until_stopped(&self, work: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<()> {
        tokio::select! {
            biased;
            () = self.told_to_stop.clone() => Ok(()),
            result = work => result,
        }
    }
}
