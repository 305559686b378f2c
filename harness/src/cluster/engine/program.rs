//! The program that drives the engine: Docker or Podman, chosen as kind chooses.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::reach::{self, Barrier, Network};
use crate::{
    access::HOST_ALIASES,
    process::{Command, CommandError, SpawnError, output},
};

/// kind's own setting.
pub const CHOICE: &str = "KIND_EXPERIMENTAL_PROVIDER";
const ANSWER_TIMEOUT: Duration = Duration::from_secs(30);
const COMMAND_TIMEOUT: Duration = Duration::from_secs(120);
const PULL_TIMEOUT: Duration = Duration::from_secs(900);

/// The program that drives an engine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Program {
    Docker,
    Podman,
}

impl Program {
    const ALL: [Self; 2] = [Self::Docker, Self::Podman];

    fn name(self) -> &'static str {
        match self {
            Self::Docker => "docker",
            Self::Podman => "podman",
        }
    }

    /// Podman's stand-in for `docker` does not count as Docker.
    async fn is_installed(self) -> bool {
        let printed = output(&Command::new(self.name()).arg("-v"), None, ANSWER_TIMEOUT).await;
        printed.is_ok_and(|text| text.to_lowercase().starts_with(self.name()))
    }
}

/// An engine that has answered.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Engine {
    program: Program,
    /// Tells it from other engines that the same program can reach.
    identity: String,
}

