# kind creates whatever is here as the network plugin. containerd sets up the Pods' bridge by itself.
apiVersion: v1
kind: ConfigMap
metadata: {name: pod-network, namespace: kube-system}
data: {plugin: bridge}
