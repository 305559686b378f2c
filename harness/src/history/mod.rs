//! What happened in a run: typed events on one monotonic clock, and their JSON-lines store.
//!
//! The history is all that the judge may know. Whatever bears on a verdict is therefore an [`Event`]: what clients asked
//! and got, the lives of processes, what the harness saw of objects, and the windows that were judged. A live run adds
//! events through a [`Recorder`], which writes each to the file and gathers it into a [`History`]. Reading the file
//! gathers the same events again.

mod attempt;
mod call;
mod catalogue;
mod client;
mod defaults;
mod end;
mod escapes;
mod event;
mod gathered;
mod header;
mod key_lines;
mod name;
mod observation;
mod process;
mod recorder;
mod redact;
mod request;
mod stand_in;
mod step;
mod store;
mod time;
mod verdict;

pub use attempt::{CommandAttempt, CommandOutcome, WriteAttempt, WriteOutcome};
pub use call::{CallOutcome, ServiceCall};
pub use catalogue::{Inventory, InventoryItem, KindSchema, ServedResource, Shape};
pub use client::{Client, Closure, ListenerEvent, Role};
pub use end::EndReason;
pub use event::Event;
pub use gathered::History;
pub use header::{AUDIT_LOG, Header, Side, Software};
pub use key_lines::KeyLines;
pub use name::{Name, Names};
pub use observation::{LockKind, LockRecord, Observation, ObservedObject, SECRET_PARTS, Seen, Watched};
pub use process::{CONTROLLER_MANAGER, Change, Extent, LogLine, ProcessEvent, Replica, Sample, is_component};
pub use recorder::Recorder;
pub use redact::{REDACTED, Redactor, SHORTEST_SECRET};
pub use request::*;
pub use stand_in::StandIn;
pub use step::{Demand, FaultId, FaultRecord, FileLine, Frame, StepRecord, WindowMark};
pub use store::{FORMAT, HISTORY_FILE, RESULT_FORMAT, StoreError, if_full, load, read_events};
pub use time::{Interval, Time, seconds};
pub use verdict::{CheckResult, Measured, Verdict};
