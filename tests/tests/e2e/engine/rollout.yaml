apiVersion: kubefault/v1
kind: Scenario
name: rollout
description: A Deployment and a StatefulSet roll out, and one whose Pods lack a Secret does not, on nodes of any kind.
# An image whose entry point keeps running, and which real nodes have.
vars: {image: example.test/idle}
cluster: {nodes: 2}
steps:
  - repeat:
      times: 2
      steps:
        - apply:
            - apiVersion: apps/v1
              kind: Deployment
              metadata: {name: web}
              spec:
                replicas: 2
                selector: {matchLabels: {app: web}}
                template:
                  metadata: {labels: {app: web, release: r$(i)}}
                  spec: &idle
                    terminationGracePeriodSeconds: 1
                    containers: [{name: main, image: $(image), imagePullPolicy: Never}]
            - apiVersion: apps/v1
              kind: StatefulSet
              metadata: {name: db}
              spec:
                replicas: 2
                serviceName: db
                selector: {matchLabels: {app: db}}
                template:
                  metadata: {labels: {app: db, release: r$(i)}}
                  spec: *idle
        - within: 2m
          wait:
            count:
              equals: 4
              object:
                apiVersion: v1
                kind: Pod
                metadata: {labels: {release: r$(i)}}
                status: {conditions: [{type: Ready, status: "True"}]}
  - within: 2m
    expect:
      deployment-rolled:
        object:
          apiVersion: apps/v1
          kind: Deployment
          metadata: {name: web}
          status: &rolled {observedGeneration: 2, replicas: 2, updatedReplicas: 2, readyReplicas: 2}
      statefulset-rolled: {object: {apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, status: *rolled}}
      old-pods-gone: {absent: {apiVersion: v1, kind: Pod, metadata: {labels: {release: r0}}}}

  - patch:
      apiVersion: apps/v1
      kind: StatefulSet
      metadata: {name: db}
      spec:
        template:
          metadata: {labels: {release: broken}}
          spec:
            containers: [{name: main, image: $(image), imagePullPolicy: Never, envFrom: [secretRef: {name: absent}]}]
  - within: 2m
    expect:
      says-why:
        object:
          apiVersion: v1
          kind: Pod
          metadata: {name: db-1}
          status:
            phase: Pending
            containerStatuses: [state: {waiting: {reason: CreateContainerConfigError, message: secret "absent" not found}}]
  - for: 2s
    expect:
      stops-there: {object: {apiVersion: v1, kind: Pod, metadata: {name: db-0, labels: {release: r1}}, status: {phase: Running}}}
      # This one must fail.
      broken-release-runs: {object: {apiVersion: v1, kind: Pod, metadata: {name: db-1}, status: {phase: Running}}}
