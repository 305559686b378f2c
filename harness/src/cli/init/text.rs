//! The text of the first scenario. It is for people to edit, so it has comments, which the builders cannot write.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{
    kinds::Kind,
    package::Package,
    place::{OPERATOR, from_scenario},
    project::Project,
    render::Format,
    survey::Survey,
    tree::Source,
};
use crate::scenario::{Object, flow, literal};

/// Enough for workloads that spread a quorum over nodes.
const NODES: u16 = 3;

pub fn scenario(name: &str, project: &Project, survey: &Survey) -> String {
    let mut text = format!("apiVersion: kubefault/v1\nkind: Scenario\nname: {}\n", flow(&name.into()));
    text += "description: The operator acts on its samples, and then stays up and quiet.\n";
    if survey.rights.manages_pods() {
        text +=
            &format!("# Its Pods become ready on simulated nodes. No container runs.\ncluster: {{nodes: {NODES}}}\n");
    }
    text += &format!("# Paths are relative to this file, and commands run in its folder.\noperators:\n  {OPERATOR}:\n");
    text += &key("build", json!(project.build));
    text += &match &survey.package {
        Some(package) => shipped(package, &survey.kinds) + &key("command", json!(project.command)),
        None => {
            key("command", json!([&project.command[..], &project.lone_args].concat()))
                + &key("env", json!(project.lone_env))
        }
    };
    text += "steps:\n";
    if !survey.definitions.is_empty() {
        text += &format!("  - apply: {}\n", paths(&survey.definitions));
    } else if survey.kinds.is_empty() {
        text += "  # - apply: ../crds.yaml\n";
    }
    text +=
        &format!("  - name: started\n    start: {OPERATOR}\n  - wait: {{requests: {{client: {OPERATOR}, min: 1}}}}\n");
    text += &match &survey.samples[..] {
        [] => "  # - apply: ../sample.yaml\n".into(),
        samples => format!("  - name: samples\n    apply: {}\n", paths(samples)),
    };
    text + &at_work(survey) + include_str!("checks.txt")
}

fn written(value: &Value) -> String {
    flow(&literal(value))
}

/// A line of the operator, unless it would say nothing.
fn key(name: &str, value: Value) -> String {
    let is_empty = [Value::Null, json!([]), json!({})].contains(&value);
    if is_empty { String::new() } else { format!("    {name}: {}\n", written(&value)) }
}

fn paths(sources: &[Source]) -> String {
    written(&sources.iter().map(|source| from_scenario(&source.path)).collect())
}

fn shipped(package: &Package, kinds: &[Kind]) -> String {
    let path = from_scenario(&package.path);
    let contents = match package.format {
        Format::Kustomization => key("manifests", json!(path)),
        Format::Chart => key("helm", json!({"chart": path})),
        Format::Bundle => key("bundle", json!(path)),
    };
    [
        contents,
        key("omit", json!(package.foreign_kinds(kinds))),
        key("workload", json!(package.chosen_workload())),
        key("replicas", json!(package.replicas())),
    ]
    .concat()
}

/// The step that an operator fails if its controllers never started. It would pass all the later ones.
fn at_work(survey: &Survey) -> String {
    let subjects = survey.subjects();
    let line = |name: &str, mut filter: Value| {
        filter["code"] = "2*".into();
        filter["min"] = 1.into();
        format!("      {}: {}\n", written(&name.into()), written(&json!({"requests": filter})))
    };
    if subjects.is_empty() {
        let mut reads = json!({"client": OPERATOR, "verb": ["list", "watch"]});
        if !survey.kinds.is_empty() {
            reads["resource"] = survey.kinds.iter().map(|kind| &*kind.plural).collect();
        }
        return format!("  - since: started\n    within: 30s\n    expect:\n{}", line("reads", reads));
    }
    let since = if survey.has_early_samples() { "started" } else { "samples" };
    let mut text = "  # It must write to each sample, or to something that is named after it.\n".to_owned();
    text += &format!("  - since: {since}\n    within: 30s\n    expect:\n");
    let mut names = BTreeSet::new();
    for (position, (object, kind)) in subjects.iter().enumerate() {
        let mut name = format!("acts-on/{}/{}", kind.name, object.name().unwrap_or_default());
        if !names.insert(name.clone()) {
            name += &format!("/{}", position + 1);
        }
        text += &line(&name, writes_for(object, kind, survey));
    }
    text
}

/// A filter for the writes that only `sample` can have caused.
fn writes_for(sample: &Object, kind: &Kind, survey: &Survey) -> Value {
    let name = sample.name().unwrap_or_default();
    let holds = |outer: &str, inner: &str| format!("-{outer}-").contains(&format!("-{inner}-"));
    let subjects = survey.subjects();
    let names = subjects.iter().filter_map(|(other, _)| other.name());
    let has_namesake = names.filter(|other| holds(other, name) || holds(name, other)).count() > 1;
    if has_namesake {
        let mut own =
            json!({"client": OPERATOR, "verb": "write", "group": kind.group, "resource": kind.plural, "name": name});
        if let Some(namespace) = sample.namespace() {
            own["namespace"] = namespace.into();
        }
        return own;
    }
    // Leases and events are not among them: an operator writes those with no controller running.
    let custom = survey.kinds.iter().map(|kind| &*kind.plural);
    let resources: Vec<&str> = custom.chain(survey.rights.products()).collect();
    let derived = [name.into(), format!("{name}-*"), format!("*-{name}"), format!("*-{name}-*")];
    json!({"client": OPERATOR, "verb": "write", "name": derived, "resource": resources})
}
