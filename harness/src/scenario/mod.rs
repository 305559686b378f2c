//! Scenarios: from YAML or the builder to one validated [`Plan`].
//!
//! A [`Scenario`] is the document as it was written. Planning settles its vars, and decodes and validates each part with
//! stand-ins for the values that only a run knows. The plan keeps each step as a [`Template`], which the run decodes
//! again when it takes that step. Planning also reads the files that steps include (`include`), and rewrites their steps
//! so that they could stand in the scenario itself (`binding`). A mistake in a value is a [`Mistake`] until its file and line are known, and then a
//! [`ScenarioError`].

mod addressing;
mod assert_files;
mod binding;
mod budget;
pub mod build;
mod changes;
mod check;
mod cluster;
mod decode;
mod discover;
mod document;
mod emit;
mod error;
mod expression;
mod fault;
mod field;
mod filter;
mod folder;
mod include;
mod nesting;
mod object;
mod operator;
mod partial;
mod plan;
mod planning;
mod pod_fault;
mod populate;
mod quantity;
mod scalar;
mod schema;
mod selector;
mod shapes;
mod step;
mod substitute;
mod target;
mod template;
#[cfg(test)]
mod tests;
mod text;
mod units;
mod validate;
mod warning;
mod yaml;

pub use budget::{Budget, BudgetCheck};
pub use changes::{ChangesCheck, Mutation};
pub use check::{
    BackoffCheck, Check, LeaseCheck, ListsCheck, LogCheck, NoopWritesCheck, ProcessCheck, QuotaCheck, QuotaUse,
    Refusal, RequestsCheck, counted_resource,
};
pub use cluster::{ClusterSpec, Component, Provider};
pub use decode::decode;
pub use discover::{Companion, companions_under, discover, scenarios_under};
pub use document::read_file;
pub use document::{Document, Scenario, parse_assignment};
pub use emit::{flow, json_for_yaml, literal, to_yaml};
pub use error::{Mistake, ScenarioError, nearest, unknown};
pub use expression::{Expression, FieldUse, Part, Unevaluable, Usage};
pub use fault::{Fault, FaultEffect, Injection, Staleness, WatchFault};
pub use filter::{Filter, Patterns};
pub use object::{Loaded, Object, ObjectSource, ReadAhead, items_mut, parse_objects};
pub use operator::{Contents, Helm, Network, OperatorSpec, RestartPolicy, Runner, StandsFor};
pub use partial::{CountCheck, Partial, Partials, foreign_expression};
pub use plan::Plan;
pub use pod_fault::{PodFault, PodState};
pub use populate::{Csvs, Namespaces, Populate};
pub use quantity::Quantity;
pub use schema::{schema, schema_of};
pub use shapes::{Argv, NamespacedName};
pub use step::{Action, Closes, Control, Opens, Propagation, StepSpec, Window};
pub use substitute::{RunName, RunValues, ValueError, Vars};
pub use target::{Target, Which};
pub use template::Template;
pub use text::read_manifest as read_text;
pub use units::{Rate, Size, Span, bytes};
pub use yaml::{manifests, parse_values};
