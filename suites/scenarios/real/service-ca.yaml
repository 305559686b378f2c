apiVersion: kubefault/v1
kind: Scenario
name: real-service-ca
description: The real service-ca-operator and its three controllers write their ConfigMap locks at most once in two seconds.
reference: https://github.com/openshift/service-ca-operator/commit/aa52ef45b
tags: [openshift, real, lease, rate]
needs:
  checkout: A checkout of openshift/service-ca-operator at either commit
  bad: Its program, built at 02eebecfc
  good: Its program, built at aa52ef45b
vars: {program: $(good)}
verify:
  before: {program: $(bad)}
  fails: [quiet-writes]
cluster: {version: 1.20.3, controllerManager: false}
operators:
  operator: {manifests: $(checkout)/manifests, command: [$(program)]}
  # The operator deploys these three, and renders their lease timings into their config.
  signer: {workload: service-serving-cert-signer, command: [$(program)]}
  configmaps: {workload: configmap-cabundle-injector, command: [$(program)]}
  apiservices: {workload: apiservice-cabundle-injector, command: [$(program)]}
steps:
  - apply: [manifests/openshift-kinds.yaml, {apiVersion: v1, kind: Namespace, metadata: {name: openshift-config-managed}}]
  - start: operator
  - start: signer
  - start: configmaps
  - start: apiservices
  - wait: {requests: {client: apiservices, verb: watch, resource: apiservices, min: 1}}
  - sleep: 30s
    fastForward: true
  - for: 2m
    fastForward: true
    expect:
      quiet-writes: {requests: {client: &all [operator, signer, configmaps, apiservices], verb: write, resource: configmaps, maxRate: 0.5/s}}
      still-renews: {requests: {client: *all, verb: update, resource: configmaps, code: 200, min: 40}}
