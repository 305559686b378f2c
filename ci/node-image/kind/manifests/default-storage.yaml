# kind applies whatever is here last. This image has neither a storage provisioner nor CoreDNS, so use the turn to
# stop the node from trying to pull CoreDNS.
apiVersion: apps/v1
kind: Deployment
metadata: {name: coredns, namespace: kube-system}
spec: {replicas: 0}
