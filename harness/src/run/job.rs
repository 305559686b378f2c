//! One run to be made, checked as far as it can be without a cluster.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{Error, Options, api::secret_values, folders, needs, populate::check_loads, stage::Values};
use crate::{
    cluster::Source,
    history::{Header, REDACTED, Side},
    operator::{Programs, Shipment},
    scenario::{Action, Loaded, OperatorSource, Plan, Populate, Provider, Scenario, ScenarioError, Vars},
    tools::{ToolSpec, VersionRequest},
};

/// The oldest minor version whose flags the providers know.
const OLDEST_MINOR: u32 = 20;

/// One run of one scenario.
#[derive(Clone, Debug)]
pub struct Job {
    pub plan: Plan,
    pub provider: Provider,
    pub source: Source,
    pub version: VersionRequest,
    /// Whether a check that fails ends the run.
    pub stops_at_failure: bool,
    pub side: Option<Side>,
    /// From 0; `None` if there is only one.
    pub round: Option<u32>,
    /// Its folder, as an absolute path.
    pub artifacts: PathBuf,
    /// The command line that repeats it.
    pub command: Option<String>,
    /// Whether a session may add steps.
    pub open_ended: bool,
}

impl Job {
    pub fn new(
        scenario: &Scenario,
        side: Option<Side>,
        round: Option<u32>,
        options: &Options,
        out: &Path,
    ) -> Result<Self, Error> {
        let plan = scenario.plan(&overrides(scenario, side, options)?)?;
        let version = match (&plan.cluster.version, &options.kubernetes) {
            (Some(text), _) => parse_version(text).map_err(|wrong| plan.error(&["cluster", "version"], wrong))?,
            (None, Some(text)) => parse_version(text).map_err(|wrong| Error::setting("--kubernetes", wrong))?,
            (None, None) => VersionRequest::Unspecified,
        };
        let provider = options.provider.or(plan.cluster.provider).unwrap_or_default();
        let job = Self {
            provider,
            source: needs::source(provider, &plan, options)?,
            artifacts: folders::run_folder(out, scenario.name(), side, round),
            plan,
            stops_at_failure: false,
            version,
            side,
            round,
            command: None,
            open_ended: false,
        };
        job.check_operators()?;
        job.check_commands()?;
        check_loads(&job.plan, job.provider, &Values::new(PathBuf::new()))?;
        Ok(job)
    }

    /// Adds all of `steps`, or none. Returns their [`secrets`](Self::secrets).
    pub fn append(&mut self, steps: Vec<Value>) -> Result<Vec<String>, ScenarioError> {
        let grown = self.plan.with_steps(steps)?;
        let mut new = Self { plan: grown.clone(), ..self.clone() };
        new.plan.previews.drain(..self.plan.previews.len());
        new.check_commands()?;
        self.plan = grown;
        Ok(new.secrets())
    }

    /// As in `lease-outage (before, 2)`.
    pub fn label(&self) -> String {
        let side = self.side.map(|side| side.to_string());
        let details: Vec<String> = side.into_iter().chain(self.round.map(|round| (round + 1).to_string())).collect();
        let name = &self.plan.document.name;
        if details.is_empty() { name.clone() } else { format!("{name} ({})", details.join(", ")) }
    }

    /// Whether anything in it may call kubectl.
    pub fn needs_kubectl(&self) -> bool {
        let runs_commands = self
            .plan
            .operators
            .values()
            .any(|spec| matches!(spec.source, OperatorSource::Command(_) | OperatorSource::Manifests(_)));
        self.open_ended
            || runs_commands
            || self.plan.previews.iter().any(|(_, step)| matches!(step.action, Action::Run { .. }))
            || self.objects().any(|loaded| matches!(loaded, Loaded::Kustomization(_)))
    }

    /// The values that must not be stored: the data of its Secrets, and vars named like credentials.
    pub fn secrets(&self) -> Vec<String> {
        let is_credential = |name: &str| ["token", "password"].iter().any(|word| name.to_lowercase().ends_with(word));
        let vars = self.plan.document.vars.iter().filter(|(name, _)| is_credential(name));
        let data = self.objects().flat_map(|loaded| match loaded {
            Loaded::Object(object) => secret_values(object.value()),
            Loaded::Kustomization(_) => Vec::new(),
        });
        vars.filter_map(|(_, value)| value.as_str().map(Into::into)).chain(data).collect()
    }

    /// The first line of its history.
    pub fn header(&self) -> Header {
        let (document, secrets) = (&self.plan.document, self.secrets());
        let shown = |value: &Value| if holds_any(value, &secrets) { REDACTED.into() } else { value.clone() };
        Header {
            scenario: document.name.clone(),
            description: document.description.clone(),
            reference: document.reference.clone(),
            file: self.plan.file().map(|file| file.display().to_string()),
            vars: document.vars.iter().map(|(name, value)| (name.clone(), shown(value))).collect(),
            side: self.side,
            fails: document.verify.as_ref().map(|verify| verify.fails.clone()).unwrap_or_default(),
            round: self.round.unwrap_or_default(),
            provider: self.provider.to_string(),
            command: self.command.clone(),
            ..Header::default()
        }
    }

