apiVersion: example.com/v1
kind: Greeting
metadata: {name: hello}
spec: {text: "Hello, world"}
