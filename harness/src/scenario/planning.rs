//! Making a [`Plan`], and adding to one. These are the only ways to get a plan, and each goes through the validator, so
//! whoever holds a plan may rely on it.

use std::{collections::HashMap, path::Path, sync::Arc};

use indexmap::IndexMap;
use serde_json::Value;

use super::{
    ClusterSpec, Plan, ReadAhead, Scenario, ScenarioError, Template, Vars,
    error::{Mistake, Place, unknown},
    validate::Validator,
};

impl Scenario {
    /// Settles the vars, and refuses all that can be known to be wrong without a cluster.
    pub(crate) fn plan(&self, overrides: &Vars) -> Result<Plan, ScenarioError> {
        self.plan_with(overrides, ReadAhead::default())
    }

    /// The same, taking the objects of some paths from `read_ahead`.
    pub(crate) fn plan_with(&self, overrides: &Vars, read_ahead: ReadAhead) -> Result<Plan, ScenarioError> {
        let mut document = self.document()?;
        if let Some(name) = overrides.keys().find(|name| !document.vars.contains_key(*name)) {
            let message = unknown("var", name, document.vars.keys().map(String::as_str));
            return Err(self.origin.locate(&Place::of(&["vars"]), Mistake::new(message)));
        }
        document.vars.extend(overrides.clone());
        document.needs.retain(|name, _| !overrides.contains_key(name));
        let folder = self.file().and_then(Path::parent).filter(|folder| !folder.as_os_str().is_empty());
        let mut folder = folder.unwrap_or(Path::new(".")).to_owned();
        folder.extend(&document.dir);
        if !folder.is_dir() {
            let message = format!("there is no folder {}", folder.display());
            return Err(self.origin.locate(&Place::of(&["dir"]), Mistake::new(message)));
        }
        let mut plan = Plan {
            cluster: ClusterSpec::default(),
            operators: IndexMap::new(),
            guests: Vec::new(),
            steps: Template::list(&document.steps, &Place::of(&["steps"]), None),
            previews: Vec::new(),
            folder: std::path::absolute(&folder).map_err(|error| ScenarioError::in_file(&folder, error))?,
            document: Arc::new(document),
            origin: self.origin.clone(),
            read_ahead,
            included: HashMap::new(),
            secret_steps: Vec::new(),
        };
        Validator::new(&mut plan).scenario()?;
        Ok(plan)
    }
}

impl Plan {
    /// This plan with more steps, which a program adds while the run is under way.
    pub fn with_steps(&self, steps: Vec<Value>) -> Result<Self, ScenarioError> {
        let place = |index| Place::of(&["steps"]).join(index);
        let steps = (self.steps.len()..).zip(steps).map(|(index, value)| Template::new(value, place(index)));
        let steps: Vec<Template> = steps.collect();
        let mut grown = self.clone();
        Validator::new(&mut grown).later_steps(&steps).map_err(|error| self.without_own_file(error))?;
        grown.steps.extend(steps);
        Ok(grown)
    }

    /// Makes a client that the program itself runs known to later steps.
    pub fn add_guest(&mut self, name: &str) -> Result<(), ScenarioError> {
        Validator::new(self).guest(name).map_err(|mistake| self.without_own_file(self.error(&[], mistake)))
    }

    /// What a program added is in no file, unless it included one.
    fn without_own_file(&self, error: ScenarioError) -> ScenarioError {
        if error.file() == self.file() { ScenarioError { file: None, line: None, ..error } } else { error }
    }
}
