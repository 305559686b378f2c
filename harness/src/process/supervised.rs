//! A process whose life goes into a history.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::{Exit, Process, SpawnError, lock};
use crate::history::{Change, Event, Recorder, Replica, Sample};

/// A crash loop slows down as a Pod's does, on a scale that suits a test.
const FIRST_BACKOFF: Duration = Duration::from_millis(100);
const LONGEST_BACKOFF: Duration = Duration::from_secs(5);
/// A life this long was no part of a crash loop.
const HEALTHY_LIFE: Duration = Duration::from_secs(10);

/// Makes a new process, for a start and for each restart.
pub(crate) type Launch = Box<dyn Fn() -> Result<Process, SpawnError> + Send + Sync>;

/// How a process is looked after.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Care {
    /// Whether it is started again when it ends, unless it was told to stop.
    pub restarts: bool,
    pub sample_every: Duration,
}

/// How a process is told to stop.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Ending {
    /// SIGTERM, and SIGKILL after this long.
    Graceful(Duration),
    Abrupt,
}

/// One replica or component over all its lives. Dropping it kills the process, and records nothing.
pub(crate) struct Supervised {
    shared: Arc<Shared>,
    keeper: tokio::sync::Mutex<Option<AbortOnDropHandle<()>>>,
}

struct Shared {
    replica: Replica,
    recorder: Recorder,
    care: Care,
    life: Mutex<Option<Life>>,
    /// How the last life ended, if by itself.
    own_exit: watch::Sender<Option<Exit>>,
}

struct Life {
    process: Process,
    /// Cancelled once it is told to stop.
    stopped: CancellationToken,
    crashed: bool,
    paused: bool,
}

impl Supervised {
    /// Nothing runs yet.
    pub fn new(replica: Replica, recorder: Recorder, care: Care) -> Self {
        let shared = Shared { replica, recorder, care, life: Mutex::default(), own_exit: watch::Sender::new(None) };
        Self { shared: Arc::new(shared), keeper: tokio::sync::Mutex::default() }
    }

    /// Starts it, unless it runs.
    pub async fn start(&self, launch: Launch) -> Result<(), SpawnError> {
        if self.process().is_some() {
            return Ok(());
        }
        self.stop(Ending::Abrupt).await;
        let stopped = CancellationToken::new();
        let process = self.shared.begin(&launch, Change::Started, &stopped)?;
        let keeping = tokio::spawn(self.shared.clone().keep(launch, process, stopped));
        *self.keeper.lock().await = Some(AbortOnDropHandle::new(keeping));
        Ok(())
    }

    /// Ends it for good, and returns whether it ran or was about to be restarted.
    pub async fn stop(&self, ending: Ending) -> bool {
        let mut keeper = self.keeper.lock().await;
        let Some(keeping) = keeper.take() else { return false };
        let was_active = !keeping.is_finished();
        let process = lock(&self.shared.life).as_ref().map(|life| {
            life.stopped.cancel();
            life.process.clone()
        });
        match (process, ending) {
            (Some(process), Ending::Graceful(grace)) => drop(process.terminate(grace).await),
            (Some(process), Ending::Abrupt) => drop(process.kill().await),
            (None, _) => {}
        }
        let _ = keeping.await;
        was_active
    }

    /// Kills it as a fault does: its restart policy still applies.
    pub async fn crash(&self) {
        let process = lock(&self.shared.life).as_mut().map(|life| {
            life.crashed = true;
            life.process.clone()
        });
        if let Some(process) = process {
            process.kill().await;
        }
    }

    /// Freezes or thaws it, and returns whether it runs.
    pub async fn set_paused(&self, paused: bool) -> bool {
        let Some(process) = self.process() else { return false };
        let was_paused = lock(&self.shared.life).as_mut().map(|life| std::mem::replace(&mut life.paused, paused));
        let Shared { recorder, replica, .. } = &*self.shared;
        // The recorded pause lies inside the real one, so nothing that it does falls into it.
        match (was_paused, paused) {
            (Some(false), true) => {
                process.pause().await;
                recorder.process(replica, Change::Paused);
            }
            (Some(true), false) => {
                recorder.process(replica, Change::Resumed);
                process.resume();
            }
            _ => {}
        }
        true
    }

    /// The process, while it lives.
    pub fn process(&self) -> Option<Process> {
        lock(&self.shared.life).as_ref().map(|life| life.process.clone()).filter(|process| process.exit().is_none())
    }

    /// The end of what its last life printed.
    pub fn tail(&self) -> String {
        let tail = lock(&self.shared.life).as_ref().map(|life| life.process.tail());
        self.shared.recorder.redact(&tail.unwrap_or_default())
    }

    /// Records what it uses now.
    pub fn sample(&self) {
        if let Some(process) = self.process() {
            self.shared.sample(&process);
        }
    }

    /// Resolves while its last life has ended by itself.
    pub async fn exited(&self) -> Exit {
        let mut exits = self.shared.own_exit.subscribe();
        exits.wait_for(Option::is_some).await.ok().and_then(|exit| *exit).unwrap_or_default()
    }
}

impl Drop for Supervised {
    fn drop(&mut self) {
        // The keeper's task may be dropped only later, and must not be what holds the process.
        if let Some(life) = lock(&self.shared.life).take() {
            life.stopped.cancel();
            life.process.end_now();
        }
    }
}

impl Shared {
    fn begin(&self, launch: &Launch, change: Change, stopped: &CancellationToken) -> Result<Process, SpawnError> {
        let mut life = lock(&self.life);
        if let Some(life) = life.as_ref().filter(|_| stopped.is_cancelled()) {
            return Ok(life.process.clone());
        }
        // Recorded first, so that all it does comes after.
        self.recorder.process(&self.replica, change);
        self.own_exit.send_replace(None);
        let failed = || Change::Exited { status: "a failure to start".into() };
        let process = launch().inspect_err(|_| self.recorder.process(&self.replica, failed()))?;
        *life = Some(Life { process: process.clone(), stopped: stopped.clone(), crashed: false, paused: false });
        Ok(process)
    }

    async fn keep(self: Arc<Self>, launch: Launch, mut process: Process, stopped: CancellationToken) {
        let mut backoff = FIRST_BACKOFF;
        loop {
            let began = Instant::now();
            let exit = loop {
                match tokio::time::timeout(self.care.sample_every, process.wait()).await {
                    Ok(exit) => break exit,
                    Err(_) => self.sample(&process),
                }
            };
            let Some(crashed) = lock(&self.life).as_ref().map(|life| life.crashed) else { return };
            let status = exit.to_string();
            if crashed || stopped.is_cancelled() {
                self.recorder.process(&self.replica, Change::Stopped { status });
            } else {
                self.recorder.process(&self.replica, Change::Exited { status });
                self.own_exit.send_replace(Some(exit));
            }
            if began.elapsed() > HEALTHY_LIFE {
                backoff = FIRST_BACKOFF;
            }
            if !self.care.restarts || stopped.run_until_cancelled(tokio::time::sleep(backoff)).await.is_none() {
                return;
            }
            backoff = LONGEST_BACKOFF.min(backoff * 2);
            match self.begin(&launch, Change::Restarted, &stopped) {
                Ok(next) if next.pid() != process.pid() => process = next,
                _ => return,
            }
        }
    }

    fn sample(&self, process: &Process) {
        if let Some(usage) = process.usage() {
            let (at, replica) = (self.recorder.now(), self.replica.clone());
            self.recorder.record(Event::Sample(Sample { at, replica, memory: usage.rss_bytes, cpu: usage.cpu }));
        }
    }
}
