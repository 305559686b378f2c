//! Finding the scenarios in files and folders.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use regex::Regex;

use super::{
    Scenario, ScenarioError,
    object::{entries, is_yaml_file},
    yaml,
};

/// Either mark is enough, so that a scenario with a mistake in the other is reported rather than skipped.
static MARKS: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r#"(?m)^[^#\n]*(apiVersion["']?\s*:\s*["']?kubefault/|\bkind["']?\s*:\s*["']?Scenario\b)"#).ok()
});
static OTHER_KINDS: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r#"\bkind["']?\s*:\s*["']?(Budget|Baseline)\b"#).ok());

/// The scenarios in a file, or anywhere under a folder, where other YAML files are passed over.
pub fn discover(path: &Path) -> Result<Vec<Scenario>, ScenarioError> {
    let mut found = Vec::new();
    if path.is_dir() {
        search(path, &mut HashSet::new(), &mut found)?;
    } else {
        found = Scenario::all(&yaml::read(path)?, Some(path))?;
    }
    if found.is_empty() {
        let message = "it holds no scenario; one begins with `apiVersion: kubefault/v1` and `kind: Scenario`";
        return Err(ScenarioError::in_file(path, message));
    }
    Ok(found)
}

fn search(folder: &Path, seen: &mut HashSet<PathBuf>, found: &mut Vec<Scenario>) -> Result<(), ScenarioError> {
    // Links may form a loop. Build output and dependencies hold nothing of the user's.
    let is_output = folder.join("CACHEDIR.TAG").exists() || folder.ends_with("node_modules");
    if !seen.is_empty() && is_output || !seen.insert(folder.canonicalize().unwrap_or_else(|_| folder.into())) {
        return Ok(());
    }
    for path in entries(folder)? {
        if path.is_dir() {
            search(&path, seen, found)?;
        } else if is_yaml_file(&path) {
            let text = yaml::read(&path)?;
            let has = |marks: &Option<Regex>| marks.as_ref().is_some_and(|marks| marks.is_match(&text));
            if has(&MARKS) && !has(&OTHER_KINDS) {
                found.extend(Scenario::all(&text, Some(&path))?);
            }
        }
    }
    Ok(())
}
