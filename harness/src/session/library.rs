//! Running a whole scenario from Rust.

use std::sync::Arc;

use crate::{
    history::Side,
    report::{BatchPlan, PlannedRun, RunResult, Verification},
    run::Job,
    scenario::Scenario,
    schedule::{Error, Invocation, Mode, Options, SharedFolder, check_together, on_runtime, save_plan},
};

impl Scenario {
    /// Runs it once, on a cluster of its own. Dropping the future ends all that it started.
    ///
    /// ```no_run
    /// # async fn test() -> Result<(), kubefault::Error> {
    /// use kubefault::{Options, Scenario};
    ///
    /// Scenario::load("scenarios/quiet.yaml")?.run(&Options::from_env()?).await?.assert_pass();
    /// # Ok(()) }
    /// ```
    pub async fn run(&self, options: &Options) -> Result<RunResult, Error> {
        on_runtime(async {
            let invocation = self.invocation(options)?;
            invocation.run(&Job::new(self, None, None, options, &invocation.out)?).await
        })
        .await?
    }

    /// Runs it on its bad and its good build. Two builds that would do the same are an error.
    ///
    /// ```no_run
    /// # async fn test() -> Result<(), kubefault::Error> {
    /// use kubefault::{Options, Scenario};
    ///
    /// Scenario::load("scenarios/quiet.yaml")?.verify(&Options::from_env()?).await?.assert_verified();
    /// # Ok(()) }
    /// ```
    pub async fn verify(&self, options: &Options) -> Result<Verification, Error> {
        on_runtime(async {
            let invocation = self.invocation(options)?;
            let jobs = invocation.jobs(std::slice::from_ref(self), Mode::Verify)?;
            save_plan(&invocation.out, &BatchPlan::new(jobs.iter().map(PlannedRun::of).collect(), None))?;
            let runs = invocation.run_all(jobs, false).await?;
            let (before, after) = runs.into_iter().partition(|run| run.side == Some(Side::Before));
            Ok(Verification::new(self.name(), before, after))
        })
        .await?
    }

    pub(super) fn invocation(&self, options: &Options) -> Result<Arc<Invocation>, Error> {
        let _folder = SharedFolder::join_existing(options.out.as_deref())?;
        check_together(std::slice::from_ref(self), options)?;
        Invocation::for_scenario(self.name(), options.clone())
    }
}
