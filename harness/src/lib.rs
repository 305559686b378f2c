//! End-to-end tests for Kubernetes operators.
