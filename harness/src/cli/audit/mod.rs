//! `kubefault audit`: counts, findings and budgets for any cluster's audit log or metrics.

mod args;

use std::{
    fs,
    io::{self, IsTerminal},
    path::{Path, PathBuf},
};

pub use args::Args;

use super::{Exit, Failure, colours, note, print};
use crate::{
    audit::{AuditError, Form, Query, Subject, audit},
    report::{self, ReportError, Results, for_log},
};

/// Runs the subcommand.
pub fn main(args: &Args) -> Result<Exit, Failure> {
    let query = args.query()?;
    if let Some(out) = &args.out {
        fs::create_dir_all(out)
            .map_err(|source| Failure::bad_input(ReportError::Write { path: out.into(), source }))?;
    }
    let subject = read(args, &query)?;
    subject.warnings().iter().for_each(|warning| note(&format!("warning: {}", for_log(warning))));

    let verdicts = subject.verdicts();
    if !args.wants_only_verdicts() {
        print(&subject.render(args.form(), args.top, verdicts.as_ref()))?;
    }
    match (&verdicts, args.form()) {
        (Some(verdicts), Form::Overview | Form::Table) => print(&verdicts.terminal(colours(&io::stdout())))?,
        (Some(verdicts), Form::Csv) => note(verdicts.terminal(colours(&io::stderr())).trim_end()),
        _ => {}
    }
    if let Some(out) = &args.out {
        write(out, &subject, verdicts.as_ref()).map_err(Failure::could_not_run)?;
    }
    Ok(verdicts.map_or(Exit::Pass, |verdicts| {
        verdicts.publish_to_github(&command());
        verdicts.verdict().into()
    }))
}

fn read(args: &Args, query: &Query) -> Result<Subject, Failure> {
    let stdin = [PathBuf::from("-")];
    if !args.before.is_empty() {
        if args.before.contains(&stdin[0]) && args.after.contains(&stdin[0]) {
            return Err(Failure::bad_input("only one of --before and --after can be the standard input"));
        }
        return Ok(Subject::compare(audit(&args.before, query)?, audit(&args.after, query)?)?);
    }
    if args.files.is_empty() && io::stdin().is_terminal() {
        return Err(Failure::bad_input("give an audit log or a folder of them, or pipe one in"));
    }
    Ok(Subject::One(Box::new(audit(if args.files.is_empty() { &stdin } else { &args.files }, query)?)))
}

fn write(out: &Path, subject: &Subject, verdicts: Option<&Results>) -> Result<(), ReportError> {
    let save = |name: &str, text: String| {
        let path = out.join(name);
        fs::write(&path, text).map_err(|source| ReportError::Write { path, source })
    };
    save("result.json", subject.render(Form::Json, None, verdicts))?;
    save("report.html", report::html(&subject.histories(), &command()))?;
    verdicts.map_or(Ok(()), |_| save("junit.xml", report::junit(&subject.histories())))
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
