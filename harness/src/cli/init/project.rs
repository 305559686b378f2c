//! Telling how a project's operator is built and run.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use serde::Deserialize;

use super::{place::from_scenario, tree::Tree};
use crate::process::{Command, output};

const CARGO_ADVICE: &str = r#"
To run it with `cargo test`, add kubefault to [dev-dependencies] with default-features = false, add

    [[test]]
    name = "scenarios"
    harness = false

to Cargo.toml, and write this line into tests/scenarios.rs:

    kubefault::scenarios!("scenarios");
"#;

/// An operator, with paths as the scenario spells them.
#[derive(Debug, Default)]
pub struct Project {
    pub name: String,
    pub build: Vec<String>,
    pub command: Vec<String>,
    /// The arguments that it needs to run by itself, with no Pod around it.
    pub lone_args: Vec<String>,
    /// The environment that it needs for that.
    pub lone_env: BTreeMap<&'static str, &'static str>,
    /// Whether it is an interpreter, whose Pod would name sources that only its image has.
    pub is_interpreted: bool,
    pub advice: &'static str,
}

/// A part of what `cargo metadata` prints.
#[derive(Deserialize)]
struct Workspace {
    target_directory: PathBuf,
    packages: Vec<Package>,
}

#[derive(Deserialize)]
struct Package {
    manifest_path: PathBuf,
    default_run: Option<String>,
    targets: Vec<Target>,
}

#[derive(Deserialize)]
struct Target {
    name: String,
    kind: Vec<String>,
    src_path: PathBuf,
}

fn words<const N: usize>(words: [&str; N]) -> Vec<String> {
    words.map(Into::into).into()
}

impl Project {
    pub async fn detect(Tree { root, files }: &Tree) -> Option<Self> {
        match Self::go(root) {
            None => Self::cargo(root).await.or_else(|| Self::kopf(root, files)),
            found => found,
        }
    }

    /// The user's own command. The words that name files here are made to name them from the scenario's folder.
    pub fn given(root: &Path, command: &[String]) -> Self {
        let moved = |(position, word): (usize, &String)| {
            let is_path = if position == 0 { word.contains('/') } else { root.join(word).is_file() };
            let relative = Path::new(word.trim_start_matches("./"));
            if is_path { from_scenario(relative) } else { word.clone() }
        };
        Self { command: command.iter().enumerate().map(moved).collect(), ..Self::named_after(root) }
    }

    fn named_after(root: &Path) -> Self {
        Self {
            name: root.file_name().map_or("operator".into(), |name| name.to_string_lossy().into()),
            ..Self::default()
        }
    }

    fn go(root: &Path) -> Option<Self> {
        let module = fs::read_to_string(root.join("go.mod")).ok()?;
        let read = |package| Some((package, fs::read_to_string(root.join(package).join("main.go")).ok()?));
        let (package, main) = ["./cmd", "./cmd/manager", "."].into_iter().find_map(read)?;
        // The default ports would clash between runs, and webhooks want certificates.
        let servers = ["health-probe-bind-address", "metrics-bind-address", "metrics-addr"].into_iter();
        let off = servers.filter(|flag| main.contains(&format!("\"{flag}\""))).map(|flag| format!("--{flag}=0"));
        let name = module.lines().find_map(|line| line.strip_prefix("module ")?.trim().rsplit('/').next());
        Some(Self {
            name: name.map_or_else(|| Self::named_after(root).name, Into::into),
            build: words(["go", "-C", "..", "build", "-o", "bin/manager", package]),
            command: words(["../bin/manager"]),
            lone_args: off.collect(),
            lone_env: main.contains("ENABLE_WEBHOOKS").then_some(("ENABLE_WEBHOOKS", "false")).into_iter().collect(),
            ..Self::default()
        })
    }

    async fn cargo(root: &Path) -> Option<Self> {
        root.join("Cargo.toml").is_file().then_some(())?;
        let command =
            Command::new("cargo").args(["metadata", "--no-deps", "--offline", "--format-version=1"]).dir(root);
        let workspace: Workspace =
            serde_json::from_str(&output(&command, None, Duration::from_secs(60)).await.ok()?).ok()?;
        let packages = workspace.packages.iter().filter(|package| package.manifest_path.starts_with(root));
        let targets = packages.flat_map(|package| package.targets.iter().map(move |target| (package, target)));
        let likelihood = |(package, target): &(&Package, &Target)| {
            let is_named_so = ["operator", "controller"].iter().any(|word| target.name.contains(word));
            (package.default_run.as_ref() == Some(&target.name), is_named_so, target.src_path.ends_with("src/main.rs"))
        };
        let (_, Target { name, .. }) = targets.filter(|(_, target)| target.kind == ["bin"]).max_by_key(likelihood)?;
        let binary = workspace.target_directory.join("debug").join(name);
        // A member's binary is in the workspace's folder, further up.
        let relative = root.ancestors().take(4).enumerate().find_map(|(up, above)| {
            Some(std::iter::repeat_n("..", up).collect::<PathBuf>().join(binary.strip_prefix(above).ok()?))
        });
        Some(Self {
            name: name.clone(),
            build: words(["cargo", "build", "--bin", name]),
            command: vec![from_scenario(&relative.unwrap_or(binary))],
            advice: CARGO_ADVICE,
            ..Self::default()
        })
    }

    fn kopf(root: &Path, files: &[PathBuf]) -> Option<Self> {
        let has_handlers = |path: &&PathBuf| {
            path.extension().is_some_and(|extension| extension == "py")
                && fs::read_to_string(root.join(path)).is_ok_and(|source| source.contains("@kopf."))
        };
        let handlers: Vec<String> = files.iter().filter(has_handlers).map(|path| from_scenario(path)).collect();
        handlers.first()?;
        let own = [".venv/bin/kopf", "venv/bin/kopf"].map(Path::new).into_iter().find(|path| root.join(path).is_file());
        let command = words([&own.map_or("kopf".into(), from_scenario), "run", "--standalone", "--all-namespaces"]);
        Some(Self { command: [command, handlers].concat(), is_interpreted: true, ..Self::named_after(root) })
    }
}
