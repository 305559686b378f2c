//! One invocation: what its runs share, and how many of them go on at once.

use std::{
    num::NonZeroUsize,
    path::{Path, PathBuf},
    sync::Arc,
};

use tokio::sync::{Semaphore, SemaphorePermit};
use tokio_util::sync::CancellationToken;

use super::{
    Error, Options, folders,
    shared::{self, Reservation, SharedFolder},
};
use crate::{
    cluster::Pool,
    history::{HISTORY_FILE, StoreError},
    operator::Builds,
    process::{available_memory, cores, sweep_scratch},
    report::RunResult,
    run::{Facilities, Job, OnProgress, Phase, Progress, Run},
    tools::Toolbox,
};

/// What a cluster with its operators needs, with room to spare.
const MEMORY_PER_RUN: u64 = 700 << 20;
/// Most of a run is waiting.
const RUNS_PER_CORE: usize = 5;
/// With no boots to wait for, all are at their steps, and each idle cluster takes a tenth of a core besides.
const RUNS_PER_CORE_WITH_REUSE: usize = 4;

/// Runs jobs, as many at once as the machine can bear.
pub struct Invocation {
    pub options: Options,
    /// The folder for results, as an absolute path.
    pub out: PathBuf,
    /// Ends every run, as inconclusive.
    pub interrupt: CancellationToken,
    pub on_progress: OnProgress,
    facilities: Arc<Facilities>,
    /// One more than `running`, so that a cluster is ready when a turn comes. A reset needs no such lead.
    pub clusters: Arc<Semaphore>,
    running: Semaphore,
    /// What keeps others out of `out`, if this is one call of the library.
    _place: Option<(SharedFolder, Reservation)>,
}

impl Invocation {
    /// For a caller that takes or joins the folder for results itself.
    pub fn new(options: Options, on_progress: OnProgress) -> Result<Arc<Self>, Error> {
        Self::unplaced(options, on_progress).map(Arc::new)
    }

    /// For the runs of one scenario, beside those of other tests. `out` is then the lane that they are to go into.
    pub fn for_scenario(name: &str, options: Options) -> Result<Arc<Self>, Error> {
        // A test that was meant to skip an hour would otherwise seem to hang.
        let on_progress = |progress| {
            if let Progress::Run(label, slow @ Phase::RealTime(_)) = progress {
                eprintln!("{label}: {slow}");
            }
        };
        let invocation = Self::unplaced(options, Arc::new(on_progress))?;
        let folder = SharedFolder::join(&invocation.out)?;
        let place = folders::run_folder(Path::new(""), name, None, None);
        let reservation = shared::reserve(&invocation.out, &place)?;
        shared::forget_plans(&reservation.lane, &place)?;
        Ok(Arc::new(Self { out: reservation.lane.clone(), _place: Some((folder, reservation)), ..invocation }))
    }

    fn unplaced(options: Options, on_progress: OnProgress) -> Result<Self, Error> {
        let downloads = on_progress.clone();
        let toolbox = Toolbox::from_env().map_err(|error| Error::setting("environment", error))?;
        let toolbox = toolbox.with_progress(Arc::new(move |download| downloads(Progress::Download(download))));
        let out = options.out.clone().unwrap_or_else(|| folders::default_out(toolbox.cache_dir()));
        let reuses = options.reuse == Some(true);
        let per_core = if reuses { RUNS_PER_CORE_WITH_REUSE } else { RUNS_PER_CORE };
        let parallel = options.parallel.map_or_else(|| default_parallel(per_core), NonZeroUsize::get).min(10_000);
        sweep_scratch(false);
        let interrupt = CancellationToken::new();
        let facilities = Facilities {
            toolbox,
            builds: Builds::default(),
            cores: Arc::new(Semaphore::new(cores())),
            interrupt: interrupt.clone(),
            on_progress: on_progress.clone(),
            timeout: options.timeout,
            keep: options.keep,
            pool: Pool::new(parallel + 1),
        };
        Ok(Self {
            out: std::path::absolute(&out).map_err(|source| folders::unwritable(&out, source))?,
            options,
            interrupt,
            on_progress,
            facilities: Arc::new(facilities),
            clusters: Arc::new(Semaphore::new(parallel + usize::from(!reuses))),
            running: Semaphore::new(parallel),
            _place: None,
        })
    }

    /// How many clusters may exist at once.
    pub fn room(&self) -> usize {
        self.clusters.available_permits()
    }

    /// Makes one whole run. Whatever goes wrong once its history has begun is in the result.
    pub async fn run(&self, job: &Job) -> Result<RunResult, Error> {
        let mut run = self.start(job.clone()).await?;
        if !run.is_halted() {
            let _turn = self.turn(&run).await;
            // The result says why, if it was halted.
            let _ = run.play().await;
            run.end_operators().await;
        }
        Ok(run.finish().await)
    }

    /// Waits until `run` may take its steps, or there is an interrupt. Hold the turn until its operators have ended.
    pub async fn turn(&self, run: &Run) -> Option<SemaphorePermit<'_>> {
        if self.running.available_permits() == 0 {
            run.report(Phase::Warm);
        }
        self.interrupt.run_until_cancelled(self.running.acquire()).await?.ok()
    }

    /// Its options, with the files of `job` read and its kustomizations rendered.
    pub async fn options_for_many_of(&self, job: &Job) -> Options {
        let read_ahead = self.interrupt.run_until_cancelled(self.facilities.read_ahead(job)).await;
        Options { read_ahead: read_ahead.unwrap_or_default(), ..self.options.clone() }
    }

    /// Boots a cluster for later runs like `job`, unless there is an interrupt.
    pub async fn stock(&self, job: &Job) {
        // A run that needs the cluster meets the same problem, and reports it.
        if let Some(Err(error)) = self.interrupt.run_until_cancelled(self.facilities.stock(job)).await {
            tracing::debug!("no cluster was booted ahead: {error}");
        }
    }

    /// Makes the folder of a run, and starts the run.
    pub async fn start(&self, job: Job) -> Result<Run, Error> {
        folders::clear_run(&job.artifacts)?;
        folders::create_run_folder(&job.artifacts)?;
        let history = job.artifacts.join(HISTORY_FILE);
        Run::start(job, self.facilities.clone()).await.map_err(|error| match error {
            StoreError::Write { path, source } => Error::Output { path, source },
            other => folders::unwritable(&history, std::io::Error::other(other)),
        })
    }
}

fn default_parallel(per_core: usize) -> usize {
    let by_memory = available_memory().map_or(4, |bytes| (bytes / MEMORY_PER_RUN).saturating_sub(1));
    usize::try_from(by_memory).unwrap_or(usize::MAX).clamp(1, cores() * per_core)
}
