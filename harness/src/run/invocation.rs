//! One invocation: what its runs share, and the course of each.

use std::{
    future::Future,
    num::NonZeroUsize,
    panic::AssertUnwindSafe,
    path::{Path, PathBuf},
    sync::Arc,
};

use futures::FutureExt;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use super::{
    Error, Job, Options, folders,
    progress::{OnProgress, Phase, Progress, Reporter},
    runtime::cores,
    stage::{Prepared, Provisions, Stage, StepError},
};
use crate::{
    history::{CheckResult, Event, HISTORY_FILE, Recorder, StoreError, Verdict, seconds},
    operator::{Builds, Image, OperatorError, Programs},
    process::{available_memory, sweep_scratch},
    report::RunResult,
    scenario::OperatorSource,
    tools::{Tool, ToolSpec, Toolbox},
};

/// What a cluster with its operators needs, with room to spare.
const MEMORY_PER_RUN: u64 = 700 << 20;
/// Most of a run is waiting.
const RUNS_PER_CORE: usize = 5;

/// Runs jobs, as many at once as the machine can bear.
pub struct Invocation {
    pub options: Options,
    /// The folder for results, as an absolute path.
    pub out: PathBuf,
    /// Ends every run, as inconclusive.
    pub interrupt: CancellationToken,
    pub(super) on_progress: OnProgress,
    toolbox: Toolbox,
    builds: Builds,
    /// One more than `running`, so that a cluster is ready when a turn comes.
    pub(super) clusters: Arc<Semaphore>,
    running: Semaphore,
    /// A boot or a bulk load keeps cores busy, and more of them would starve the runs that are being timed.
    booting: Arc<Semaphore>,
}

impl Invocation {
    pub fn new(options: Options, on_progress: OnProgress) -> Result<Arc<Self>, Error> {
        let downloads = on_progress.clone();
        let toolbox = Toolbox::from_env().map_err(|error| Error::setting("environment", error))?;
        let toolbox = toolbox.with_progress(Arc::new(move |download| downloads(Progress::Download(download))));
        let out = options.out.clone().unwrap_or_else(|| folders::default_out(toolbox.cache_dir()));
        let parallel = options.parallel.map_or_else(default_parallel, NonZeroUsize::get).min(10_000);
        sweep_scratch(false);
        Ok(Arc::new(Self {
            out: std::path::absolute(&out).map_err(|source| folders::unwritable(&out, source))?,
            options,
            interrupt: CancellationToken::new(),
            on_progress,
            toolbox,
            builds: Builds::default(),
            clusters: Arc::new(Semaphore::new(parallel + 1)),
            running: Semaphore::new(parallel),
            booting: Arc::new(Semaphore::new(cores())),
        }))
    }

    /// How many clusters may exist at once.
    pub fn room(&self) -> usize {
        self.clusters.available_permits()
    }

    /// Makes one run. Whatever goes wrong once its history has begun is in the result.
    pub async fn run(&self, job: &Job) -> Result<RunResult, Error> {
        let reporter = self.reporter(job);
        let (recorder, stage) = self.boot(job, &reporter).await?;
        if let Some(mut stage) = stage {
            self.shielded(&recorder, self.play(&mut stage, &recorder, &reporter)).await;
            self.close(stage, &recorder, &reporter).await;
        }
        Ok(end(&recorder, &job.artifacts, &reporter))
    }

    /// Begins the history, and starts the cluster. If there is no stage, the history says why.
    pub(super) async fn boot(&self, job: &Job, reporter: &Reporter) -> Result<(Recorder, Option<Stage>), Error> {
        let prepared = self.interrupt.run_until_cancelled(self.prepare(job, reporter)).await;
        if self.booting.available_permits() == 0 {
            reporter.phase(Phase::Warm);
        }
        let booting = self.interrupt.run_until_cancelled(self.booting.acquire()).await;
        let recorder = begin(job)?;
        let boot = async {
            let _booting = booting;
            reporter.phase(Phase::Booting);
            let Some(prepared) = prepared else { return std::future::pending().await };
            let (recorder, toolbox, reporter) = (recorder.clone(), self.toolbox.clone(), reporter.clone());
            Stage::boot(
                job,
                Provisions { recorder, toolbox, prepared: prepared?, reporter, cores: self.booting.clone() },
            )
            .await
        };
        let booted = self.shielded(&recorder, boot).await;
        let stage =
            booted.and_then(|stage| stage.map_err(|error| give_up(&recorder, "set-up", &error.to_string())).ok());
        Ok((recorder, stage))
    }

    pub(super) fn reporter(&self, job: &Job) -> Reporter {
        Reporter { label: job.label().into(), on_progress: self.on_progress.clone() }
    }

