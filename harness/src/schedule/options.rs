//! How scenarios are run.

use std::{env, num::NonZeroUsize, path::PathBuf, str::FromStr, time::Duration};

use serde_json::Value;

use super::Error;
use crate::scenario::{Provider, ReadAhead, Span, Vars, parse_assignment};

/// How scenarios are run. Each method matches a flag of `kubefault run`.
///
/// ```
/// let options = kubefault::Options::default().kubernetes("1.30").set("replicas", 2);
/// ```
#[derive(Clone, Default)]
pub struct Options {
    pub(crate) vars: Vars,
    pub(crate) before: Vars,
    pub(crate) after: Vars,
    pub(crate) provider: Option<Provider>,
    pub(crate) kubernetes: Option<String>,
    pub(crate) kubeconfig: Option<PathBuf>,
    pub(crate) context: Option<String>,
    pub(crate) parallel: Option<NonZeroUsize>,
    pub(crate) rounds: Option<NonZeroUsize>,
    pub(crate) timeout: Option<Duration>,
    pub(crate) keep: bool,
    /// `None` leaves it to the command.
    pub(crate) reuse: Option<bool>,
    pub(crate) out: Option<PathBuf>,
    pub(crate) read_ahead: ReadAhead,
}

/// A var may be a password.
impl std::fmt::Debug for Options {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut options = f.debug_struct("Options");
        options.field("provider", &self.provider).field("kubernetes", &self.kubernetes).field("out", &self.out);
        options.finish_non_exhaustive()
    }
}

impl Options {
    /// The options in `KUBEFAULT_PROVIDER`, `KUBEFAULT_KUBERNETES`, `KUBEFAULT_SET`, `KUBEFAULT_PARALLEL`,
    /// `KUBEFAULT_TIMEOUT`, `KUBEFAULT_KEEP`, `KUBEFAULT_REUSE`, `KUBEFAULT_OUT`, `KUBEFAULT_KUBECONFIG` and
    /// `KUBEFAULT_CONTEXT`.
    pub fn from_env() -> Result<Self, Error> {
        let words = setting::<String>("KUBEFAULT_SET")?.map_or(Some(Vec::new()), |text| shlex::split(&text));
        let words = words.ok_or_else(|| Error::setting("KUBEFAULT_SET", "a quote is not closed"))?;
        let vars = words.iter().map(|word| parse_assignment(word)).collect::<Result<_, _>>();
        Ok(Self {
            vars: vars.map_err(|problem| Error::setting("KUBEFAULT_SET", problem))?,
            provider: setting("KUBEFAULT_PROVIDER")?,
            kubernetes: setting("KUBEFAULT_KUBERNETES")?,
            kubeconfig: setting("KUBEFAULT_KUBECONFIG")?,
            context: setting("KUBEFAULT_CONTEXT")?,
            parallel: setting("KUBEFAULT_PARALLEL")?,
            timeout: setting("KUBEFAULT_TIMEOUT")?.map(|Span(timeout)| timeout),
            keep: switch("KUBEFAULT_KEEP")?.unwrap_or(false),
            reuse: switch("KUBEFAULT_REUSE")?,
            out: out_from_env(),
            ..Self::default()
        })
    }

    /// Overrides a var.
    #[must_use]
    pub fn set(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.vars.insert(name.into(), value.into());
        self
    }

    /// Overrides a var on the bad side of a verification.
    #[must_use]
    pub fn before(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.before.insert(name.into(), value.into());
        self
    }

    /// Overrides a var on the good side of a verification.
    #[must_use]
    pub fn after(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.after.insert(name.into(), value.into());
        self
    }

    /// Where clusters come from, whatever the scenario says.
    #[must_use]
    pub fn provider(self, provider: Provider) -> Self {
        Self { provider: Some(provider), ..self }
    }

    /// The Kubernetes version, as in `1.30` or `1.30.3`, for scenarios that name none.
    #[must_use]
    pub fn kubernetes(self, version: impl Into<String>) -> Self {
        Self { kubernetes: Some(version.into()), ..self }
    }

    /// The kubeconfig of the `existing` provider's cluster.
    #[must_use]
    pub fn kubeconfig(self, file: impl Into<PathBuf>) -> Self {
        Self { kubeconfig: Some(file.into()), ..self }
    }

    /// The context of the `existing` provider's cluster. Without [`Self::kubeconfig`], it is found as kubectl finds it.
    #[must_use]
    pub fn context(self, name: impl Into<String>) -> Self {
        Self { context: Some(name.into()), ..self }
    }

    /// How many times a verification runs each side.
    #[must_use]
    pub fn runs(self, runs: NonZeroUsize) -> Self {
        Self { rounds: Some(runs), ..self }
    }

    /// A run whose steps take longer is inconclusive.
    #[must_use]
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// Leaves the cluster running, until `kubefault clean`.
    #[must_use]
    pub fn keep(self, keep: bool) -> Self {
        Self { keep, ..self }
    }

    /// Resets a `local` cluster for a later run of the same verification, instead of booting a new one.
    #[must_use]
    pub fn reuse(self, reuse: bool) -> Self {
        Self { reuse: Some(reuse), ..self }
    }

    /// The folder for histories and logs. The default is a new one in kubefault's cache.
    #[must_use]
    pub fn out(self, folder: impl Into<PathBuf>) -> Self {
        Self { out: Some(folder.into()), ..self }
    }
}

/// `KUBEFAULT_OUT`, which can be read even when another setting is wrong.
pub fn out_from_env() -> Option<PathBuf> {
    env::var_os("KUBEFAULT_OUT").filter(|folder| !folder.is_empty()).map(Into::into)
}

/// Whether a variable that is set turns something on.
fn switch(variable: &'static str) -> Result<Option<bool>, Error> {
    let is_off = |text: &str| ["0", "false", "no", "off"].iter().any(|word| text.trim().eq_ignore_ascii_case(word));
    Ok(setting::<String>(variable)?.map(|text| !is_off(&text)))
}

/// The value of an environment variable. An empty one is not set.
pub fn setting<T: FromStr<Err: std::fmt::Display>>(variable: &'static str) -> Result<Option<T>, Error> {
    match env::var(variable) {
        Ok(text) if !text.is_empty() => text.parse().map(Some).map_err(|wrong| Error::setting(variable, wrong)),
        Err(wrong @ env::VarError::NotUnicode(_)) => Err(Error::setting(variable, wrong)),
        _ => Ok(None),
    }
}
