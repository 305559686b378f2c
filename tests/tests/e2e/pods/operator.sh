#!/bin/sh
# Says what it finds around it, and then serves its readiness probe on a fixed port.
set -eu
account=/var/run/secrets/kubernetes.io/serviceaccount
ask() { kubectl --cache-dir=/tmp/cache "$@" 2>&1 || true; }

echo "words: $*"
echo "variables: ${SHOP_size:?} $MEBIBYTES $PIN ${KUBECONFIG:-none}"
echo "files: $(cat /etc/clerk/colour) $(cat /clerk-size) $(cat /var/run/clerk/about/app) $(cat $account/namespace)"
echo "late: $(cat /tmp/k8s-webhook-server/serving-certs/tls.crt)"
touch /etc/clerk/new 2>/dev/null || echo "its settings are read-only"
[ "$(uname -n)" = "$POD" ] && echo "named as its Pod"
[ "$(ask get pod "$POD" -o 'jsonpath={.metadata.labels.app}')" = clerk ] && echo "read its Pod"
echo "by name: $(ask --server=https://kubernetes.default.svc --certificate-authority=$account/ca.crt \
  --token="$(cat /var/run/clerk/about/token)" get secrets)"
echo "the apiserver's own port: $(ask --server="$(cat apiserver)" --token=none get --raw /version)"

(
  until [ "$(cat /etc/clerk/colour)" = blue ]; do sleep 0.1; done
  echo "updated: $(cat /etc/clerk/colour) $(cat /clerk-size)"
) &
touch /clerk/work/ready
exec kubectl proxy --address="$POD_IP" --port=8081 --accept-hosts=. --www=/clerk/work --www-prefix=/files/
