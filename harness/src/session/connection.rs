//! What a test is handed to reach the cluster.

use std::{
    fmt,
    path::{Path, PathBuf},
};

use crate::{
    access::{AccessError, client_from},
    run::Guest,
};

/// One identity's way to the apiserver of a [`Session`](crate::Session). It works until the session ends.
#[derive(Clone)]
pub struct Connection {
    client: kube::Client,
    config: kube::Config,
    kubeconfig: PathBuf,
}

impl Connection {
    pub(super) async fn new(Guest { access, kubeconfig }: Guest) -> Result<Self, AccessError> {
        let config = access.config().await?;
        Ok(Self { client: client_from(config.clone())?, config, kubeconfig })
    }

    /// A client with kube's defaults, as a controller would make it. So it retries 429, 503 and 504 by itself.
    pub fn client(&self) -> kube::Client {
        self.client.clone()
    }

    /// The configuration of that client, for making one with other settings.
    pub fn config(&self) -> kube::Config {
        self.config.clone()
    }

    /// The path of a kubeconfig file, for a program that the test starts by itself.
    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connection").field("kubeconfig", &self.kubeconfig).finish_non_exhaustive()
    }
}
