//! Why there is no sandbox.

use std::{fs, io, sync::Arc};

/// A step in making or entering a sandbox failed.
#[derive(Debug, thiserror::Error)]
#[error("cannot {action}: {cause}")]
pub(crate) struct SandboxError {
    pub(super) action: String,
    pub(super) cause: io::Error,
}

/// This machine does not let us make sandboxes.
#[derive(Clone, Debug, thiserror::Error)]
#[error("this machine forbids the namespaces that a sandbox is made of ({cause}); {remedy}")]
pub(crate) struct Forbidden {
    cause: Arc<SandboxError>,
    remedy: Remedy,
}

/// What would allow namespaces.
#[derive(Clone, Copy, Debug, thiserror::Error)]
enum Remedy {
    #[error("run on Linux, or run the operator's image with --provider kind")]
    Linux,
    #[error("allow them with `sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`")]
    AppArmor,
    #[error("allow them with `sudo sysctl kernel.unprivileged_userns_clone=1`")]
    Unprivileged,
    #[error("allow them with `sudo sysctl user.max_user_namespaces=15000`")]
    Limit,
    #[error(
        "if this is a container, start it with `--security-opt seccomp=unconfined --security-opt apparmor=unconfined`"
    )]
    Container,
}

impl Forbidden {
    pub(super) fn new(cause: SandboxError) -> Self {
        let is = |setting: &str, value: &str| {
            fs::read_to_string(format!("/proc/sys/{setting}")).is_ok_and(|text| text.trim() == value)
        };
        let remedy = if !cfg!(target_os = "linux") {
            Remedy::Linux
        } else if is("kernel/apparmor_restrict_unprivileged_userns", "1") {
            Remedy::AppArmor
        } else if is("kernel/unprivileged_userns_clone", "0") {
            Remedy::Unprivileged
        } else if cause.cause.kind() == io::ErrorKind::StorageFull {
            Remedy::Limit
        } else {
            Remedy::Container
        };
        Self { cause: Arc::new(cause), remedy }
    }
}
