//! What a run of the binary printed.

use std::{fmt, process::Output};

use serde_json::Value;

pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }
}

impl fmt::Display for Ran {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "exit code {:?}\n--- stdout\n{}\n--- stderr\n{}", self.code, self.stdout, self.stderr)
    }
}

impl Ran {
    /// Asserts the exit code.
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{self}");
        self
    }

    /// Asserts that stdout or stderr holds `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stdout.contains(text) || self.stderr.contains(text), "expected {text:?} in:\n{self}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}:\n{self}"))
    }

    /// Of `run --json`: the last check of this name, in any scenario.
    #[track_caller]
    pub fn check(&self, name: &str) -> Value {
        let json = self.json();
        let checks = json["scenarios"].as_array().unwrap().iter().flat_map(|run| run["checks"].as_array().unwrap());
        checks.rev().find(|check| check["name"] == name).unwrap_or_else(|| panic!("no check {name}:\n{self}")).clone()
    }

    /// Asserts the verdict of a check, and a part of its message.
    #[track_caller]
    pub fn judged(self, name: &str, verdict: &str, message: &str) -> Self {
        let check = self.check(name);
        assert!(
            check["verdict"] == verdict && check["message"].as_str().unwrap().contains(message),
            "{check:#}\n{self}"
        );
        self
    }
}
