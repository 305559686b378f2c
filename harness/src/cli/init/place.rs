//! Where the first scenario goes.

use std::path::Path;

pub const FOLDER: &str = "scenarios";

/// A path as the scenario, one folder down, must spell it.
pub fn from_scenario(relative: &Path) -> String {
    Path::new("..").join(relative).to_string_lossy().into()
}