    /// Fetches and builds all that `job` runs.
    async fn prepare(&self, job: &Job, reporter: &Reporter) -> Result<Prepared, StepError> {
        reporter.phase(Phase::Preparing);
        let mut programs = Programs::new(&job.plan.folder);
        let tools = async {
            for spec in job.plan.operators.values() {
                let ToolSpec { tool, version } = match &spec.source {
                    OperatorSource::Tool(text) => text.parse()?,
                    OperatorSource::Helm(_) => Tool::Helm.name().parse()?,
                    _ => continue,
                };
                self.toolbox.find(tool, &version).await?;
            }
            if job.needs_kubectl() {
                programs.prefer(&self.toolbox.find(Tool::Kubectl, &job.version).await?.path);
            }
            Ok::<_, OperatorError>(())
        };
        let (cluster, tools) = tokio::join!(job.source.prepare(&job.plan.cluster, job.version, &self.toolbox), tools);
        let room = cluster?;
        tools?;
        for build in job.plan.operators.values().filter_map(|spec| spec.build.as_ref()) {
            self.builds.run(build, &programs).await?;
        }
        for spec in job.plan.operators.values() {
            if let OperatorSource::Image(reference) = &spec.source {
                Image::require(reference).await?;
            }
        }
        Ok(Prepared { programs, room })
    }

    async fn play(&self, stage: &mut Stage, recorder: &Recorder, reporter: &Reporter) {
        if self.running.available_permits() == 0 {
            reporter.phase(Phase::Warm);
        }
        let _turn = self.running.acquire().await;
        if self.in_time(recorder, stage.play()).await {
            stage.audit_faults();
        }
    }

    /// Whether all of `steps` were taken, and within the timeout.
    pub(super) async fn in_time(&self, recorder: &Recorder, steps: impl Future<Output = bool>) -> bool {
        let limit = self.options.timeout.unwrap_or(std::time::Duration::MAX);
        tokio::time::timeout(limit, steps).await.unwrap_or_else(|_| {
            give_up(recorder, "timeout", &format!("The steps did not end within {}.", seconds(limit)));
            false
        })
    }

    pub(super) async fn close(&self, stage: Stage, recorder: &Recorder, reporter: &Reporter) {
        let passed = recorder.read(|history| history.checks.iter().all(|check| check.verdict == Verdict::Pass));
        match stage.close(self.options.keep && !self.interrupt.is_cancelled(), passed).await {
            Ok(kept) => kept.into_iter().for_each(|kubeconfig| reporter.phase(Phase::Kept(kubeconfig))),
            Err(error) => give_up(recorder, "keep", &format!("The cluster could not be kept: {error}")),
        }
    }

    /// Awaits `work`. An interrupt or a panic ends it, and goes into the history.
    pub(super) async fn shielded<T>(&self, recorder: &Recorder, work: impl Future<Output = T>) -> Option<T> {
        match self.interrupt.run_until_cancelled(AssertUnwindSafe(Box::pin(work)).catch_unwind()).await {
            Some(Ok(done)) => return Some(done),
            Some(Err(panic)) => {
                let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
                give_up(recorder, "panic", &format!("kubefault has a bug: {}", text.unwrap_or("it panicked")));
            }
            None => give_up(recorder, CheckResult::INTERRUPTED, "The run was interrupted."),
        }
        None
    }
}

fn default_parallel() -> usize {
    let by_memory = available_memory().map_or(4, |bytes| (bytes / MEMORY_PER_RUN).saturating_sub(1));
    usize::try_from(by_memory).unwrap_or(usize::MAX).clamp(1, cores() * RUNS_PER_CORE)
}

/// Makes the run's folder, and starts its clock.
fn begin(job: &Job) -> Result<Recorder, Error> {
    folders::clear_runs(&job.artifacts);
    folders::create_run_folder(&job.artifacts)?;
    let path = job.artifacts.join(HISTORY_FILE);
    let recorder = Recorder::create(&path, job.header()).map_err(|error| match error {
        StoreError::Write { path, source } => Error::Output { path, source },
        other => folders::unwritable(&path, std::io::Error::other(other)),
    })?;
    job.secrets().iter().for_each(|secret| recorder.conceal(secret));
    Ok(recorder)
}

pub(super) fn give_up(recorder: &Recorder, name: &str, reason: &str) {
    recorder.record(Event::Check(CheckResult::inconclusive(name, recorder.redact(reason))));
}

pub(super) fn end(recorder: &Recorder, artifacts: &Path, reporter: &Reporter) -> RunResult {
    recorder.record(Event::End { at: recorder.now() });
    if let Some(failure) = recorder.take_failure() {
        give_up(recorder, "history", &failure.to_string());
    }
    let result = recorder.read(|history| RunResult::from_history(history, artifacts));
    reporter.phase(Phase::Finished { verdict: result.verdict, seconds: result.seconds });
    result
}
