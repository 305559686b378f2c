//! Tests that need a container engine. `ci/kind` runs them, one at a time.

mod endings;
mod images;
mod pods;
mod quick;
mod rollout;
mod webhooks;

use std::{
    io::Write,
    process::{Command, Stdio},
};

use crate::support::{Ran, Sandbox, binary};

/// A ServiceAccount with what the custodian needs, and its Deployment. `IMAGE` stands for the image.
const MANIFESTS: &str = include_str!("custodian.yaml");

fn engine_command(args: &[&str]) -> Command {
    let mut command = Command::new(std::env::var("KIND_EXPERIMENTAL_PROVIDER").unwrap_or("docker".into()));
    command.args(args);
    command
}

#[track_caller]
fn engine(args: &[&str]) -> String {
    Ran::from(engine_command(args).output().unwrap()).exits(0).stdout
}

/// The names of the containers that runs have made, running or not.
fn containers() -> Vec<String> {
    let list = |filter| engine(&["ps", "--all", "--filter", filter, "--format", "{{.Names}}"]);
    ["name=^kubefault-", "label=kubefault.run"].map(list).concat().lines().map(Into::into).collect()
}

#[track_caller]
pub fn assert_no_containers() {
    assert_eq!(containers(), [] as [String; 0], "containers outlived the run");
}

/// An image of `test-operator`, which is removed on drop.
struct Image(String);

impl Image {
    /// Its entry point passes `args`, and it does not run as root.
    fn build(tag: &str, args: &[&str]) -> Self {
        let operator = binary("test-operator");
        let linked = Ran::from(Command::new("ldd").arg(&operator).output().unwrap()).exits(0).stdout;
        let mut root = tar::Builder::new(Vec::new());
        root.sparse(false);
        root.append_path_with_name(&operator, "test-operator").unwrap();
        for library in linked.split_whitespace().filter(|word| word.starts_with('/')) {
            root.append_path_with_name(library, &library[1..]).unwrap();
        }
        let name = format!("kubefault.test/operator:{tag}");
        let entry = format!("ENTRYPOINT {:?}", [&["/test-operator"], args].concat());
        let mut import = engine_command(&["import", "--change", &entry, "--change", "USER 65532", "-", &name]);
        let mut import = import.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
        import.stdin.take().unwrap().write_all(&root.into_inner().unwrap()).unwrap();
        assert!(import.wait().unwrap().success());
        Self(name)
    }
}

impl Drop for Image {
    fn drop(&mut self) {
        let _ = engine_command(&["rmi", &self.0]).output();
    }
}

/// Runs a scenario on kind, and asserts that it left nothing behind.
#[track_caller]
fn on_kind(sandbox: &Sandbox, name: &str, body: &str) -> Ran {
    let ran = sandbox.kubefault(&["run", "--json", "--provider=kind", sandbox.scenario(name, body).to_str().unwrap()]);
    assert_no_containers();
    ran
}

/// `silences` are ceilings on an operator that the scenario has paused or killed. Such a check is never a pass, but its count
/// shows that the operator was indeed out of action.
#[track_caller]
fn assert_passed_but_for_silences(ran: &Ran, silences: &[&str]) {
    for name in silences {
        let check = ran.check(name);
        assert!(check["verdict"] == "inconclusive" && check["measured"]["count"] == 0, "{ran}");
    }
    let run = &ran.json()["scenarios"][0];
    let mut others =
        run["checks"].as_array().unwrap().iter().filter(|check| silences.iter().all(|name| check["name"] != *name));
    assert!(run["complete"] == true && others.all(|check| check["verdict"] == "pass"), "{ran}");
}
