apiVersion: kubefault/v1
kind: Scenario
name: lease-take-over
description: After a leader is killed, another leads in time. That takes one duration, and up to 4.4 retry periods more.
tags: [lease]
vars:
  lease: 7s/6s/500ms
  budget: 15s # above the duration and 4.4 retry periods
verify:
  before: {lease: 137s/107s/26s}
  fails: [timely-take-over]
cluster: {controllerManager: false}
operators:
  custodian:
    command: [test-operator, custodian, --lease=$(lease)]
    replicas: 2
steps:
  - start: custodian/0
  - wait: {lease: {lock: $(namespace)/custodian, heldBy: custodian/0}}
  - start: custodian/1
  - wait: {requests: {client: custodian/1, verb: get, resource: leases, code: 200, min: 1}}
  - kill: custodian/leader
  - within: $(budget)
    expect:
      timely-take-over: {lease: {lock: $(namespace)/custodian, heldBy: custodian/1}}
