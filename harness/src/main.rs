//! The `kubefault` command.

fn main() {}
