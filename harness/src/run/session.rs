//! A run that a Rust test directs, step by step.

use std::{
    fmt,
    path::Path,
    sync::{Arc, Weak},
};

use super::{
    Connection, Error, Invocation, Job, Options,
    invocation::{end, give_up},
    progress::Reporter,
    runtime::{on_runtime, runtime},
    stage::Stage,
};
use crate::{
    history::{CheckResult, FaultId, Recorder, Verdict},
    proxy::Proxy,
    report::RunResult,
    scenario::{
        NamespacedName, Scenario,
        build::{Fault, Step},
    },
};

/// A live cluster, on which a test takes steps, runs its own code, and injects faults.
///
/// It works on any executor: the cluster and the proxy run on the harness's own threads.
///
/// ```no_run
/// use k8s_openapi::api::core::v1::ConfigMap;
/// use kubefault::{Options, Scenario, Session, build::{Check, Fault, Filter, Step}};
///
/// # async fn test() -> Result<(), Box<dyn std::error::Error>> {
/// let mut session = Session::start(&Scenario::builder("retries").build()?, &Options::from_env()?).await?;
/// let maps = kube::Api::<ConfigMap>::default_namespaced(session.client_for("reader").await?.client());
///
/// session.mark("busy").await?;
/// let fault = session.inject(Fault::status(429).times(2)).await?;
/// maps.list(&Default::default()).await?;
/// fault.clear().await;
///
/// let tries = Check::requests(Filter::client("reader").verb("list")).min(3).max(3);
/// session.step(Step::expect("tried-thrice", tries).since("busy")).await?;
/// session.finish().await.assert_pass();
/// # Ok(()) }
/// ```
///
/// # Dropping
///
/// A session that is dropped, as by a panic, ends every process, keeps its history, and prints where that is. If a
/// check had not passed, and neither a panic nor an error of the session has told of trouble, the drop panics: a test
/// that forgets [`finish`](Self::finish) must not pass.
#[must_use = "dropping a session ends its cluster"]
pub struct Session {
    /// `None` once it has ended.
    stage: Option<Box<Stage>>,
    invocation: Arc<Invocation>,
    job: Job,
    recorder: Recorder,
    reporter: Reporter,
    /// The guards of faults hold it weakly, so that none reaches the history after its end.
    proxy: Arc<Proxy>,
    admin: Connection,
    state: State,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Sound,
    /// Between calls, this means that the future of one was dropped.
    InStep,
    /// The caller has been told of a step that failed.
    Stopped,
}

impl Session {
    /// Starts the scenario's cluster, and takes its steps. It may have none.
    pub async fn start(scenario: &Scenario, options: &Options) -> Result<Self, Error> {
        on_runtime(Box::pin(async {
            let invocation = scenario.invocation(options)?;
            let job = Job { open_ended: true, ..Job::new(scenario, None, None, options, &invocation.out)? };
            let reporter = invocation.reporter(&job);
            let (recorder, stage) = invocation.boot(&job, &reporter).await?;
            let connected = match stage {
                Some(stage) => {
                    let admin = stage.admin().await.map_err(|error| give_up(&recorder, "set-up", &error.to_string()));
                    admin.ok().map(|admin| (stage, admin))
                }
                None => None,
            };
            let Some((stage, admin)) = connected else {
                let _ = end(&recorder, &job.artifacts, &reporter);
                return Err(stopped(&recorder, &job.artifacts));
            };
            let (proxy, stage) = (Arc::new(stage.proxy().clone()), Some(Box::new(stage)));
            let mut session = Self { stage, invocation, job, recorder, reporter, proxy, admin, state: State::Sound };
            session.play_from(0).await?;
            Ok(session)
        }))
        .await?
    }

    /// An admin's client. It bypasses the proxy, so no check counts its requests and no fault hits them.
    pub fn client(&self) -> kube::Client {
        self.admin.client()
    }

    /// The path of a kubeconfig for [`client`](Self::client)'s identity.
    pub fn kubeconfig(&self) -> &Path {
        self.admin.kubeconfig()
    }

    /// The folder with the history and the logs.
    pub fn artifacts(&self) -> &Path {
        &self.job.artifacts
    }

    /// A recorded way in, with an admin identity of its own, for a controller in the test's own process.
    ///
    /// From now on filters and `heldBy` can name it, as they name an operator. Each name can be given once.
    pub async fn client_for(&mut self, name: &str) -> Result<Connection, Error> {
        self.admit(name, None).await
    }

    /// As [`client_for`](Self::client_for), with the RBAC of the ServiceAccount `NAMESPACE/NAME`.
    pub async fn client_as(&mut self, name: &str, service_account: &str) -> Result<Connection, Error> {
        let account = service_account.parse().map_err(|wrong| self.job.plan.error(&[], wrong))?;
        self.admit(name, Some(account)).await
    }

    /// Takes a step, and returns the results of its checks. A check that fails is no error.
    ///
    /// A step that is not valid is refused, and leaves no trace. One that fails, such as a `wait` that times out, is
    /// an [`Error::Stopped`], and makes the run inconclusive.
    pub async fn step(&mut self, step: Step) -> Result<Vec<CheckResult>, Error> {
        self.steps([step]).await
    }

    /// Takes steps back to back, as a scenario does: no time passes between them, and the objects that their checks
    /// name are watched from the first one on.
    pub async fn steps(&mut self, steps: impl IntoIterator<Item = Step>) -> Result<Vec<CheckResult>, Error> {
        let first = self.job.plan.steps.len();
        let secrets = self.job.append(steps.into_iter().map(Step::written).collect::<Result<_, _>>()?)?;
        secrets.iter().for_each(|secret| self.recorder.conceal(secret));
        on_runtime(self.play_from(first)).await?
    }

