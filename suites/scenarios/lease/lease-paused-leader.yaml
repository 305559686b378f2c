apiVersion: kubefault/v1
kind: Scenario
name: lease-paused-leader
description: A leader that was frozen for longer than its lease writes nothing when it wakes.
tags: [lease]
vars:
  exitWhenDeposed: true
  lease: 7s/6s/500ms
  takeOver: 30s # above the duration and 4.4 retry periods
verify:
  before: {exitWhenDeposed: false}
  fails: [one-writer]
cluster: {controllerManager: false}
operators:
  custodian:
    command: [test-operator, custodian, --lease=$(lease), --exit-when-deposed=$(exitWhenDeposed)]
    replicas: 2
steps:
  - apply: manifests/guarded.yaml
  - start: custodian/0
  - wait: {lease: {lock: $(namespace)/custodian, heldBy: custodian/0}}
  - wait: {log: {operator: custodian/0, matches: signed guarded}}
  - start: custodian/1
  - wait: {requests: {client: custodian/1, verb: get, resource: leases, code: 200, min: 1}}
  - name: cut-off
    pause: custodian/leader
  - wait: {lease: {lock: $(namespace)/custodian, heldBy: custodian/1}}
    within: $(takeOver)
  - wait: {log: {operator: custodian/1, matches: signed guarded}}
  - resume: custodian/leader
  # Time for the old leader to do harm: several of its resyncs.
  - sleep: 5s
  - since: cut-off
    expect:
      one-writer: {lease: {lock: $(namespace)/custodian, onlyLeaderWrites: true}}
