# An operator that asks for all that a kubelet gives a Pod. Its program is operator.sh.
{apiVersion: v1, kind: Namespace, metadata: {name: shop}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {namespace: shop, name: clerk}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {namespace: shop, name: clerk}
rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {namespace: shop, name: clerk}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: clerk}
subjects: [{kind: ServiceAccount, namespace: shop, name: clerk}]
---
{apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: settings}, data: {colour: red, size: large}}
---
{apiVersion: v1, kind: Secret, metadata: {namespace: shop, name: keys}, stringData: {pin: open-sesame}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: shop, name: clerk}
spec:
  selector: {matchLabels: {app: clerk}}
  template:
    metadata: {labels: {app: clerk}}
    spec:
      serviceAccountName: clerk
      containers:
        - name: manager
          image: example.invalid/clerk
          command: [/manager, serve]
          args: ["--greeting=$(GREETING)"]
          envFrom: [{prefix: SHOP_, configMapRef: {name: settings}}, {secretRef: {name: absent, optional: true}}]
          env:
            - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
            - {name: PIN, valueFrom: {secretKeyRef: {name: keys, key: pin}}}
            - {name: MEBIBYTES, valueFrom: {resourceFieldRef: {resource: limits.memory, divisor: 1Mi}}}
            - {name: GREETING, value: "$(SHOP_colour)-$(UNSET)"}
          resources: {limits: {memory: 1Gi}}
          ports: [{name: health, containerPort: 8081}]
          readinessProbe: {httpGet: {path: /files/ready, port: health}, initialDelaySeconds: 600}
          livenessProbe: {exec: {command: [test, "!", -e, /etc/clerk/poison]}, periodSeconds: 1, failureThreshold: 1, timeoutSeconds: 60}
          volumeMounts:
            - {name: settings, mountPath: /etc/clerk}
            - {name: settings, mountPath: /clerk-size, subPath: size}
            - {name: late, mountPath: /tmp/k8s-webhook-server/serving-certs}
            - {name: about, mountPath: /var/run/clerk/about}
            - {name: work, mountPath: /clerk/work}
      volumes:
        - {name: settings, configMap: {name: settings}}
        - {name: late, secret: {secretName: late, items: [{key: certificate, path: tls.crt}]}}
        - {name: work, emptyDir: {}}
        - name: about
          projected:
            sources:
              - downwardAPI: {items: [{path: app, fieldRef: {fieldPath: "metadata.labels['app']"}}]}
              - serviceAccountToken: {path: token}
