# traefik, which knows only its in-cluster client here, and listens on the low port that its manifest gives it.
apiVersion: kubefault/v1
kind: Scenario
name: traefik
cluster: {controllerManager: false}
operators:
  traefik:
    command: [traefik]
    replicas: 2
    manifests:
      - {apiVersion: v1, kind: ServiceAccount, metadata: {name: traefik}}
      - apiVersion: rbac.authorization.k8s.io/v1
        kind: ClusterRole
        metadata: {name: traefik}
        rules:
          - apiGroups: ["", discovery.k8s.io, networking.k8s.io]
            resources: [services, secrets, configmaps, nodes, namespaces, endpointslices, ingresses, ingressclasses]
            verbs: [get, list, watch]
          - {apiGroups: [networking.k8s.io], resources: [ingresses/status], verbs: [update]}
      - apiVersion: rbac.authorization.k8s.io/v1
        kind: ClusterRoleBinding
        metadata: {name: traefik}
        roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: traefik}
        subjects: [{kind: ServiceAccount, namespace: default, name: traefik}]
      - apiVersion: v1
        kind: ConfigMap
        metadata: {name: traefik}
        data:
          traefik.yaml: |
            global: {checkNewVersion: false, sendAnonymousUsage: false}
            entryPoints: {web: {address: ":80"}, traefik: {address: ":8080"}}
            ping: {}
            providers: {kubernetesIngress: {ingressEndpoint: {hostname: shop.example}}}
      - apiVersion: apps/v1
        kind: Deployment
        metadata: {name: traefik}
        spec:
          selector: {matchLabels: {app: traefik}}
          template:
            metadata: {labels: {app: traefik}}
            spec:
              serviceAccountName: traefik
              containers:
                - name: traefik
                  image: traefik
                  readinessProbe: {httpGet: {path: /ping, port: 8080}}
                  volumeMounts: [{name: settings, mountPath: /etc/traefik}]
              volumes: [{name: settings, configMap: {name: traefik}}]
steps:
  - {name: started, start: traefik}
  - stop: apiserver
  - start: apiserver
  - apply:
      apiVersion: networking.k8s.io/v1
      kind: Ingress
      metadata: {name: shop}
      spec: {defaultBackend: {service: {name: shop, port: {number: 80}}}}
  - within: 2m
    expect:
      published:
        object:
          apiVersion: networking.k8s.io/v1
          kind: Ingress
          metadata: {name: shop}
          status: {loadBalancer: {ingress: [{hostname: shop.example}]}}
  - since: started
    expect:
      both-stay: {process: {operator: traefik, running: true, maxRestarts: 0}}
      is-known: {requests: {client: traefik, code: 401, max: 0}}