/// Why the engine did not do its part.
#[derive(Debug, thiserror::Error)]
pub enum EngineError {
    #[error(
        "no container engine: {wanted} is not in PATH; install it, or use the `local` provider with `command` \
         operators, which needs none"
    )]
    Missing { wanted: &'static str },
    #[error("{CHOICE} is `{0}`; set it to docker or podman, or unset it")]
    UnknownChoice(String),
    #[error("{program} is installed, but its engine does not answer ({reason}); {remedy}")]
    Stopped { program: &'static str, reason: String, remedy: &'static str },
    #[error(
        "the containers of this {program} could not reach the proxy: {barrier}, or `local` with `command` operators"
    )]
    OutOfReach { program: &'static str, barrier: Barrier },
    #[error("the image {image} is not on this machine, and cannot be pulled ({reason}); {remedy}")]
    NoImage { image: String, reason: String, remedy: &'static str },
    #[error("cannot note the containers of this run in {}: {cause}; set KUBEFAULT_CACHE_DIR to a writable folder", path.display())]
    Note { path: std::path::PathBuf, cause: std::io::Error },
    #[error(transparent)]
    Command(#[from] CommandError),
}

impl Engine {
    /// Finds the engine, and makes sure that it answers.
    pub async fn connect() -> Result<Self, EngineError> {
        if let Some(choice) = std::env::var(CHOICE).ok().filter(|choice| !choice.is_empty()) {
            let program = Program::ALL.into_iter().find(|program| program.name() == choice);
            return Self::ask(program.ok_or(EngineError::UnknownChoice(choice))?).await;
        }
        for program in Program::ALL {
            if program.is_installed().await {
                return Self::ask(program).await;
            }
        }
        Err(EngineError::Missing { wanted: "docker or podman" })
    }

    /// Whether the same program still reaches this very engine.
    pub(super) async fn is_current(&self) -> Result<bool, EngineError> {
        Ok(Self::ask(self.program).await? == *self)
    }

    async fn ask(program: Program) -> Result<Self, EngineError> {
        let (field, remedy) = match program {
            Program::Docker => ("{{.ID}}", "start Docker, or point DOCKER_HOST at an engine that runs"),
            Program::Podman => ("{{.Store.GraphRoot}}", "start it, as with `podman machine start`"),
        };
        let stopped = |reason| EngineError::Stopped { program: program.name(), reason, remedy };
        match output(&Command::new(program.name()).args(["info", "--format", field]), None, ANSWER_TIMEOUT).await {
            // Some clients exit with 0 when they reach no engine.
            Ok(identity) if identity.trim().is_empty() => Err(stopped(format!("see `{} info`", program.name()))),
            Ok(identity) => Ok(Self { program, identity: identity.trim().into() }),
            Err(CommandError::Spawn(SpawnError::NotFound { .. })) => {
                Err(EngineError::Missing { wanted: program.name() })
            }
            Err(error) => Err(stopped(reason(&error))),
        }
    }

    /// Refuses an engine whose containers on `network` could not call the proxy. What cannot be asked is no barrier.
    pub async fn require_reach(&self, network: Network) -> Result<(), EngineError> {
        let ask = async |args: &[&str]| self.run(args.iter().copied()).await.unwrap_or_default();
        let address = match self.program {
            Program::Docker => ask(&["context", "inspect", "--format", "{{.Endpoints.docker.Host}}"]).await,
            Program::Podman => std::env::var("CONTAINER_HOST").unwrap_or_default(),
        };
        let local = match self.program {
            // Elsewhere the engine is in a virtual machine, which has a name for this one.
            _ if !cfg!(target_os = "linux") => None,
            Program::Docker => reach::of_docker(
                &ask(&["info", "--format", "{{.OperatingSystem}} {{.SecurityOptions}}"]).await,
                network,
            ),
            Program::Podman => {
                reach::of_podman(&ask(&["info", "--format", "{{.Host.Security.Rootless}}"]).await, network)
            }
        };
        let barrier = reach::of_address(&address).or(local);
        barrier.map_or(Ok(()), |barrier| Err(EngineError::OutOfReach { program: self.name(), barrier }))
    }

    /// `docker` or `podman`.
    pub fn name(&self) -> &'static str {
        self.program.name()
    }

    /// Whether this is the engine that answers with `id` on Docker's API. Podman gives a new one each time.
    pub fn may_have_id(&self, id: &str) -> bool {
        self.program == Program::Podman || self.identity == id
    }

    /// The name by which containers reach this machine when the engine runs in a virtual one.
    pub fn host_alias(&self) -> &'static str {
        match self.program {
            Program::Docker => HOST_ALIASES[0],
            Program::Podman => HOST_ALIASES[1],
        }
    }

    /// The program, with no arguments yet.
    pub fn command(&self) -> Command {
        Command::new(self.name())
    }

    /// Runs the program, and returns what it printed.
    pub async fn run(&self, args: impl IntoIterator<Item = impl Into<String>>) -> Result<String, CommandError> {
        output(&self.command().args(args), None, COMMAND_TIMEOUT).await
    }

    /// The image's id, if it is on this machine.
    pub async fn image_id(&self, image: &str) -> Option<String> {
        let id = self.run(["image", "inspect", "--format", "{{.Id}}", "--", image]).await.ok()?;
        // Podman leaves out the algorithm.
        Some(format!("sha256:{}", id.trim().trim_start_matches("sha256:")))
    }

    /// What a node will call `image` once it has been saved and loaded.
    pub async fn name_in_archive(&self, image: &str) -> String {
        let tags = self.run(["image", "inspect", "--format", "{{range .RepoTags}}{{.}} {{end}}", "--", image]).await;
        qualified(image, &tags.unwrap_or_default())
    }

    /// The platform that `save` must be told, as in `linux/amd64`. Docker's containerd store would otherwise name the
    /// platforms that it never pulled, and a node refuses such an archive. The flag came with version 1.48 of its API.
    pub async fn platform_to_save(&self, image: &str) -> Option<String> {
        (self.program == Program::Docker).then_some(())?;
        let agreed = self.run(["version", "--format", "{{.Client.APIVersion}}"]).await.ok()?;
        (agreed.trim().strip_prefix("1.")?.parse::<u32>().ok()? >= 48).then_some(())?;
        let platform = self.run(["image", "inspect", "--format", "{{.Os}}/{{.Architecture}}", "--", image]).await;
        Some(platform.ok()?.trim().into())
    }

    /// The image's id, after pulling it if it is not on this machine.
    pub async fn require_image(&self, image: &str, remedy: &'static str) -> Result<String, EngineError> {
        if let Some(id) = self.image_id(image).await {
            return Ok(id);
        }
        tracing::debug!("pulling {image}");
        let missing = |reason| EngineError::NoImage { image: image.into(), reason, remedy };
        let pull = self.command().args(["pull", "--quiet", "--", image]);
        output(&pull, None, PULL_TIMEOUT).await.map_err(|error| missing(reason(&error)))?;
        self.image_id(image).await.ok_or_else(|| missing("it is gone again".into()))
    }
}

/// The program's own last word on a failure.
fn reason(error: &CommandError) -> String {
    let complaint = error.complaint();
    complaint.lines().last().unwrap_or_default().trim_start_matches("Error response from daemon: ").into()
}

/// Podman puts `localhost/` before a short name, where a node would put `docker.io/`. `tags` are those of the image.
fn qualified(image: &str, tags: &str) -> String {
    let local = format!("localhost/{image}");
    let is_local = tags.split_whitespace().any(|tag| tag == local || tag.strip_suffix(":latest") == Some(&local));
    if is_local { local } else { image.into() }
}

#[cfg(test)]
mod tests {
    use super::qualified;

    #[test]
    fn only_an_image_that_podman_has_renamed_gets_its_prefix() {
        assert_eq!(qualified("op:1", "quay.io/op:2 localhost/op:1 \n"), "localhost/op:1");
        assert_eq!(qualified("team/op", "localhost/team/op:latest"), "localhost/team/op");
        for (image, tags) in
            [("op:1", "op:1"), ("op:1", "docker.io/library/op:1"), ("localhost/op:1", "localhost/op:1")]
        {
            assert_eq!(qualified(image, tags), image);
        }
    }
}
