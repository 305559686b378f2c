apiVersion: kubefault/v1
kind: Scenario
name: quota-partial-discovery
description: Quota usage falls again, though its controller restarted while an aggregated API server was down.
reference: https://bugzilla.redhat.com/show_bug.cgi?id=1904026
tags: [openshift, quota, discovery]
vars:
  rediscover: periodic
  discoveryPeriod: 1s
  recount: 10s # longer than discoveryPeriod
  counted: count/imagestreams.image.openshift.io
verify:
  before: {rediscover: never}
  fails: [usage-falls]
cluster: {controllerManager: false}
operators:
  image-api:
    command: [test-operator, image-api, --bind=$(host), --port=$(port.images)]
  quota:
    command: [test-operator, cluster-policy, --rediscover=$(rediscover), --discovery-period=$(discoveryPeriod)]
steps:
  - start: image-api
  - wait: {log: {operator: image-api, matches: serving}}
  - apply: manifests/image-api-service.yaml
    template: true
  - wait: &available
      object:
        apiVersion: apiregistration.k8s.io/v1
        kind: APIService
        metadata: {name: v1.image.openshift.io}
        status: {conditions: [{type: Available, status: "True"}]}
  - start: quota
  - wait: {log: {operator: quota, matches: monitoring imagestreams}}

  - stop: image-api
  # The aggregator looks at its servers every 30 s, and whenever an APIService changes.
  - patch:
      apiVersion: apiregistration.k8s.io/v1
      kind: APIService
      metadata: {name: v1.image.openshift.io, annotations: {look-again: now}}
  - wait:
      object:
        apiVersion: apiregistration.k8s.io/v1
        kind: APIService
        metadata: {name: v1.image.openshift.io}
        status: {conditions: [{type: Available, status: "False"}]}
    within: 1m
  - restart: quota
  - wait: {log: {operator: quota, matches: discovery is partial}}
  - start: image-api
  - wait: *available
    within: 1m

  - apply: manifests/image-quota.yaml
  - wait: {quota: {name: $(namespace)/images, resource: $(counted), used: 0}}
  # A first count that is still under way would see the deletes, and hide the bug.
  - wait: {log: {operator: quota, matches: images is up to date}}
  - apply: manifests/image-streams.yaml
  - expect:
      usage-rises: {quota: {name: $(namespace)/images, resource: $(counted), used: 2}}
  - delete: manifests/image-streams.yaml
  - within: $(recount)
    expect:
      usage-falls: {quota: {name: $(namespace)/images, resource: $(counted), used: actual}}
