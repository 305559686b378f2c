//! The kind of machine that binaries are for.

use std::env::consts::{ARCH, OS};
use std::fmt;
use std::path::Path;

/// A system and a processor, under the names that Go gives them.
#[derive(Clone, Copy, Debug)]
pub(super) struct Platform {
    pub os: &'static str,
    pub arch: &'static str,
    /// The pinned packages need glibc on x86-64.
    pub runs_pins: bool,
}

impl Platform {
    pub fn current() -> Self {
        let os = if OS == "macos" { "darwin" } else { OS };
        let arch = match ARCH {
            "x86_64" => "amd64",
            "aarch64" => "arm64",
            "powerpc64" => "ppc64le",
            other => other,
        };
        let runs_pins = (os, arch) == ("linux", "amd64") && Path::new("/lib64/ld-linux-x86-64.so.2").exists();
        Self { os, arch, runs_pins }
    }
}

impl fmt::Display for Platform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.os, self.arch)
    }
}
