apiVersion: kubefault/v1
kind: Scenario
name: workloads
description: Each kind of workload, storage and Service gets what a real cluster would give it, also after an outage.
cluster: {nodes: 3}
steps:
  - {name: first, sleep: 0s}
  - since: first
    expect:
      untainted:
        count:
          equals: 3
          object: {apiVersion: v1, kind: Node, spec: {taints: null}, status: {conditions: [{type: Ready, status: "True"}]}}
  - apply:
      - apiVersion: apps/v1
        kind: DaemonSet
        metadata: {name: agent}
        spec:
          selector: {matchLabels: {app: agent}}
          template:
            metadata: {labels: {app: agent}}
            spec: {containers: &containers [{name: main, image: none}], initContainers: [{name: init, image: none}]}
      - apiVersion: batch/v1
        kind: Job
        metadata: {name: once}
        spec: {template: {spec: {restartPolicy: Never, containers: *containers}}}
      - apiVersion: apps/v1
        kind: StatefulSet
        metadata: {name: db}
        spec:
          serviceName: db
          selector: {matchLabels: {app: db}}
          template: {metadata: {labels: {app: db}}, spec: {containers: *containers}}
          volumeClaimTemplates:
            - {metadata: {name: data}, spec: &claim {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
      - {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: unused}, spec: *claim}
      - {apiVersion: v1, kind: Service, metadata: {name: db}, spec: {type: LoadBalancer, selector: {app: db}, ports: [port: 1]}}
      - apiVersion: v1
        kind: Pod
        metadata: {name: needy}
        spec:
          containers: [{name: main, image: none, env: [{name: A, valueFrom: {configMapKeyRef: {name: late, key: a}}}]}]
          volumes: [{name: v, secret: {secretName: late}}, {name: w, secret: {secretName: never, optional: true}}]
      - {apiVersion: v1, kind: Pod, metadata: {name: foreign}, spec: {nodeName: elsewhere, containers: *containers}}
  - within: 2m
    expect:
      leases: {count: {object: {apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {namespace: kube-node-lease}}, equals: 3}}
      daemons: {object: {apiVersion: apps/v1, kind: DaemonSet, metadata: {name: agent}, status: {numberReady: 3}}}
      job: {object: {apiVersion: batch/v1, kind: Job, metadata: {name: once}, status: {conditions: [{type: Complete}]}}}
      stateful: {object: {apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, status: {readyReplicas: 1}}}
      balanced: {object: {apiVersion: v1, kind: Service, metadata: {name: db}, status: {loadBalancer: {ingress: [ip: 198.19.128.1]}}}}
      routed: {object: {apiVersion: v1, kind: Endpoints, metadata: {name: db}, subsets: [addresses: [targetRef: {name: db-0}]]}}
      lacks-secret:
        object:
          apiVersion: v1
          kind: Pod
          metadata: {name: needy}
          status: {phase: Pending, containerStatuses: [state: {waiting: {message: secret "late" not found}}]}
  - expect:
      waits-for-a-consumer: {object: {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: unused}, status: {phase: Pending}}}
      left-alone: {object: {apiVersion: v1, kind: Pod, metadata: {name: foreign}, status: {phase: Pending, containerStatuses: null}}}

  - patch: {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data-db-0}, spec: {resources: {requests: {storage: 2Gi}}}}
  - expect:
      resized: {object: {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data-db-0}, status: {capacity: {storage: 2Gi}}}}
  # It returns once the evicted Pod has gone. Its successor has nowhere to run, and so does not hold the claim.
  - run: [kubectl, drain, node-0, node-1, node-2, --pod-selector=app=db]
  - delete: {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data-db-0}}
  - within: 2m
    expect:
      reclaimed: {absent: {apiVersion: v1, kind: PersistentVolume}}

  # What follows needs no controller, since they take up to half a minute to come back.
  - restart: apiserver
  - apply:
      - {apiVersion: v1, kind: Secret, metadata: {name: late}}
      - {apiVersion: v1, kind: ConfigMap, metadata: {name: late}, data: {b: ""}}
  - patchStatus: {apiVersion: v1, kind: Node, metadata: {name: node-1}, status: {conditions: [{type: Ready, status: Unknown}]}}
  - within: 2m
    expect:
      ready-again: {object: {apiVersion: v1, kind: Node, metadata: {name: node-1}, status: {conditions: [{type: Ready, status: "True"}]}}}
      lacks-key:
        object:
          apiVersion: v1
          kind: Pod
          metadata: {name: needy}
          status: {containerStatuses: [state: {waiting: {message: couldn't find key a in configmap "late"}}]}
  - patch: {apiVersion: v1, kind: ConfigMap, metadata: {name: late}, data: {a: ""}}
  - expect:
      starts: {object: {apiVersion: v1, kind: Pod, metadata: {name: needy}, status: {phase: Running}}}
