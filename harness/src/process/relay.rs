//! The ports that a scenario names, and their way into and out of a sandbox's network.
//!
//! `$(port.NAME)` does not say who is to listen. So [`Relays`] looks: a port that listens on one side is opened on the
//! other for as long as it does, and a port that nobody serves refuses connections on both.

use std::{
    collections::{HashMap, HashSet, hash_map::Entry},
    io,
    net::{IpAddr, Ipv4Addr, Shutdown, SocketAddr},
    os::fd::AsFd,
    sync::{Arc, Mutex},
    time::Duration,
};

use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream},
};
use tokio_util::task::AbortOnDropHandle;

use super::{
    port::{Port, PortError},
    sandbox::Net,
    sync::lock,
};
use crate::history::Name;

const BACKLOG: u32 = 1024;
/// An error such as too many open files does not go away at once.
const ACCEPT_RETRY: Duration = Duration::from_millis(50);

/// The `$(port.NAME)` ports of one run. Clones share them.
#[derive(Clone, Debug, Default)]
pub(crate) struct NamedPorts(Arc<Mutex<Registry>>);

#[derive(Debug, Default)]
struct Registry {
    ports: HashMap<String, Port>,
    /// The operators that have listened on each port. Their other replicas will want to, so it is not led to them.
    served: HashSet<(u16, Name)>,
    /// The ports of this machine that its programs listen on without asking.
    fixed: HashSet<u16>,
}

impl NamedPorts {
    /// The port `name`, which is reserved at its first use.
    pub fn number(&self, name: &str) -> Result<u16, PortError> {
        Ok(match lock(&self.0).ports.entry(name.into()) {
            Entry::Occupied(known) => known.get().number(),
            Entry::Vacant(new) => new.insert(Port::reserve()?).number(),
        })
    }

    /// Whether `port` is one of them.
    pub fn includes(&self, port: u16) -> bool {
        lock(&self.0).ports.values().any(|known| known.number() == port)
    }

    /// Notes that a program of the run needs this machine's `port`, and returns whether it is the first to.
    pub fn note_fixed(&self, port: u16) -> bool {
        lock(&self.0).fixed.insert(port)
    }
}

/// Joins the named ports of one sandbox to this machine's.
pub(crate) struct Relays {
    ports: NamedPorts,
    operator: Name,
    inside: Net,
    outside: Net,
    /// `$(host)`, at which the cluster calls.
    host: IpAddr,
    open: HashMap<u16, (Side, Vec<Relay>)>,
}

/// Where the server of a port is.
#[derive(Clone, Copy, PartialEq)]
enum Side {
    Inside,
    Outside,
}

impl Relays {
    /// None is open yet.
    pub fn new(ports: NamedPorts, operator: Name, inside: Net, host: IpAddr) -> Self {
        Self { ports, operator, inside, outside: Net::default(), host, open: HashMap::new() }
    }

    /// Opens and closes relays to match what listens now.
    pub fn adjust(&mut self) -> io::Result<()> {
        // It is held throughout, so that no replica takes the relay of another for a server.
        let Registry { ports, served, .. } = &mut *lock(&self.ports.0);
        if ports.is_empty() {
            return Ok(());
        }
        let inside = self.inside.listening()?;
        let outside = self.outside.listening()?;
        for port in ports.values().map(Port::number) {
            let listens = |side| if side == Side::Inside { inside.contains(&port) } else { outside.contains(&port) };
            if let Entry::Occupied(open) = self.open.entry(port) {
                if !listens(open.get().0) {
                    open.remove();
                }
                continue;
            }
            let local = SocketAddr::from((Ipv4Addr::LOCALHOST, port));
            let own = (port, self.operator.clone());
            if listens(Side::Inside) {
                served.insert(own);
                if !listens(Side::Outside) {
                    let addresses = HashSet::from([local, SocketAddr::new(self.host, port)]);
                    let relays = addresses.into_iter().filter(SocketAddr::is_ipv4);
                    let relays = relays.map(|address| Relay::open(&self.outside, address, &self.inside));
                    self.open.insert(port, (Side::Inside, relays.collect::<io::Result<_>>()?));
                }
            } else if listens(Side::Outside) && !served.contains(&own) {
                self.open.insert(port, (Side::Outside, vec![Relay::open(&self.inside, local, &self.outside)?]));
            }
        }
        Ok(())
    }
}

/// A socket that listens in one network, and passes its connections to the same port in another.
struct Relay {
    /// A second handle on the socket, as the one type that can shut it down.
    socket: std::net::TcpStream,
    _accepting: AbortOnDropHandle<()>,
}

impl Relay {
    fn open(from: &Net, address: SocketAddr, to: &Net) -> io::Result<Self> {
        let socket = from.socket()?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        let listener = socket.listen(BACKLOG)?;
        let socket = listener.as_fd().try_clone_to_owned()?.into();
        let accepting = tokio::spawn(accept(listener, to.clone(), address.port()));
        Ok(Self { socket, _accepting: AbortOnDropHandle::new(accepting) })
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        // The task lets go of the socket only later, and the port may be wanted at once.
        let _ = self.socket.shutdown(Shutdown::Both);
    }
}

async fn accept(listener: TcpListener, to: Net, port: u16) {
    loop {
        match listener.accept().await {
            Ok((client, _)) => drop(tokio::spawn(pass(client, to.clone(), port))),
            Err(_) => tokio::time::sleep(ACCEPT_RETRY).await,
        }
    }
}

async fn pass(mut client: TcpStream, to: Net, port: u16) -> io::Result<()> {
    let mut server = to.connect((Ipv4Addr::LOCALHOST, port).into()).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    copy_bidirectional(&mut client, &mut server).await.map(drop)
}
