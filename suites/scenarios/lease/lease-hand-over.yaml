apiVersion: kubefault/v1
kind: Scenario
name: lease-hand-over
description: A leader frees its lease on SIGTERM, so the next one takes over within 2.2 retry periods.
tags: [lease]
vars:
  releaseOnStop: true
  lease: 30s/20s/1s
  promptly: 8s # above 2.2 retry periods, and below the duration
verify:
  before: {releaseOnStop: false}
  fails: [prompt-hand-over]
cluster: {controllerManager: false}
operators:
  custodian:
    command: [test-operator, custodian, --lease=$(lease), --release-on-stop=$(releaseOnStop)]
    replicas: 2
steps:
  - start: custodian/0
  - wait: {lease: {lock: $(namespace)/custodian, heldBy: custodian/0}}
  - start: custodian/1
  - wait: {requests: {client: custodian/1, verb: get, resource: leases, code: 200, min: 1}}
  - stop: custodian/leader
  - within: $(promptly)
    expect:
      prompt-hand-over: {lease: {lock: $(namespace)/custodian, heldBy: custodian/1}}
