//! Listeners on this machine that the Services of a cluster with real nodes lead to.

use std::{collections::HashMap, io, net::Ipv4Addr, sync::Arc};

use k8s_openapi::api::core::v1::Service;
use kube::ResourceExt;
use tokio::net::{TcpListener, TcpStream};
use tokio_util::task::AbortOnDropHandle;

use super::{accept::Connections, router::Router};
use crate::client::Mirror;

/// A listener for each port of a Service.
pub struct Forwarders {
    /// The address of this machine that the nodes reach.
    pub host: Ipv4Addr,
    router: Arc<Router>,
    /// By the Service's namespace, name and port.
    open: HashMap<(String, String, u16), Forwarder>,
}

struct Forwarder {
    port: u16,
    _task: AbortOnDropHandle<()>,
}

impl Forwarders {
    pub fn new(host: Ipv4Addr, router: Router) -> Self {
        Self { host, router: router.into(), open: HashMap::new() }
    }

    /// The port on the host that stands for `port` of `service`, whose later versions `all` will have.
    pub async fn port_for(&mut self, service: &Service, port: u16, all: &Arc<Mirror<Service>>) -> io::Result<u16> {
        let key = (service.namespace().unwrap_or_default(), service.name_any(), port);
        if let Some(forwarder) = self.open.get(&key) {
            return Ok(forwarder.port);
        }
        let listener = TcpListener::bind((self.host, 0)).await?;
        let own_port = listener.local_addr()?.port();
        let (namespace, name, _) = key.clone();
        let router = self.router.clone();
        let all = all.clone();
        let serving = async move {
            let mut connections = Connections::default();
            loop {
                let accepted = listener.accept().await;
                let Some(service) = all.get(&namespace, &name) else { continue };
                connections.add(accepted.map(|(caller, _)| forward(caller, router.clone(), service, port))).await;
            }
        };
        self.open.insert(key, Forwarder { port: own_port, _task: AbortOnDropHandle::new(tokio::spawn(serving)) });
        Ok(own_port)
    }
}

async fn forward(caller: TcpStream, router: Arc<Router>, service: Arc<Service>, port: u16) -> io::Result<()> {
    // One that says nothing only tries whether the way is open, and makes no call.
    if caller.peek(&mut [0]).await? > 0
        && let Ok(tunnel) = router.connect(Arc::unwrap_or_clone(service), port).await
    {
        caller.set_nodelay(true)?;
        tunnel.carry(caller).await;
    }
    Ok(())
}