    /// The objects that its steps write, as far as they are known before it runs.
    fn objects(&self) -> impl Iterator<Item = Loaded> {
        let mut values = Values::new(PathBuf::new());
        values.rounds.push(0);
        self.plan.previews.iter().flat_map(move |(_, step)| match &step.action {
            Action::Apply(sources) | Action::Delete(sources) => {
                let load = |template| self.plan.objects(sources, template, &values);
                load(step.template).or_else(|_| load(false)).unwrap_or_default()
            }
            Action::Patch { object, .. } => vec![Loaded::Object(object.clone())],
            Action::Populate(Populate::Template { template, .. }) => {
                let blueprint = self.plan.blueprint(template, step.template, &values).ok().map(|(object, _)| object);
                let first = blueprint.map(|object| self.plan.substitute(&object, &values).unwrap_or(object));
                first.and_then(|object| object.try_into().ok()).map(Loaded::Object).into_iter().collect()
            }
            _ => Vec::new(),
        })
    }

    fn check_operators(&self) -> Result<(), ScenarioError> {
        let programs = Programs::new(&self.plan.folder);
        for (name, spec) in &self.plan.operators {
            let wrong = |key, problem: String| self.plan.error(&["operators", name, key], problem);
            let find = |key, argv: &[String]| match argv.first().filter(|program| *program != "kubectl") {
                Some(program) => programs.find(program).map(drop).map_err(|error| wrong(key, error.to_string())),
                None => Ok(()),
            };
            match (&spec.source, &spec.build) {
                (OperatorSource::Tool(text), _) => {
                    text.parse::<ToolSpec>().map_err(|error| wrong("tool", error.to_string()))?;
                }
                (OperatorSource::Command(argv), None) => find("command", &argv.0)?,
                (OperatorSource::Helm(helm), None) => {
                    let mut paths = helm.values_files.iter().chain([&helm.chart]);
                    if let Some(path) = paths.find(|path| !self.plan.folder.join(path).exists()) {
                        return Err(wrong("helm", format!("there is no {}", path.display())));
                    }
                }
                (OperatorSource::Manifests(sources), None) => {
                    let loaded = self.plan.objects(sources, spec.deployment.template, &Values::new(PathBuf::new()));
                    // A kustomization, and a value that only a run knows, are left for the run.
                    let plain = |loaded| if let Loaded::Object(object) = loaded { Some(object) } else { None };
                    if let Some(objects) =
                        loaded.ok().and_then(|all| all.into_iter().map(plain).collect::<Option<Vec<_>>>())
                    {
                        Shipment::new(&objects, spec).map_err(|error| wrong("manifests", error.to_string()))?;
                    }
                }
                _ => {}
            }
            spec.build.iter().try_for_each(|build| find("build", &build.0))?;
        }
        Ok(())
    }

    fn check_commands(&self) -> Result<(), ScenarioError> {
        let programs = Programs::new(&self.plan.folder);
        // A build or an earlier command may be what makes the program.
        let builds = self.plan.operators.values().any(|spec| spec.build.is_some());
        let commands = self.plan.previews.iter().filter_map(|(template, step)| match &step.action {
            Action::Run { argv, .. } => Some((template, argv.0.first()?)),
            _ => None,
        });
        for (position, (template, program)) in commands.enumerate() {
            let may_be_made = builds || position > 0 && program.contains('/');
            if program != "kubectl" && !may_be_made {
                programs.find(program).map_err(|error| self.plan.step_error(template, error))?;
            }
        }
        Ok(())
    }
}

/// `--set`, then the scenario's own side, then `--before` or `--after`.
///
/// A var that tells the sides apart is not overridden on the side that names it: they would no longer differ.
fn overrides(scenario: &Scenario, side: Option<Side>, options: &Options) -> Result<Vars, ScenarioError> {
    let document = scenario.document()?;
    let verify = document.verify.unwrap_or_default();
    let (own, given) = match side {
        None => (Vars::new(), &Vars::new()),
        Some(Side::Before) => (verify.before, &options.before),
        Some(Side::After) => (verify.after, &options.after),
    };
    // In a folder of scenarios, each takes the vars that it has.
    let declared = |vars: &Vars| vars.clone().into_iter().filter(|(name, _)| document.vars.contains_key(name));
    Ok(declared(&options.vars).chain(own).chain(declared(given)).collect())
}

fn parse_version(text: &str) -> Result<VersionRequest, String> {
    let request = text.parse::<VersionRequest>().map_err(|error| error.to_string())?;
    let series = match request {
        VersionRequest::Series(major, minor) => (major, minor),
        VersionRequest::Exact(version) => (version.major, version.minor),
        VersionRequest::Unspecified => return Ok(request),
    };
    if series < (1, OLDEST_MINOR) {
        Err(format!("a cluster needs Kubernetes 1.{OLDEST_MINOR} or later"))
    } else {
        Ok(request)
    }
}

fn holds_any(value: &Value, secrets: &[String]) -> bool {
    match value {
        Value::String(text) => secrets.iter().any(|secret| !text.is_empty() && text == secret || is_part(text, secret)),
        Value::Array(items) => items.iter().any(|item| holds_any(item, secrets)),
        Value::Object(entries) => entries.values().any(|item| holds_any(item, secrets)),
        other => secrets.contains(&other.to_string()),
    }
}

/// Short words are part of many innocent texts.
fn is_part(one: &str, other: &str) -> bool {
    one.len().min(other.len()) >= 6 && (one.contains(other) || other.contains(one))
}
