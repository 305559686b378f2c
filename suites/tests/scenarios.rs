//! Every shipped scenario, on its bad and its good build.

kubefault::scenarios!("scenarios");
