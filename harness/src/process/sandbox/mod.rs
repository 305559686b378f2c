//! A place where a program has a Pod's view of the machine, made of Linux namespaces that need no privileges.
//!
//! A [`Sandbox`] is a user namespace and, unless it shares the machine's, a network with only a loopback interface. No
//! process holds them: they last while we or a program inside have them open, so nothing can be left behind. We stay
//! outside, and make sockets that belong to the network inside.
//!
//! Each program that is started in it gets a host name and a file system of its own, as a [`View`] describes them.
//! `layout` plans the mounts, and `kernel` carries them out between fork and exec. This keeps a program from meeting
//! others by accident. It does not hold one that tries to get out.

mod error;
#[cfg(target_os = "linux")]
mod kernel;
mod layout;
mod listeners;
#[cfg(not(target_os = "linux"))]
mod unsupported;

use std::{
    collections::BTreeSet,
    fs::File,
    io,
    net::{Ipv4Addr, SocketAddr},
    path::PathBuf,
    sync::{Arc, LazyLock, Mutex},
};

use tokio::net::{TcpSocket, TcpStream};

#[cfg(target_os = "linux")]
use self::kernel::{Namespaces, diagnostic_socket};
#[cfg(not(target_os = "linux"))]
use self::unsupported::{Namespaces, diagnostic_socket};
pub(crate) use self::{
    error::{Forbidden, SandboxError},
    layout::{Mount, View},
};
use super::sync::lock;

/// The namespaces of one replica, over all its lives. Clones share them.
#[derive(Clone, Debug)]
pub(crate) struct Sandbox {
    namespaces: Arc<Namespaces>,
    network: Net,
}

/// A network in which we can make sockets: this machine's, or a sandbox's own.
#[derive(Clone, Debug, Default)]
pub(crate) struct Net {
    inside: Option<Arc<Namespaces>>,
    /// Made on first use.
    diagnostics: Arc<Mutex<Option<File>>>,
}

/// Where a command is to run.
#[derive(Clone, Debug)]
pub(crate) struct Confinement {
    pub sandbox: Sandbox,
    pub view: View,
}

impl Sandbox {
    /// Whether this machine lets us make sandboxes. It is found out once, by making one.
    pub fn check() -> Result<(), Forbidden> {
        static OUTCOME: LazyLock<Result<(), Forbidden>> = LazyLock::new(|| Sandbox::rehearse().map_err(Forbidden::new));
        OUTCOME.clone()
    }

    /// A sandbox with a network of its own, which has `address` beside those of the loopback interface. With no address
    /// it shares this machine's network.
    pub fn create(address: Option<Ipv4Addr>) -> Result<Self, SandboxError> {
        let namespaces = Arc::new(Namespaces::create(address)?);
        let network = Net { inside: address.map(|_| namespaces.clone()), ..Net::default() };
        Ok(Self { namespaces, network })
    }

    /// The network that its programs are in.
    pub fn network(&self) -> &Net {
        &self.network
    }

    /// Some systems grant a namespace, and then refuse what it is for.
    fn rehearse() -> Result<(), SandboxError> {
        let view =
            View { hostname: "kubefault".into(), mounts: Vec::new(), visible: Vec::new(), dir: PathBuf::from("/") };
        Self::create(Some(Ipv4Addr::new(127, 0, 0, 2)))?.namespaces.rehearse(&view)
    }
}

impl Confinement {
    /// Has the child of `command` move in before it runs its program. The result makes sense of a failure to spawn.
    pub(super) fn apply(
        &self,
        command: &mut std::process::Command,
    ) -> Result<impl Fn(&io::Error) -> Option<SandboxError> + use<>, SandboxError> {
        self.sandbox.namespaces.clone().confine(command, &self.view)
    }
}

impl Net {
    /// Whether it is a sandbox's own.
    pub fn is_private(&self) -> bool {
        self.inside.is_some()
    }

    /// An IPv4 socket, which binds and connects in this network.
    pub fn socket(&self) -> io::Result<TcpSocket> {
        match &self.inside {
            Some(namespaces) => Ok(TcpSocket::from_std_stream(namespaces.tcp_socket()?.into())),
            None => TcpSocket::new_v4(),
        }
    }

    /// Connects to an IPv4 address of this network.
    pub async fn connect(&self, address: SocketAddr) -> io::Result<TcpStream> {
        self.socket()?.connect(address).await
    }

    /// The TCP ports on which something listens. Unlike a connection, the question disturbs no server.
    pub fn listening(&self) -> io::Result<BTreeSet<u16>> {
        let mut kept = lock(&self.diagnostics);
        // One that has failed may still hold a part of its answer, and is not used again.
        let socket = kept.take().map_or_else(|| diagnostic_socket(self.inside.as_deref()).map(File::from), Ok)?;
        let ports = listeners::ports(&socket)?;
        *kept = Some(socket);
        Ok(ports)
    }
}
