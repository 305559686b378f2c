//! `kubefault audit`: counts, findings and budgets for any cluster's audit log or metrics.

mod args;

use std::{
    io::{self, IsTerminal},
    path::PathBuf,
};

pub use args::Args;

use super::{Exit, Failure, colours, note, print};
use crate::{
    audit::{AuditError, Audited, Form, Query, audit},
    report::{self, Reports, Results, for_log},
    schedule::OwnedFolder,
};

/// Runs the subcommand.
pub fn main(args: &Args) -> Result<Exit, Failure> {
    let existing = OwnedFolder::take_existing(args.out.as_deref())?;
    let query = args.query()?;
    let out = match (existing, &args.out) {
        (None, Some(path)) => Some(OwnedFolder::take(path).map_err(Failure::bad_input)?),
        (existing, _) => existing,
    };
    let audited = read(args, &query)?;
    audited.warnings().iter().for_each(|warning| note(&format!("warning: {}", for_log(warning))));

    let verdicts = audited.verdicts();
    if !args.wants_only_verdicts() {
        print(&audited.render(args.form(), args.top, verdicts.as_ref()))?;
    }
    match (&verdicts, args.form()) {
        (Some(verdicts), Form::Overview | Form::Table) => print(&verdicts.terminal(colours(&io::stdout())))?,
        (Some(verdicts), Form::Csv) => note(verdicts.terminal(colours(&io::stderr())).trim_end()),
        _ => {}
    }
    if let Some(out) = out {
        out.write(reports(&audited, verdicts.as_ref()))?;
    }
    Ok(verdicts.map_or(Exit::Pass, |verdicts| {
        verdicts.publish_to_github(&command());
        verdicts.verdict().into()
    }))
}

fn read(args: &Args, query: &Query) -> Result<Audited, Failure> {
    let stdin = [PathBuf::from("-")];
    if !args.before.is_empty() {
        if args.before.contains(&stdin[0]) && args.after.contains(&stdin[0]) {
            return Err(Failure::bad_input("only one of --before and --after can be the standard input"));
        }
        return Ok(Audited::compare(audit(&args.before, query)?, audit(&args.after, query)?)?);
    }
    if args.files.is_empty() && io::stdin().is_terminal() {
        return Err(Failure::bad_input("give an audit log or a folder of them, or pipe one in"));
    }
    Ok(Audited::One(Box::new(audit(if args.files.is_empty() { &stdin } else { &args.files }, query)?)))
}

fn reports(audited: &Audited, verdicts: Option<&Results>) -> Reports {
    Reports {
        json: audited.render(Form::Json, None, verdicts),
        markdown: None,
        junit: verdicts.map(|_| report::junit(&audited.histories())),
        html: report::html(&audited.histories(), &command()),
    }
}

/// This command line, for reports.
fn command() -> String {
    let words = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned());
    let words: Vec<String> = ["kubefault".into()].into_iter().chain(words).collect();
    shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default()
}

impl From<AuditError> for Failure {
    fn from(error: AuditError) -> Self {
        let message = for_log(&error.to_string());
        if matches!(error, AuditError::Spill(_)) { Self::could_not_run(message) } else { Self::bad_input(message) }
    }
}
