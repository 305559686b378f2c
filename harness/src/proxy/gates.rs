//! Opens and closes the listeners' sockets, so that a client is refused just when it should be.

use std::{
    io,
    net::{Shutdown, SocketAddr, TcpStream},
    os::fd::AsFd,
    sync::{Arc, Mutex},
};

use tokio::{net::TcpSocket, runtime::Handle};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::{
    serve::{self, Site},
    sync::lock,
};
use crate::{
    history::{Closure, Event, ListenerEvent},
    process::Net,
};

/// Connections that may wait to be accepted. A client of HTTP/1.1 opens one for each of its watches.
const BACKLOG: u32 = 4096;

/// The sockets of all listeners.
pub struct Gates {
    runtime: Handle,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    gates: Vec<Gate>,
    /// The tasks of sockets that were closed, until they have ended.
    closing: Vec<TaskTracker>,
}

/// Where one listener can be reached.
pub struct Doors {
    pub network: Net,
    /// No other listener has it, in any network.
    pub address: SocketAddr,
    /// Another port at the same IP address.
    pub second_port: Option<u16>,
}

struct Gate {
    doors: Doors,
    site: Arc<Site>,
    opening: Option<Opening>,
    /// What the history says of it.
    recorded: Option<Closure>,
}

/// The sockets that listen, and all that came in through them.
struct Opening {
    /// A second handle on each socket, as the one type that can shut it down.
    sockets: Vec<TcpStream>,
    closed: CancellationToken,
    tasks: TaskTracker,
}

impl Gates {
    /// Tasks will run on `runtime`.
    pub fn new(runtime: Handle) -> Self {
        Self { runtime, state: Mutex::default() }
    }

    /// Adds a listener, which is open unless it should not be.
    pub fn add(&self, doors: Doors, site: Arc<Site>) -> io::Result<()> {
        let mut state = lock(&self.state);
        let mut gate = Gate { doors, site, opening: None, recorded: None };
        gate.adjust(&self.runtime)?;
        state.gates.push(gate);
        Ok(())
    }

    /// Closes a listener for good.
    pub fn remove(&self, address: SocketAddr) {
        let mut state = lock(&self.state);
        for mut gate in state.gates.extract_if(.., |gate| gate.doors.address == address) {
            gate.close();
        }
    }

    /// Brings every socket in line with the apiserver's health and the faults in force.
    pub fn adjust(&self) {
        let State { gates, closing } = &mut *lock(&self.state);
        closing.retain(|tasks| !tasks.is_empty());
        for gate in gates {
            match gate.adjust(&self.runtime) {
                Ok(tasks) => closing.extend(tasks),
                Err(error) => {
                    let action = format!("listen again on {} for {}", gate.doors.address, gate.site.replica);
                    gate.site.shared.complain(&action, &error);
                }
            }
        }
    }

    /// Waits until the connections of closed sockets are gone, and their requests recorded.
    pub async fn settled(&self) {
        let closing = lock(&self.state).closing.clone();
        for tasks in closing {
            tasks.wait().await;
        }
    }
}

impl Gate {
    /// Opens or closes the socket as it should be. Gives the tasks that end with it.
    fn adjust(&mut self, runtime: &Handle) -> io::Result<Option<TaskTracker>> {
        let Some(closure) = self.closure() else {
            self.open(runtime)?;
            self.record(None);
            return Ok(None);
        };
        // One task accepts on each socket, and the others serve connections.
        let is_connected = self.opening.as_ref().is_some_and(|opening| opening.tasks.len() > opening.sockets.len());
        self.record(Some(closure));
        let Site { shared, replica, on_crash, .. } = &*self.site;
        let is_guest = on_crash.is_none();
        shared.rules.cut_off(replica, self.doors.address.port(), is_guest || is_connected);
        Ok(self.close())
    }

    /// Why it should be closed.
    fn closure(&self) -> Option<Closure> {
        let Site { shared, replica, .. } = &*self.site;
        if !shared.dialer.health().borrow().up {
            return Some(Closure::ApiserverDown);
        }
        shared.rules.refuses(replica).then_some(Closure::Refused)
    }

    fn record(&mut self, closed: Option<Closure>) {
        if std::mem::replace(&mut self.recorded, closed) == closed {
            return;
        }
        let recorder = &self.site.shared.recorder;
        recorder.read_and_record(|history| {
            let event = ListenerEvent { at: recorder.now(), replica: self.site.replica.clone(), closed };
            ((), history.end.is_none().then_some(Event::Listener(event)))
        });
    }

    fn open(&mut self, runtime: &Handle) -> io::Result<()> {
        if self.opening.is_some() {
            return Ok(());
        }
        // A guard's `Drop` may call from any thread.
        let _context = runtime.enter();
        let Doors { network, address, second_port } = &self.doors;
        let mut listeners = Vec::new();
        let mut sockets = Vec::new();
        for port in [address.port()].into_iter().chain(*second_port) {
            let socket = if address.is_ipv4() { network.socket() } else { TcpSocket::new_v6() }?;
            socket.set_reuseaddr(true)?;
            socket.bind(SocketAddr::new(address.ip(), port))?;
            let listener = socket.listen(BACKLOG)?;
            sockets.push(listener.as_fd().try_clone_to_owned()?.into());
            listeners.push(listener);
        }
        let closed = CancellationToken::new();
        let tasks = TaskTracker::new();
        for listener in listeners {
            tasks.spawn(serve::accept(listener, self.site.clone(), closed.clone(), tasks.clone()));
        }
        self.opening = Some(Opening { sockets, closed, tasks });
        Ok(())
    }

    fn close(&mut self) -> Option<TaskTracker> {
        let Opening { sockets, closed, tasks } = self.opening.take()?;
        // Closing would wait for the accepting task, and for any child that is between fork and exec. On Linux this
        // refuses connections at once; elsewhere it fails, and the close follows soon.
        for socket in sockets {
            let _ = socket.shutdown(Shutdown::Both);
        }
        closed.cancel();
        tasks.close();
        Some(tasks)
    }
}
