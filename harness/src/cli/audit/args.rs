//! The flags of `kubefault audit`.

use std::path::PathBuf;

use crate::{
    audit::{Bound, Form, Key, Query},
    cli::Failure,
    scenario::{Budget, Filter, Patterns, Span},
};

const EXAMPLES: &str = "\
Examples:
  kubefault audit must-gather/                          the busiest clients, and what looks wrong
  kubefault audit audit.log --by user,object --verb update --resource configmaps
  kubefault audit audit.log --budget budget.yaml --out reports
  kubefault audit --before old.log --after new.log
  kubefault audit first.prom second.prom --interval 30s";

/// Find hot loops, no-op updates and error storms in any cluster's audit log or metrics
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Audit logs, folders of them, - for stdin, or two scrapes of /metrics
    #[arg(value_name = "FILE", conflicts_with_all = ["before", "after"])]
    pub files: Vec<PathBuf>,
    /// The log from before a change, to compare with --after
    #[arg(long, value_name = "FILE", num_args = 1.., requires = "after")]
    pub before: Vec<PathBuf>,
    /// The log from after it
    #[arg(long, value_name = "FILE", num_args = 1.., requires = "before")]
    pub after: Vec<PathBuf>,
    /// Count by some of: user, agent, verb, group, resource, subresource, namespace, object, code
    #[arg(long, value_name = "KEY,...", value_delimiter = ',')]
    by: Vec<Key>,
    /// Show only this many rows
    #[arg(long, value_name = "N")]
    pub top: Option<usize>,
    /// From a time such as 2026-01-02T15:04:05Z; 10m is before the log's end, and +10m after its start
    #[arg(long, value_name = "TIME")]
    since: Option<Bound>,
    /// Up to a time, written like --since
    #[arg(long, value_name = "TIME")]
    until: Option<Bound>,
    /// Judge the log by the checks in this file. Each has its own filter
    #[arg(long, value_name = "FILE", conflicts_with = "Filters")]
    budget: Option<PathBuf>,
    /// The time between the two scrapes
    #[arg(long, value_name = "DURATION")]
    interval: Option<Span>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Print the table as CSV
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    /// Write result.json and the timeline report.html here, and with a budget junit.xml
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    #[command(flatten)]
    filters: Filters,
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Filters (each takes a list, with * as a wildcard)")]
struct Filters {
    /// The user that a request ran as
    #[arg(long, visible_alias = "user", value_name = "USER", value_delimiter = ',')]
    client: Vec<String>,
    /// The User-Agent. For several, repeat the flag
    #[arg(long)]
    agent: Vec<String>,
    /// get, list, watch, create, update, patch, delete, deletecollection, read or write
    #[arg(long, value_delimiter = ',')]
    verb: Vec<String>,
    /// The API group; core is the core group
    #[arg(long, value_delimiter = ',')]
    group: Vec<String>,
    /// The plural, as in configmaps
    #[arg(long, value_delimiter = ',')]
    resource: Vec<String>,
    /// As in status; "" is the object itself
    #[arg(long, value_delimiter = ',')]
    subresource: Vec<String>,
    /// The namespace in the request's path
    #[arg(long, short, value_delimiter = ',')]
    namespace: Vec<String>,
    /// The object's name
    #[arg(long, value_delimiter = ',')]
    name: Vec<String>,
    /// The HTTP status, as in 429 or '5*'
    #[arg(long, value_delimiter = ',')]
    code: Vec<String>,
}

impl Args {
    pub fn form(&self) -> Form {
        match self {
            Self { json: true, .. } => Form::Json,
            Self { csv: true, .. } => Form::Csv,
            _ if self.by.is_empty() => Form::Overview,
            _ => Form::Table,
        }
    }

    /// Whether a budget's verdicts are all that the terminal gets.
    pub fn wants_only_verdicts(&self) -> bool {
        self.budget.is_some() && self.form() == Form::Overview
    }

    /// Refuses bad flags and a bad budget before any log is read.
    pub fn query(&self) -> Result<Query, Failure> {
        let given = &self.filters;
        let patterns = |given: &[String]| Patterns(given.to_vec());
        let filter = Filter {
            client: patterns(&given.client),
            verb: patterns(&given.verb),
            group: patterns(&given.group),
            resource: patterns(&given.resource),
            subresource: patterns(&given.subresource),
            namespace: patterns(&given.namespace),
            name: patterns(&given.name),
            code: patterns(&given.code),
        };
        filter.validate().map_err(|mistake| Failure::bad_input(format!("--{}: {mistake}", mistake.place)))?;
        if self.interval.is_some_and(|interval| interval.0.is_zero()) {
            return Err(Failure::bad_input("--interval must be more than 0"));
        }
        Ok(Query {
            filter,
            agent: patterns(&given.agent),
            since: self.since,
            until: self.until,
            by: self.by.clone(),
            survey: self.json || self.out.is_some() || self.form() == Form::Overview && self.budget.is_none(),
            timeline: self.out.is_some(),
            budget: self.budget.as_deref().map(Budget::load).transpose()?,
            interval: self.interval.map(|interval| interval.0),
        })
    }
}
