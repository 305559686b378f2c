//! What a replica that runs as a local Pod keeps over all its lives.

use std::{
    io,
    net::Ipv4Addr,
    path::PathBuf,
    sync::{
        Arc, Mutex, Weak,
        atomic::{AtomicU32, Ordering},
    },
    time::Duration,
};

use tokio::{
    sync::watch,
    time::{Instant, sleep},
};
use tokio_util::task::AbortOnDropHandle;

use super::{
    life::{Readiness, Vitals},
    object::Status,
    sources::Sources,
    template::Template,
};
use crate::{
    client::Api,
    cluster,
    history::{Event, Replica, StandIn},
    operator::{
        error::{LocalPodError, OperatorError},
        surroundings::Surroundings,
    },
    process::{NamedPorts, Net, Port, Relays, Sandbox, lock},
    scenario::{Network, OperatorSpec},
};

/// A range that is set aside for tests, apart from those of simulated nodes.
const FIRST_ADDRESS: Ipv4Addr = Ipv4Addr::new(198, 19, 64, 1);
const ADDRESSES: u32 = (1 << 14) - 2;
/// Where `kubernetes.default.svc` is served.
const SERVICE_PORT: u16 = 443;
const LOOK_EVERY: Duration = Duration::from_millis(25);
/// Runs that need the same port of this machine take turns.
const TURN_PATIENCE: Duration = Duration::from_secs(600);

/// The place of one replica.
pub struct Home {
    pub(super) folder: PathBuf,
    /// `None` where this machine forbids it.
    pub(super) sandbox: Option<Sandbox>,
    pub(super) pod_address: Ipv4Addr,
    pub(super) api: Api,
    pub(super) sources: Sources,
    /// The port at which its listener also answers, as the Service `kubernetes`.
    pub service_port: Option<u16>,
    pub network: Net,
    relays: Option<Arc<Mutex<Relays>>>,
    tasks: Mutex<Vec<AbortOnDropHandle<()>>>,
    life: Mutex<Option<(Weak<Vitals>, watch::Receiver<Status>)>>,
    _fixed_ports: Vec<Port>,
}

impl Home {
    /// Makes the sandbox. If the replica has no network of its own, waits until its ports are free.
    pub async fn create(
        replica: &Replica,
        folder: PathBuf,
        operator: &OperatorSpec,
        template: &Template,
        ports: &NamedPorts,
        around: &Surroundings,
    ) -> Result<Self, OperatorError> {
        static MADE: AtomicU32 = AtomicU32::new(0);
        let pod_address = Ipv4Addr::from(FIRST_ADDRESS.to_bits() + MADE.fetch_add(1, Ordering::Relaxed) % ADDRESSES);
        let own_address = (operator.network != Some(Network::Host)).then_some(pod_address);
        let sandbox = Sandbox::check().is_ok().then(|| Sandbox::create(own_address));
        let sandbox = sandbox.transpose().map_err(LocalPodError::from)?;
        let network = sandbox.as_ref().map(|sandbox| sandbox.network().clone()).unwrap_or_default();
        let stand_in = if sandbox.is_some() { StandIn::LocalPods } else { StandIn::UnconfinedPods };
        around.recorder.record(Event::StandIn(stand_in));

        let own_ports = template.own_ports();
        let mut fixed_ports = Vec::new();
        for port in own_ports.iter().filter(|port| !network.is_private() && !ports.includes(**port)) {
            fixed_ports.extend(take_turn(*port, ports).await?);
        }
        let relays = network.is_private().then(|| {
            let relays = Relays::new(ports.clone(), replica.name.clone(), network.clone(), around.cluster.host().0);
            Arc::new(Mutex::new(relays))
        });
        let relaying = relays.clone().map(|relays| AbortOnDropHandle::new(tokio::spawn(keep_relaying(relays))));
        let api = cluster::connect(&*around.cluster, around.recorder.clone()).await?;
        Ok(Self {
            sources: Sources::new(api.clone(), around.recorder.clone(), template),
            service_port: (network.is_private() && !own_ports.contains(&SERVICE_PORT)).then_some(SERVICE_PORT),
            tasks: Mutex::new(relaying.into_iter().collect()),
            life: Mutex::default(),
            _fixed_ports: fixed_ports,
            folder,
            sandbox,
            pod_address,
            api,
            network,
            relays,
        })
    }

    /// Whether its program is ready, and the cluster has been told so.
    pub fn readiness(&self) -> Readiness {
        let life = lock(&self.life);
        let life = life.as_ref().and_then(|(vitals, reported)| Some((vitals.upgrade()?.readiness(), reported)));
        match life {
            Some((Readiness::Ready, reported)) if !reported.borrow().is_ready => {
                Readiness::Unready("its status is still being written".into())
            }
            Some((readiness, _)) => readiness,
            None => Readiness::Unready("it does not run".into()),
        }
    }

    /// Relays the scenario's ports that listen now, without waiting for the next look.
    pub fn relay_ports(&self) -> io::Result<()> {
        self.relays.as_ref().map_or(Ok(()), |relays| adjust(relays))
    }

    /// Where its program can listen.
    pub(super) fn address(&self) -> Ipv4Addr {
        if self.network.is_private() { self.pod_address } else { Ipv4Addr::LOCALHOST }
    }

    /// Runs `task` until it ends, or the replica does.
    pub(super) fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        let mut tasks = lock(&self.tasks);
        tasks.retain(|task| !task.is_finished());
        tasks.push(AbortOnDropHandle::new(tokio::spawn(task)));
    }

    /// Makes `vitals` the present life. `reported` is what its Pod's object says.
    pub(super) fn house(&self, vitals: &Arc<Vitals>, reported: watch::Receiver<Status>) {
        *lock(&self.life) = Some((Arc::downgrade(vitals), reported));
    }
}

/// A server that begins to listen just as its port is being relayed has won a race, which the next look sees.
fn adjust(relays: &Mutex<Relays>) -> io::Result<()> {
    match lock(relays).adjust() {
        Err(error) if error.kind() == io::ErrorKind::AddrInUse => Ok(()),
        other => other,
    }
}

async fn keep_relaying(relays: Arc<Mutex<Relays>>) {
    loop {
        if let Err(error) = adjust(&relays) {
            tracing::debug!("cannot relay the scenario's ports: {error}");
        }
        sleep(LOOK_EVERY).await;
    }
}

/// Without this, a probe or a webhook could be answered by the operator of another run.
async fn take_turn(port: u16, ports: &NamedPorts) -> Result<Option<Port>, LocalPodError> {
    if !ports.note_fixed(port) {
        return Err(LocalPodError::SharedPort(port));
    }
    let deadline = Instant::now() + TURN_PATIENCE;
    loop {
        match Port::claim(port) {
            Ok(claim) => return Ok(Some(claim)),
            // Such as a low port, of which the program will complain by itself.
            Err(error) if error.kind() != io::ErrorKind::AddrInUse => return Ok(None),
            Err(_) if Port::is_reserved(port) && Instant::now() < deadline => sleep(LOOK_EVERY).await,
            // The other run may have let go just now.
            Err(_) => return Port::claim(port).map(Some).map_err(|_| LocalPodError::PortInUse(port)),
        }
    }
}
