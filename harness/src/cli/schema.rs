//! `kubefault schema`.

use super::{Exit, Failure, print};

/// Print the JSON Schema of scenario files, for an editor
#[derive(Debug, clap::Args)]
pub struct Args {}

pub fn main() -> Result<Exit, Failure> {
    print(&format!("{:#}\n", crate::scenario::schema()))?;
    Ok(Exit::Pass)
}
