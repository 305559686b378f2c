//! Where the first scenario goes, and how it names things.

use std::path::Path;

pub const FOLDER: &str = "scenarios";
/// What it calls the operator.
pub const OPERATOR: &str = "operator";

/// A path as the scenario, one folder down, must spell it.
pub fn from_scenario(relative: &Path) -> String {
    Path::new("..").join(relative).to_string_lossy().into()
}
