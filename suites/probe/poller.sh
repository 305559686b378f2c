#!/bin/sh
# An operator in shell: it polls for Gardens, and makes a ConfigMap for each. With `always`, it also labels each
# Garden on every pass, needed or not.
while sleep 2; do
  maps=$(kubectl get configmaps --output name) || continue
  for garden in $(kubectl get gardens --output 'jsonpath={.items[*].metadata.name}'); do
    echo "$maps" | grep -qx "configmap/$garden" || kubectl create configmap "$garden"
    [ "$1" != always ] || kubectl patch garden "$garden" --type merge --patch '{"metadata": {"labels": {"seen": "yes"}}}'
  done
done
