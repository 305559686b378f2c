//! A scenario as it was written, before its vars are settled.

use std::{
    fmt,
    path::{Path, PathBuf},
    sync::Arc,
};

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{
    ClusterSpec, OperatorSpec, ScenarioError, StepSpec, Vars, decode,
    error::{Mistake, Place},
    text,
    yaml::{self, Lines},
};

/// A test: a cluster, operators, steps and checks. Load one from YAML, or build it in code.
#[derive(Clone)]
pub struct Scenario {
    pub(super) value: Value,
    pub(super) origin: Arc<Origin>,
}

/// Its inline objects may be Secrets.
impl fmt::Debug for Scenario {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scenario").field("name", &self.name()).field("file", &self.origin.file).finish()
    }
}

/// Where a document came from.
#[derive(Debug, Default)]
pub struct Origin {
    pub file: Option<PathBuf>,
    pub lines: Lines,
}

impl Origin {
    /// The line of `place`, or of the nearest value around it.
    pub fn line(&self, place: &Place) -> Option<u32> {
        (0..=place.0.len()).rev().find_map(|depth| self.lines.get(&Place(place.0[..depth].to_vec()))).copied()
    }

    /// Gives a mistake in the value at `place` its file and line.
    pub fn locate(&self, place: &Place, mistake: Mistake) -> ScenarioError {
        let place = Place([place.0.clone(), mistake.place.0].concat());
        ScenarioError {
            file: self.file.clone(),
            line: self.line(&place),
            place: place.to_string(),
            message: mistake.message,
        }
    }
}

/// A kubefault scenario.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Document {
    #[serde(rename = "apiVersion")]
    _api_version: ApiVersion,
    #[serde(rename = "kind")]
    _kind: Kind,
    /// The name in results and in `cargo test`.
    pub name: String,
    /// What must hold, in a sentence.
    pub description: Option<String>,
    /// Where the bug is described.
    pub reference: Option<String>,
    /// Labels for `--tag`. A scenario tagged `nightly` runs only when asked for.
    #[serde(default)]
    pub tags: Vec<String>,
    /// The folder that paths are relative to, and that commands run in. The default is that of this file.
    pub dir: Option<PathBuf>,
    /// Defaults for `$(name)`; `--set` overrides them.
    #[serde(default)]
    pub vars: Vars,
    /// Vars with no default, each with what it is to be. Until `--set` gives them all, the scenario is left out.
    #[serde(default)]
    pub needs: IndexMap<String, String>,
    /// The bad and the good build, for `kubefault verify`.
    pub verify: Option<VerifySpec>,
    /// The cluster.
    #[schemars(with = "Option<ClusterSpec>")]
    pub cluster: Option<Value>,
    /// The operators, by name. They run only once a step starts them.
    #[serde(default)]
    #[schemars(with = "IndexMap<String, OperatorSpec>")]
    pub operators: IndexMap<String, Value>,
    /// The steps, in order.
    #[schemars(with = "Vec<StepSpec>")]
    pub steps: Vec<Value>,
}

/// What stands for the needed var `name` until it is given, so that the rest of the scenario can be checked.
pub(super) fn blank(name: &str) -> String {
    format!("<{name}>")
}

/// The version of the format.
#[derive(Debug, Deserialize, JsonSchema)]
pub enum ApiVersion {
    #[serde(rename = "kubefault/v1")]
    V1,
}

#[derive(Debug, Deserialize, JsonSchema)]
enum Kind {
    Scenario,
}

/// The two sides of a regression test.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct VerifySpec {
    /// The vars of the bad build.
    pub before: Vars,
    /// The vars of the good build.
    pub after: Vars,
    /// Exactly these checks must fail on the bad build. If left out, any failing check will do.
    pub fails: Vec<String>,
}

