//! What is wrong with a scenario, and where.

use std::{
    fmt,
    path::{Path, PathBuf},
};

/// A scenario, or a file that it names, cannot be used. It prints as `FILE:LINE: PLACE: MESSAGE`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ScenarioError {
    pub(crate) file: Option<PathBuf>,
    pub(crate) line: Option<u32>,
    /// As in `steps[2].expect.quiet`; empty for the whole file.
    pub(crate) place: String,
    pub(crate) message: String,
}

impl ScenarioError {
    pub(crate) fn in_file(file: &Path, message: impl fmt::Display) -> Self {
        Self { file: Some(file.into()), line: None, place: String::new(), message: message.to_string() }
    }

    /// The file at fault, unless the scenario was built in code.
    pub fn file(&self) -> Option<&Path> {
        self.file.as_deref()
    }

    /// The line at fault, from 1.
    pub fn line(&self) -> Option<u32> {
        self.line
    }

    /// What is wrong, without the file and line.
    pub fn message(&self) -> &str {
        &self.message
    }
}

impl fmt::Display for ScenarioError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.file, self.line) {
            (Some(file), Some(line)) => write!(f, "{}:{line}: ", file.display())?,
            (Some(file), None) => write!(f, "{}: ", file.display())?,
            (None, Some(line)) => write!(f, "line {line}: ")?,
            (None, None) => {}
        }
        if !self.place.is_empty() {
            write!(f, "{}: ", self.place)?;
        }
        f.write_str(&self.message)
    }
}

impl std::error::Error for ScenarioError {}

/// The way from the top of a document to a value in it: keys, and positions in lists.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Place(pub Vec<String>);

impl Place {
    /// One step further in.
    pub fn join(&self, key: impl ToString) -> Self {
        Self(self.0.iter().cloned().chain([key.to_string()]).collect())
    }

    /// The place at the end of `keys`.
    pub fn of(keys: &[&str]) -> Self {
        Self(keys.iter().map(ToString::to_string).collect())
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().enumerate().try_for_each(|(depth, key)| match depth {
            _ if key.parse::<usize>().is_ok() => write!(f, "[{key}]"),
            0 => f.write_str(key),
            _ => write!(f, ".{key}"),
        })
    }
}

/// A mistake inside a value, before its file and line are known.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Mistake {
    pub place: Place,
    pub message: String,
}

impl Mistake {
    /// A mistake in the value as a whole.
    pub fn new(message: impl fmt::Display) -> Self {
        Self { place: Place::default(), message: message.to_string() }
    }

    /// The same mistake, seen from the value that holds it under `key`.
    pub fn under(mut self, key: impl ToString) -> Self {
        self.place.0.insert(0, key.to_string());
        self
    }
}

/// The most similar of `known`, if any is similar.
pub fn nearest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let name = name.chars().take(100).collect::<String>().to_lowercase();
    let likeness = |candidate: &str| strsim::jaro_winkler(&name, &candidate.to_lowercase());
    let best = known.into_iter().map(|candidate| (likeness(candidate), candidate)).max_by(|a, b| a.0.total_cmp(&b.0));
    best.filter(|(likeness, _)| *likeness > 0.72).map(|(_, candidate)| candidate)
}

/// "unknown key `x`; did you mean `y`?", or the choices when none is near.
pub fn unknown<'a>(what: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<&str> = known.into_iter().collect();
    match nearest(name, known.iter().copied()) {
        Some(near) => format!("unknown {what} `{name}`; did you mean `{near}`?"),
        None if known.is_empty() => format!("unknown {what} `{name}`; there is none to choose from"),
        None => format!("unknown {what} `{name}`; use one of: {}", known.join(", ")),
    }
}
