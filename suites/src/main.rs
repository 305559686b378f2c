//! Test operators.

fn main() {}
