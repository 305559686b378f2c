//! The vars of each side of a `verify`, and whether they make the sides differ.
//!
//! Two runs of the same thing prove no fix: if one fails and the other passes, the test is flaky. So the sides are
//! compared by what they would do, with their vars put in, and not by the vars alone.

use std::path::Path;

use serde_json::{Value, json};

use super::{Error, Options};
use crate::{
    history::Side,
    run::Job,
    scenario::{
        Action, Loaded, Plan, Populate, RunName, RunValues, Scenario, ScenarioError, ValueError, Vars, literal,
    },
};

/// `--set`, then the scenario's own side, then `--before` or `--after`.
///
/// A var that tells the sides apart is not overridden on the side that names it: they would no longer differ.
pub fn overrides(scenario: &Scenario, side: Option<Side>, options: &Options) -> Result<Vars, ScenarioError> {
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

/// The vars that `scenario` needs and that `options` do not give.
pub fn unmet_needs(scenario: &Scenario, options: &Options) -> Vec<String> {
    let is_given = |name: &String| {
        options.vars.contains_key(name) || options.before.contains_key(name) && options.after.contains_key(name)
    };
    scenario
        .document()
        .into_iter()
        .flat_map(|document| document.needs.into_keys())
        .filter(|name| !is_given(name))
        .collect()
}

/// Refuses what can be seen to be wrong with one side of `scenario`. While it has needs, that is less than its job would.
pub fn lint(scenario: &Scenario, side: Option<Side>, options: &Options) -> Result<(), Error> {
    if unmet_needs(scenario, options).is_empty() {
        return Job::new(scenario, side, None, options, Path::new("")).map(drop);
    }
    scenario.plan(&overrides(scenario, side, options)?)?;
    Ok(side.map_or(Ok(()), |_| check_they_differ(scenario, options))?)
}

/// Refuses a scenario whose bad and good build would do the same.
pub fn check_they_differ(scenario: &Scenario, options: &Options) -> Result<(), ScenarioError> {
    let plan = |side| scenario.plan(&overrides(scenario, Some(side), options)?);
    // A side that is not valid is refused by its own job.
    let (Ok(before), Ok(after)) = (plan(Side::Before), plan(Side::After)) else { return Ok(()) };
    let value = |plan: &Plan, name: &str| plan.document.vars.get(name).map(as_text);
    let names = before.document.vars.keys().filter(|name| value(&before, name) != value(&after, name));
    let differing: Vec<String> = names.map(|name| format!("`{name}`")).collect();
    let has_block = before.document.verify.is_some();
    let why = if !differing.is_empty() {
        if conduct(&before).is_none_or(|bad| Some(bad) != conduct(&after)) {
            return Ok(());
        }
        format!("the sides differ only in {}, which changes nothing that is run", differing.join(" and "))
    } else if has_block || !options.before.is_empty() || !options.after.is_empty() {
        "every var has the same value on both sides; check `verify`, --set, --before and --after".into()
    } else {
        "add a `verify` block, or give --before NAME=VALUE".into()
    };
    let key = if has_block { "verify" } else { "name" };
    Err(before.error(&[key], format!("nothing tells a bad build from a good one; {why}")))
}

/// All that a var can reach, with the vars put in. `None` if some of it cannot be known before the run.
fn conduct(plan: &Plan) -> Option<Value> {
    let mut parts = vec![json!(plan.document.cluster)];
    for (template, step) in &plan.previews {
        parts.push(match &step.action {
            // Their steps are among the previews.
            Action::Repeat { times, .. } => json!(times),
            Action::Include(_) => Value::Null,
            _ => template.value().clone(),
        });
        let values = step.values(&Placeholders);
        match &step.action {
            Action::Control(_, target) => parts.extend(plan.document.operators.get(&*target.name).cloned()),
            Action::Apply(sources) | Action::Delete(sources) | Action::Patch { sources, .. } if step.template => {
                for loaded in plan.objects(sources, false, &Placeholders).ok()? {
                    if let Loaded::Object(object) = loaded {
                        parts.push(literal(&plan.substitute(object.value(), &values).ok()?));
                    }
                }
            }
            Action::Populate(Populate::Template { template, .. }) if step.template => {
                let (object, _) = plan.blueprint(template, true, &values).ok()?;
                parts.push(literal(&plan.substitute(&object, &values).ok()?));
            }
            _ => {}
        }
    }
    plan.substitute(&parts.into(), &Placeholders).ok().as_ref().map(as_text)
}

/// `value` with each number and boolean as a string, since a command line does not tell `1` from `"1"`.
fn as_text(value: &Value) -> Value {
    match value {
        Value::Bool(_) | Value::Number(_) => value.to_string().into(),
        Value::Array(items) => items.iter().map(as_text).collect(),
        Value::Object(entries) => entries.iter().map(|(key, item)| (key.clone(), as_text(item))).collect(),
        Value::Null | Value::String(_) => value.clone(),
    }
}

/// Gives each name that only a run knows a value of its own, the same on both sides.
struct Placeholders;

impl RunValues for Placeholders {
    fn value(&self, name: RunName<'_>) -> Result<Value, ValueError> {
        Ok(format!("<{name:?}>").into())
    }
}
