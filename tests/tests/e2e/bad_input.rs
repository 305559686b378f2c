//! Bad input is refused before anything starts.

use crate::support::Sandbox;

const OPERATOR: &str = "vars: {size: 1}\noperators:\n  keeper: {command: [sleep, 100]}\nsteps:\n";

#[test]
fn each_mistake_gives_exit_2_with_its_line_and_the_nearest_name() {
    let sandbox = Sandbox::new();
    sandbox.write("widgets.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}");
    let mistakes = [
        ("- strat: keeper", "did you mean `start`"),
        ("- start: keper", "did you mean `keeper`"),
        ("- sleep: 5 parsecs", "5 parsecs"),
        ("- sleep: [1s]", "steps[0].sleep"),
        ("- sleep: $(sise)", "did you mean `size`"),
        ("- apply: widget.yaml", "did you mean `widgets.yaml`"),
        ("- clear: nothing", "unknown earlier `inject` step"),
        ("- run: [no-such-program]", "no program `no-such-program`"),
        ("- expect: {quiet: {requests: {max: 0}}}", "is a ceiling"),
        ("- repeat: {times: 4000000000, steps: [{sleep: 1s}]}", "over 100000 steps"),
    ];
    for (step, hint) in mistakes {
        sandbox.run("bad", &format!("{OPERATOR}{step}\n")).exits(2).says("bad.yaml:8: ").says(hint);
        assert!(!sandbox.path("out").exists(), "{step} began a run");
    }
}

#[test]
fn an_operator_that_cannot_be_run_is_refused() {
    let sandbox = Sandbox::new();
    let with = |source: &str| sandbox.run("bad", &format!("operators:\n  keeper: {source}\nsteps: [start: keeper]"));
    with("{command: [./missing]}").exits(2).says("bad.yaml:5: ").says("not an executable file");
    with("{tool: kube-schedular@1.30}").exits(2).says("bad.yaml:5: ").says("kube-scheduler");
}

#[test]
fn flags_are_checked_against_the_scenarios() {
    let sandbox = Sandbox::new();
    sandbox.scenario("one", &format!("{OPERATOR}- start: keeper"));
    sandbox.kubefault(&["run", "one.yaml", "--set", "sise=2"]).exits(2).says("did you mean `size`");
    sandbox.kubefault(&["run", "one.yaml", "--kubernetes", "1.19"]).exits(2).says("1.20 or later");
    sandbox.kubefault(&["run", "one.yaml", "--filter", "two"]).exits(2).says("no scenario is left");
    sandbox.kubefault(&["run", "one.yaml", "--shard", "3/2"]).exits(2).says("I from 1 to N");
    sandbox.kubefault(&["run", "on.yaml"]).exits(2).says("did you mean `one.yaml`");
    sandbox.kubefault(&["verify", "one.yaml"]).exits(2).says("add a `verify` block");
    sandbox.write("twin.yaml", sandbox.read("one.yaml"));
    sandbox.kubefault(&["run", "."]).exits(2).says("another scenario has this name");
}
