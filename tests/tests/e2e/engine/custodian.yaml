apiVersion: v1
kind: ServiceAccount
metadata: {name: custodian}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: custodian}
rules:
  - {apiGroups: [""], resources: [configmaps], verbs: [get, list, watch, patch]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: custodian}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: custodian}
subjects: [{kind: ServiceAccount, name: custodian, namespace: default}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: custodian}
spec:
  selector: {matchLabels: {app: custodian}}
  template:
    metadata: {labels: {app: custodian}}
    spec:
      serviceAccountName: custodian
      containers:
        - {name: manager, image: "IMAGE", imagePullPolicy: Always, args: [custodian]}
---
# Where policies are enforced, this leaves it only the apiserver's own port.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: custodian}
spec:
  podSelector: {matchLabels: {app: custodian}}
  policyTypes: [Egress]
  egress: [{ports: [{port: 6443}]}]
