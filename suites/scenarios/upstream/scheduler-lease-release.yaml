apiVersion: kubefault/v1
kind: Scenario
name: scheduler-lease-release
description: kube-scheduler frees its lease on SIGTERM, so the next one need not wait for it to expire.
reference: https://github.com/kubernetes/kubernetes/pull/100305
tags: [upstream, lease]
vars:
  version: 1.23.6
  duration: 30s
  renewDeadline: 20s
  retryPeriod: 500ms
  promptly: 6s # above 2.2 retry periods, and below the duration
verify:
  before: {version: 1.20.3}
  fails: [prompt-hand-over]
cluster: {version: 1.23.6, controllerManager: false}
operators:
  sched:
    tool: kube-scheduler@$(version)
    replicas: 2
    args:
      - --kubeconfig=$(kubeconfig)
      - --secure-port=0
      - --port=0
      - --leader-elect-resource-name=hand-over
      - --leader-elect-lease-duration=$(duration)
      - --leader-elect-renew-deadline=$(renewDeadline)
      - --leader-elect-retry-period=$(retryPeriod)
steps:
  - start: sched/0
  - wait: {lease: {lock: kube-system/hand-over, heldBy: sched/0}}
  - start: sched/1
  - wait: {requests: {client: sched/1, verb: get, resource: leases, code: 200, min: 1}}
  - stop: sched/leader
  - within: $(promptly)
    expect:
      prompt-hand-over: {lease: {lock: kube-system/hand-over, heldBy: sched/1}}
