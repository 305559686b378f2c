//! Takes secrets out of the logs that others wrote into a run's folder. An apiserver quotes the values that it refuses.

use std::{
    borrow::Cow,
    fs::{self, File},
    io::{self, BufRead, BufReader, BufWriter, Write},
    path::{Path, PathBuf},
    sync::LazyLock,
};

use regex::{Captures, Regex};

use crate::history::{KeyLines, Redactor};

/// The rest of an audit event is names, which a Secret may hold too and which `audit` needs.
static MESSAGE: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r#""message":"((?:[^"\\]|\\.)*)""#).ok());

/// Cleans the audit log, the apiserver's log and what kind exported. Their writers must have ended.
pub fn scrub(artifacts: &Path, redactor: &Redactor) -> io::Result<()> {
    rewrite(&artifacts.join("audit.log"), |line, _| {
        let cleaned = |found: &Captures<'_>| format!(r#""message":"{}""#, redactor.clean(&found[1]));
        MESSAGE.as_ref().map_or(line.into(), |message| message.replace_all(line, cleaned))
    })?;
    let mut paths: Vec<PathBuf> = vec![artifacts.join("logs/apiserver.log"), artifacts.join("logs/kind")];
    while let Some(path) = paths.pop() {
        if path.is_dir() && !path.is_symlink() {
            paths.extend(fs::read_dir(&path)?.flatten().map(|entry| entry.path()));
        } else {
            rewrite(&path, |line, key| {
                let cleaned = key.clean(&redactor.clean(line)).into_owned();
                key.pass(line);
                cleaned.into()
            })?;
        }
    }
    Ok(())
}

/// Leaves the file alone if `clean` changes no line, or if it is not the run's own.
fn rewrite(path: &Path, clean: impl for<'a> Fn(&'a str, &mut KeyLines) -> Cow<'a, str>) -> io::Result<()> {
    if !path.is_file() || path.is_symlink() {
        return Ok(());
    }
    let lines = || {
        let lines = BufReader::new(File::open(path)?).split(b'\n');
        io::Result::Ok(lines.map(|line| line.map(|bytes| String::from_utf8_lossy(&bytes).into_owned())))
    };
    let mut key = KeyLines::default();
    if lines()?.all(|line| line.is_ok_and(|line| clean(&line, &mut key) == line)) {
        return Ok(());
    }
    let (lines, mut key) = (lines()?, KeyLines::default());
    // The open file stays readable.
    fs::remove_file(path)?;
    let mut cleaned = BufWriter::new(File::create(path)?);
    for line in lines {
        writeln!(cleaned, "{}", clean(&line?, &mut key))?;
    }
    cleaned.flush()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_that_a_pod_printed_over_several_lines_leaves_the_logs_of_kind() {
        let folder = tempfile::tempdir().unwrap();
        let log = folder.path().join("logs/kind/pods/0.log");
        fs::create_dir_all(log.parent().unwrap()).unwrap();
        let lines =
            ["-----BEGIN PRIVATE KEY-----", &"CANARY".repeat(10), "CANARY==", "-----END PRIVATE KEY-----", "after"];
        fs::write(&log, lines.map(|line| format!("stdout F {line}\n")).concat()).unwrap();
        scrub(folder.path(), &Redactor::default()).unwrap();
        let cleaned = fs::read_to_string(log).unwrap();
        assert!(!cleaned.contains("CANARY") && cleaned.ends_with("stdout F after\n"), "{cleaned}");
    }
}