impl Scenario {
    /// Reads a file that holds one scenario.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, ScenarioError> {
        Self::only(&text::read(path.as_ref())?, Some(path.as_ref()))
    }

    /// Reads a scenario from YAML text. Its paths are relative to the current folder.
    pub fn from_yaml(text: &str) -> Result<Self, ScenarioError> {
        Self::only(text, None)
    }

    /// The scenario's name.
    pub fn name(&self) -> &str {
        self.value["name"].as_str().unwrap_or_default()
    }

    /// The file that it was read from.
    pub(crate) fn file(&self) -> Option<&Path> {
        self.origin.file.as_deref()
    }

    /// An error in the value of the top-level `key`.
    pub(crate) fn error(&self, key: &str, message: impl fmt::Display) -> ScenarioError {
        self.origin.locate(&Place::of(&[key]), Mistake::new(message))
    }

    /// The top level. Cluster, operators and steps are still as written. Each need is among the vars, with a [`blank`].
    pub(crate) fn document(&self) -> Result<Document, ScenarioError> {
        let mut document: Document =
            decode(&self.value).map_err(|mistake| self.origin.locate(&Place::default(), mistake))?;
        for name in document.needs.keys() {
            if document.vars.insert(name.clone(), blank(name).into()).is_some() {
                return Err(self.error("needs", format!("`{name}` has a default under `vars`; remove one of the two")));
            }
        }
        Ok(document)
    }

    /// The scenarios in `text`, one a document.
    pub(super) fn all(text: &str, file: Option<&Path>) -> Result<Vec<Self>, ScenarioError> {
        yaml::documents(text, file)?.into_iter().map(|(value, lines)| Self::of_document(value, lines, file)).collect()
    }

    /// The scenario that one parsed document is.
    pub(super) fn of_document(value: Value, lines: Lines, file: Option<&Path>) -> Result<Self, ScenarioError> {
        let mut scenario = Self { value, origin: Arc::new(Origin { file: file.map(Into::into), lines }) };
        if scenario.value.is_array() {
            let message = "it holds a list, and a scenario is a mapping; a list of steps is run by the scenario that has \
                           it in an `include`";
            return Err(scenario.origin.locate(&Place::default(), Mistake::new(message)));
        }
        // YAML may have read the name as a number.
        scenario.value["name"] = scenario.document()?.name.into();
        Ok(scenario)
    }

    fn only(text: &str, file: Option<&Path>) -> Result<Self, ScenarioError> {
        <[Self; 1]>::try_from(Self::all(text, file)?).map(|[scenario]| scenario).map_err(|all| ScenarioError {
            file: file.map(Into::into),
            line: None,
            place: String::new(),
            message: format!("expected one scenario, found {}", all.len()),
        })
    }
}

/// Why a word is no assignment to a var.
#[derive(Debug, thiserror::Error)]
pub enum AssignmentError {
    #[error("`{0}` is not NAME=VALUE")]
    Form(String),
    #[error("{}", .0.message())]
    Value(ScenarioError),
}

/// Reads `NAME=VALUE`. The value is text, unless it is a number, a boolean, `[a list]` or `{a: mapping}`.
pub fn parse_assignment(text: &str) -> Result<(String, Value), AssignmentError> {
    let (name, written) =
        text.split_once('=').filter(|(name, _)| !name.is_empty()).ok_or_else(|| AssignmentError::Form(text.into()))?;
    let value = if written.starts_with(['[', '{']) {
        let documents = yaml::documents(written, None).map_err(AssignmentError::Value)?;
        documents.into_iter().next().map(|(value, _)| value)
    } else {
        Some(yaml::word(written))
    };
    Ok((name.into(), value.unwrap_or_else(|| written.into())))
}

/// Reads a file with one document of another kind, whose mistakes are told as a scenario's are.
pub fn read_file<T: serde::de::DeserializeOwned>(path: &Path) -> Result<T, ScenarioError> {
    let documents = yaml::documents(&text::read(path)?, Some(path))?;
    let [(value, lines)] = <[_; 1]>::try_from(documents)
        .map_err(|all| ScenarioError::in_file(path, format!("expected one document, found {}", all.len())))?;
    decode(&value).map_err(|mistake| Origin { file: Some(path.into()), lines }.locate(&Place::default(), mistake))
}
