# With two plants, the gardener makes ten writes.
apiVersion: kubefault.test/v1
kind: Garden
metadata: {name: herbs}
spec: {plants: 2}
