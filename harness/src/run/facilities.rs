//! What the runs of one invocation share, and what a run needs of that before its boot.

use std::{sync::Arc, time::Duration};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;

use super::{
    Job, OnProgress, Reuse,
    progress::Reporter,
    read_ahead::read_ahead,
    stage::{Fate, Prepared, Provisions, Stage, StepError},
};
use crate::{
    cluster::{Origin, Pool, Seat},
    history::{HISTORY_FILE, Recorder},
    operator::{Builds, Image, OperatorError, Programs},
    process::Scratch,
    scenario::{Contents, ReadAhead, Runner},
    tools::{Tool, ToolSpec, Toolbox},
};

/// What every run of an invocation is given.
pub struct Facilities {
    pub toolbox: Toolbox,
    pub builds: Builds,
    /// A permit for each core. A boot or a bulk load keeps cores busy, and more would starve the runs being timed.
    pub cores: Arc<Semaphore>,
    /// Ends every run, as inconclusive.
    pub interrupt: CancellationToken,
    pub on_progress: OnProgress,
    /// Steps that take longer make their run inconclusive.
    pub timeout: Option<Duration>,
    /// Whether a cluster stays when its run ends.
    pub keep: bool,
    pub pool: Pool,
}

/// The way to a run's cluster.
pub(super) struct Lodging {
    pub origin: Origin,
    pub seat: Seat,
    /// What a boot holds until the cluster serves.
    pub core: Option<OwnedSemaphorePermit>,
}

impl Facilities {
    /// Fetches and builds all that `job` runs.
    pub(super) async fn prepare(&self, job: &Job) -> Result<Prepared, StepError> {
        let mut programs = Programs::new(&job.plan.folder);
        let cluster = job.supplier.prepare(&job.plan.cluster, job.version, &self.toolbox);
        let (room, tools) = tokio::join!(cluster, self.fetch_tools(job, &mut programs));
        let room = room?;
        tools?;
        for build in job.plan.operators.values().filter_map(|spec| spec.build.as_ref()) {
            self.builds.run(build, &programs).await?;
        }
        for spec in job.plan.operators.values() {
            if let Runner::Image(reference) = &spec.runner {
                Image::require(reference).await?;
            }
        }
        Ok(Prepared { programs, room })
    }

    /// Waits for a cluster that has been reset, or for a core to boot one on, whichever comes first.
    pub(super) async fn lodge(&self, reuse: &Reuse) -> Lodging {
        loop {
            let spare = async {
                let Reuse::Shares(pattern) = reuse else { return std::future::pending().await };
                self.pool.next(pattern).await
            };
            let (spare, seat) = tokio::select! {
                biased;
                taken = spare => taken,
                core = self.cores.clone().acquire_owned() => {
                    let origin = match reuse {
                        Reuse::Off | Reuse::Barred(_) => Origin::Own,
                        Reuse::Leaves(pattern) | Reuse::Shares(pattern) => Origin::First(pattern.clone()),
                    };
                    return Lodging { origin, seat: self.pool.make_room().await, core: core.ok() };
                }
            };
            if let Some(spare) = Pool::reset(spare).await {
                return Lodging { origin: Origin::Reset(spare.into()), seat, core: None };
            }
        }
    }

    /// Boots a cluster as for `job`, and leaves it in the pool with no step taken and nothing saved.
    pub async fn stock(&self, job: &Job) -> Result<(), StepError> {
        let folder = Scratch::create()?;
        folder.create_folder("logs")?;
        let job = Job { artifacts: folder.path().into(), reuse: job.reuse.clone().on_new_cluster(), ..job.clone() };
        let prepared = self.prepare(&job).await?;
        let Lodging { origin, seat: _seat, core: _core } = self.lodge(&job.reuse).await;
        let provisions = Provisions {
            prepared,
            origin,
            recorder: Recorder::create(&job.artifacts.join(HISTORY_FILE), job.header())?,
            toolbox: self.toolbox.clone(),
            reporter: Reporter { label: job.label().into(), on_progress: Arc::new(|_| {}) },
            cores: self.cores.clone(),
        };
        let stage = Box::pin(Stage::boot(&job, provisions)).await?;
        stage.close(Fate::Offered(&self.pool), true).await.map(drop)
    }

    /// Reads the objects of `job` once, for many runs like it.
    pub async fn read_ahead(&self, job: &Job) -> ReadAhead {
        let mut programs = Programs::new(&job.plan.folder);
        match self.fetch_tools(job, &mut programs).await {
            Ok(()) => read_ahead(job, &programs).await,
            // A run meets the same problem, and reports it.
            Err(_) => ReadAhead::default(),
        }
    }

    async fn fetch_tools(&self, job: &Job, programs: &mut Programs) -> Result<(), OperatorError> {
        for spec in job.plan.operators.values() {
            let runner = if let Runner::Tool(text) = &spec.runner { Some(text.as_str()) } else { None };
            let renderer = matches!(spec.contents(), Some(Contents::Helm(_))).then(|| Tool::Helm.name());
            for wanted in runner.into_iter().chain(renderer) {
                let ToolSpec { tool, version } = wanted.parse()?;
                self.toolbox.find(tool, &version).await?;
            }
        }
        if job.needs_kubectl() {
            programs.prefer(&self.toolbox.find(Tool::Kubectl, &job.version).await?.path);
        }
        Ok(())
    }
}
