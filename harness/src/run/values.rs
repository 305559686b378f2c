//! The values of `$(name)` that only a run knows.

use std::{
    collections::HashMap,
    error::Error,
    fs,
    path::{Path, PathBuf},
    sync::Mutex,
    time::Duration,
};

use serde_json::Value;

use crate::{
    access::{Authority, HOST_ALIASES},
    process::{NamedPorts, lock},
    scenario::{RunName, RunValues, ValueError},
};

/// What a run knows so far.
#[derive(Debug)]
pub struct Values {
    pub namespace: String,
    pub host: String,
    pub hostname: String,
    /// The admin's.
    pub kubeconfig: PathBuf,
    /// The folder with the keys of a local cluster.
    pub pki: Option<PathBuf>,
    /// `$(i)` of each open `repeat`, the innermost last.
    pub rounds: Vec<u64>,
    /// What each named step wrote or read.
    pub written: HashMap<String, Value>,
    pub ports: NamedPorts,
    /// How far `$(now)` is ahead of the machine's clock.
    pub skipped: Duration,
    /// Whether the files of `$(tls)` have been written.
    has_tls: Mutex<bool>,
}

/// The view from one replica.
#[derive(Clone, Copy)]
pub enum Scope<'a> {
    Replica { values: &'a Values, index: u16, kubeconfig: &'a Path, scratch: &'a Path },
}

impl Values {
    /// What holds before a cluster says otherwise.
    pub fn new(kubeconfig: PathBuf) -> Self {
        Self {
            namespace: "default".into(),
            host: "127.0.0.1".into(),
            hostname: "localhost".into(),
            kubeconfig,
            pki: Some("pki".into()),
            rounds: Vec::new(),
            skipped: Duration::ZERO,
            written: HashMap::new(),
            ports: NamedPorts::default(),
            has_tls: Mutex::default(),
        }
    }

    /// The same, as a step in the first round of a `repeat` would see it.
    pub fn in_first_round() -> Self {
        Self { rounds: vec![0], ..Self::new(PathBuf::new()) }
    }

    /// The folder `$(tls)`. It lies beside the kubeconfig, in the run's private folder, and is filled at its first use.
    fn tls(&self) -> Result<PathBuf, Box<dyn Error + Send + Sync>> {
        // Before a run there is no such folder.
        let Some(folder) = self.kubeconfig.parent().map(|folder| folder.join("tls")) else { return Ok("tls".into()) };
        let mut has_tls = lock(&self.has_tls);
        if !*has_tls {
            let authority = Authority::generate("kubefault-tls")?;
            let names = [&["localhost", "127.0.0.1", "::1", &self.host, &self.hostname][..], &HOST_ALIASES].concat();
            let server = authority.server(&names)?;
            fs::create_dir_all(&folder)?;
            fs::write(folder.join("ca.crt"), authority.certificate())?;
            fs::write(folder.join("tls.crt"), server.certificate)?;
            fs::write(folder.join("tls.key"), server.key)?;
            *has_tls = true;
        }
        Ok(folder)
    }

    fn written(&self, path: &str) -> Result<Value, ValueError> {
        let rests = self.written.iter().filter_map(|(step, object)| Some((object, path.strip_prefix(step)?)));
        let mut found = rests.filter(|(_, rest)| rest.starts_with('.')).map(|(object, rest)| follow(object, rest));
        let first = found.next().ok_or_else(|| ValueError::NotTaken(path.into()))?;
        let value = first.or_else(|| found.flatten().next());
        value.cloned().ok_or_else(|| ValueError::NothingAt(path.into()))
    }
}

/// Follows `.key`, `.0` and `[0]`. A key may itself hold dots, as a label's does.
fn follow<'a>(value: &'a Value, path: &str) -> Option<&'a Value> {
    let Some(rest) = path.strip_prefix(['.', '[']) else { return path.is_empty().then_some(value) };
    let onward = |child, key: &str| {
        let rest = rest.strip_prefix(key)?;
        follow(child, if path.starts_with('[') { rest.strip_prefix(']')? } else { rest })
    };
    match value {
        Value::Object(entries) => entries.iter().find_map(|(key, child)| onward(child, key)),
        Value::Array(items) => items.iter().enumerate().find_map(|(index, child)| onward(child, &index.to_string())),
        _ => None,
    }
}

impl RunValues for Values {
    fn value(&self, name: RunName<'_>) -> Result<Value, ValueError> {
        Ok(match name {
            RunName::Kubeconfig => self.kubeconfig.to_string_lossy().into(),
            RunName::Namespace => self.namespace.clone().into(),
            RunName::Host => self.host.clone().into(),
            RunName::Hostname => self.hostname.clone().into(),
            // Six digits, because a Lease's times accept no other number.
            RunName::Now => format!("{:.6}", jiff::Timestamp::now() + self.skipped).into(),
            RunName::Round => (*self.rounds.last().ok_or(ValueError::NotHere("i"))?).into(),
            RunName::RoundAt(depth) => (*self.rounds.get(depth).ok_or(ValueError::NotHere("i"))?).into(),
            RunName::Replica => return Err(ValueError::NotHere("replica")),
            RunName::Scratch => return Err(ValueError::NotHere("scratch")),
            RunName::Tls => self.tls().map_err(ValueError::Unavailable)?.to_string_lossy().into(),
            RunName::Pki => {
                let elsewhere = || ValueError::Unavailable("only a `local` cluster has a $(pki)".into());
                self.pki.as_ref().ok_or_else(elsewhere)?.to_string_lossy().into()
            }
            RunName::Env(variable) => std::env::var(variable)
                .map_err(|cause| ValueError::Environment { variable: variable.into(), cause })?
                .into(),
            RunName::Port(name) => {
                self.ports.number(name).map_err(|cause| ValueError::Unavailable(cause.into()))?.into()
            }
            RunName::Step(path) => self.written(path)?,
        })
    }
}

impl RunValues for Scope<'_> {
    fn value(&self, name: RunName<'_>) -> Result<Value, ValueError> {
        match (*self, name) {
            (Self::Replica { index, .. }, RunName::Replica) => Ok(index.into()),
            (Self::Replica { kubeconfig, .. }, RunName::Kubeconfig) => Ok(kubeconfig.to_string_lossy().into()),
            (Self::Replica { scratch, .. }, RunName::Scratch) => Ok(scratch.to_string_lossy().into()),
            (Self::Replica { values, .. }, _) => values.value(name),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_path_reaches_list_items_and_dotted_keys() {
        let mut values = Values::new(PathBuf::new());
        let object = json!({"labels": {"app": "short", "app.io/name": "long"}, "ports": [{"port": 1}, {"port": 2}]});
        values.written.insert("made".into(), object);
        let at = |path| values.value(RunName::Step(path));
        assert_eq!(at("made.labels.app.io/name").unwrap(), "long");
        assert_eq!(at("made.labels.app").unwrap(), "short");
        assert_eq!(at("made.ports[1].port").unwrap(), 2);
        assert_eq!(at("made.ports.0.port").unwrap(), 1);
        assert!(matches!(at("made.ports[2]"), Err(ValueError::NothingAt(_))));
        assert!(matches!(at("later.x"), Err(ValueError::NotTaken(_))));
    }
}
