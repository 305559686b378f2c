apiVersion: kubefault/v1
kind: Scenario
name: lease-outage
description: A leader rides out an outage of the apiserver. It gives up one retry period and one renew deadline after its last renewal.
tags: [lease, outage]
vars:
  lease: 180s/150s/1s
  outage: 6s # and the time that the apiserver takes to start, which a busy machine stretches
  renewal: 15s # above one retry period
verify:
  before: {lease: 6s/4s/1s}
  fails: [survives, renews-again]
cluster: {controllerManager: false}
operators:
  custodian:
    command: [test-operator, custodian, --lease=$(lease)]
steps:
  - start: custodian
  - wait: {lease: {lock: $(namespace)/custodian, heldBy: custodian}}
  - stop: apiserver
  - sleep: $(outage)
  - start: apiserver
  - within: $(renewal)
    expect:
      renews-again: {requests: {client: custodian, verb: update, resource: leases, code: 200, min: 1}}
      survives: {process: {operator: custodian, running: true}}
