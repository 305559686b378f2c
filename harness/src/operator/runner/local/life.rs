//! One process of a local Pod, and what its probes say of it.

use std::{
    io,
    net::Ipv4Addr,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use futures::future::{BoxFuture, pending};
use tokio::{net::TcpStream, sync::watch, time::Instant};
use tokio_util::task::AbortOnDropHandle;

use super::{
    object::Status,
    probes::{Failure, Prober},
};
use crate::{
    cluster::services::Backend,
    process::{Ending, Exit, Net, Obeying, Process, Running, Usage, lock},
};

/// Whether a local Pod is ready.
#[derive(Clone, Debug, PartialEq)]
pub enum Readiness {
    Ready,
    /// With the reason, as in `its readiness probe fails: ...`.
    Unready(String),
}

/// The probes of one life.
pub struct Probes {
    pub startup: Option<Prober>,
    pub readiness: Option<Prober>,
    pub liveness: Option<Prober>,
    /// How long a program that fails one has to obey SIGTERM.
    pub grace: Duration,
}

/// The process, as its probes and the cluster's Services see it.
pub struct Vitals {
    process: Process,
    network: Net,
    address: Ipv4Addr,
    probed: Mutex<Readiness>,
    is_paused: AtomicBool,
    is_stopping: AtomicBool,
    cause_of_end: Mutex<Option<String>>,
}

impl Vitals {
    /// Of a process that has just begun, and listens at `address`.
    pub fn new(process: Process, network: Net, address: Ipv4Addr) -> Self {
        Self {
            process,
            network,
            address,
            probed: Mutex::new(Readiness::Unready("it has not been probed yet".into())),
            is_paused: false.into(),
            is_stopping: false.into(),
            cause_of_end: Mutex::default(),
        }
    }

    pub fn readiness(&self) -> Readiness {
        if self.process.exit().is_some() || self.is_stopping.load(Ordering::Relaxed) {
            return Readiness::Unready("it has ended".into());
        }
        lock(&self.probed).clone()
    }

    /// Probes it until it has ended, which a probe may bring about.
    pub async fn probe(&self, probes: &Probes, status: &watch::Sender<Status>) {
        let ending = async {
            let (name, failure) = self.until_fatal(probes, status).await;
            *lock(&self.cause_of_end) = Some(format!("after its {name} probe failed: {failure}"));
            self.is_stopping.store(true, Ordering::Relaxed);
            self.process.terminate(probes.grace).await
        };
        tokio::select! {
            _ = self.process.wait() => {}
            _ = ending => {}
        }
    }

    async fn until_fatal(&self, probes: &Probes, status: &watch::Sender<Status>) -> (&'static str, Failure) {
        let began = Instant::now();
        let tell = |readiness: Readiness| {
            let is_ready = readiness == Readiness::Ready;
            *lock(&self.probed) = readiness;
            status.send_if_modified(|status| std::mem::replace(&mut status.is_ready, is_ready) != is_ready);
        };
        let fails = |name: &str, failure| tell(Readiness::Unready(format!("its {name} probe fails: {failure}")));
        // A scenario that pauses a process means to resume it, and one that stops it has a grace period of its own.
        let is_excused = || self.is_paused.load(Ordering::Relaxed) || self.is_stopping.load(Ordering::Relaxed);
        if let Some(startup) = &probes.startup {
            tokio::select! {
                () = startup.until_passing(|failure| fails("startup", failure)) => {}
                failure = startup.until_failing(began, is_excused) => return ("startup", failure),
            }
        }
        let serving = async {
            while let Some(readiness) = &probes.readiness {
                readiness.until_passing(|failure| fails("readiness", failure)).await;
                tell(Readiness::Ready);
                fails("readiness", readiness.until_failing(began, || false).await);
            }
            tell(Readiness::Ready);
            pending().await
        };
        let Some(liveness) = &probes.liveness else { return serving.await };
        tokio::select! {
            never = serving => never,
            failure = liveness.until_failing(began, is_excused) => ("liveness", failure),
        }
    }
}

impl Backend for Vitals {
    fn is_ready(&self) -> bool {
        self.readiness() == Readiness::Ready
    }

    fn connect(&self, port: u16) -> BoxFuture<'_, io::Result<TcpStream>> {
        Box::pin(self.network.connect((self.address, port).into()))
    }
}

/// A process, and the task that looks after it until it ends.
pub struct Life {
    pub vitals: Arc<Vitals>,
    pub _tending: AbortOnDropHandle<()>,
}

impl Running for Life {
    fn exit(&self) -> Option<Exit> {
        self.vitals.process.exit()
    }

    fn wait(&self) -> BoxFuture<'_, Exit> {
        Running::wait(&self.vitals.process)
    }

    fn kill(&self) -> Obeying<'_> {
        self.stop(Ending::Abrupt)
    }

    fn stop(&self, ending: Ending) -> Obeying<'_> {
        self.vitals.is_stopping.store(true, Ordering::Relaxed);
        self.vitals.process.stop(ending)
    }

    fn set_paused(&self, paused: bool) -> Obeying<'_> {
        self.vitals.is_paused.store(paused, Ordering::Relaxed);
        self.vitals.process.set_paused(paused)
    }

    fn usage(&self) -> Option<Usage> {
        self.vitals.process.usage()
    }

    fn tail(&self) -> String {
        Running::tail(&self.vitals.process)
    }

    fn cause_of_end(&self) -> Option<String> {
        lock(&self.vitals.cause_of_end).clone()
    }

    fn process(&self) -> Option<&Process> {
        Some(&self.vitals.process)
    }
}
