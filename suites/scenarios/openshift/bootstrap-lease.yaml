apiVersion: kubefault/v1
kind: Scenario
name: bootstrap-lease
description: An operator that starts before the apiserver gets to work soon after the apiserver does.
reference: https://issues.redhat.com/browse/OCPBUGS-36385
tags: [openshift, lease, outage]
vars:
  leaderElect: false
  lease: 360s/270s/90s
  promptly: 15s
verify:
  before: {leaderElect: true}
  fails: [prompt-first-write]
cluster: {controllerManager: false}
operators:
  cloud-credential:
    command: [test-operator, cloud-credential, --leader-elect=$(leaderElect), --lease=$(lease)]
steps:
  # Both builds work at once if the apiserver is there first. On SIGTERM they leave the lease free.
  - apply:
      - manifests/credentials-request-crd.yaml
      - apiVersion: cloudcredential.openshift.io/v1
        kind: CredentialsRequest
        metadata: {name: registry}
        spec: {secretRef: {name: registry-credentials}}
  - start: cloud-credential
  - wait: {object: {apiVersion: v1, kind: Secret, metadata: {name: registry-credentials}}}
  - stop: cloud-credential

  - apply: manifests/credentials-request.yaml
  - stop: apiserver
  - name: early-start
    start: cloud-credential
  - wait: {log: {operator: cloud-credential, matches: 'Connect'}}
    since: early-start
  - start: apiserver
  - within: $(promptly)
    expect:
      prompt-first-write: {object: {apiVersion: v1, kind: Secret, metadata: {name: ingress-credentials}}}
