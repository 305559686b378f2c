//! `kubefault verify`.

use std::num::NonZeroU16;

use serde_json::Value;

use super::{Exit, Failure, batch::BatchArgs};
use crate::{
    scenario::parse_assignment,
    schedule::{Mode, Options},
};

/// Show that scenarios fail on a bad build and pass on a good one
#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    batch: BatchArgs,
    /// Set a var of the bad build
    #[arg(long, value_name = "NAME=VALUE", value_parser = parse_assignment)]
    before: Vec<(String, Value)>,
    /// Set a var of the good build
    #[arg(long, value_name = "NAME=VALUE", value_parser = parse_assignment)]
    after: Vec<(String, Value)>,
    /// Run each side this many times, taking turns
    #[arg(long, visible_alias = "repeat", value_name = "N")]
    runs: Option<NonZeroU16>,
}

pub async fn main(args: Args) -> Result<Exit, Failure> {
    let before = args.before.into_iter().collect();
    let after = args.after.into_iter().collect();
    let rounds = args.runs.map(Into::into);
    args.batch.execute(Mode::Verify, |options| Options { before, after, rounds, ..options }).await
}
