//! Rendering kustomizations and charts with no cluster, to see what they hold.

use std::{path::Path, time::Duration};

use super::place::OPERATOR;
use crate::{
    operator::{BundleError, render_bundle},
    process::{Command, output},
    scenario::{Object, ScenarioError, parse_objects},
    tools::{Tool, ToolError, Toolbox, VersionRequest},
};

const PATIENCE: Duration = Duration::from_secs(120);

/// Why a folder's objects are not known.
#[derive(Debug, thiserror::Error)]
pub enum RenderError {
    #[error(transparent)]
    Tool(#[from] ToolError),
    #[error("it cannot be rendered: {0}")]
    Refused(String),
    #[error(transparent)]
    Bundle(#[from] BundleError),
    #[error(transparent)]
    Unreadable(#[from] ScenarioError),
}

/// How a folder holds objects.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Kustomization,
    Chart,
    Bundle,
}

impl Format {
    /// The objects of `folder`, which is an absolute path.
    pub async fn render(self, folder: &Path) -> Result<Vec<Object>, RenderError> {
        let (tool, args): (Tool, &[&str]) = match self {
            Self::Kustomization => (Tool::Kubectl, &["kustomize"]),
            Self::Chart => (Tool::Helm, &["template", "--include-crds", "--skip-tests", OPERATOR]),
            Self::Bundle => return Ok(render_bundle(folder, "default")?),
        };
        let binary = Toolbox::from_env()?.find(tool, &VersionRequest::Unspecified).await?;
        let command = Command::new(binary.path)
            .args(args.iter().copied())
            .arg(folder.to_string_lossy())
            .apart_from_other_clusters()
            .env("KUBECONFIG", "/dev/null");
        let text = output(&command, None, PATIENCE).await.map_err(|error| RenderError::Refused(error.complaint()))?;
        Ok(parse_objects(&text, folder)?)
    }
}
