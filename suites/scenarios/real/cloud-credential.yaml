apiVersion: kubefault/v1
kind: Scenario
name: real-cloud-credential
description: The real cloud-credential-operator gets to work promptly if it starts before the apiserver.
reference: https://issues.redhat.com/browse/OCPBUGS-36385
tags: [openshift, real, lease, outage]
needs:
  checkout: A checkout of openshift/cloud-credential-operator at 2a12ac1c2
  program: Its program
vars:
  skipElection: "yes"
  firstTry: setting up manager
verify:
  before: {skipElection: "", firstTry: connection refused}
  fails: [prompt-first-write]
cluster: {version: 1.20.3, controllerManager: false}
operators:
  credentials:
    manifests: $(checkout)/manifests
    # This apiserver takes the empty mode of the shipped one for null, and refuses it.
    omit: [CloudCredential]
    workload: cloud-credential-operator/cloud-credential-operator
    command: [$(program), operator]
    env: {CCO_SKIP_LEADER_ELECTION: $(skipElection)}
    # With no election it exits for as long as there is no apiserver.
    restart: always
steps:
  - apply:
      - manifests/openshift-kinds.yaml
      - $(checkout)/manifests/00-config-custresdef.yaml
      - {apiVersion: operator.openshift.io/v1, kind: CloudCredential, metadata: {name: cluster}, spec: {}}
      - {apiVersion: config.openshift.io/v1, kind: Infrastructure, metadata: {name: cluster}, spec: {}}
  - patchStatus: {apiVersion: config.openshift.io/v1, kind: Infrastructure, metadata: {name: cluster}, status: {platform: None}}
  # The first start applies its manifests. The next is like a first one, since it finds no lock.
  - start: credentials
  - wait: {requests: &reports {client: credentials, verb: write, resource: clusteroperators, min: 1}}
  - stop: credentials
  - run: kubectl delete configmap cloud-credential-operator-leader --namespace openshift-cloud-credential-operator --ignore-not-found
  - delete: {apiVersion: config.openshift.io/v1, kind: ClusterOperator, metadata: {name: cloud-credential}}

  - name: outage
    stop: apiserver
  - start: credentials
  - wait: {log: {operator: credentials, matches: $(firstTry)}}
    since: outage
  - start: apiserver
  - within: 30s
    fastForward: true
    expect:
      prompt-first-write: {requests: *reports}
