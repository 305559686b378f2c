//! From a scenario and the user's options to the job of one run.

use std::path::Path;

use super::{Error, Options, folders, needs, sides};
use crate::{
    cluster::Unshared,
    history::Side,
    run::{Job, Reuse, preflight},
    scenario::Scenario,
    tools::{OLDEST_MINOR, VersionRequest},
};

impl Job {
    /// The job for one side and round of `scenario`, to be saved under `out`. Bad input is refused here.
    pub fn new(
        scenario: &Scenario,
        side: Option<Side>,
        round: Option<u32>,
        options: &Options,
        out: &Path,
    ) -> Result<Self, Error> {
        let plan = scenario.plan_with(&sides::overrides(scenario, side, options)?, options.read_ahead.clone())?;
        if !plan.document.needs.is_empty() {
            let flags = plan.document.needs.iter().map(|(name, about)| format!("\n  --set {name}=...  {about}"));
            return Err(plan.error(&["needs"], format!("it cannot run without:{}", String::from_iter(flags))).into());
        }
        if side.is_some() && round.unwrap_or(0) == 0 {
            sides::check_they_differ(scenario, options)?;
        }
        let version = match (&plan.cluster.version, &options.kubernetes) {
            (Some(text), _) => parse_version(text).map_err(|wrong| plan.error(&["cluster", "version"], wrong))?,
            (None, Some(text)) => parse_version(text).map_err(|wrong| Error::setting("--kubernetes", wrong))?,
            (None, None) => VersionRequest::Unspecified,
        };
        let provider = options.provider.or(plan.cluster.provider).unwrap_or_default();
        let reuse = match options.reuse {
            Some(true) if options.keep => Reuse::Barred(Unshared::Kept),
            Some(true) => Reuse::of(&plan, provider, version),
            Some(false) | None => Reuse::Off,
        };
        let job = Self {
            reuse,
            provider,
            supplier: needs::supplier(provider, &plan, options)?,
            artifacts: folders::run_folder(out, scenario.name(), side, round),
            plan,
            stops_at_failure: false,
            haste: None,
            timeout: None,
            version,
            side,
            round,
            command: None,
            open_ended: false,
        };
        preflight(&job.plan, provider)?;
        Ok(job)
    }
}

/// Why a cluster cannot have a version.
#[derive(Debug, thiserror::Error)]
enum BadVersion {
    #[error(transparent)]
    Unreadable(#[from] <VersionRequest as std::str::FromStr>::Err),
    #[error("a cluster needs Kubernetes 1.{OLDEST_MINOR} or later")]
    TooOld,
}

fn parse_version(text: &str) -> Result<VersionRequest, BadVersion> {
    let request = text.parse::<VersionRequest>()?;
    let series = match request {
        VersionRequest::Series(major, minor) => (major, minor),
        VersionRequest::Exact(version) => (version.major, version.minor),
        VersionRequest::Unspecified => return Ok(request),
    };
    if series < (1, OLDEST_MINOR) { Err(BadVersion::TooOld) } else { Ok(request) }
}
