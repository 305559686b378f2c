//! End-to-end tests for Kubernetes operators.

mod access;
mod check;
mod history;
mod process;
mod proxy;
mod report;
mod scenario;
#[cfg(test)]
mod testing;
mod tools;
