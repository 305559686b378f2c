apiVersion: kubefault/v1
kind: Scenario
name: lease-write-rate
description: An idle operator reads and writes its ConfigMap locks at most once in two seconds.
tags: [openshift, lease, rate]
vars:
  controllerLease: 60s/35s/10s
  window: 20s
verify:
  before: {controllerLease: 15s/10s/2s}
  fails: [quiet-writes, quiet-reads]
cluster: {controllerManager: false}
operators:
  service-ca:
    command: [test-operator, service-ca, --controller-lease=$(controllerLease)]
steps:
  - start: service-ca
  - apply: manifests/served-service.yaml
  - wait: {object: {apiVersion: v1, kind: Secret, metadata: {name: web-tls}}}
  - wait: {requests: {verb: patch, resource: configmaps, name: web-trust, code: 200, min: 1}}
  - wait: {lease: {lock: $(namespace)/apiservice-injector-lock, lockKind: ConfigMap, heldBy: service-ca}}
  # Puts the window's edges between renewals, which come at multiples of 2 s and of 10 s.
  - sleep: 1s
  - for: $(window)
    expect:
      quiet-writes: {requests: {client: service-ca, verb: write, resource: configmaps, maxRate: 0.5/s}}
      quiet-reads: {requests: {client: service-ca, verb: read, resource: configmaps, maxRate: 0.5/s}}
      still-renews: {requests: {client: service-ca, verb: update, resource: configmaps, code: 200, min: 4}}
