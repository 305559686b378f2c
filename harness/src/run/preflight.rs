//! What can be known to be wrong with a plan on this machine, before anything starts.
//!
//! A plan is valid as text. These checks go further, and look for the programs, charts and workloads that it names.

use std::path::PathBuf;

use super::Values;
use crate::{
    operator::{Programs, Shipment, Template, check_machine},
    populate::check_loads,
    scenario::{Contents, Loaded, OperatorSpec, Plan, Provider, Runner, ScenarioError},
    tools::ToolSpec,
};

/// Refuses a plan that cannot be carried out here.
pub fn preflight(plan: &Plan, provider: Provider) -> Result<(), ScenarioError> {
    for (name, spec) in &plan.operators {
        check_runner(plan, name, spec)?;
        if spec.is_local_pod() {
            check_machine(spec, None).map_err(|error| plan.error(&["operators", name], error))?;
        }
        // A build may be what writes the package.
        if spec.build.is_none() {
            check_package(plan, name, spec)?;
        }
    }
    check_commands(plan)?;
    check_loads(plan, provider, &Values::new(PathBuf::new()))
}

fn check_runner(plan: &Plan, name: &str, spec: &OperatorSpec) -> Result<(), ScenarioError> {
    let wrong = |key, problem: String| plan.error(&["operators", name, key], problem);
    let find = |key, argv: &[String]| match argv.first().filter(|program| *program != "kubectl") {
        Some(program) => {
            Programs::new(&plan.folder).find(program).map(drop).map_err(|error| wrong(key, error.to_string()))
        }
        None => Ok(()),
    };
    match &spec.runner {
        Runner::Tool(text) => drop(text.parse::<ToolSpec>().map_err(|error| wrong("tool", error.to_string()))?),
        Runner::Command(argv) if spec.build.is_none() => find("command", &argv.0)?,
        Runner::Command(_) | Runner::Image(_) | Runner::Pod => {}
    }
    if spec.build.is_none() && !plan.folder.join(&spec.work_dir).is_dir() {
        return Err(wrong("workDir", format!("there is no folder {}", spec.work_dir.display())));
    }
    spec.build.iter().try_for_each(|build| find("build", &build.0))
}

fn check_package(plan: &Plan, name: &str, spec: &OperatorSpec) -> Result<(), ScenarioError> {
    let wrong = |key, problem: String| plan.error(&["operators", name, key], problem);
    match spec.contents() {
        Some(Contents::Helm(helm)) => {
            let mut paths = helm.values_files.iter().chain([&helm.chart]);
            if let Some(path) = paths.find(|path| !plan.folder.join(path).exists()) {
                return Err(wrong("helm", format!("there is no {}", path.display())));
            }
        }
        Some(Contents::Manifests { sources, template }) => {
            let loaded = plan.objects(sources, *template, &Values::new(PathBuf::new()));
            // A kustomization, and a value that only a run knows, are left for the run.
            let plain = |loaded| if let Loaded::Object(object) = loaded { Some(object) } else { None };
            if let Some(objects) = loaded.ok().and_then(|all| all.into_iter().map(plain).collect::<Option<Vec<_>>>()) {
                let shipment = Shipment::new(&objects, spec).map_err(|error| wrong("manifests", error.to_string()))?;
                if spec.is_local_pod() {
                    let checked = Template::of(&shipment, "default").and_then(|pod| check_machine(spec, Some(&pod)));
                    checked.map_err(|error| wrong("manifests", error.to_string()))?;
                }
            }
        }
        Some(Contents::Bundle(folder)) if !plan.folder.join(folder).is_dir() => {
            return Err(wrong("bundle", format!("there is no folder {}", folder.display())));
        }
        Some(Contents::Bundle(_)) | None => {}
    }
    Ok(())
}

/// Refuses a `run` step or a `succeeds` whose program is not there.
pub fn check_commands(plan: &Plan) -> Result<(), ScenarioError> {
    // A build or an earlier command may be what makes the program.
    let builds = plan.operators.values().any(|spec| spec.build.is_some());
    let commands = plan.previews.iter().flat_map(|(template, step)| {
        step.action.commands().into_iter().filter_map(move |argv| Some((template, step, argv.0.first()?)))
    });
    for (position, (template, step, program)) in commands.enumerate() {
        let may_be_made = builds || position > 0 && program.contains('/');
        if program != "kubectl" && !may_be_made {
            let programs = Programs::new(&plan.folder).within(&step.work_dir);
            programs.find(program).map_err(|error| plan.step_error(template, error))?;
        }
    }
    Ok(())
}
