//! `kubefault init`.
//!
//! A [`Project`] is how the operator is built and run. A [`Survey`] of its files finds what deploys it, its kinds, its
//! samples and its rights. `text` writes the two into a scenario.

mod kinds;
mod package;
mod place;
mod project;
mod render;
mod rights;
mod samples;
mod survey;
mod text;
mod tree;

use std::{fs, path::Path};

use self::{place::FOLDER, project::Project, survey::Survey, tree::Tree};
use super::{Exit, Failure, note, print};
use crate::{report::for_log, schedule::file_name};

/// Write a first scenario for the operator in this folder
#[derive(Debug, clap::Args)]
pub struct Args {
    /// The scenario's name; by default, the project's
    #[arg(long)]
    name: Option<String>,
    /// Replace the file if it exists
    #[arg(long)]
    force: bool,
    /// Run the operator by itself and as an admin, not as the Pod of what the project ships
    #[arg(long)]
    plain: bool,
    /// The operator's command, where it is not a kubebuilder, Cargo or kopf project
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<String>,
}

pub async fn main(args: Args) -> Result<Exit, Failure> {
    let root =
        std::env::current_dir().map_err(|cause| Failure::could_not_run(format!("cannot read this folder: {cause}")))?;
    let tree = Tree::under(&root);
    let project =
        if args.command.is_empty() { Project::detect(&tree).await } else { Some(Project::given(&root, &args.command)) };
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
    let survey = Survey::of(&tree, !args.plain && !project.is_interpreted).await;
    fs::create_dir_all(FOLDER)
        .and_then(|()| fs::write(&path, text::scenario(&name, &project, &survey)))
        .map_err(|cause| Failure::could_not_run(format!("cannot write {}: {cause}", path.display())))?;
    survey.notes.iter().flat_map(|text| text.lines()).for_each(|line| note(&for_log(line)));
    let form = survey.package.as_ref().map_or("by itself".into(), |package| format!("as the Pod of {package}"));
    print(&format!(
        "Wrote {}. The operator runs {form}. Kinds: {}. Samples: {}.\nRun it with: kubefault run {FOLDER}\n{}",
        path.display(),
        survey.kinds.len(),
        survey.subjects().len(),
        project.advice
    ))?;
    Ok(Exit::Pass)
}
