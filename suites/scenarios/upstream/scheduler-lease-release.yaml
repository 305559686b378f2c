apiVersion: kubefault/v1
kind: Scenario
name: scheduler-lease-release
description: kube-scheduler frees its lease on SIGTERM, so the next one need not wait for it to expire.
reference: https://github.com/kubernetes/kubernetes/pull/100305
tags: [upstream, lease]
vars:
  version: 1.23.6
  promptly: 6s # above 2.2 of the standby's retry periods
verify:
  before: {version: 1.20.3}
  fails: [prompt-hand-over]
cluster: {version: 1.23.6, controllerManager: false}
operators:
  first:
    tool: kube-scheduler@$(version)
    # If SIGTERM cuts a renewal short, even a fixed client-go fails to free the lease. So none is due in this run.
    args:
      - --kubeconfig=$(kubeconfig)
      - --secure-port=0
      - --port=0
      - --leader-elect-resource-name=hand-over
      - --leader-elect-lease-duration=10m
      - --leader-elect-renew-deadline=9m
      - --leader-elect-retry-period=5m
  standby:
    tool: kube-scheduler@$(version)
    args:
      - --kubeconfig=$(kubeconfig)
      - --secure-port=0
      - --port=0
      - --leader-elect-resource-name=hand-over
      - --leader-elect-lease-duration=10m
      - --leader-elect-retry-period=500ms
steps:
  - start: first
  # client-go renews once as soon as it has acquired.
  - wait: {requests: {client: first, verb: update, resource: leases, code: 200, min: 1}}
  - start: standby
  - wait: {requests: {client: standby, verb: get, resource: leases, code: 200, min: 1}}
  - stop: first
  - within: $(promptly)
    expect:
      prompt-hand-over: {lease: {lock: kube-system/hand-over, heldBy: standby}}