    /// Names this moment, so that a later window can open here with [`Step::since`], and see what the test did since.
    pub async fn mark(&mut self, name: &str) -> Result<(), Error> {
        self.step(Step::sleep("0s").name(name)).await.map(drop)
    }

    /// Puts a fault in force for as long as its guard lives. One that never fires makes the run inconclusive.
    pub async fn inject(&mut self, fault: Fault) -> Result<FaultGuard, Error> {
        let id = FaultId(self.recorder.read(|history| history.faults.len()));
        // Made first, so that the fault ends even if this future is dropped. Until there is one, it clears nothing.
        let guard = FaultGuard { id, proxy: Arc::downgrade(&self.proxy), recorder: self.recorder.clone() };
        self.step(Step::inject(fault)).await?;
        Ok(guard)
    }

    /// Ends the cluster, and gives the verdict on all the checks. With no check at all, that is inconclusive.
    pub async fn finish(mut self) -> RunResult {
        self.note_cancelled_step();
        if let Some(stage) = self.stage.take() {
            if self.state != State::Stopped {
                stage.audit_faults();
            }
            // The runtime cannot fail to start now: it carries the stage.
            let _ = on_runtime(self.invocation.close(*stage, &self.recorder, &self.reporter)).await;
        }
        end(&self.recorder, &self.job.artifacts, &self.reporter)
    }

    async fn admit(&mut self, name: &str, account: Option<NamespacedName>) -> Result<Connection, Error> {
        self.job.plan.add_guest(name)?;
        let Some(stage) = &mut self.stage else { return Err(self.stop()) };
        on_runtime(stage.admit(name, account.as_ref())).await?.map_err(|error| {
            give_up(&self.recorder, name, &format!("The client `{name}` could not be made: {error}"));
            self.stop()
        })
    }

    async fn play_from(&mut self, first: usize) -> Result<Vec<CheckResult>, Error> {
        self.note_cancelled_step();
        let Some(stage) = &mut self.stage else { return Err(self.stop()) };
        let known = self.recorder.read(|history| history.checks.len());
        let before = std::mem::replace(&mut self.state, State::InStep);
        let playing = self.invocation.in_time(&self.recorder, stage.play_on(&self.job.plan, first));
        if self.invocation.shielded(&self.recorder, playing).await != Some(true) {
            return Err(self.stop());
        }
        self.state = before;
        Ok(self.recorder.read(|history| history.checks[known..].to_vec()))
    }

    /// Its checks were never judged, so the others must not add up to a pass.
    fn note_cancelled_step(&mut self) {
        if self.state == State::InStep {
            give_up(&self.recorder, "cancelled", "The test gave up on a step before it had ended.");
            self.state = State::Sound;
        }
    }

    fn stop(&mut self) -> Error {
        self.state = State::Stopped;
        stopped(&self.recorder, &self.job.artifacts)
    }
}

/// The last entry among the checks is the reason.
fn stopped(recorder: &Recorder, artifacts: &Path) -> Error {
    let reason = recorder.read(|history| history.checks.last().map(|check| check.message.clone()));
    Error::Stopped { reason: reason.unwrap_or_default(), artifacts: artifacts.into() }
}

impl Drop for Session {
    fn drop(&mut self) {
        let (Some(stage), Ok(runtime)) = (self.stage.take(), runtime()) else { return };
        let panicking = std::thread::panicking();
        let unheard = !panicking
            && self.state != State::Stopped
            && self.recorder.read(|history| history.checks.iter().any(|check| check.verdict != Verdict::Pass));
        let reason = if panicking { "The test panicked." } else { "The session was dropped before `finish`." };
        give_up(&self.recorder, "unfinished", reason);
        // The calling thread may belong to an executor, which cannot block on another. If there is no thread to be had,
        // dropping the stage still ends every process.
        std::thread::scope(|scope| {
            let close = || runtime.block_on(self.invocation.close(*stage, &self.recorder, &self.reporter));
            let _ = std::thread::Builder::new().spawn_scoped(scope, close).map(|closing| closing.join());
        });
        let result = end(&self.recorder, &self.job.artifacts, &self.reporter);
        assert!(!unheard, "{result}");
        eprintln!("{result}");
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session").field("artifacts", &self.job.artifacts).finish_non_exhaustive()
    }
}

/// A fault in force. Dropping it clears the fault.
#[must_use = "dropping the guard clears the fault at once"]
pub struct FaultGuard {
    id: FaultId,
    proxy: Weak<Proxy>,
    recorder: Recorder,
}

impl FaultGuard {
    /// How often it has fired so far.
    pub fn firings(&self) -> usize {
        self.recorder.read(|history| history.faults.get(self.id.0).map_or(0, |fault| fault.firings.len()))
    }

    /// Clears the fault, as a drop does, and also waits until the connections that it closed are gone.
    pub async fn clear(self) {
        if let Some(proxy) = self.proxy.upgrade() {
            proxy.clear(self.id).await;
        }
    }
}

impl Drop for FaultGuard {
    fn drop(&mut self) {
        if let Some(proxy) = self.proxy.upgrade() {
            proxy.clear_now(self.id);
        }
    }
}

impl fmt::Debug for FaultGuard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FaultGuard").field("firings", &self.firings()).finish_non_exhaustive()
    }
}
