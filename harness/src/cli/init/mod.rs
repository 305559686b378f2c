//! `kubefault init`.

mod manifests;
mod place;
mod project;

use std::{fs, path::Path};

use serde_json::{Value, json};

use self::{manifests::Manifests, place::FOLDER, project::Project};
use super::{Exit, Failure, print};
use crate::{
    scenario::{flow, literal},
    schedule::file_name,
};

/// Write a first scenario for the operator in this folder
#[derive(Debug, clap::Args)]
pub struct Args {
    /// The scenario's name; by default, the project's
    #[arg(long)]
    name: Option<String>,
    /// Replace the file if it exists
    #[arg(long)]
    force: bool,
    /// The operator's command, where it is not a kubebuilder, Cargo or kopf project
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<String>,
}

pub async fn main(args: Args) -> Result<Exit, Failure> {
    let root =
        std::env::current_dir().map_err(|cause| Failure::could_not_run(format!("cannot read this folder: {cause}")))?;
    let files = manifests::files_under(&root);
    let project = if args.command.is_empty() {
        Project::detect(&root, &files).await
    } else {
        Some(Project::given(&root, &args.command))
    };
    let project = project.ok_or_else(|| {
        Failure::bad_input(
            "this is no kubebuilder, Cargo or kopf project; give the command: kubefault init -- ./operator",
        )
    })?;
    let name = args.name.unwrap_or_else(|| project.name.clone());
    let path = Path::new(FOLDER).join(file_name(&name) + ".yaml");
    if path.exists() && !args.force {
        return Err(Failure::bad_input(format!(
            "{} exists; choose another --name, or replace it with --force",
            path.display()
        )));
    }
    let manifests = Manifests::among(&root, &files);
    fs::create_dir_all(FOLDER)
        .and_then(|()| fs::write(&path, scenario(&name, &project, &manifests)))
        .map_err(|cause| Failure::could_not_run(format!("cannot write {}: {cause}", path.display())))?;
    let (definitions, samples) = (manifests.definitions.len(), manifests.samples.len());
    print(&format!(
        "Wrote {}. Files found: {definitions} with CRDs, {samples} with samples.\nRun it with: kubefault run {FOLDER}\n{}",
        path.display(),
        project.advice
    ))?;
    Ok(Exit::Pass)
}

fn scenario(name: &str, project: &Project, manifests: &Manifests) -> String {
    let written = |value: Value| flow(&literal(&value));
    let line = |lead: &str, value: Value, otherwise: &str| match written(value) {
        empty if empty.len() == 2 => otherwise.to_owned(),
        text => format!("{lead}{text}\n"),
    };
    [
        &format!("apiVersion: kubefault/v1\nkind: Scenario\nname: {}\n", flow(&name.into())),
        "description: The operator settles, and then stays up and quiet.\n",
        "# Paths are relative to this file, and commands run in its folder.\noperators:\n  operator:\n",
        &line("    build: ", json!(project.build), ""),
        &line("    command: ", json!(project.command), ""),
        &line("    env: ", json!(project.env), ""),
        "steps:\n",
        &line("  - apply: ", json!(manifests.definitions), "  # - apply: ../crds.yaml\n"),
        "  - start: operator\n  - wait: {requests: {client: operator, min: 1}}\n",
        &line("  - apply: ", json!(manifests.samples), "  # - apply: ../sample.yaml\n"),
        include_str!("checks.txt"),
    ]
    .concat()
}
